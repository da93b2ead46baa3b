package jdbc

import (
	"context"
	"fmt"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
)

// A database session may show another wall time than db.timezone does. Writers that call NOW() then
// stamp by the one clock, and those that db.timezone describes by the other. Java goes by the session's.
// So do we, unless the table's rows show otherwise. The tidemark never passes the session's clock, so
// no row is lost if they mislead.

// clockSlack is how far a writer's clock may be ahead without that meaning anything.
const clockSlack = time.Minute

// leastZoneGap is the least by which two time zones differ.
const leastZoneGap = 15 * time.Minute

// zoneGuess is what a table's rows last showed of their writers' zone.
type zoneGuess struct {
	inZone bool
	// dated is the last stamp that was seen beyond both clocks. It proves nothing when its time comes.
	dated int64
	due   time.Time
}

func (a *access) Clock(ctx context.Context) (now int64, server uint32, err error) {
	if now, err = a.sessionTime(ctx); err != nil {
		return 0, 0, err
	}
	server = uint32(xxh3.HashString(a.clock.Server)) | 1
	if lead := a.zoneLead(); lead > 0 && a.mayReadAhead() {
		if a.ahead, err = a.guessLead(ctx, now, lead); err != nil {
			return 0, 0, err
		}
	}
	return now + a.ahead.Microseconds(), server, nil
}

// sessionTime reads the server's clock, and returns what Java takes for the present on the major axis.
func (a *access) sessionTime(ctx context.Context) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, shortCall)
	defer cancel()
	clock, err := a.conn.Clock(ctx)
	a.clock = &clock
	switch {
	case err != nil:
		return 0, overdue(ctx, err)
	case a.axis.Instants:
		return clock.Instant, nil
	case clock.HasWall:
		return clock.Wall, nil
	}
	return a.zone.Wall(clock.Instant), nil
}

// zoneLead returns how far db.timezone is ahead of the session's zone, if that bears on the cursor.
// Whoever has a negative delay has made up for it already.
func (a *access) zoneLead() time.Duration {
	if a.clock == nil || !a.clock.HasWall || !a.usesTime() || a.axis.Instants || a.Millis("timestamp.delay.interval.ms") < 0 {
		return 0
	}
	return (time.Duration(a.zone.Wall(a.clock.Instant)-a.clock.Wall) * time.Microsecond).Round(time.Minute)
}

// mayReadAhead reports whether rows that the cursor passes too early would still be sent like any others.
func (a *access) mayReadAhead() bool {
	return a.Millis("late.lookback.ms") > 0 && a.String("late.policy") == "emit" && a.Int64("windows.ms") == 0
}

// guessLead returns lead if the newest row lies in the session's future, and is recent by db.timezone.
func (a *access) guessLead(ctx context.Context, session int64, lead time.Duration) (time.Duration, error) {
	guess := &zoneGuess{}
	if a.recall != nil {
		guess = &a.recall.zone
	}
	if began := time.Now(); !began.Before(guess.due) {
		// Rows that are dated for later today show that the future has a meaning in this table.
		const restOfDay, recent, rest = 24 * time.Hour, 15 * time.Minute, 10
		highest, err := a.Highest(ctx, poll.Span{Above: session + clockSlack.Microseconds(), Through: session + restOfDay.Microseconds()})
		if err != nil {
			return 0, err
		}
		if highest > session+(lead+clockSlack).Microseconds() {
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

// present returns where timestamp.initial=-1 starts. Of two clocks that is the earlier, which skips no
// new row, unless the table has rows between them.
func (a *access) present(ctx context.Context) (int64, error) {
	now, _, err := a.Clock(ctx)
	lead := a.zoneLead()
	if err != nil || lead >= 0 {
		return now, err
	}
	inZone := now + lead.Microseconds()
	between, err := a.Highest(ctx, poll.Span{Above: inZone + clockSlack.Microseconds(), Through: now + clockSlack.Microseconds()})
	if between != poll.Lowest {
		return now, err
	}
	return inZone, err
}

// zoneAdvice names a difference between the session's zone and db.timezone, if there is a cure for it.
func (a *access) zoneAdvice() (warnings []string) {
	if a.zoneLead() == 0 || a.axis.SessionZone == nil {
		return nil
	}
	return []string{fmt.Sprintf("the database session's time zone is UTC%s, but db.timezone is %s, so it is not certain which rows lie in the future; "+
		"if %s holds the time in %[2]s, %[4]s; otherwise correct db.timezone",
		showOffset(time.Duration(a.clock.Wall-a.clock.Instant)*time.Microsecond), a.location, a.times[0], a.zoneCure())}
}

// zoneCure says how to put the session into db.timezone.
func (a *access) zoneCure() string {
	now := time.UnixMicro(a.clock.Instant).In(a.location)
	_, offset := now.Zone()
	if _, inHalfAYear := now.AddDate(0, 6, 0).Zone(); inHalfAYear != offset {
		return "add " + a.axis.SessionZone(a.location.String()) + " to the URL (the server needs its time zone tables for that)"
	}
	return "add " + a.axis.SessionZone(showOffset(time.Duration(offset)*time.Second)) + " to the URL"
}

// likelyZone guesses the zone of the writers from a row that they stamped a moment ago.
func (a *access) likelyZone(stamp int64) string {
	const furthestEast = 14 * time.Hour
	offset := time.Duration(min(stamp-a.clock.Instant, 1<<52)) * time.Microsecond
	offset = (offset + 29*time.Minute).Truncate(30 * time.Minute)
	explained := a.zoneLead() > 0 && stamp <= a.zone.Wall(a.clock.Instant)+clockSlack.Microseconds()
	switch {
	case explained && a.axis.SessionZone != nil:
		return "; if it was stamped in db.timezone, " + a.zoneCure()
	case explained || offset > furthestEast:
		return ""
	case a.axis.SessionZone != nil:
		return fmt.Sprintf("; the writers' time zone is likely UTC%s: set db.timezone to it, and add %s to the URL", showOffset(offset), a.axis.SessionZone(showOffset(offset)))
	}
	return fmt.Sprintf("; the writers' time zone is likely UTC%s: set db.timezone to it", showOffset(offset))
}

func showOffset(offset time.Duration) string {
	return time.Unix(0, 0).In(time.FixedZone("", int(offset.Round(time.Minute).Seconds()))).Format("-07:00")
}
