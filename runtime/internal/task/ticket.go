package task

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/internal/base/backoff"
)

// ticket implements outlet.Ticket for the first so many chunks of a stream.
type ticket struct {
	stream *stream
	chunks int64
}

// ticket follows all that the stream has queued.
func (s *stream) ticket() ticket {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	return ticket{s, s.queued}
}

func (t ticket) Acknowledged(ctx context.Context) error {
	return t.await(ctx, &t.stream.landed, func() {})
}

func (t ticket) Stored(ctx context.Context) error {
	s := t.stream
	if err := s.release(ctx); err != nil {
		return err
	}
	return s.ticket().await(ctx, &s.saved, s.run.urgent.Send) // The release may be a later chunk's.
}

func (t ticket) IsStored() bool {
	t.stream.run.mu.Lock()
	defer t.stream.run.mu.Unlock()
	return t.stream.saved >= t.chunks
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

// await waits until one of the stream's counts has reached the ticket's chunks.
func (t ticket) await(ctx context.Context, count *int64, urge func()) error {
	s := t.stream
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		s.run.mu.Lock()
		done, failure := *count >= t.chunks, s.status.Failure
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
