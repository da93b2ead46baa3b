package kafka

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/connector"
)

const (
	// relocateEvery bounds how long a broker is followed that does not know that it has been deposed.
	relocateEvery = time.Minute
	// A broker holds a fetch while it has nothing new. Only the first answer shows that a topic is empty, so that one
	// comes soon. The others wait as long as Java's, since each wakes an idle worker.
	firstWait, laterWait = 200 * time.Millisecond, 500 * time.Millisecond
)

// Reader follows the committed records of every partition of a topic, outside any group.
type Reader struct {
	ranges *Ranges
	topic  string
	link   link

	arrivals  chan fetched
	failure   chan error
	stop      context.CancelFunc
	following sync.WaitGroup

	// current is what Next has yet to hand out of one fetch, or nil.
	current *fetched
	// handed is the last message returned. It counts as read once the caller comes back for more.
	handed *Message
	// finished holds the partitions whose end has been seen.
	finished map[int32]bool

	mu sync.Mutex
	// positions holds the next offset of each partition, or -1 until it is known.
	positions []int64
	moved     chan struct{}
}

// NewReader starts reading a topic from its beginning, or with fromEnd from its present end.
func NewReader(properties Properties, topic string, fromEnd bool) (*Reader, error) {
	ranges, err := NewRanges(Properties{"request.timeout.ms": "60000"}.With(properties)) // A whole fetch must pass a slow link in that time.
	if err != nil {
		return nil, err
	}
	r := &Reader{ranges: ranges, topic: topic, arrivals: make(chan fetched), failure: make(chan error, 1),
		finished: map[int32]bool{}, moved: make(chan struct{})}
	starts, err := r.starts(fromEnd)
	if err != nil {
		ranges.Close()
		return nil, err
	}
	r.positions = slices.Repeat([]int64{-1}, len(starts))
	ctx, stop := context.WithCancel(context.Background())
	r.stop = stop
	r.following.Go(func() { r.failure <- r.follow(ctx, starts) })
	return r, nil
}

// starts returns the offset at which to begin in each partition.
func (r *Reader) starts(fromEnd bool) (starts []int64, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*callTimeout)
	defer cancel()
	err = retry(ctx, func() error {
		err := r.ranges.locate(ctx, r.topic)
		starts = make([]int64, len(r.ranges.leaders[r.topic]))
		if err == nil && fromEnd && len(starts) > 0 {
			starts, err = r.ranges.list(ctx, r.topic, (*kadm.Client).ListCommittedOffsets)
		}
		return r.noted(ctx, err)
	})
	switch {
	case connector.IsRetriable(err):
		return nil, r.link.explain(ctx.Err())
	case err != nil:
		return nil, fmt.Errorf("topic %s: %w", r.topic, err)
	case len(starts) == 0:
		return nil, connector.Retriable(fmt.Errorf("topic %s %w", r.topic, ErrNoTopic))
	}
	return starts, nil
}

// noted classifies an error, and keeps it to explain a wait with.
func (r *Reader) noted(ctx context.Context, err error) error {
	if err != nil && ctx.Err() == nil {
		r.link.note(err)
	}
	return classify(err)
}

// follow fetches until ctx ends, or waiting cannot cure an error.
func (r *Reader) follow(ctx context.Context, next []int64) (err error) {
	for err == nil {
		err = retry(ctx, func() error { return r.noted(ctx, r.round(ctx, next)) })
	}
	return fmt.Errorf("cannot read topic %s: %w; allow Read on it", r.topic, err)
}

// round finds the leaders and fetches from each, until one fails or it is time to look again. It moves next along.
func (r *Reader) round(ctx context.Context, next []int64) error {
	if err := r.ranges.locate(ctx, r.topic); err != nil {
		return err
	}
	led := map[int32][]int32{}
	for partition, at := range r.ranges.leaders[r.topic][:len(next)] {
		led[at.broker] = append(led[at.broker], int32(partition))
	}
	began := time.Now()
	brokers, intact := errgroup.WithContext(ctx)
	var answered atomic.Int32
	for _, partitions := range led {
		noteAnswer := sync.OnceFunc(func() {
			if int(answered.Add(1)) == len(led) {
				r.link.note(nil) // A fault that has passed must not explain the next wait.
			}
		})
		brokers.Go(func() error {
			// A fetch is never cut short for another broker's failure, or one that is down would starve the rest.
			for wait := firstWait; ; wait = laterWait {
				err := r.fetch(ctx, partitions, next, wait)
				if err == nil {
					noteAnswer()
				}
				if err != nil || intact.Err() != nil || time.Since(began) > relocateEvery {
					return err
				}
			}
		})
	}
	return brokers.Wait()
}

// fetch passes one broker's answer on to Next.
func (r *Reader) fetch(ctx context.Context, partitions []int32, next []int64, wait time.Duration) error {
	from := positions{}
	for _, partition := range partitions {
		from[partition] = next[partition]
	}
	answers, failure := r.ranges.fetch(ctx, r.topic, from, wait)
	for _, got := range answers {
		switch {
		case errors.Is(got.Err, kerr.OffsetOutOfRange):
			// Retention has passed the position, or the topic has been made again.
			starts, err := r.ranges.list(ctx, r.topic, (*kadm.Client).ListStartOffsets)
			if err != nil {
				return err
			}
			next[got.Partition] = starts[got.Partition]
		case got.Err != nil:
			failure = cmp.Or(failure, got.Err)
		default:
			select {
			case r.arrivals <- got:
				next[got.Partition] = got.next
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return failure
}

// Next returns the next message. It returns nil at the end of each fetch, which may be empty, and when ctx ends.
// An error is permanent: outages are waited out.
func (r *Reader) Next(ctx context.Context) (*Message, error) {
	if r.handed != nil {
		r.advance(r.handed.Partition, r.handed.Offset+1)
		r.handed = nil
	}
	if r.current == nil {
		select {
		case got := <-r.arrivals:
			r.current = &got
		case err := <-r.failure:
			return nil, err
		case <-ctx.Done():
			return nil, nil
		}
	}
	got := r.current
	if len(got.Records) > 0 {
		r.handed, got.Records = detached(got.Records[0]), got.Records[1:]
		return r.handed, nil
	}
	// Transaction markers are never handed out, so only this shows that they were passed.
	r.advance(int(got.Partition), got.next)
	if got.next >= got.LastStableOffset {
		r.finished[got.Partition] = true
	}
	r.current = nil
	return nil, nil
}

// detached copies a record, so that a message that is kept does not keep its whole fetch in memory.
func detached(record *kgo.Record) *Message {
	m := &Message{Partition: int(record.Partition), Offset: record.Offset, Key: bytes.Clone(record.Key), Value: bytes.Clone(record.Value)}
	if record.Timestamp.UnixMilli() != -1 { // The protocol's "no time".
		m.Time = record.Timestamp
	}
	if len(record.Headers) > 0 {
		m.Headers = make(map[string][]byte, len(record.Headers))
	}
	for _, h := range record.Headers {
		m.Headers[h.Key] = bytes.Clone(h.Value)
	}
	return m
}

// AtEnd reports whether the end of every partition has been seen. Call it from Next's goroutine.
func (r *Reader) AtEnd() bool { return len(r.finished) == len(r.positions) }

func (r *Reader) advance(partition int, position int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.positions[partition] = position
	select {
	case r.moved <- struct{}{}:
	default:
	}
}

// behind returns a partition that has not been read up to its end, or -1. An empty one counts as read once
// a fetch has shown that, so that a missing right is found before anything is written.
func (r *Reader) behind(ends []int64) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, end := range ends {
		if r.positions[i] < end {
			return i
		}
	}
	return -1
}

// Close releases the connections.
func (r *Reader) Close() {
	r.stop()
	r.ranges.Close()
	r.following.Wait()
}
