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
	"github.com/tidemark/tidemark/internal/base/wake"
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

// protocol is how a run's chunks reach Kafka, and how their checkpoints are stored.
type protocol interface {
	// start does all that must come before the source runs.
	start(ctx context.Context) error
	// admit finds a place for a chunk's ledger entries, and may wait for one.
	admit(ctx context.Context, c *chunk) error
	// pump produces the queue's chunks, until it is closed and they are settled, or ctx ends.
	pump(ctx context.Context)
	// settle is told the outcome of each chunk. For an acknowledged one, the caller holds the mutex.
	settle(c *chunk, acknowledged bool)
	// lost handles a record that the brokers will never have. The caller holds the mutex.
	lost(s *stream, err error)
	// finish stores what is left to store once pump has returned.
	finish(ctx context.Context)
}

// run is one life of a task, from reading its offsets to storing its last ones. It implements
// outlet.Task.
type run struct {
	*Task
	*setup.Connector
	producer *kafka.Producer
	protocol protocol
	topics   topics
	limits   limits
	stored   map[string][]byte
	state    journal.Records
	// cluster is the id of the producer's Kafka cluster.
	cluster string
	// awaited is the last step of starting that was slow.
	awaited string
	// abort ends the run with an error.
	abort context.CancelCauseFunc
	// grace is how long delivery may outlive the source.
	grace time.Duration

	gate  *gate
	queue chan *chunk
	room  *semaphore.Weighted
	// tails has a place for each topic whose last records are being read.
	tails *semaphore.Weighted
	spare sync.Pool

	// inFlight counts the unacknowledged chunks, and produced those of them that have left the queue.
	// idle is signalled when the second reaches 0, or a record is lost.
	inFlight, produced int
	idle               wake.Signal
	// urgent asks for a commit before its time.
	urgent wake.Signal
	ledger *ledgerLink
	// pass is held by the stream whose atomic pass is under way, and atomic is set meanwhile.
	pass   chan struct{}
	atomic atomic.Bool
}

func (t *Task) runOnce(ctx context.Context) error {
	producer, err := kafka.NewProducer(t.producerProperties())
	if err != nil {
		return fmt.Errorf("cannot make the producer: %w", err)
	}
	defer producer.Close()
	r := &run{
		Task: t, Connector: t.config, producer: producer,
		topics: newTopics(t.config, t.options.ID.Task, producer),
		grace:  t.config.Worker.Millis("task.shutdown.graceful.timeout.ms"),
		limits: limits{byTopic: map[string]int{}},
		gate:   newGate(),
		queue:  make(chan *chunk, queueBytes/chunkOverhead),
		room:   semaphore.NewWeighted(queueBytes),
		tails:  semaphore.NewWeighted(tailsAtOnce),
		idle:   wake.New(), urgent: wake.New(), pass: make(chan struct{}, 1),
	}
	r.ledger = &ledgerLink{run: r}
	if r.Worker.ExactlyOnce() {
		r.protocol = &transactional{run: r}
		r.grace += r.Worker.Millis("offset.flush.timeout.ms") // Its last commit is part of its pump.
	} else {
		r.protocol = &atLeastOnce{run: r, room: semaphore.NewWeighted(ledgerBytes)}
	}
	defer r.topics.close()
	if err := r.protocol.start(ctx); err != nil {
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
	defer r.remember()
	defer func() { r.ledger.close(ctx, deposed()) }()

	var workers sync.WaitGroup
	watching, stopWatching := context.WithCancel(ctx)
	workers.Go(func() { r.watchTopics(watching) })
	workers.Go(func() { r.protocol.pump(delivering) })
	err := panics.Catch(func() error { return r.Plugin.Source.Run(ctx, r) })
	if cause := context.Cause(ctx); cause != nil {
		err = cause
	}
	stopWatching()
	r.gate.shut()
	close(r.queue)

	defer time.AfterFunc(r.grace, giveUp).Stop()
	workers.Wait()
	if !deposed() {
		r.protocol.finish(ctx)
	}
	return err
}

func (r *run) Offset(partition connector.Partition) json.RawMessage {
	return r.stored[offsets.Key(r.connector(), partition)]
}

func (r *run) Partitions() (partitions []connector.Partition) {
	for key := range r.stored {
		var partition connector.Partition
		text, err := offsets.PartitionOf(key)
		if err == nil && json.Unmarshal(text, &partition) == nil { // No stream could be opened for any other.
			partitions = append(partitions, partition)
		}
	}
	return partitions
}

func (r *run) State(partition connector.Partition) []byte {
	key := offsets.Key(r.connector(), partition)
	r.mu.Lock()
	defer r.mu.Unlock()
	_, stored, _ := journal.Open(key, r.stored[key], r.state) // The partition's own stream reports a fault.
	return stored.State
}

func (r *run) Open(name string, partition connector.Partition) connector.Stream {
	key := offsets.Key(r.connector(), partition)
	s := &stream{run: r, name: name, key: key, encoder: encoder{run: r}}
	s.status.Name = name
	s.encoder.pipeline, _ = record.New(r.Connector) // The configuration has been checked.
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
	s.status.Trail = r.options.Memory.resume(name)
	r.openHistory(s, key)
	r.streams = append(r.streams, s)
	return s
}

func (r *run) produce(ctx context.Context, c *chunk) {
	r.mu.Lock()
	broken := c.stream.broken
	r.produced++
	r.mu.Unlock()
	for _, records := range c.runs {
		if broken || ctx.Err() != nil {
			c.stream.settle(c, ctx.Err())
			continue
		}
		areRows, largest := records != c.ledger, records.Largest()
		r.producer.Produce(ctx, records, func(err error) {
			if kafka.IsTooLarge(err) {
				err = r.explainSize(err, largest, areRows)
			}
			c.stream.settle(c, err)
		})
		r.spare.Put(records)
	}
	r.room.Release(c.weight)
	c.stream.settle(c, nil)
}

// refuse stops a stream for good, even if the task starts over. The caller holds the mutex.
func (r *run) refuse(s *stream, err error) {
	s.fail(err)
	r.refused[s.name] = err
}

// landed notes that a chunk is no longer in flight. The caller holds the mutex.
func (r *run) landed(c *chunk) {
	r.counts.Active -= int64(c.records)
	if !c.stream.broken {
		r.counts.Written += int64(c.records)
		r.options.Memory.written.Add(int64(c.records))
		r.counts.WriteRate.add(c.records)
		for _, topic := range c.topics {
			if r.Worker.Bool("topic.tracking.enable") {
				r.options.Stores.Statuses.AddTopic(r.options.ID, topic)
			}
		}
	}
	r.inFlight--
	if r.produced--; r.produced == 0 {
		r.idle.Send()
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
