package kafka

import (
	"cmp"
	"context"
	"fmt"
	"time"

	rd "github.com/confluentinc/confluent-kafka-go/v2/kafka"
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

// Replay visits the committed records of each partition from its start to at least its end.
func Replay(ctx context.Context, properties Properties, topic string, starts, ends []int64, visit func(*Message) error) error {
	var wanted []rd.TopicPartition
	for i := range starts {
		if starts[i] < ends[i] {
			wanted = append(wanted, rd.TopicPartition{Topic: &topic, Partition: int32(i), Offset: rd.Offset(starts[i])})
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	r, err := NewReader(properties, topic, true)
	if err != nil {
		return err
	}
	defer r.Close()
	if copy(r.positions, starts); len(r.positions) < len(ends) {
		return fmt.Errorf("topic %s has lost partitions", topic)
	}
	if err := r.consumer.Assign(wanted); err != nil {
		return err
	}
	for !r.reached(ends) {
		m, err := r.Next()
		if err == nil && m != nil {
			err = visit(m)
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}
