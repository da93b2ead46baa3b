package query

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector/jdbc/internal/civil"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
)

// Source implements poll.Source.
type Source struct {
	Conn *Conn
	Sink Sink
	// Hashes is set if the rows of a first load in key order are to have theirs.
	Hashes bool
	// Fork, unless it is nil, opens tracks.
	Fork func(ctx context.Context, most int) poll.Tracks
}

// Tracks implements poll.Source.
func (s Source) Tracks(ctx context.Context, most int) (poll.Tracks, error) {
	if s.Fork == nil {
		return nil, nil
	}
	if most > 1 {
		// Further connections have to lead to the same server.
		if _, err := s.Conn.Clock.Server(ctx); err != nil {
			return nil, err
		}
	}
	return s.Fork(ctx, most), nil
}

// Edge implements poll.Source.
func (s Source) Edge(ctx context.Context, last bool, rows int, visit func(poll.Row)) error {
	r := Read{Select: s.Conn.Table.Edge(last, rows), Short: true, Ordered: true, Loose: true}
	return s.Conn.Read(ctx, r, func(row *Row) error {
		if row.cursor.Major <= table.BeforeYearOne {
			row.cursor.Major = poll.Lowest
		}
		visit(row)
		return nil
	})
}

// Clock implements poll.Source.
func (s Source) Clock(ctx context.Context) (now int64, server uint32, err error) {
	if now, err = s.Conn.Clock.Now(ctx); err != nil {
		return 0, 0, err
	}
	return now, uint32(xxh3.HashString(s.Conn.Clock.shown.Server)) | 1, nil
}

// Horizon implements poll.Source.
func (s Source) Horizon(ctx context.Context) (poll.Horizon, error) { return s.Conn.Clock.Horizon(ctx) }

// Reserve implements poll.Source.
func (s Source) Reserve(ctx context.Context) (poll.Reserve, error) { return s.Conn.IDs.reserve(ctx) }

// Highest implements poll.Source.
func (s Source) Highest(ctx context.Context, span poll.Span) (int64, error) {
	return s.Conn.Highest(ctx, span)
}

// Scan implements poll.Source.
func (s Source) Scan(ctx context.Context, spans []poll.Span, visit func(poll.Row)) error {
	t := s.Conn.Table
	return s.Conn.Read(ctx, Read{Select: t.Cursors(spans...), Short: t.Paged}, func(r *Row) error {
		visit(r)
		return nil
	})
}

// Peek implements poll.Source.
func (s Source) Peek(ctx context.Context, selections []poll.Selection) (bool, error) {
	c := s.Conn
	if c.settings.Query.Given() {
		return true, nil // Only Read checks a user's SQL.
	}
	statements := make([]string, len(selections))
	for i, selection := range selections {
		statement := c.Table.Rows(selection)
		statement.Columns = []string{"1"}
		statements[i] = c.render(statement)
	}
	ctx, cancel := context.WithTimeout(ctx, min(c.settings.Pace.Timeout, ShortCall))
	defer cancel()
	found, err := c.db.Peek(ctx, statements)
	return found, refusal(Overdue(ctx, err))
}

// Read implements poll.Source.
func (s Source) Read(ctx context.Context, selection poll.Selection, visit func(poll.Row) error) error {
	c := s.Conn
	r := Read{Select: c.Table.Rows(selection), Sink: s.Sink, Short: selection.IsPage(), Ordered: c.Table.Ordered(selection)}
	if selection.Loads && s.Hashes {
		if err := c.askForHashes(ctx, &r); err != nil {
			return err
		}
	}
	read := func() error { return c.Read(ctx, r, func(row *Row) error { return visit(row) }) }
	if r.Short || len(selection.Spans) == 0 {
		return read()
	}
	// The upper bound moves with the clock, so only the lower one shows that a read is no further.
	return c.braked(fmt.Sprint(selection.Spans[0].Above, selection.After), s.Sink, read)
}

// Highest returns the highest major value within a span, or poll.Lowest.
func (c *Conn) Highest(ctx context.Context, span poll.Span) (int64, error) {
	highest := int64(poll.Lowest)
	if span.Above >= span.Through {
		return highest, nil
	}
	r := Read{Select: c.Table.Cursors(span), Short: c.Table.Paged}
	r.OrderBy, r.Descending, r.Limit = c.Table.Cursor.Order()[:1], true, 1
	err := c.Read(ctx, r, func(row *Row) error {
		highest = row.cursor.Major
		return nil
	})
	if errors.Is(err, poll.ErrRow) {
		return poll.Lowest, nil // Reading will come to that row, and report it after those before it.
	}
	return highest, err
}

// Survey returns the table's highest major value, and what is odd about it or the cursor.
func (c *Conn) Survey(ctx context.Context, cursor int64) (highest int64, warnings []string, err error) {
	s, show := c.settings, c.Table.Cursor.Show
	span := poll.Span{Above: poll.Lowest, Through: poll.Highest}
	if s.Mode.UsesTime() {
		span.Through = table.AfterYear9999
	}
	if highest, err = c.Highest(ctx, span); err != nil {
		return 0, nil, err
	}
	if warnings, err = c.doubtUnit(ctx, highest); err != nil {
		return 0, nil, err
	}
	startWasGiven := s.Cursor.Initial.Millis != nil
	if cursor > highest && !startWasGiven && !s.LeavesToSweeps() {
		effect := "rows up to it will not be sent; if the table was recreated or restored, or the query changed, reset the connector's offsets"
		if s.Repair.Sweeps {
			effect = "polls do not see rows up to it; the next sweep sends them"
		}
		warnings = append(warnings, fmt.Sprintf("the stored offset, %s, is beyond the table's highest value, so %s", show(cursor), effect))
	}
	if !s.Mode.UsesTime() || highest == poll.Lowest {
		return highest, warnings, nil
	}
	now, err := c.Clock.Now(ctx)
	ahead := time.Duration(min(highest-now, 1<<52))*time.Microsecond + min(s.Cursor.Delay, 0)
	if err == nil && ahead > ClockSlack {
		warning := fmt.Sprintf("the newest row, %s, lies in the future, and is sent only when the database's clock reaches it", show(highest))
		if ahead > leastZoneGap {
			warning += c.Clock.Zones().likelyFor(highest)
		}
		warnings = append(warnings, warning)
	}
	return min(highest, now), warnings, err
}

// doubtUnit warns of a unit under which the rows all lie in 1970, or all beyond 9999. highest is the latest before that.
func (c *Conn) doubtUnit(ctx context.Context, highest int64) ([]string, error) {
	const firstYear = 365 * civil.Day
	if !c.Table.CountsTime() || highest > firstYear {
		return nil, nil
	}
	warning := "under timestamp.column.unit the newest row is dated %s; check whether the column counts in another unit"
	if highest != poll.Lowest {
		return []string{fmt.Sprintf(warning, c.Table.Cursor.Show(highest))}, nil
	}
	beyond, err := c.Count(ctx, c.Table.Cursor.Within(poll.Span{Above: table.AfterYear9999, Through: poll.Highest}), 1)
	if beyond == 0 {
		return nil, err
	}
	return []string{fmt.Sprintf(warning, "after the year 9999")}, err
}
