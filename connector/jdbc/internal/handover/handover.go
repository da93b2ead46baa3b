// Package handover works out the window of an offset that has come without its state, as from Java or from another
// cluster. The last records of the table's topic show which rows were sent, so a row whose transaction was open as
// the other worker stopped is not lost, and no row is repeated.
package handover

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/outlet/changes"
)

const (
	// mostRecords is about what a window can hold. The table may have more rows there, which were never sent.
	mostRecords, mostRows = 450_000, 600_000
	batchRows, batchBytes = 1000, 1 << 20
	// skew allows for the database's clock being ahead of the other worker's.
	skew = time.Minute
)

// Unread is the error for a topic whose last records could not be read, or do not show what was sent.
type Unread struct{ error }

func (e Unread) Unwrap() error { return e.error }

// IsWanted reports whether a stored offset that has no state may have rows behind it that were never sent.
func IsWanted(t *table.Table, start poll.Start) bool {
	s := t.Settings
	isClosed := start.Tidemark != poll.Highest && start.Tidemark >= start.Cursor.Major
	return s.Late.Lookback > 0 && s.Format == changes.Row && start.Cursor.Major != poll.Lowest && !isClosed
}

// Inherit returns nil if the topic has no records.
func Inherit(ctx context.Context, c *query.Conn, stream outlet.Stream, start poll.Start) (*poll.Inheritance, error) {
	buffer := emit.NewBuffer(c.Table)
	if err := buffer.Plan(c.Table.Columns); err != nil {
		return nil, err
	}
	held, err := longestLateness(ctx, c)
	if err != nil {
		return nil, err
	}
	e := newEvidence(c.Table, start, held)
	request := e.request(c.Table, held)
	request.Sample = buffer.Batch(0, 0)
	if e.tail, err = stream.Tail(ctx, request); err != nil {
		return nil, Unread{err}
	}
	if len(e.tail.Records) == 0 {
		return nil, nil //nolint:nilnil // That is no fault.
	}
	if e.byID && !slices.ContainsFunc(e.tail.Records, func(r outlet.Trace) bool { return r.IsNumbered }) {
		return nil, Unread{errors.New("the topic's records do not have the id as a number")}
	}
	// A transform may round the time.
	keepsTime := slices.Equal(e.tail.Identity, request.Identities[0]) && !c.Table.Settings.Transformed
	e.isExact = len(c.Table.Key.Names) > 0 && keepsTime && !c.Table.ComparesContent
	e.numbers = cursorNumbers(c.Table, start.Cursor, e.tail.Identity)
	if span, needed := e.span(); needed {
		if e.rows, err = readRows(ctx, c, buffer, e, span); err != nil {
			return nil, err
		}
	}
	if inherited := e.inheritance(); inherited != nil {
		return inherited, nil
	}
	return nil, Unread{errors.New("none of the topic's last records has the offset's value, perhaps because the offset was set by hand")}
}

// longestLateness is the lookback, or more if a transaction that is writing has been open for longer.
func longestLateness(ctx context.Context, c *query.Conn) (time.Duration, error) {
	held := c.Table.Settings.Late.Lookback + c.Table.Cursor.Axis.Tick
	horizon, err := c.Clock.Horizon(ctx)
	if err == nil && !horizon.Clear.IsZero() {
		held += max(0, time.Since(horizon.Clear))
	}
	return held, err
}

func newEvidence(t *table.Table, start poll.Start, held time.Duration) *evidence {
	s := t.Settings
	e := &evidence{byID: s.Mode == settings.ByID, cursor: start.Cursor, floor: start.Tidemark, isGiven: start.Tidemark != poll.Highest,
		startsNow: s.Cursor.StartsNow}
	switch {
	case e.isGiven:
	case e.byID:
		e.floor = poll.Lowest
	default:
		e.floor = t.PollConfig().Earlier(start.Cursor.Major, held)
	}
	e.floor = min(max(e.floor, t.Cursor.Initial().Cursor.Major), start.Cursor.Major)
	return e
}

func (e *evidence) request(t *table.Table, held time.Duration) outlet.TailRequest {
	r := outlet.TailRequest{Identities: identities(t), Most: mostRecords, RoutesLate: t.Settings.Late.Policy == settings.Route}
	switch {
	case e.byID && e.isGiven:
		const slack = 1000 // For repeats, and the marks of transactions.
		r.Most = int(min(uint64(e.cursor.Major-e.floor), mostRecords/4)*4 + slack)
	case e.byID:
		r.Span = held + skew
	case e.floor > table.BeforeYearOne:
		r.Before = time.UnixMicro(t.Cursor.Instant(e.cursor.Major))
		r.Span = min(r.Before.Sub(time.UnixMicro(t.Cursor.Instant(e.floor))), r.Before.Sub(time.Unix(0, 0)).Abs()) + skew
	}
	return r
}

// identities begins each set with a column of the cursor, so that the records show whether one has the offset's value.
func identities(t *table.Table) [][]string {
	distinct := func(lists ...[]string) (names []string) {
		for _, name := range slices.Concat(lists...) {
			if name != "" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		return names
	}
	id := []string{t.Cursor.ID}
	if t.Settings.Mode == settings.ByID {
		return [][]string{id}
	}
	return slices.CompactFunc([][]string{distinct(id, t.Cursor.Times, t.Key.Names), distinct(id, t.Key.Names), nil}, slices.Equal)
}

// cursorNumbers returns what the first column of an identity may be in the record that an offset was stored for.
func cursorNumbers(t *table.Table, at poll.Cursor, identity []string) []int64 {
	switch {
	case t.Settings.Mode == settings.ByID:
		return []int64{at.Major}
	case len(identity) == 0:
		return nil
	case identity[0] == t.Cursor.ID:
		return []int64{at.Minor}
	case identity[0] != t.Cursor.Times[0]:
		return nil
	}
	instant := time.UnixMicro(t.Cursor.Instant(at.Major))
	return []int64{instant.Truncate(time.Millisecond).UnixMicro(), instant.UnixMicro(), instant.UnixNano(), instant.UnixMilli(), instant.Unix()}
}

// readRows returns the highest of those in a span that the cursor has passed.
func readRows(ctx context.Context, c *query.Conn, buffer *emit.Buffer, e *evidence, span poll.Span) (rows []row, err error) {
	var buffered []int
	flush := func() error {
		traces, err := e.tail.Trace(ctx, buffer.Batch(0, len(buffered)))
		for i, trace := range traces {
			rows[buffered[i]].trace = trace
		}
		buffer.Clear()
		buffered = buffered[:0]
		return err
	}
	t := c.Table
	statement := t.Where(t.Cursor.Within(span))
	statement.OrderBy, statement.Descending, statement.Limit = t.Cursor.Order()[:1], true, mostRows
	err = c.Read(ctx, query.Read{Select: statement, Sink: buffer, Loose: true}, func(r *query.Row) error {
		at := r.Cursor()
		if at.Major == poll.Lowest || at.Major == e.cursor.Major && at.Minor > e.cursor.Minor {
			return nil
		}
		rows = append(rows, row{Inherited: poll.Inherited{Cursor: at, Identity: r.Identity(), Fingerprint: r.Fingerprint()}})
		if r.Keep() == nil {
			buffered = append(buffered, len(rows)-1)
		}
		if len(buffered) < batchRows && buffer.Buffered() < batchBytes {
			return nil
		}
		return flush()
	})
	if err == nil {
		err = flush()
	}
	return rows, err
}
