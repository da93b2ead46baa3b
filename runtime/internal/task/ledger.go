package task

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tidemark/tidemark/runtime/internal/ledger"
)

// Entries wait for their records to be acknowledged, and then for a commit. They may take ledgerBytes,
// and a quarter of that brings the commit forward.
const ledgerBytes = 8 << 20

// ledgerLink is a run's tie to its connector's ledger.
type ledgerLink struct {
	run *run
	// opening guards store, which is nil until a stream asks for it.
	opening sync.Mutex
	store   *ledger.Store
	room    *semaphore.Weighted
	// unsaved counts the entries that have been noted, and are not known to be in the topic.
	unsaved atomic.Int64

	// due holds the chunks whose entries the next commit stores, and dueBytes their size. They are
	// guarded by the task's mutex.
	due      []*chunk
	dueBytes int64
}

func (l *ledgerLink) open(ctx context.Context) (_ *ledger.Store, err error) {
	l.opening.Lock()
	defer l.opening.Unlock()
	r := l.run
	if l.store != nil {
		return l.store, nil
	}
	if err := r.topics.create(ctx, r.LedgerTopic()); err != nil {
		return nil, fmt.Errorf("ledger.topic: %w", err)
	}
	var ids []uint64
	r.mu.Lock()
	for _, s := range r.streams {
		ids = append(ids, s.id, ledger.MemoID(s.name))
	}
	r.mu.Unlock()
	l.store, err = ledger.Open(ctx, r.Connector, r.producer, r.Worker.CacheFolder(r.connector(), r.options.ID), ids)
	return l.store, err
}

func (l *ledgerLink) close(ctx context.Context, deposed bool) {
	if l.store != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		l.store.Close(ctx, !deposed && l.unsaved.Load() == 0)
	}
}

func ledgerWeight(c *chunk) int64 { return min(int64(len(c.ledger.Data)), ledgerBytes/2) }

// admit finds a place for a chunk's entries: in its transaction, or among those that wait.
func (l *ledgerLink) admit(ctx context.Context, c *chunk) error {
	if !l.run.Worker.ExactlyOnce() {
		return l.room.Acquire(ctx, ledgerWeight(c))
	}
	c.runs, c.weight = append(c.runs, c.ledger), c.weight+int64(len(c.ledger.Data))
	return nil
}

// release gives back the room of entries that have been written, or never will be.
func (l *ledgerLink) release(c *chunk) {
	if c.ledger != nil && !l.run.Worker.ExactlyOnce() {
		l.room.Release(ledgerWeight(c))
	}
}

// acknowledged is called, with the task's mutex held, once a chunk's records are in Kafka.
func (l *ledgerLink) acknowledged(c *chunk) {
	if l.due = append(l.due, c); l.run.Worker.ExactlyOnce() {
		return
	}
	if l.dueBytes += ledgerWeight(c); l.dueBytes > ledgerBytes/4 {
		l.run.hurry()
	}
}

// take returns the chunks that are due. The caller holds the task's mutex.
func (l *ledgerLink) take() []*chunk {
	due := l.due
	l.due, l.dueBytes = nil, 0
	return due
}

// write stores the entries of some chunks. After a fault all are written again, which keeps their order.
func (l *ledgerLink) write(ctx context.Context, chunks []*chunk) error {
	results := make(chan error, len(chunks))
	for _, c := range chunks {
		l.run.producer.Produce(ctx, c.ledger, func(err error) { results <- err })
	}
	for range chunks {
		select {
		case err := <-results:
			if err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for _, c := range chunks {
		l.release(c)
		l.run.spare.Put(c.ledger)
	}
	l.saved(chunks)
	return nil
}

func (l *ledgerLink) saved(chunks []*chunk) {
	for _, c := range chunks {
		l.unsaved.Add(-int64(c.notes))
	}
}
