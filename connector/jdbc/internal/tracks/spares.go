package tracks

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tidemark/tidemark/connector/jdbc/internal/lease"
	"github.com/tidemark/tidemark/connector/jdbc/internal/pool"
)

const (
	// patience bounds connecting, which a turn's end waits for.
	patience = 10 * time.Second
	// shunned is how long a server that has not given a spare connection is left alone.
	shunned = time.Minute
)

// Spares is the connections that a task's tables may have, between them, beyond one each.
type Spares struct {
	places *semaphore.Weighted
	// refused is when one last could not be had, if ever.
	refused atomic.Pointer[time.Time]
}

// NewSpares returns so many.
func NewSpares(count int) *Spares { return &Spares{places: semaphore.NewWeighted(int64(count))} }

func (s *Spares) take() bool {
	if at := s.refused.Load(); at != nil && time.Since(*at) < shunned {
		return false
	}
	return s.places.TryAcquire(1)
}

func (s *Spares) give() { s.places.Release(1) }

// connect reports whether a fork has got a connection. If not, the table only reads more slowly.
func (s *Spares) connect(ctx context.Context, fork *lease.Lease, log *slog.Logger) bool {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := fork.BorrowSpare(limited)
	if err == nil {
		return true
	}
	fork.Return()
	if ctx.Err() == nil && !errors.Is(err, pool.ErrBusy) && s.refused.Swap(new(time.Now())) == nil {
		log.Info("reading on fewer connections than load.connections allows, since a further one could not be used", "error", err)
	}
	return false
}
