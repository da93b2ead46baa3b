package table

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/zone"
	"github.com/tidemark/tidemark/internal/java/jdbcoffset"
)

const (
	// BeforeYearOne is the lower bound of a first poll. It leaves out only what is no time at all:
	// MySQL's zero date and PostgreSQL's -infinity.
	BeforeYearOne = jdbcoffset.BeforeYearOne
	// AfterYear9999 is where times stop being meant as times.
	AfterYear9999 = jdbcoffset.AfterYear9999
)

// Cursor is the columns that rows are polled by. It turns their values into conditions, offsets and text.
type Cursor struct {
	// Times and ID are as the database spells them.
	Times []string
	ID    string
	Axis  dialect.Axis
	Zone  *zone.Zone

	settings *settings.Connector
}

// names ends with the id, even if that is "".
func (c Cursor) names() []string { return append(slices.Clone(c.Times), c.ID) }

// Instant returns the instant of a value on the timestamp axis.
func (c Cursor) Instant(value int64) int64 {
	if c.Axis.Instants {
		return value
	}
	return c.Zone.Instant(value)
}

// OnAxis is the reverse of Instant.
func (c Cursor) OnAxis(instant int64) int64 {
	if c.Axis.Instants {
		return instant
	}
	return c.Zone.Wall(instant)
}

// Order returns the expressions that give the cursor's order, the major one first.
func (c Cursor) Order() (terms []string) {
	if c.settings.Mode.UsesTime() {
		terms = append(terms, c.Axis.Order)
	}
	if c.settings.Mode.UsesID() {
		terms = append(terms, c.settings.Database.Syntax().Name(c.ID))
	}
	return terms
}

// CompareID returns a condition on the incrementing column.
func (c Cursor) CompareID(op dialect.Op, at int64) string {
	syntax, value := c.settings.Database.Syntax(), strconv.FormatInt(at, 10)
	if syntax.Foreign {
		value = dialect.Parameter(dialect.BoundInteger, value)
	}
	return syntax.Name(c.ID) + " " + string(op) + " " + value
}

func (c Cursor) compareMajor(op dialect.Op, at int64) string {
	if c.settings.Mode == settings.ByID {
		return c.CompareID(op, at)
	}
	return c.Axis.Compare(op, at)
}

// Within returns the condition that the major value lies in one of some spans.
func (c Cursor) Within(spans ...poll.Span) string {
	terms := make([]string, len(spans))
	for i, s := range spans {
		terms[i] = c.within(s)
	}
	return Join("OR", terms...)
}

func (c Cursor) within(s poll.Span) string {
	if s.Above == poll.Lowest && c.settings.Mode.UsesTime() {
		s.Above = BeforeYearOne
	}
	if s.Above+1 == s.Through {
		return c.compareMajor(dialect.Equal, s.Through)
	}
	above := c.Order()[0] + " IS NOT NULL"
	if s.Above != poll.Lowest {
		above = c.compareMajor(dialect.Greater, s.Above)
	}
	if s.Through == poll.Highest {
		return above
	}
	return Join("AND", above, c.compareMajor(dialect.AtMost, s.Through))
}

// Offset returns a checkpoint's offset, as Java reads it.
func (c Cursor) Offset(at *poll.Checkpoint) json.RawMessage {
	var o jdbcoffset.Offset
	switch {
	case at.Cursor.Major == poll.Lowest:
	case c.settings.Mode == settings.ByID:
		o.ID, o.Tidemark = &at.Cursor.Major, &at.Tidemark
	default:
		o.SetMicros(c.Instant(at.Cursor.Major))
		o.Tidemark = new(int64(BeforeYearOne))
		if at.Tidemark != poll.Lowest {
			o.Tidemark = new(c.Instant(at.Tidemark))
		}
		if c.settings.Mode == settings.ByTimeAndID && at.Cursor.Minor != poll.Lowest {
			o.ID = &at.Cursor.Minor
		}
	}
	if c.settings.Late.Lookback == 0 {
		o.Tidemark = nil
	}
	if c.Axis.Finer && o.Tidemark == nil && o.Millis != nil {
		o.Tidemark = new(o.Micros()) // Widened must be able to tell it from Java's.
	}
	return o.Encode()
}

// Start returns where an offset says to go on. What it leaves out is no bound.
func (c Cursor) Start(o jdbcoffset.Offset) poll.Start {
	mode := c.settings.Mode
	start := poll.Start{Cursor: poll.Cursor{Major: poll.Lowest}, Tidemark: poll.Highest}
	switch {
	case mode == settings.ByID && o.ID != nil:
		start.Cursor.Major = *o.ID
		if o.Tidemark != nil && o.Millis == nil {
			start.Tidemark = *o.Tidemark
		}
	case mode.UsesTime() && o.Millis != nil:
		start.Cursor.Major = c.OnAxis(o.Micros())
		if o.Tidemark != nil {
			start.Tidemark = c.OnAxis(*o.Tidemark)
		}
	}
	if mode == settings.ByTimeAndID {
		start.Cursor.Minor = poll.Lowest
		if o.ID != nil && o.Millis != nil {
			start.Cursor.Minor = *o.ID
		}
	}
	return start
}

// Widened returns the start of an offset's microsecond, if Java has stored it. Finer rows of that microsecond
// may still be unsent, and the axis cannot tell which.
func (c Cursor) Widened(start poll.Start, o jdbcoffset.Offset) poll.Start {
	switch isWithin := c.Axis.Finer && o.Millis != nil && o.Tidemark == nil; {
	case isWithin && c.settings.Mode == settings.ByTimeAndID:
		start.Cursor.Minor = poll.Lowest
	case isWithin:
		start.Cursor.Major--
	}
	return start
}

// Initial returns the configured start. A start at the present time is left to the caller.
func (c Cursor) Initial() poll.Start { return c.Start(c.settings.Cursor.Initial) }

// Closed returns the value at or below which polls no longer look.
func (c Cursor) Closed(s poll.Status) int64 {
	if c.settings.Late.Lookback == 0 {
		return s.Cursor.Major
	}
	return s.Tidemark
}

// Show renders a major value for people.
func (c Cursor) Show(value int64) string {
	switch {
	case value == poll.Lowest || value == BeforeYearOne && c.settings.Mode.UsesTime():
		return ""
	case c.settings.Mode == settings.ByID:
		return fmt.Sprint(value)
	}
	return time.UnixMicro(c.Instant(value)).In(c.settings.Location).Format(time.RFC3339Nano)
}

// ShowBoth renders a major value, and the minor one if there is one.
func (c Cursor) ShowBoth(at poll.Cursor) string {
	if c.settings.Mode == settings.ByTimeAndID && at.Minor != poll.Lowest && at.Minor != poll.Highest {
		return strings.TrimSpace(fmt.Sprintf("%s %s=%d", c.Show(at.Major), c.ID, at.Minor))
	}
	return c.Show(at.Major)
}

// IsNull returns the condition for the rows that have no cursor, and so are never polled.
func (c Cursor) IsNull() string { return c.Order()[0] + " IS NULL" }

// IsUnreal returns the condition for the rows whose timestamp is a zero date or -infinity, which are never polled.
func (c Cursor) IsUnreal() string { return c.Axis.Compare(dialect.AtMost, BeforeYearOne) }

// IsAfter returns the condition for the rows whose timestamp is beyond a value on the axis.
func (c Cursor) IsAfter(at int64) string { return c.Axis.Compare(dialect.Greater, at) }
