package task

import (
	"context"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/runtime/internal/journal"
)

func (s *stream) Rewind(ctx context.Context) (checkpoint connector.Checkpoint, err error) {
	s.setRetired(false)
	err = s.run.gate.pass(ctx, func(ctx context.Context) error {
		if err := s.drain(ctx); err != nil {
			return err
		}
		checkpoint, err = s.reopen(ctx)
		return err
	})
	return checkpoint, err
}

// drain leaves nothing of the stream that is not in Kafka.
func (s *stream) drain(ctx context.Context) error {
	if err := s.ticket().Stored(ctx); err != nil {
		return err
	}
	if s.staged != nil {
		// The ledger's cache has entries for those records already.
		return fmt.Errorf("sending a batch was interrupted, so %w", outlet.ErrRestart)
	}
	if s.book == nil {
		return nil
	}
	book := s.book
	s.book = nil
	return book.Close()
}

func (s *stream) reopen(ctx context.Context) (connector.Checkpoint, error) {
	r := s.run
	stored, err := r.stores.Offsets.Read(ctx, s.key)
	var entries map[string][]byte
	if err == nil && s.KeepsState() {
		entries, err = r.stores.State.Read(ctx, s.key)
	}
	if err != nil {
		return connector.Checkpoint{}, fmt.Errorf("cannot read the checkpoint (%w), so %w", err, outlet.ErrRestart)
	}
	opened, checkpoint, err := journal.Open(s.key, stored[s.key], journal.Index(entries))
	r.mu.Lock()
	defer r.mu.Unlock()
	s.journal = opened
	return checkpoint, err
}

func (s *stream) Retire() { s.setRetired(true) }

func (s *stream) setRetired(retired bool) {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	if s.retired != retired && s.status.Failure != nil {
		s.run.options.Changed()
	}
	if s.retired && !retired {
		s.status.Trail.Reach = Reach{Opened: time.Now()} // It is another table of the same name.
	}
	s.retired = retired
}
