package kafka

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// Tail is the last records of a topic: those of all partitions from one time on.
type Tail struct {
	// Span counts back from the newest record or, if that is earlier and not zero, from Before. The record
	// before the span is included. Without a Span, only Most limits the tail.
	Span   time.Duration
	Before time.Time
	// Most is about the greatest number of records.
	Most int
}

// Reach says how far back a tail went.
type Reach struct {
	// Whole is set if it had every record that the topic has ever had. Cut is set if Most, or retention, kept
	// it from covering its span.
	Whole, Cut bool
}

// ReadTail visits the committed records of a tail, partition by partition. A topic that does not exist has none.
func (r *Ranges) ReadTail(ctx context.Context, topic string, tail Tail, visit func(*Message) error) (reach Reach, err error) {
	firsts, ends, err := r.Bounds(ctx, topic)
	if err != nil {
		return reach, err
	}
	starts := firsts
	if tail.Span > 0 {
		if starts, err = r.spanStarts(ctx, topic, tail, firsts, ends); err != nil {
			return reach, err
		}
	}
	if slices.Equal(starts, firsts) {
		reach.Cut = slices.ContainsFunc(firsts, func(first int64) bool { return first > 0 })
		reach.Whole = !reach.Cut
	}
	if countBetween(starts, ends) > int64(tail.Most) {
		reach = Reach{Cut: true}
		if starts, err = r.limitStarts(ctx, topic, tail.Most, starts, ends); err != nil {
			return reach, err
		}
	}
	return reach, r.replay(ctx, topic, starts, ends, visit)
}

func countBetween(starts, ends []int64) (count int64) {
	for i := range starts {
		count += ends[i] - starts[i]
	}
	return count
}

func (r *Ranges) spanStarts(ctx context.Context, topic string, tail Tail, firsts, ends []int64) ([]int64, error) {
	newest, err := r.newestBefore(ctx, topic, firsts, ends)
	if err != nil || newest.IsZero() {
		return firsts, err
	}
	if !tail.Before.IsZero() && tail.Before.Before(newest) {
		newest = tail.Before
	}
	starts, err := r.since(ctx, topic, newest.Add(-tail.Span))
	if err != nil {
		return nil, err
	}
	edge, err := r.newestBefore(ctx, topic, firsts, starts)
	if err != nil || edge.IsZero() {
		return firsts, err
	}
	return r.since(ctx, topic, edge)
}

// limitStarts goes by the time at which the busiest partition has its share left.
func (r *Ranges) limitStarts(ctx context.Context, topic string, most int, starts, ends []int64) ([]int64, error) {
	limited := make([]int64, len(ends))
	for i, end := range ends {
		limited[i] = max(starts[i], end-int64(most/len(ends)))
	}
	edge, err := r.newestBefore(ctx, topic, starts, limited)
	if err != nil || edge.IsZero() {
		return starts, err
	}
	return r.since(ctx, topic, edge)
}

func (r *Ranges) since(ctx context.Context, topic string, at time.Time) (starts []int64, err error) {
	list := func(client *kadm.Client, ctx context.Context, topics ...string) (kadm.ListedOffsets, error) { //nolint:revive // It stands in for a method.
		return client.ListOffsetsAfterMilli(ctx, max(at.UnixMilli(), 0), topics...)
	}
	err = persist(ctx, topic, func(ctx context.Context) (err error) {
		starts, err = r.list(ctx, topic, list)
		return err
	})
	return starts, err
}

// newestBefore returns the latest time among the last records of some ranges, or zero if they have none.
func (r *Ranges) newestBefore(ctx context.Context, topic string, starts, ends []int64) (newest time.Time, err error) {
	for partition := range starts {
		last, err := r.lastTime(ctx, topic, partition, starts[partition], ends[partition])
		if err != nil {
			return time.Time{}, err
		}
		if last.After(newest) {
			newest = last
		}
	}
	return newest, nil
}

// lastTime steps back ever further, since not every offset has a committed record.
func (r *Ranges) lastTime(ctx context.Context, topic string, partition int, start, end int64) (last time.Time, err error) {
	for step := int64(4); end > start && last.IsZero(); step *= 4 {
		from := max(start, end-step)
		err := r.replayPartition(ctx, topic, partition, from, end, func(m *Message) error {
			if m.Offset < end {
				last = m.Time
			}
			return nil
		})
		if err != nil {
			return time.Time{}, err
		}
		end = from
	}
	return last, nil
}
