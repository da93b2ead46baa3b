package task

import (
	"context"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/offsets"
	"github.com/tidemark/tidemark/runtime/internal/journal"
)

// slowStep is how long a step of starting takes before status names it.
const slowStep = 2 * time.Second

// restore opens the stores, and reads the checkpoints.
func (r *run) restore(ctx context.Context) error {
	if r.release == nil {
		err := r.step("its offsets and state topics to be opened", func() (err error) {
			r.stores, r.release, err = r.options.Stores.Checkpoints(ctx, r.config)
			return err
		})
		if err != nil {
			return err
		}
	}
	return r.load(ctx)
}

// step runs a call that waits for as long as it must, and has status say what for if that is long.
func (r *run) step(what string, call func() error) error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	for {
		select {
		case err := <-done:
			return err
		case <-time.After(slowStep):
			r.noteWait(what, r.producer.Fault())
		}
	}
}

// noteWait shows what the task is waiting for, and why if cause is not nil.
func (r *run) noteWait(what string, cause error) {
	wait := fmt.Errorf("the task cannot start, and is waiting for %s", what)
	if cause != nil {
		wait = fmt.Errorf("%w: %w", wait, cause)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.awaited != what {
		r.log.Warn("the task is slow to start", "waiting_for", what, "error", cause)
	}
	r.awaited = what
	r.setFault(wait)
}

func (r *run) load(ctx context.Context) error {
	var err error
	if r.stored, err = r.read(ctx, "offsets", r.stores.Offsets); err != nil {
		return err
	}
	var entries map[string][]byte
	if r.stores.State != nil {
		if entries, err = r.read(ctx, "state", r.stores.State); err != nil {
			return err
		}
	}
	r.state = journal.Index(entries)
	return r.step("Kafka to describe its topics", func() error {
		r.loadHistories(entries)
		if err := r.followMove(ctx); err != nil {
			return err
		}
		_, err := r.look(ctx, r.storedShapes())
		return err
	})
}

// read returns the connector's entries. A store says what holds it up only when its time is over, so it
// is given a little at first.
func (r *run) read(ctx context.Context, what string, store offsets.Store) (map[string][]byte, error) {
	for patience := slowStep; ; patience = min(2*patience, time.Minute) {
		limited, cancel := context.WithTimeout(ctx, patience)
		entries, err := store.Read(limited, offsets.Prefix(r.connector()))
		overdue := limited.Err() != nil && ctx.Err() == nil
		cancel()
		switch {
		case err == nil:
			return entries, nil
		case !overdue:
			return nil, fmt.Errorf("cannot read the %s: %w", what, err)
		}
		r.noteWait("its "+what, err)
	}
}
