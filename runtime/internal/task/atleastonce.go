package task

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/offsets"
)

// Entries wait for their records to be acknowledged, and then for a commit. They may take ledgerBytes,
// and a quarter of that brings the commit forward.
const ledgerBytes = 8 << 20

func ledgerWeight(c *chunk) int64 { return min(int64(len(c.ledger.Data)), ledgerBytes/2) }

// atLeastOnce stores checkpoints at intervals, once their records are acknowledged. After a crash, the
// records since then are sent again.
type atLeastOnce struct {
	run *run
	// room bounds the ledger entries that wait. dueBytes is the size of those that are due, and is
	// guarded by the task's mutex.
	room     *semaphore.Weighted
	dueBytes int64
	// unstored is a commit whose writing failed. It must go out before any later one.
	unstored *commit
}

func (d *atLeastOnce) start(ctx context.Context) error { return d.run.restore(ctx) }

func (d *atLeastOnce) admit(ctx context.Context, c *chunk) error {
	return d.room.Acquire(ctx, ledgerWeight(c))
}

func (d *atLeastOnce) pump(ctx context.Context) {
	var committer sync.WaitGroup
	defer committer.Wait()
	committing, stop := context.WithCancel(ctx)
	defer stop()
	committer.Go(func() { d.commitRegularly(committing) })
	for c := range d.run.queue {
		d.run.produce(ctx, c)
	}
	if d.run.await(ctx, func() bool { return d.run.inFlight == 0 }) != nil {
		d.run.log.Warn("stopping with records unacknowledged; they will be sent again")
	}
}

func (d *atLeastOnce) settle(c *chunk, acknowledged bool) {
	if c.ledger == nil {
		return
	}
	if !acknowledged {
		d.room.Release(ledgerWeight(c))
		return
	}
	if len(d.run.ledger.due) == 0 {
		d.dueBytes = 0 // A commit has taken them.
	}
	d.dueBytes += ledgerWeight(c)
	if d.dueBytes > ledgerBytes/4 {
		d.run.urgent.Send()
	}
}

func (d *atLeastOnce) lost(s *stream, err error) {
	if isRefusal(err) {
		d.run.refuse(s, err)
	} else {
		d.run.abort(connector.Retriable(err)) // The next run reads the lost records again.
	}
}

func (d *atLeastOnce) commitRegularly(ctx context.Context) {
	interval := max(d.run.Worker.Millis("offset.flush.interval.ms"), 10*time.Millisecond)
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		case <-d.run.urgent:
		}
		if err := d.commit(ctx); err != nil && ctx.Err() == nil {
			d.run.log.Warn("cannot store offsets; retrying", "error", err)
			_ = backoff.Sleep(ctx, interval) // Being urged would not help.
		}
	}
}

func (d *atLeastOnce) finish(ctx context.Context) {
	storing, cancel := context.WithTimeout(context.WithoutCancel(ctx), d.run.Worker.Millis("offset.flush.timeout.ms"))
	defer cancel()
	if err := d.commit(storing); err != nil {
		d.run.log.Warn("cannot store the last offsets; some records will be sent again at the next start", "error", err)
	}
}

// commit stores the checkpoints of all acknowledged records.
func (d *atLeastOnce) commit(ctx context.Context) error {
	if d.unstored != nil {
		if err := d.store(ctx); err != nil {
			return err
		}
	}
	if d.unstored = d.run.collect(); d.unstored == nil {
		d.run.noteSaved()
		return nil
	}
	return d.store(ctx)
}

func (d *atLeastOnce) store(ctx context.Context) error {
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
	err := d.writeLedger(ctx, d.unstored.ledger)
	if err != nil {
		err = fmt.Errorf("cannot store the ledger: %w", err)
	} else {
		d.unstored.ledger = nil
		err = write("state", d.run.stores.State, &d.unstored.State)
	}
	if err == nil {
		err = write("offsets", d.run.stores.Offsets, &d.unstored.Offsets)
	}
	if err == nil {
		err = write("state", d.run.stores.State, &d.unstored.Obsolete)
	}
	if err == nil {
		d.unstored = nil
		d.run.noteSaved()
	}
	if ctx.Err() == nil {
		d.run.committed(time.Since(began), err)
	}
	return err
}

// writeLedger stores the entries of some chunks. After a fault all are written again, which keeps their order.
func (d *atLeastOnce) writeLedger(ctx context.Context, chunks []*chunk) error {
	var entries []*kafka.Records
	for _, c := range chunks {
		entries = append(entries, c.ledger)
	}
	if err := d.run.producer.Write(ctx, entries...); err != nil {
		return err
	}
	for _, c := range chunks {
		d.room.Release(ledgerWeight(c))
	}
	d.run.ledger.saved(chunks)
	return nil
}
