package query

import (
	"fmt"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
)

// leastZoneGap is the least by which two time zones differ.
const leastZoneGap = 15 * time.Minute

// Zones compares the zone of a session, whose clock is nil if it has not been read, with db.timezone.
type Zones struct {
	table *table.Table
	clock *dialect.Clock
}

// FutureRemedy says what to do about rows that lie in the future.
func (z Zones) FutureRemedy() string {
	if z.table.CountsTime() {
		return "give those rows the present time, or correct timestamp.column.unit"
	}
	if z.lead() > 0 && z.table.Cursor.Axis.SessionZone != nil {
		return "give those rows the present time or, if they were stamped in db.timezone, " + z.cure()
	}
	return "give those rows the present time or, if their writers are in another time zone, correct db.timezone"
}

// lead returns how far db.timezone is ahead of the session's zone, if that bears on the cursor.
// Whoever has a negative delay has made up for it already.
func (z Zones) lead() time.Duration {
	s, cursor := z.table.Settings, z.table.Cursor
	hasZone := z.clock != nil && z.clock.HasWall
	inWallTime := s.Mode.UsesTime() && !cursor.Axis.Instants
	if !hasZone || !inWallTime || s.Cursor.Delay < 0 {
		return 0
	}
	lead := time.Duration(cursor.Zone.Wall(z.clock.Instant)-z.clock.Wall) * time.Microsecond
	return lead.Round(time.Minute)
}

// Advice names a difference between the session's zone and db.timezone, if there is a cure for it.
func (z Zones) Advice() (warnings []string) {
	if z.lead() == 0 || z.table.Cursor.Axis.SessionZone == nil {
		return nil
	}
	return []string{fmt.Sprintf("the database session's time zone is UTC%s, but db.timezone is %s, so it is not certain which rows lie in the future; "+
		"if %s holds the time in %[2]s, %[4]s; otherwise correct db.timezone",
		showOffset(time.Duration(z.clock.Wall-z.clock.Instant)*time.Microsecond), z.table.Settings.Location, z.table.Cursor.Times[0], z.cure())}
}

// cure says how to put the session into db.timezone.
func (z Zones) cure() string {
	now := time.UnixMicro(z.clock.Instant).In(z.table.Settings.Location)
	_, offset := now.Zone()
	if _, inHalfAYear := now.AddDate(0, 6, 0).Zone(); inHalfAYear != offset {
		return "add " + z.table.Cursor.Axis.SessionZone(z.table.Settings.Location.String()) + " to the URL (the server needs its time zone tables for that)"
	}
	return "add " + z.table.Cursor.Axis.SessionZone(showOffset(time.Duration(offset)*time.Second)) + " to the URL"
}

// likelyFor guesses the zone of the writers from a row that they stamped a moment ago.
func (z Zones) likelyFor(stamp int64) string {
	const furthestEast = 14 * time.Hour
	offset := time.Duration(min(stamp-z.clock.Instant, 1<<52)) * time.Microsecond
	offset = (offset + 29*time.Minute).Truncate(30 * time.Minute)
	explained := z.lead() > 0 && stamp <= z.table.Cursor.Zone.Wall(z.clock.Instant)+ClockSlack.Microseconds()
	switch {
	case explained && z.table.Cursor.Axis.SessionZone != nil:
		return "; if it was stamped in db.timezone, " + z.cure()
	case explained || offset > furthestEast:
		return ""
	case z.table.Cursor.Axis.SessionZone != nil:
		return fmt.Sprintf("; the writers' time zone is likely UTC%s: set db.timezone to it, and add %s to the URL", showOffset(offset), z.table.Cursor.Axis.SessionZone(showOffset(offset)))
	}
	return fmt.Sprintf("; the writers' time zone is likely UTC%s: set db.timezone to it", showOffset(offset))
}

func showOffset(offset time.Duration) string {
	return time.Unix(0, 0).In(time.FixedZone("", int(offset.Round(time.Minute).Seconds()))).Format("-07:00")
}
