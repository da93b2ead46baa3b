package task

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/base/panics"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/record"
	"github.com/tidemark/tidemark/internal/setup"
	"github.com/tidemark/tidemark/offsets"
	"github.com/tidemark/tidemark/runtime/internal/journal"
	"github.com/tidemark/tidemark/runtime/internal/ledger"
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
	// cluster is the id of the producer's Kafka cluster.
	cluster string
	// awaited is the last step of starting that was slow.
	awaited string
	// abort ends the run with an error.
	abort context.CancelCauseFunc

	gate  *gate
	queue chan *chunk
	room  *semaphore.Weighted
	spare sync.Pool

	// inFlight counts the unacknowledged chunks, and produced those of them that have left the queue.
	// idle is signalled when the second reaches 0, or a record is lost.
	inFlight, produced int
	idle               chan struct{}
	// inTransaction counts the records of the open transaction, and firstLost is what dooms it.
	inTransaction int64
	firstLost     error
	// unstored is a commit whose writing failed. It must go out before any later one.
	unstored *commit
	// urgent asks for a commit before its time.
	urgent chan struct{}
	ledger *ledgerLink
	// pass is held by the stream whose atomic pass is under way, and atomic is set meanwhile.
	pass   chan struct{}
	atomic atomic.Bool
}

func (t *Task) runOnce(ctx context.Context) error {
	producer, err := kafka.NewProducer(t.config.TaskProducer(t.options.ID))
	if err != nil {
		return fmt.Errorf("cannot make the producer: %w", err)
	}
	defer producer.Close()
	r := &run{
		Task: t, Connector: t.config, producer: producer,
		topics: topics{config: t.config, task: t.options.ID, producer: producer, used: map[string]usedTopic{}},
		gate:   newGate(),
		queue:  make(chan *chunk, queueBytes/chunkOverhead),
		room:   semaphore.NewWeighted(queueBytes),
		idle:   make(chan struct{}, 1), urgent: make(chan struct{}, 1), pass: make(chan struct{}, 1),
	}
	r.ledger = &ledgerLink{run: r, room: semaphore.NewWeighted(ledgerBytes)}
	defer r.topics.close()
	if err := r.start(ctx); err != nil {
		return err
	}
	return r.work(ctx)
}

// work runs the source, and delivers what it has sent.
func (r *run) work(ctx context.Context) error {
	// Delivery outlives the source, so that what has been read is not read again.
	delivering, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	ctx, r.abort = context.WithCancelCause(ctx)
	defer r.abort(nil)
	deposed := func() bool { return errors.Is(context.Cause(ctx), ErrDeposed) }
	defer context.AfterFunc(ctx, func() {
		// Records for a deleted topic would never be acknowledged.
		if deposed() || errors.Is(context.Cause(ctx), errTopicDeleted) {
			giveUp()
		}
	})()
	r.begin(r)
	defer r.end()
	defer func() { r.ledger.close(ctx, deposed()) }()

	var workers sync.WaitGroup
	watching, stopWatching := context.WithCancel(ctx)
	workers.Go(func() { r.watchTopics(watching) })
	if r.Worker.ExactlyOnce() {
		workers.Go(func() { r.pumpTransactions(delivering) })
	} else {
		workers.Go(func() { r.pump(delivering) })
		workers.Go(func() { r.commitRegularly(delivering) })
	}
	err := panics.Catch(func() error { return r.Plugin.Source.Run(ctx, r) })
	if cause := context.Cause(ctx); cause != nil {
		err = cause
	}
	stopWatching()
	r.gate.shut()
	close(r.queue)

	grace := r.Worker.Millis("task.shutdown.graceful.timeout.ms")
	if r.Worker.ExactlyOnce() {
		defer time.AfterFunc(grace+r.Worker.Millis("offset.flush.timeout.ms"), giveUp).Stop()
		workers.Wait()
		return err
	}
	defer time.AfterFunc(grace, giveUp).Stop()
	if r.await(delivering, func() bool { return r.inFlight == 0 }) != nil {
		r.log.Warn("stopping with records unacknowledged; they will be sent again")
	}
	giveUp()
	if workers.Wait(); !deposed() {
		r.commitLast(ctx)
	}
	return err
}

func (r *run) Offset(partition connector.Partition) json.RawMessage {
	return r.stored[offsets.Key(r.connector(), partition)]
}

func (r *run) Open(name string, partition connector.Partition) connector.Stream {
	s := &stream{run: r, name: name, encoder: encoder{run: r}}
	s.status.Name = name
	s.encoder.pipeline, _ = record.New(r.Connector) // The configuration has been checked.
	key := offsets.Key(r.connector(), partition)
	s.id, s.resyncs = ledger.StreamID(key), make(chan outlet.Request)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.gate.isShut() {
		s.resumeErr = errRunReturned
		return s // The task's streams may be those of its next run by now.
	}
	s.journal, s.resume, s.resumeErr = journal.Open(key, r.stored[key], r.state)
	delete(r.state, key)
	if err := r.refused[name]; err != nil {
		s.status.Failure, s.resumeErr = err, err
	}
	r.openHistory(s, key)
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
	r.mu.Lock()
	broken := c.stream.broken
	r.noteRows(c)
	r.produced++
	r.inTransaction += int64(c.records)
	r.mu.Unlock()
	for _, records := range c.runs {
		if broken || ctx.Err() != nil {
			c.stream.settle(c, ctx.Err())
			continue
		}
		areRows := records != c.ledger
		r.producer.Produce(ctx, records, func(err error) {
			if areRows && kafka.IsTooLarge(err) {
				// A broker refuses a whole batch, so only the encoder can tell which row is at fault.
				err = fmt.Errorf("%w. To have the row named, or skipped under errors.tolerance=all, set producer.override.max.request.size to the topic's limit", err)
			}
			c.stream.settle(c, err)
		})
		r.spare.Put(records)
	}
	r.room.Release(c.weight)
	c.stream.settle(c, nil)
}

// lost handles a record that the brokers will never have. The caller holds the mutex.
func (r *run) lost(s *stream, err error) {
	if !isCanceled(err) && !connector.IsRetriable(err) {
		if r.firstLost == nil || !r.Worker.ExactlyOnce() {
			s.fail(err)
			r.refused[s.name] = err
		}
		if !r.Worker.ExactlyOnce() {
			return
		}
	}
	if r.firstLost == nil {
		// The next run reads the lost records again.
		r.firstLost = connector.Retriable(err)
		r.abort(r.firstLost)
	}
	r.signalIdle()
}

func (r *run) signalIdle() {
	select {
	case r.idle <- struct{}{}:
	default:
	}
}

// landed notes that a chunk is no longer in flight. The caller holds the mutex.
func (r *run) landed(c *chunk) {
	r.counts.Active -= int64(c.records)
	if !c.stream.broken {
		r.counts.Written += int64(c.records)
		r.counts.WriteRate.add(c.records)
		for _, topic := range c.topics {
			r.options.Wrote(topic)
		}
	}
	r.inFlight--
	if r.produced--; r.produced == 0 {
		r.signalIdle()
	}
}

// await waits until done, which is called with the mutex held, holds.
func (r *run) await(ctx context.Context, done func() bool) error {
	for {
		r.mu.Lock()
		finished := done()
		r.mu.Unlock()
		if finished {
			return nil
		}
		select {
		case <-r.idle:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
