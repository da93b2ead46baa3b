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
	// opening guards store, which is nil until a stream asks for it.
	opening sync.Mutex
	store   *ledger.Store
	// unsaved counts the entries that have been noted, and are not known to be in the topic.
	unsaved atomic.Int64

	// due holds the chunks whose entries the next commit stores. It is guarded by the task's mutex.
	due []*chunk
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
	l.store, err = ledger.Open(ctx, r.Connector, r.producer, r.Worker.CacheFolder(r.connector(), r.options.ID.Task), ids)
	return l.store, err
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
