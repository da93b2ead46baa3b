package sweeping

import (
	"math/rand/v2"
	"sync"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/feed"
)

// Throttle shares a task's time for sweeping among its tables.
type Throttle struct {
	mu sync.Mutex
	// busy is set during a step, and none begins before rested.
	busy   bool
	rested time.Time
}

// take returns zero if a step may begin, which must then be ended by done, and otherwise when to ask again.
func (t *Throttle) take() time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.busy {
		return time.Now().Add(feed.ChoreTurn + rand.N(feed.ChoreTurn))
	}
	if time.Now().Before(t.rested) {
		return t.rested
	}
	t.busy = true
	return time.Time{}
}

func (t *Throttle) done(took time.Duration, share float64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.busy, t.rested = false, time.Now().Add(time.Duration(float64(took)/share)-took)
}
