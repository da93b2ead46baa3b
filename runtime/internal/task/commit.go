package task

import (
	"context"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/backoff"
	"github.com/tidemark/tidemark/internal/journal"
	"github.com/tidemark/tidemark/offsets"
)

func (r *run) commitRegularly(ctx context.Context) {
	interval := max(r.Worker.Millis("offset.flush.interval.ms"), 10*time.Millisecond)
	for backoff.Sleep(ctx, interval) == nil {
		if err := r.commit(ctx); err != nil && ctx.Err() == nil {
			r.log.Warn("cannot store offsets; retrying", "error", err)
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
		return nil
	}
	return r.store(ctx)
}

// collect takes the storable checkpoints from the streams. It returns nil if there are none.
func (r *run) collect() *journal.Commit {
	r.mu.Lock()
	defer r.mu.Unlock()
	var commit journal.Commit
	for _, s := range r.streams {
		if s.acknowledged != nil {
			s.journal.Add(&commit, *s.acknowledged)
			s.acknowledged = nil
		}
	}
	if len(commit.Offsets) == 0 {
		return nil
	}
	return &commit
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
	err := write("state", r.stores.State, &r.unstored.State)
	if err == nil {
		err = write("offsets", r.stores.Offsets, &r.unstored.Offsets)
	}
	if err == nil {
		err = write("state", r.stores.State, &r.unstored.Obsolete)
	}
	if err == nil {
		r.unstored = nil
	}
	if ctx.Err() == nil {
		r.committed(time.Since(began), err)
	}
	return err
}
