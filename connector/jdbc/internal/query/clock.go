package query

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/pool"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
)

// ClockSlack is how far a writer's clock may be ahead without that meaning anything.
const ClockSlack = time.Minute

// Clock is the server's time, and what it shows of writes that are still to commit.
//
// A database session may show another wall time than db.timezone does. Writers that call NOW() then
// stamp by the one clock, and those that db.timezone describes by the other. Java goes by the session's.
// So do we, unless the table's rows show otherwise. The tidemark never passes the session's clock, so
// no row is lost if they mislead.
type Clock struct {
	// Sight is as of the last Horizon.
	Sight pool.Sight

	conn    *Conn
	watcher func(server string) *pool.Watcher
	// shown is nil until it has been read on this connection. ahead is how far beyond its wall time rows are read.
	shown *dialect.Clock
	ahead time.Duration
	guess zoneGuess
}

// zoneGuess is what a table's rows last showed of their writers' zone.
type zoneGuess struct {
	inZone bool
	// dated is the last stamp that was seen beyond both clocks. It proves nothing when its time comes.
	dated int64
	due   time.Time
}

// Forget is for a new connection, which may lead to another server.
func (k *Clock) Forget() { k.shown, k.ahead = nil, 0 }

// Known reports whether the clock has been read on this connection.
func (k *Clock) Known() bool { return k.shown != nil }

// Zones compares the session's zone with db.timezone.
func (k *Clock) Zones() Zones { return Zones{k.conn.Table, k.shown} }

// Now returns the present on the major axis.
func (k *Clock) Now(ctx context.Context) (int64, error) {
	now, err := k.Session(ctx)
	if err != nil {
		return 0, err
	}
	s := k.conn.settings
	// Rows that the cursor passes too early must still be sent like any others.
	mayReadAhead := s.Late.Lookback > 0 && s.Late.Policy == settings.Emit && s.Windows.Width == 0
	if lead := k.Zones().lead(); lead > 0 && mayReadAhead {
		k.ahead, err = k.guessLead(ctx, now, lead)
	}
	return now + k.ahead.Microseconds(), err
}

// Session reads the server's clock, and returns what Java takes for the present on the major axis.
func (k *Clock) Session(ctx context.Context) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, ShortCall)
	defer cancel()
	clock, err := k.conn.db.Clock(ctx)
	if err != nil {
		return 0, Overdue(ctx, err)
	}
	k.shown = &clock
	if cursor := k.conn.Table.Cursor; cursor.Axis.Instants || !clock.HasWall {
		return cursor.OnAxis(clock.Instant), nil
	}
	return clock.Wall, nil
}

// Server tells which of the servers behind the address this connection leads to.
func (k *Clock) Server(ctx context.Context) (string, error) {
	if !k.Known() {
		if _, err := k.Now(ctx); err != nil {
			return "", err
		}
	}
	return k.shown.Server, nil
}

// Horizon says what the server showed, a moment ago, of writes that are still to commit.
func (k *Clock) Horizon(ctx context.Context) (poll.Horizon, error) {
	server, err := k.Server(ctx)
	if err != nil {
		return poll.Horizon{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, ShortCall)
	defer cancel()
	sight, err := k.watcher(server).Look(ctx, k.conn.db, min(k.conn.settings.Late.Lookback/16, time.Second))
	if err == nil {
		k.Sight = sight
	}
	horizon := k.conn.Drift.hold(sight.Horizon)
	horizon.Behind = k.ahead
	if k.ahead > 0 && horizon.Holder == "" {
		horizon.Holder = "the database's own clock, which is " + k.ahead.String() + " behind db.timezone"
	}
	return horizon, Overdue(ctx, err)
}

// guessLead returns lead if the newest row lies in the session's future, and is recent by db.timezone.
func (k *Clock) guessLead(ctx context.Context, session int64, lead time.Duration) (time.Duration, error) {
	guess := &k.guess
	if began := time.Now(); !began.Before(guess.due) {
		// Rows that are dated for later today show that the future has a meaning in this table.
		const restOfDay, recent, rest = 24 * time.Hour, 15 * time.Minute, 10
		highest, err := k.conn.Highest(ctx, poll.Span{Above: session + ClockSlack.Microseconds(), Through: session + restOfDay.Microseconds()})
		if err != nil {
			return 0, err
		}
		if highest > session+(lead+ClockSlack).Microseconds() {
			guess.dated = highest
		}
		guess.inZone = highest != guess.dated && highest > session+(lead-recent).Microseconds()
		guess.due = began.Add(rest * time.Since(began))
	}
	if !guess.inZone {
		return 0, nil
	}
	return lead, nil
}

// Start returns where timestamp.initial=-1 starts. Of two clocks that is the earlier, which skips no
// new row, unless the table has rows between them.
func (k *Clock) Start(ctx context.Context) (int64, error) {
	now, err := k.Now(ctx)
	lead := k.Zones().lead()
	if err != nil || lead >= 0 {
		return now, err
	}
	inZone := now + lead.Microseconds()
	between, err := k.conn.Highest(ctx, poll.Span{Above: inZone + ClockSlack.Microseconds(), Through: now + ClockSlack.Microseconds()})
	if between != poll.Lowest {
		return now, err
	}
	return inZone, err
}
