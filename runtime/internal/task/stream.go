package task

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/backoff"
	"github.com/tidemark/tidemark/internal/journal"
	"github.com/tidemark/tidemark/internal/kafka"
)

// chunk is one Send on its way to the brokers.
type chunk struct {
	stream     *stream
	runs       []*kafka.Records
	skipped    []skip
	checkpoint *connector.Checkpoint
	// rows came from the source, and became records.
	rows, records int
	topics        []string
	weight        int64
	queued        time.Time

	// waiting counts the runs not yet acknowledged, and one more until all have been produced.
	waiting int
	// position is to be shown once the chunk is acknowledged.
	position *connector.Position
}

// stream implements connector.Stream.
type stream struct {
	run       *run
	name      string
	encoder   encoder
	journal   *journal.Journal
	resume    connector.Checkpoint
	resumeErr error

	// The rest is guarded by the task's mutex.

	// flight holds the chunks that are not yet acknowledged, oldest first.
	flight []*chunk
	// acknowledged covers only records that the brokers have, and has not been stored yet.
	acknowledged *connector.Checkpoint
	// dropping is set while the latest rows were all filtered or skipped. As in Java, those move no
	// offset: their checkpoints are withheld until a later record is acknowledged.
	dropping bool
	withheld *connector.Checkpoint
	// broken is set once a record is lost, after which no checkpoint is true.
	broken bool
	// uncommitted is set while the stream has a part in the open transaction, to what is then shown.
	uncommitted *connector.Position
	status      StreamStatus
	faultAge    time.Time
}

func (s *stream) Resume() (connector.Checkpoint, error) {
	checkpoint := s.resume
	s.resume.State = nil // It can be large.
	return checkpoint, s.resumeErr
}

func (s *stream) KeepsState() bool { return s.run.stores.State != nil }

func (s *stream) Send(ctx context.Context, batch connector.Batch, checkpoint *connector.Checkpoint) error {
	c, err := s.encode(ctx, batch)
	if err != nil {
		return err
	}
	if checkpoint != nil && !s.KeepsState() {
		checkpoint.State = nil
	}
	c.checkpoint, c.waiting, c.weight = checkpoint, len(c.runs)+1, chunkOverhead
	for _, records := range c.runs {
		c.records += records.Len()
		c.weight += int64(len(records.Data))
		c.topics = append(c.topics, records.Topic)
	}
	c.weight = min(c.weight, queueBytes)
	if err := s.run.room.Acquire(ctx, c.weight); err != nil {
		return err
	}
	if err := s.admit(c, batch); err != nil {
		s.run.room.Release(c.weight)
		return err
	}
	s.run.queue <- c
	return nil
}

// encode turns a batch into a chunk, waiting out any outage of the registry or the brokers.
func (s *stream) encode(ctx context.Context, batch connector.Batch) (*chunk, error) {
	for attempt := 1; ; attempt++ {
		c := &chunk{stream: s, rows: batch.Len}
		var err error
		if batch.Len > 0 {
			err = s.encoder.encode(ctx, batch, 0, c)
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if !connector.IsRetriable(err) || isRowError(err) {
			if attempt > 1 {
				s.setWaiting(nil)
			}
			return c, err
		}
		s.setWaiting(err)
		pause := backoff.Delay(attempt, 100*time.Millisecond, s.run.config.Millis("errors.retry.delay.max.ms"))
		if err := backoff.Sleep(ctx, pause); err != nil {
			return nil, err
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

// admit puts a chunk in flight, unless the stream has failed.
func (s *stream) admit(c *chunk, batch connector.Batch) error {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	if s.status.Failure != nil {
		return s.status.Failure
	}
	c.queued = time.Now()
	s.flight = append(s.flight, c)
	s.run.inFlight++
	s.run.counts.add(c)
	for _, skipped := range c.skipped {
		if s.status.Skipped++; s.status.Skipped == 1 || s.run.config.Bool("errors.log.enable") {
			log := s.run.log
			if s.run.config.Bool("errors.log.include.messages") {
				log = log.With("row", describe(batch, skipped.row))
			}
			log.Warn("skipped a row under errors.tolerance=all", "table", s.name, "error", skipped.err)
			s.run.counts.Logged++
		}
	}
	return nil
}

// settle notes the outcome of part of a chunk, and moves the stream over the unbroken run of
// acknowledged chunks at its front. Nothing else makes a checkpoint storable.
func (s *stream) settle(c *chunk, err error) {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	if err != nil && !s.broken {
		s.broken = true
		s.run.lost(s, err)
	}
	c.waiting--
	for len(s.flight) > 0 && s.flight[0].waiting == 0 {
		c, s.flight[0], s.flight = s.flight[0], nil, s.flight[1:]
		s.run.landed(c)
		if s.broken {
			continue
		}
		s.status.Records += int64(c.records)
		if c.rows > 0 {
			s.dropping = c.records == 0
		}
		if s.withheld = journal.Merge(s.withheld, c.checkpoint); !s.dropping {
			s.acknowledged, s.withheld = journal.Merge(s.acknowledged, s.withheld), nil
		}
		if s.run.Worker.ExactlyOnce() && s.uncommitted == nil {
			s.uncommitted = new(s.status.Position)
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
		s.status.Position = position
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
	progress.Position = s.status.Position
	s.status.Progress = progress
	s.noteFault()
}

func (s *stream) Fail(err error) {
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
