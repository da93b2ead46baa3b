package task

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/runtime/internal/ledger"
)

// ledgerLink is a run's tie to its connector's ledger.
type ledgerLink struct {
	run *run
	// opening guards store, which is nil until a stream asks for it, and followed, which counts the run's
	// streams that it holds.
	opening  sync.Mutex
	store    *ledger.Store
	followed int
	// unsaved counts the entries that have been noted, and are not known to be in the topic.
	unsaved atomic.Int64

	// due holds the chunks whose entries the next commit stores. It is guarded by the task's mutex.
	due []*chunk
}

// open returns the store, which then holds the entries of every stream that has been opened.
func (l *ledgerLink) open(ctx context.Context) (_ *ledger.Store, err error) {
	l.opening.Lock()
	defer l.opening.Unlock()
	r := l.run
	r.mu.Lock()
	streams := r.streams
	r.mu.Unlock()
	var ids []uint64
	for _, s := range streams[l.followed:] {
		ids = append(ids, s.id, ledger.MemoID(s.name))
	}
	if l.store == nil {
		if err := r.topics.create(ctx, r.LedgerTopic()); err != nil {
			return nil, fmt.Errorf("ledger.topic: %w", err)
		}
		if l.store, err = ledger.Open(ctx, r.Connector, r.producer, r.Worker.CacheFolder(r.connector(), r.options.ID.Task), ids); err != nil {
			return nil, err
		}
		r.topics.watch(ctx, r.LedgerTopic().Name) // A broker may not have known it just after it was made.
	}
	if err := l.store.Follow(ctx, ids); err != nil {
		return nil, err
	}
	l.followed = len(streams)
	return l.store, nil
}

func (l *ledgerLink) close(ctx context.Context, deposed bool) {
	if l.store != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		l.store.Close(ctx, !deposed && l.unsaved.Load() == 0)
	}
}

func (l *ledgerLink) saved(chunks []*chunk) {
	for _, c := range chunks {
		l.unsaved.Add(-int64(c.notes))
	}
}
