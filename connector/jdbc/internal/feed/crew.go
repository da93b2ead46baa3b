package feed

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tidemark/tidemark/connector/jdbc/internal/lease"
	"github.com/tidemark/tidemark/connector/jdbc/internal/lookout"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/tracks"
	"github.com/tidemark/tidemark/internal/base/backoff"
)

// turnsAtOnce is how many of a task's tables begin reading at the same time.
const turnsAtOnce = 4

// Crew is what a task's feeds share.
type Crew struct {
	turns  *semaphore.Weighted
	spares *tracks.Spares
	unsent unsent
	// feeds counts those that are running, and lookout watches the idle ones.
	feeds   atomic.Int32
	lookout *lookout.Lookout
	// advised holds the advice about the server that the log has had, which is the same for every table.
	advised sync.Map
	// polls and sweeps bound those of a mirror. loaded is the time of the last step of a load.
	polls, sweeps budget
	loaded        atomic.Pointer[time.Time]
}

// NewCrew returns one for a task.
func NewCrew(s *settings.Connector) *Crew {
	c := &Crew{turns: semaphore.NewWeighted(turnsAtOnce), spares: tracks.NewSpares(max(s.Load.Connections-1, 0)), lookout: lookout.New()}
	if s.Auto {
		c.polls.share, c.sweeps.share = s.Repair.PollShare, s.Repair.SweepShare
	}
	return c
}

// NewTab returns one for the sweeps of a mirror's table.
func (c *Crew) NewTab() *Tab { return &Tab{budget: &c.sweeps} }

// loadLull is how long after a step of a load a task is still busy with it.
const loadLull = time.Second

func (c *Crew) isLoading(now time.Time) bool {
	loaded := c.loaded.Load()
	return loaded != nil && now.Sub(*loaded) < loadLull
}

func (c *Crew) isFirstToAdvise(advice string) bool {
	_, known := c.advised.LoadOrStore(advice, true)
	return !known
}

// enter waits for a table's turn to read.
func (c *Crew) enter(ctx context.Context, l *lease.Lease) (leave func(), err error) {
	resume := l.Pause("its turn, once the task's other tables have sent what they have read")
	err = c.unsent.awaitRoom(ctx)
	resume()
	if err != nil {
		return nil, err
	}
	defer l.Pause("its turn among the task's tables")()
	if err := c.turns.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	// A table that is read by one long statement cannot pause, so it gives up its place instead.
	release := sync.OnceFunc(func() { c.turns.Release(1) })
	timer := time.AfterFunc(poll.DefaultLimits().Turn*3/2, release)
	return func() {
		timer.Stop()
		release()
	}, nil
}

// mostUnsent bounds the rows that a task's waiting tables hold. The cap on connections does not, since
// they give theirs back.
const mostUnsent = 32 << 20

// unsent counts the bytes that a task's tables have read, and are waiting to send.
type unsent struct{ bytes atomic.Int64 }

// awaitRoom waits until another table may read.
func (u *unsent) awaitRoom(ctx context.Context) error {
	for u.bytes.Load() > mostUnsent {
		if err := backoff.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}
