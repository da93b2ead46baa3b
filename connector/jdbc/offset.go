package jdbc

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/internal/java/jdbcoffset"
)

// instant returns the instant of a value on the timestamp axis, and onAxis the reverse.
func (l *layout) instant(value int64) int64 {
	if l.axis.Instants {
		return value
	}
	return l.zone.Instant(value)
}

func (l *layout) onAxis(instant int64) int64 {
	if l.axis.Instants {
		return instant
	}
	return l.zone.Wall(instant)
}

func (l *layout) encodeOffset(c *poll.Checkpoint) json.RawMessage {
	var o jdbcoffset.Offset
	switch {
	case c.Cursor.Major == poll.Lowest:
	case l.mode == modeID:
		o.ID, o.Tidemark = &c.Cursor.Major, &c.Tidemark
	default:
		o.SetMicros(l.instant(c.Cursor.Major))
		if o.Tidemark = new(int64(beforeYearOne)); c.Tidemark != poll.Lowest {
			o.Tidemark = new(l.instant(c.Tidemark))
		}
		if l.mode == modeBoth && c.Cursor.Minor != poll.Lowest {
			o.ID = &c.Cursor.Minor
		}
	}
	if l.Millis("late.lookback.ms") == 0 {
		o.Tidemark = nil
	}
	return o.Encode()
}

// start returns where an offset says to go on. What it leaves out is no bound.
func (l *layout) start(o jdbcoffset.Offset) poll.Start {
	start := poll.Start{Cursor: poll.Cursor{Major: poll.Lowest}, Tidemark: poll.Highest}
	switch {
	case l.mode == modeID && o.ID != nil:
		if start.Cursor.Major = *o.ID; o.Tidemark != nil && o.Millis == nil {
			start.Tidemark = *o.Tidemark
		}
	case l.usesTime() && o.Millis != nil:
		if start.Cursor.Major = l.onAxis(o.Micros()); o.Tidemark != nil {
			start.Tidemark = l.onAxis(*o.Tidemark)
		}
	}
	if l.mode == modeBoth {
		if start.Cursor.Minor = poll.Lowest; o.ID != nil && o.Millis != nil {
			start.Cursor.Minor = *o.ID
		}
	}
	return start
}

// storedOffset returns the first offset that is stored under one of the table's partitions, or nil.
func storedOffset(partitions []connector.Partition, stored func(connector.Partition) json.RawMessage) json.RawMessage {
	for _, p := range partitions {
		if offset := stored(p); offset != nil {
			return offset
		}
	}
	return nil
}

// initialOffset returns the offset that stands in for a stored one. A timestamp of -1 is left to the caller.
func (c *settings) initialOffset() jdbcoffset.Offset {
	var o jdbcoffset.Offset
	for _, key := range []string{"timestamp.initial.ms", "timestamp.initial"} {
		if c.Has(key) && c.usesTime() {
			o.Millis = new(c.Int64(key))
		}
	}
	if c.Has("incrementing.initial") {
		o.ID = new(c.Int64("incrementing.initial"))
	}
	return o
}

// pollConfig describes the table to a poller.
func (l *layout) pollConfig() poll.Config {
	c := poll.Config{
		Mode:  map[string]poll.Mode{modeID: poll.ByID, modeTime: poll.ByTime, modeBoth: poll.ByTimeAndID}[l.mode],
		Paged: l.paged(), Keyed: l.pagesByKey(), Suffixed: l.suffix.SQL != "", Unique: l.unique,
		SortsTies: l.sortsTies(), BatchRows: l.Int("batch.max.rows"), Lookback: l.Millis("late.lookback.ms"),
		Changes: l.comparesContent(), DropLate: l.String("late.policy") == "drop",
		Delay: l.Millis("timestamp.delay.interval.ms"), Tick: l.axis.Tick,
		Earlier: l.zone.Earlier, Now: time.Now, Limits: poll.DefaultLimits(),
	}
	if l.axis.Instants {
		c.Earlier = func(instant int64, d time.Duration) int64 { return instant - d.Microseconds() }
	}
	// A SQLite column can change between wall times and instants, which in UTC are the same numbers.
	instants := l.axis.Instants || l.location == time.UTC
	c.Signature = xxh3.HashString(fmt.Sprintf("%s %q %q %q %t %t %t %s", l.mode, l.times, l.id, l.identity, c.Unique, c.Changes, instants, l.location))
	return c
}

// show renders a major value for people.
func (l *layout) show(value int64) string {
	switch {
	case value == poll.Lowest || value == beforeYearOne && l.usesTime():
		return ""
	case l.mode == modeID:
		return fmt.Sprint(value)
	}
	return time.UnixMicro(l.instant(value)).In(l.location).Format(time.RFC3339Nano)
}

func (l *layout) showCursor(c poll.Cursor) string {
	if l.mode == modeBoth && c.Minor != poll.Lowest && c.Minor != poll.Highest {
		return strings.TrimSpace(fmt.Sprintf("%s %s=%d", l.show(c.Major), l.id, c.Minor))
	}
	return l.show(c.Major)
}
