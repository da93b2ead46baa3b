package task

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/ledger"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/record"
	"github.com/tidemark/tidemark/internal/record/digest"
)

var _ outlet.Stream = (*stream)(nil)

func (s *stream) stage() *chunk {
	if s.staged == nil {
		s.staged = &chunk{stream: s}
	}
	return s.staged
}

// absorb adds the records of a later chunk.
func (c *chunk) absorb(later *chunk) {
	c.runs, c.skipped, c.rows = append(c.runs, later.runs...), append(c.skipped, later.skipped...), c.rows+later.rows
}

func (s *stream) Stage(ctx context.Context, batch connector.Batch, keep func(row int, key, value []byte) (bool, error)) ([]ledger.Skip, error) {
	c, err := s.encode(ctx, batch, keep != nil)
	if err == nil && keep != nil {
		err = s.filter(c, keep)
	}
	if err != nil {
		return nil, err
	}
	skipped := c.skipped
	c.skipped, c.rows = nil, c.rows-len(skipped)
	s.stage().absorb(c)
	return skipped, nil
}

// filter leaves a chunk with the records that keep wants. The others were never to be sent, so they do
// not count as rows.
func (s *stream) filter(c *chunk, keep func(row int, key, value []byte) (bool, error)) error {
	for i, all := range c.runs {
		kept := s.run.newRecords(all.Topic, all.Headers)
		for n := range all.Len() {
			if ok, err := keep(c.origins[n], all.Part(n, 0), all.Part(n, 1)); err != nil {
				return err
			} else if ok {
				kept.AddFrom(all, n)
			}
		}
		c.runs[i], c.origins, c.rows = kept, c.origins[all.Len():], c.rows-all.Len()+kept.Len()
		s.run.spare.Put(all)
	}
	c.runs = slices.DeleteFunc(c.runs, func(r *kafka.Records) bool { return r.Len() == 0 })
	return nil
}

func (s *stream) KeyOf(ctx context.Context, batch connector.Batch) (key []byte, err error) {
	err = s.persist(ctx, func() error {
		key, err = s.encoder.key(ctx, batch)
		return err
	})
	return key, err
}

func (s *stream) Persist(ctx context.Context, try func() error) error { return s.persist(ctx, try) }

func (s *stream) Ensure(ctx context.Context, topic string) error {
	return s.persist(ctx, func() error { return s.run.topics.ensure(ctx, topic) })
}

func (s *stream) StageRecord(ctx context.Context, topic string, key, value []byte) error {
	if err := s.Ensure(ctx, topic); err != nil {
		return err
	}
	c := s.stage()
	s.encoder.recordsFor(c, connector.Batch{Topic: topic}).Add(key, value)
	return nil
}

func (s *stream) Route(sample connector.Batch) (string, error) {
	sample, err := s.encoder.pipeline.Apply(record.Placeholder(sample))
	if err != nil {
		return "", fmt.Errorf("cannot tell the topic, because a made-up row fails: %w", err)
	}
	return sample.Topic, nil
}

func (s *stream) KeptOut(sample connector.Batch) (digest.Hidden, error) {
	return digest.KeptOut(s.run.Connector, sample)
}

func (s *stream) Acknowledged(ctx context.Context) error {
	return s.awaitChunks(ctx, &s.landed, func() {})
}

func (s *stream) Stored(ctx context.Context) error {
	if err := s.release(ctx); err != nil {
		return err
	}
	return s.awaitChunks(ctx, &s.saved, s.run.hurry)
}

// release has all checkpoints sent so far stored, even those that follow only filtered or skipped rows.
func (s *stream) release(ctx context.Context) error {
	s.run.mu.Lock()
	inFlight, withheld := len(s.flight), s.withheld != nil
	if inFlight > 0 {
		s.flight[inFlight-1].releases = true
	}
	s.run.mu.Unlock()
	if inFlight > 0 || !withheld {
		return nil
	}
	// Only a chunk begins a transaction.
	return s.enqueue(ctx, &chunk{stream: s, releases: true})
}

// awaitChunks waits until a count has reached that of the chunks sent.
func (s *stream) awaitChunks(ctx context.Context, count *int64, urge func()) error {
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		s.run.mu.Lock()
		done, failure := *count == s.queued, s.status.Failure
		s.run.mu.Unlock()
		if done || failure != nil {
			return failure
		}
		urge()
		if err := backoff.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func (s *stream) Resyncs() <-chan outlet.Request { return s.resyncs }

// Resync hands a request to one of the task's streams, and waits until it has been stored.
func (t *Task) Resync(ctx context.Context, name string, request progress.ResyncRequest) (connector.Resync, error) {
	t.mu.Lock()
	var to chan outlet.Request
	for _, s := range t.streams {
		if s.name == name && s.status.Failure == nil && t.current != nil {
			to = s.resyncs
		}
	}
	t.mu.Unlock()
	if to == nil {
		return connector.Resync{}, fmt.Errorf("%w %s, which is not being read at present", outlet.ErrRefused, name)
	}
	answers := make(chan outlet.Answer, 1)
	for {
		select {
		case to <- outlet.Request{ResyncRequest: request, Answer: answers}:
			to = nil
		case answer := <-answers:
			return answer.Resync, answer.Err
		case <-ctx.Done():
			return connector.Resync{}, fmt.Errorf("%s is too busy to confirm the request; see its progress, and try again if the resync is not there", name)
		}
	}
}
