package task

import (
	"context"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/offsets"
	"github.com/tidemark/tidemark/runtime/internal/journal"
)

// commit is what is to be stored for the records acknowledged so far. The ledger goes first.
type commit struct {
	journal.Commit
	ledger []*chunk
}

// hurry brings the next commit forward.
func (r *run) hurry() {
	select {
	case r.urgent <- struct{}{}:
	default:
	}
}

func (r *run) commitRegularly(ctx context.Context) {
	interval := max(r.Worker.Millis("offset.flush.interval.ms"), 10*time.Millisecond)
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		case <-r.urgent:
		}
		if err := r.commit(ctx); err != nil && ctx.Err() == nil {
			r.log.Warn("cannot store offsets; retrying", "error", err)
			_ = backoff.Sleep(ctx, interval) // Being urged would not help.
		}
	}
}

// commitLast stores the offsets of a run that has ended.
func (r *run) commitLast(ctx context.Context) {
	storing, cancel := context.WithTimeout(context.WithoutCancel(ctx), r.Worker.Millis("offset.flush.timeout.ms"))
	defer cancel()
	if err := r.commit(storing); err != nil {
		r.log.Warn("cannot store the last offsets; some records will be sent again at the next start", "error", err)
	}
}

// commit stores the checkpoints of all acknowledged records.
func (r *run) commit(ctx context.Context) error {
	if r.unstored != nil {
		if err := r.store(ctx); err != nil {
			return err
		}
	}
	if r.unstored = r.collect(); r.unstored == nil {
		r.noteSaved()
		return nil
	}
	return r.store(ctx)
}

// collect takes the storable checkpoints and entries from the streams. It returns nil if there are none.
func (r *run) collect() *commit {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := &commit{ledger: r.ledger.take()}
	for _, s := range r.streams {
		r.collectHistory(s, c)
		if s.collected = s.landed; s.acknowledged != nil {
			s.journal.Add(&c.Commit, *s.acknowledged)
			s.acknowledged = nil
		}
	}
	if len(c.Offsets)+len(c.State)+len(c.ledger) == 0 {
		return nil
	}
	return c
}

// noteSaved tells the streams that all that was collected has been stored.
func (r *run) noteSaved() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.streams {
		s.saved = s.collected
	}
}

func (r *run) store(ctx context.Context) error {
	began := time.Now()
	write := func(what string, store offsets.Store, entries *[]offsets.Entry) error {
		if len(*entries) > 0 {
			if err := store.Write(ctx, *entries); err != nil {
				return fmt.Errorf("cannot store %s: %w", what, err)
			}
			*entries = nil
		}
		return nil
	}
	err := r.ledger.write(ctx, r.unstored.ledger)
	if err != nil {
		err = fmt.Errorf("cannot store the ledger: %w", err)
	} else {
		r.unstored.ledger = nil
		err = write("state", r.stores.State, &r.unstored.State)
	}
	if err == nil {
		err = write("offsets", r.stores.Offsets, &r.unstored.Offsets)
	}
	if err == nil {
		err = write("state", r.stores.State, &r.unstored.Obsolete)
	}
	if err == nil {
		r.unstored = nil
		r.noteSaved()
	}
	if ctx.Err() == nil {
		r.committed(time.Since(began), err)
	}
	return err
}
