package task

import (
	"cmp"
	"context"
	"time"

	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/offsets"
)

// longestPollTransaction bounds a transaction under transaction.boundary=poll. Batches that are
// already waiting share one, since a commit for each would cost most of the throughput.
const longestPollTransaction = 500 * time.Millisecond

// A transaction of loadRecords is likely part of a load, and so waits loadLull for the next page.
const (
	loadRecords = 2000
	loadLull    = 50 * time.Millisecond
)

// claim makes this producer the task's only one, and so settles which offsets are the stored ones.
// A worker that has lost the task must not get here and fence its successor, nor go on if it lost
// the task meanwhile.
func (r *run) claim(ctx context.Context) error {
	confirm := func() error {
		return r.step("the config and status topics to be read", func() error { return r.options.Confirm(ctx) })
	}
	if err := confirm(); err != nil {
		return err
	}
	if err := r.step("Kafka's transaction coordinator", func() error { return r.producer.InitTransactions(ctx) }); err != nil {
		return err
	}
	return confirm()
}

// pumpTransactions is pump for exactly-once delivery. Records, their offsets and their state are
// committed together or not at all. After any fault it commits nothing more.
func (r *run) pumpTransactions(ctx context.Context) {
	length, byInterval := longestPollTransaction, r.String("transaction.boundary") == "interval"
	if byInterval {
		length = r.TransactionInterval()
	}
	for c := range r.queue {
		err := r.producer.Begin()
		due := time.After(length)
		for c != nil && err == nil {
			ends := c.ends
			if r.produce(ctx, c); ends {
				break
			}
			if r.atomic.Load() {
				c, err = r.nextInPass()
			} else {
				c = r.nextInTransaction(due, byInterval)
			}
		}
		if err == nil {
			err = r.commitTransaction(ctx)
		}
		if err != nil {
			r.log.Warn("a transaction failed; its records will be sent again", "error", err)
			r.abort(err)
			if ctx.Err() == nil {
				r.producer.Abort()
			}
			return
		}
	}
}

// nextInTransaction returns the next chunk, or nil at the transaction's boundary.
func (r *run) nextInTransaction(due <-chan time.Time, wait bool) *chunk {
	select {
	case <-due:
		return nil
	default:
	}
	var lull <-chan time.Time
	if !wait && len(r.queue) == 0 {
		r.mu.Lock()
		loading := r.inTransaction >= loadRecords
		r.mu.Unlock()
		if !loading {
			return nil
		}
		lull = time.After(loadLull)
	}
	select {
	case c := <-r.queue:
		return c
	case <-lull:
		return nil
	case <-due:
	case <-r.urgent:
	}
	return nil
}

func (r *run) commitTransaction(ctx context.Context) error {
	began := time.Now()
	records, err := r.awaitProduced(ctx)
	if err != nil {
		return err
	}
	commit := r.collect()
	if commit != nil {
		// A fault in these makes the commit fail, so there is no need to wait for them here.
		write := func(topic string, entries []offsets.Entry) {
			batch := kafka.Records{Topic: topic}
			for _, e := range entries {
				batch.Add([]byte(e.Key), e.Value)
			}
			r.producer.Produce(ctx, &batch, func(fault error) { r.noteLost(fault) })
		}
		write(r.stores.StateTopic, append(commit.State, commit.Obsolete...))
		write(r.stores.OffsetsTopic, commit.Offsets)
	}
	if err = r.lostError(); err == nil {
		err = r.producer.Commit(ctx)
	}
	r.committed(time.Since(began), err)
	if err != nil {
		return err
	}
	r.showCommitted(records)
	if r.noteSaved(); commit != nil {
		r.ledger.saved(commit.ledger)
	}
	if commit != nil && len(commit.Offsets) > 0 && r.stores.Mirror != nil {
		r.stores.Mirror(ctx, commit.Offsets)
	}
	return nil
}

// awaitProduced waits for the acknowledgement of all that has been produced, and returns how many
// records the transaction has.
func (r *run) awaitProduced(ctx context.Context) (records int64, err error) {
	err = r.await(ctx, func() bool {
		records = r.inTransaction
		return r.produced == 0 || r.firstLost != nil
	})
	if err != nil {
		return 0, err
	}
	return records, r.lostError()
}

func (r *run) noteLost(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.firstLost == nil {
		r.firstLost = err
	}
}

func (r *run) lostError() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.firstLost
}

// showCommitted lets status show the positions that consumers can now see.
func (r *run) showCommitted(records int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.streams {
		if s.uncommitted != nil {
			s.status.Position, s.uncommitted = *s.uncommitted, nil
		}
	}
	if r.inTransaction = 0; records > 0 {
		r.counts.Transactions++
		r.counts.TransactionRecords += records
		r.counts.SmallestTransaction = min(cmp.Or(r.counts.SmallestTransaction, records), records)
		r.counts.LargestTransaction = max(r.counts.LargestTransaction, records)
	}
}
