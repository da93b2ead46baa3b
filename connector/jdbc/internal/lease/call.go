package lease

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/pool"
	"github.com/tidemark/tidemark/internal/base/backoff"
)

const (
	// glanceEvery is how often a slow call is looked at.
	glanceEvery = 250 * time.Millisecond
	// The server is asked about a silent call every inquireEvery, and while it is at work ever less often.
	inquireEvery, inquireAtLeastEvery = 4 * time.Second, 30 * time.Second
	inquiryTimeout                    = 4 * time.Second
	// inquirer is the share that inquiries come out of, since that of a table may be used up by its stuck
	// statements. No connector can have the name.
	inquirer = "\x00inquiries"
)

var errSilent = errors.New("the connection has gone silent")

// call is a request to the database, from its start to its last row.
type call struct {
	lease   *Lease
	ctx     context.Context
	cancel  context.CancelCauseFunc
	session dialect.Session
	// instant is set if the server has neither work to do nor a lock to wait for.
	instant bool
	began   time.Time
	// heard counts the rows that have arrived, and paused is set while the caller is not asking for any.
	heard  atomic.Int64
	paused atomic.Bool
	// unwatch ends the watch.
	unwatch func()
}

// start begins a call on the connection that is held.
func (l *Lease) start(ctx context.Context, instant bool) *call {
	c := &call{lease: l, session: l.conn.Session, instant: instant, began: time.Now()}
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	c.unwatch = whenSlow(l.options.Slow, c.watch)
	return c
}

// finish ends the call, and returns the error for the caller.
func (c *call) finish(err error) error {
	c.unwatch()
	defer c.cancel(nil)
	c.lease.judge(c.ctx, err)
	cause := context.Cause(c.ctx)
	if err != nil && (errors.Is(cause, errSilent) || errors.Is(cause, errOverdue)) {
		return connector.Retriable(cause)
	}
	return err
}

// watch follows a slow call, through each of its silences, until ctx ends.
func (c *call) watch(ctx context.Context) {
	since, heard := c.began, int64(0)
	for {
		unchanged := func() bool { return c.heard.Load() == heard && !c.paused.Load() }
		if !unchanged() {
			since, heard = time.Now(), c.heard.Load()
		} else if time.Since(since) >= c.lease.options.Slow {
			c.endure(ctx, since, unchanged)
		}
		if backoff.Sleep(ctx, glanceEvery) != nil {
			return
		}
	}
}

// endure shows a silence for as long as it lasts, and ends the call if the connection proves dead.
func (c *call) endure(ctx context.Context, since time.Time, lasts func() bool) {
	const answer = "the database's answer"
	l := c.lease
	l.board.post(database, answer, since)
	defer l.board.clear(database)
	limit := l.silence.limit()
	var seen sightings
	defer func() {
		if seen.last == dialect.SessionLocked {
			l.stood.Add(int64(time.Since(since)))
		}
	}()
	for lasts() {
		if !c.instant && c.session.ID != 0 && !time.Now().Before(seen.due) {
			inquiry := c.inquire(ctx, time.Since(since))
			if ctx.Err() != nil {
				return
			}
			seen.add(inquiry.State, time.Now())
			switch inquiry.State {
			case dialect.SessionLocked:
				l.board.post(database, inquiry.Lock, since)
			case dialect.SessionWorking:
				l.board.post(database, answer+" to a statement that it is working on", since)
			case dialect.SessionIdle, dialect.SessionUnknown:
				l.board.post(database, answer, since)
			}
		}
		if (c.instant || seen.idle()) && time.Since(since) >= limit && lasts() {
			l.silence.ranOut()
			c.cancel(fmt.Errorf("%w: no answer came in %s, though the server had nothing to work on or wait for; "+
				"if this recurs, look for a firewall or proxy that drops connections", errSilent, limit))
			<-ctx.Done()
		}
		if backoff.Sleep(ctx, glanceEvery) != nil {
			return
		}
	}
}

// inquire asks the server, on another connection, what it is doing for this call.
func (c *call) inquire(ctx context.Context, silence time.Duration) dialect.Inquiry {
	limited, cancel := context.WithTimeout(ctx, inquiryTimeout)
	defer cancel()
	conn, err := c.lease.options.Borrow(limited, pool.Request{Borrower: inquirer})
	if err != nil {
		return dialect.Inquiry{}
	}
	remote := conn.Conn.(dialect.Remote) //nolint:forcetypeassert // Only these have sessions.
	inquiry, err := remote.Inquire(limited, c.session, silence)
	switch {
	case err == nil:
		conn.Return(pool.Sound)
	case ctx.Err() == nil && remote.Lost():
		conn.Return(pool.Lost) // What silenced one connection has likely silenced the idle ones.
	default:
		conn.Return(pool.Spoiled)
	}
	return inquiry
}

// sightings is what the inquiries into one silence have found.
type sightings struct {
	last dialect.SessionState
	// idleInARow counts the latest inquiries that found the session idle.
	idleInARow int
	rest       time.Duration
	due        time.Time
}

func (s *sightings) add(state dialect.SessionState, now time.Time) {
	s.last = state
	if state == dialect.SessionIdle {
		s.idleInARow++
		s.rest = inquireEvery
	} else {
		s.idleInARow = 0
		s.rest = min(max(2*s.rest, inquireEvery), inquireAtLeastEvery)
	}
	s.due = now.Add(s.rest)
}

// idle reports whether the server is not working for the session. One look could fall between two
// statements, or on an answer that is on its way.
func (s *sightings) idle() bool { return s.idleInARow >= 2 }
