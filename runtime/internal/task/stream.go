package task

import (
	"context"
	"errors"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/base/panics"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/runtime/internal/journal"
	"github.com/tidemark/tidemark/runtime/internal/ledger"
)

// chunk is one Send on its way to the brokers.
type chunk struct {
	stream     *stream
	runs       []*kafka.Records
	skipped    []outlet.Skip
	checkpoint *connector.Checkpoint
	// rows came from the source, and became records.
	rows, records int
	topics        []string
	weight        int64
	queued        time.Time

	// waiting counts the runs not yet acknowledged, and one more until all have been produced.
	waiting int
	// origins holds the row of each record, while a chunk is being staged.
	origins []int
	staging bool
	// ledger holds the entries that become true with the records, and notes counts them.
	ledger *kafka.Records
	notes  int
	// ends is set for the last chunk of an atomic pass.
	ends bool
	// releases is set if someone waits for the checkpoints up to here, so that none may be withheld.
	releases bool
	// position is to be shown once the chunk is acknowledged.
	position *connector.Position
}

// stream implements connector.Stream.
type stream struct {
	run  *run
	name string
	// key is that of its offset.
	key       string
	encoder   encoder
	journal   *journal.Journal
	resume    connector.Checkpoint
	resumeErr error
	// id is what the ledger knows the stream by.
	id uint64
	// book is nil until Prepare.
	book    *ledger.Book
	resyncs chan outlet.Request
	// hasDeadLetters is set once that topic is known to exist.
	hasDeadLetters bool
	// staged goes out with the next Send.
	staged *chunk
	// expected is how many ledger entries the rows that are being staged are likely to need.
	expected int
	// sending, if set, is called as each chunk is queued.
	sending func()

	// The rest is guarded by the task's mutex.

	// flight holds the chunks that are not yet acknowledged, oldest first.
	flight []*chunk
	// acknowledged covers only records that the brokers have, and has not been stored yet.
	acknowledged *connector.Checkpoint
	// dropping is set while the latest rows were all filtered or skipped. As in Java, those move no
	// offset: their checkpoints are withheld until a later record is acknowledged, or Stored asks for them.
	dropping bool
	withheld *connector.Checkpoint
	// broken is set once a record is lost, after which no checkpoint is true.
	broken bool
	// retired is set while status leaves the stream out.
	retired bool
	// uncommitted is set while the stream has a part in the open transaction, to what is then shown.
	uncommitted *connector.Position
	// These count the chunks that were sent, acknowledged, taken into a commit, and committed.
	queued, landed, collected, saved int64
	status                           StreamStatus
	faultAge                         time.Time
}

func (s *stream) Resume() (connector.Checkpoint, error) {
	checkpoint := s.resume
	s.resume.State = nil // It can be large.
	return checkpoint, s.resumeErr
}

func (s *stream) KeepsState() bool { return s.run.stores.State != nil }

func (s *stream) Send(ctx context.Context, batch connector.Batch, checkpoint *connector.Checkpoint) error {
	return s.run.gate.pass(ctx, func(ctx context.Context) error { return s.send(ctx, batch, checkpoint) })
}

func (s *stream) send(ctx context.Context, batch connector.Batch, checkpoint *connector.Checkpoint) error {
	checkpoint, err := storable(checkpoint)
	if err == nil {
		err = checkBatch(batch)
	}
	if err != nil {
		s.Fail(err) // A source that makes such a mistake may also ignore the error.
		return err
	}
	c, err := s.encode(ctx, batch, false)
	if err != nil {
		return err
	}
	for _, skipped := range c.skipped {
		if err := s.stageDeadLetter(ctx, keyText(batch, skipped.Row), skipped.Err); err != nil {
			return err
		}
	}
	if s.staged != nil {
		s.staged.absorb(c)
		c, s.staged = s.staged, nil
	}
	if checkpoint != nil && !s.KeepsState() {
		checkpoint.State = nil
	}
	c.checkpoint = checkpoint
	if err := s.announce(ctx, c); err != nil {
		return err
	}
	return s.enqueue(ctx, c)
}

// enqueue waits for room, and puts a chunk in the task's queue.
func (s *stream) enqueue(ctx context.Context, c *chunk) error {
	c.weight = chunkOverhead
	for _, records := range c.runs {
		c.records += records.Len()
		c.weight += int64(len(records.Data))
		c.topics = append(c.topics, records.Topic)
	}
	if c.ledger != nil {
		if err := s.run.protocol.admit(ctx, c); err != nil {
			return err
		}
	}
	c.weight, c.waiting = min(c.weight, queueBytes), len(c.runs)+1
	if err := s.run.room.Acquire(ctx, c.weight); err != nil {
		return err
	}
	if err := s.admit(c); err != nil {
		s.run.room.Release(c.weight)
		s.run.protocol.settle(c, false)
		return err
	}
	if s.sending != nil {
		s.sending()
	}
	return nil
}

// encode turns a batch into a chunk.
func (s *stream) encode(ctx context.Context, batch connector.Batch, staging bool) (c *chunk, err error) {
	err = s.persist(ctx, func() error {
		if c = (&chunk{stream: s, rows: batch.Len, staging: staging}); batch.Len == 0 {
			return nil
		}
		return panics.Catch(func() error { return s.encoder.encode(ctx, batch, c) })
	})
	if _, panicked := errors.AsType[*panics.Error](err); panicked {
		s.Fail(err)
	}
	if err == nil && s.run.config.Bool("errors.log.include.messages") {
		for i, skipped := range c.skipped {
			c.skipped[i].Content = describe(batch, skipped.Row)
		}
	}
	return c, err
}

// persist calls try until it gets past any outage of the registry or the brokers.
func (s *stream) persist(ctx context.Context, try func() error) error {
	var firstFault time.Time
	for attempt := 1; ; attempt++ {
		err := try()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if !connector.IsRetriable(err) || isRowError(err) {
			if attempt > 1 {
				s.setWaiting(nil)
			}
			return err
		}
		if attempt == 1 {
			firstFault = time.Now()
		}
		// A topic that has just been created takes a moment to reach every broker, which is no fault.
		if mayBeNew := errors.Is(err, kafka.ErrNoTopic) && time.Since(firstFault) < slowStep; !mayBeNew {
			s.setWaiting(err)
		}
		pause := backoff.Delay(attempt, 100*time.Millisecond, s.run.config.Millis("errors.retry.delay.max.ms"))
		if err := backoff.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func (s *stream) setWaiting(err error) {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	text := ""
	if err != nil {
		text = err.Error()
		s.run.counts.Retries++
		if s.status.waiting == "" {
			s.run.log.Warn("cannot send; retrying", "table", s.name, "error", err)
		}
	}
	s.status.waiting = text
	s.noteFault()
}

// noteFault keeps the time at which the present run of faults began.
func (s *stream) noteFault() {
	if s.status.waiting == "" && s.status.Fault == "" {
		s.faultAge = time.Time{}
	} else if s.faultAge.IsZero() {
		s.faultAge = time.Now()
	}
}

// admit puts a chunk in flight and in the queue, unless the stream has failed. It does both as one, so
// that the two have one order.
func (s *stream) admit(c *chunk) error {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	if s.status.Failure != nil {
		return s.status.Failure
	}
	c.queued = time.Now()
	s.flight = append(s.flight, c)
	s.queued++
	s.run.inFlight++
	s.run.counts.add(c)
	s.noteSkipped(c.skipped)
	s.run.queue <- c // It has room, so this does not wait.
	return nil
}

// settle notes the outcome of part of a chunk, and moves the stream over the unbroken run of
// acknowledged chunks at its front. Nothing else makes a checkpoint storable.
func (s *stream) settle(c *chunk, err error) {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	if err != nil && !s.broken {
		s.broken = true
		s.run.protocol.lost(s, err)
	}
	c.waiting--
	for len(s.flight) > 0 && s.flight[0].waiting == 0 {
		c, s.flight[0], s.flight = s.flight[0], nil, s.flight[1:]
		s.run.landed(c)
		s.run.protocol.settle(c, !s.broken)
		if s.broken {
			continue
		}
		s.status.Records += int64(c.records)
		if s.landed++; c.ledger != nil {
			s.run.ledger.due = append(s.run.ledger.due, c)
		}
		if c.rows > 0 {
			s.dropping = c.records == 0
		}
		if c.releases {
			s.dropping = false
		}
		if s.withheld = journal.Merge(s.withheld, c.checkpoint); !s.dropping {
			s.acknowledged, s.withheld = journal.Merge(s.acknowledged, s.withheld), nil
		}
		if c.position != nil {
			s.show(*c.position)
		}
	}
}

// show makes a position that the brokers have reached the one that status gives.
func (s *stream) show(position connector.Position) {
	if s.uncommitted != nil {
		*s.uncommitted = position
	} else if !s.broken {
		s.status.moveTo(position)
	}
}

func (s *stream) Report(progress connector.Progress) {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	if position := progress.Position; len(s.flight) > 0 {
		s.flight[len(s.flight)-1].position = &position
	} else {
		s.show(position)
	}
	s.status.take(progress)
	s.noteFault()
}

func (s *stream) Fail(err error) {
	if err == nil {
		err = errors.New("the source stopped the stream, and gave no reason")
	}
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	s.fail(err)
}

func (s *stream) fail(err error) {
	if s.status.Failure == nil {
		s.status.Failure = err
		s.run.counts.Failures++
		s.run.counts.LastError = time.Now()
		s.run.log.Error("stopped reading a table", "table", s.name, "error", err)
		s.run.options.Changed()
	}
}
