package task

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/internal/journal"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/offsets"
	"github.com/tidemark/tidemark/runtime/internal/setup"
)

// The queue between the streams and the producer lets reading overlap producing. It holds at most
// queueBytes, in which each chunk counts for chunkOverhead more than its records.
const (
	queueBytes    = 4 << 20
	chunkOverhead = 4 << 10
)

// run is one life of a task, from reading its offsets to storing its last ones. It implements
// connector.Task.
type run struct {
	*Task
	*setup.Connector
	producer *kafka.Producer
	topics   topics
	stored   map[string][]byte
	state    journal.Records
	// abort ends the run with an error.
	abort context.CancelCauseFunc

	queue chan *chunk
	room  *semaphore.Weighted
	spare sync.Pool

	// inFlight counts unacknowledged chunks, and idle is signalled when it reaches 0.
	inFlight int
	idle     chan struct{}
	// unstored is a commit whose writing failed. It must go out before any later one.
	unstored *journal.Commit
}

func (t *Task) runOnce(ctx context.Context) error {
	producer, err := kafka.NewProducer(t.config.Producer.With(t.clientID()))
	if err != nil {
		return fmt.Errorf("cannot make the producer: %w", err)
	}
	defer producer.Close()
	r := &run{
		Task: t, Connector: t.config, producer: producer,
		topics: topics{config: t.config, producer: producer},
		queue:  make(chan *chunk, queueBytes/chunkOverhead),
		room:   semaphore.NewWeighted(queueBytes),
		idle:   make(chan struct{}, 1),
	}
	defer r.topics.close()
	if err := r.load(ctx); err != nil {
		return err
	}
	ctx, r.abort = context.WithCancelCause(ctx)
	defer r.abort(nil)
	t.begin(r)
	defer t.end()

	// Delivery outlives the source, so that what has been read is not read again.
	delivering, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	var workers sync.WaitGroup
	workers.Go(func() { r.pump(delivering) })
	workers.Go(func() { r.commitRegularly(delivering) })
	err = t.config.Plugin.Source.Run(ctx, r)
	if cause := context.Cause(ctx); cause != nil {
		err = cause
	}
	close(r.queue)
	r.finish(delivering, func() {
		giveUp()
		workers.Wait()
	})
	return err
}

func (t *Task) clientID() map[string]string {
	if id := t.config.Producer["client.id"]; id != "" && id != t.config.Worker.Client()["client.id"] {
		return nil
	}
	return map[string]string{"client.id": fmt.Sprintf("connector-producer-%s-%d", t.connector(), t.id)}
}

func (r *run) load(ctx context.Context) (err error) {
	prefix := offsets.Prefix(r.connector())
	if r.stored, err = r.stores.Offsets.Read(ctx, prefix); err != nil {
		return fmt.Errorf("cannot read the offsets: %w", err)
	}
	if r.stores.State == nil {
		return nil
	}
	entries, err := r.stores.State.Read(ctx, prefix)
	if err != nil {
		return fmt.Errorf("cannot read the state: %w", err)
	}
	r.state = journal.Index(entries)
	return nil
}

func (r *run) Offset(partition connector.Partition) json.RawMessage {
	return r.stored[offsets.Key(r.connector(), partition)]
}

func (r *run) Open(name string, partition connector.Partition) connector.Stream {
	s := &stream{run: r, name: name, encoder: encoder{run: r, plans: map[planKey]converter.Encoder{}}}
	s.status.Name = name
	s.encoder.chain, _ = r.NewChain() // The configuration has been checked.
	key := offsets.Key(r.connector(), partition)
	r.mu.Lock()
	defer r.mu.Unlock()
	s.journal, s.resume, s.resumeErr = journal.Open(key, r.stored[key], r.state)
	delete(r.state, key)
	r.streams = append(r.streams, s)
	return s
}

// pump hands queued chunks to the producer, in order.
func (r *run) pump(ctx context.Context) {
	for c := range r.queue {
		r.produce(ctx, c)
	}
}

func (r *run) produce(ctx context.Context, c *chunk) {
	for _, records := range c.runs {
		r.mu.Lock()
		broken := c.stream.broken
		r.mu.Unlock()
		if broken {
			c.stream.settle(c, nil)
			continue
		}
		r.producer.Produce(ctx, records, func(err error) { c.stream.settle(c, err) })
		r.spare.Put(records)
	}
	r.room.Release(c.weight)
	c.stream.settle(c, nil)
}

// lost handles a record that the brokers will never have. The caller holds the mutex.
func (r *run) lost(s *stream, err error) {
	switch {
	case isCanceled(err):
	case connector.IsRetriable(err):
		r.abort(err) // The next run reads the lost records again.
	default:
		s.fail(err)
	}
}

// landed notes that a chunk is no longer in flight. The caller holds the mutex.
func (r *run) landed(c *chunk) {
	r.counts.Active -= int64(c.records)
	if !c.stream.broken {
		r.counts.Written += int64(c.records)
		r.counts.WriteRate.add(c.records)
		for _, topic := range c.topics {
			r.wrote(topic)
		}
	}
	if r.inFlight--; r.inFlight == 0 {
		select {
		case r.idle <- struct{}{}:
		default:
		}
	}
}

// drain waits until no chunk is in flight.
func (r *run) drain(ctx context.Context) error {
	for {
		r.mu.Lock()
		pending := r.inFlight
		r.mu.Unlock()
		if pending == 0 {
			return nil
		}
		select {
		case <-r.idle:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
