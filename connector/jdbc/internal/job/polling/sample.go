package polling

import (
	"context"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
)

// anchor is the part of a sample that seldom changes.
type anchor struct {
	Server     string `json:"server"`
	Generation string `json:"generation,omitempty"`
	// Columns is a hash of the columns that the prints were taken of.
	Columns uint64 `json:"columns"`
	Low     endRow `json:"low"`
	// Behind is set if the counter has gone back, and will give ids that no poll looks for.
	Behind bool `json:"behind,omitempty"`
}

// endRow is the row at one end of a range of ids. ID is poll.Lowest if there is none. Print is a hash of
// the row, or 0 if it is not known.
type endRow struct {
	ID    int64  `json:"id"`
	Print uint64 `json:"print"`
}

// sample is one look at the rows at or below the cursor.
type sample struct {
	anchor
	cursor    int64
	top       endRow
	numbering query.Numbering
	// late counts the late rows so far, which come below the cursor in the ordinary way.
	late int64
	// level is set if the server has had every row that was sent. A replica that is catching up shows rows
	// coming below the cursor too. rewritten is set if the generation is new.
	level, rewritten bool
	// early is set if no row had been read, so that the table's highest id stood in for the cursor.
	early bool
}

// cleared reports whether no row is left out any more, nor about to be.
func (s sample) cleared(through int64) bool {
	empty := s.Low.ID == poll.Lowest || s.Low.ID > through
	return empty && s.numbering.Counter != "" && s.numbering.Last >= through
}

// sampler takes samples up to the cursor of a status. wanted reports whether a row with an id would be sent.
type sampler struct {
	conn   *query.Conn
	status poll.Status
	wanted func(id int64) bool
}

// early samples the rows that the first poll is about to read, or returns nil if there are none.
func (s sampler) early(ctx context.Context) (_ *sample, err error) {
	top := int64(poll.Lowest)
	if s.conn.Table.Paged {
		if top, err = s.conn.Highest(ctx, poll.Span{Above: s.status.Cursor.Major, Through: poll.Highest}); err != nil {
			return nil, err
		}
	}
	if top == poll.Lowest {
		_, err := s.conn.IDs.Look(ctx) // For the guarantee.
		return nil, err
	}
	s.status.Cursor.Major = top
	c, err := s.compare(ctx, nil)
	if err != nil {
		return nil, err
	}
	c.now.early = true
	return &c.now, nil
}

// compare takes a sample, and sets it beside the last, which may be nil.
func (s sampler) compare(ctx context.Context, last *sample) (c change, err error) {
	server, err := s.conn.Clock.Server(ctx)
	if err != nil {
		return c, err
	}
	if last != nil && last.Server == server {
		c.before = last
	}
	c.now = sample{anchor: anchor{Server: server}, cursor: s.status.Cursor.Major, late: s.status.Late.Rows}
	if c.now.Low, c.now.Columns, err = s.endRow(ctx, c.now.cursor, lowest); err != nil {
		return c, err
	}
	if c.now.top, _, err = s.endRow(ctx, c.now.cursor, highest); err != nil {
		return c, err
	}
	c.again = c.now.top
	if c.before != nil && c.before.cursor != c.now.cursor {
		if c.again, _, err = s.endRow(ctx, c.before.cursor, highest); err != nil {
			return c, err
		}
	}
	if c.calm() {
		c.now.numbering = c.before.numbering
	} else if c.now.numbering, err = s.conn.IDs.Look(ctx); err != nil {
		return c, err
	}
	c.derive(s.status.Primary, s.wanted)
	return c, nil
}

// end is one of a range of ids.
type end bool

const lowest, highest end = false, true

// endRow reads the row at one end of those up to an id. It returns a hash of the columns too.
func (s sampler) endRow(ctx context.Context, through int64, which end) (found endRow, columns uint64, err error) {
	t := s.conn.Table
	statement := t.Where(t.Cursor.CompareID(dialect.AtMost, through))
	statement.OrderBy, statement.Descending, statement.Limit = t.Cursor.Order(), which == highest, 1
	// A view may have a column such as NOW(). A row whose key is not its id is known by that key.
	printed := t.Key.Unique
	switch {
	case !printed:
		statement.Columns = t.Cursor.Order()
	case !slices.Equal(t.Key.Names, []string{t.Cursor.ID}):
		statement.Columns = slices.Compact(slices.Sorted(slices.Values(append(t.Key.Quoted(), t.Cursor.Order()...))))
	}
	found.ID = poll.Lowest
	err = s.conn.Read(ctx, query.Read{Select: statement, Short: t.Paged}, func(row *query.Row) error {
		found.ID = row.Cursor().Major
		if printed {
			found.Print, columns = row.Fingerprint(), hashColumns(row.Columns())
		}
		return nil
	})
	return found, columns, err
}

func hashColumns(columns []dialect.Column) uint64 {
	var text []byte
	for _, c := range columns {
		text = fmt.Appendf(text, "%q %q %d %d,", c.Name, c.TypeName, c.Kind, c.Scale)
	}
	return xxh3.Hash(text)
}
