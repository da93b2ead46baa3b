package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	rd "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/base/backoff"
)

// Since returns, for each of a topic's partitions, the offset of the first record stamped at or after a
// time, or the partition's end.
func (p *Producer) Since(ctx context.Context, topic string, facts Facts, at time.Time) ([]int64, error) {
	starts, err := p.offsets(ctx, topic, len(facts.Ends), rd.NewOffsetSpecForTimestamp(max(at.UnixMilli(), 0)))
	for i := range starts {
		if starts[i] < 0 {
			starts[i] = facts.Ends[i]
		}
	}
	return starts, err
}

// Replay visits the committed records of each partition from its start to at least its end, waiting for
// any open transaction before that.
func Replay(ctx context.Context, properties Properties, topic string, starts, ends []int64, visit func(*Message) error) error {
	if slices.Equal(starts, ends) {
		return nil
	}
	r, err := NewRanges(properties)
	if err != nil {
		return err
	}
	defer r.Close()
	return r.replay(ctx, topic, starts, ends, visit)
}

func (r *Ranges) replay(ctx context.Context, topic string, starts, ends []int64, visit func(*Message) error) error {
	firsts, _, err := r.Bounds(ctx, topic)
	if err == nil && len(firsts) < len(ends) {
		err = connector.Retriable(fmt.Errorf("topic %s %w", topic, ErrNoTopic))
	}
	for partition := 0; partition < len(ends) && err == nil; partition++ {
		err = r.replayPartition(ctx, topic, partition, max(starts[partition], firsts[partition]), ends[partition], visit)
	}
	return err
}

func (r *Ranges) replayPartition(ctx context.Context, topic string, partition int, next, end int64, visit func(*Message) error) (err error) {
	for next < end && err == nil {
		from := next
		if next, err = r.Fetch(ctx, topic, partition, from, visit); next == from && err == nil {
			err = backoff.Sleep(ctx, 50*time.Millisecond)
		}
	}
	if errors.Is(err, ErrTrimmed) {
		return connector.Retriable(err)
	}
	return err
}
