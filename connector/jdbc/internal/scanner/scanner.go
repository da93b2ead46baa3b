// Package scanner reads a table whole for an audit, apart from any task.
package scanner

import (
	"context"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/outlet/changes"
	"github.com/tidemark/tidemark/internal/outlet/scan"
)

const (
	// pageRows keeps each statement short, and the round trips few.
	pageRows   = 10_000
	batchRows  = 1000
	batchBytes = 1 << 20
)

// Describe returns a table as an audit sees it.
func Describe(t *table.Table) (scan.Table, error) {
	s := t.Settings
	if s.Format != changes.Row {
		return scan.Table{}, fmt.Errorf("under changes.format=%s records are not the table's rows, so the two cannot be compared", s.Format)
	}
	buffer := emit.NewBuffer(t)
	if err := buffer.Plan(t.Columns); err != nil {
		return scan.Table{}, err
	}
	described := scan.Table{
		Name: t.Name, Topic: t.Topic, Key: t.Key.Names, Sample: buffer.Batch(0, 0), Partitions: t.Partitions, Reader: reader{t},
		Timed: s.Mode.UsesTime(), Counted: s.Mode.UsesID(), ID: t.Cursor.ID, PollInterval: s.Pace.Poll, Lookback: s.Late.Lookback,
		Initial: scan.Position{Time: scan.None, ID: scan.None}, StartsNow: s.Cursor.StartsNow,
	}
	if s.Late.Policy == settings.Route && s.Mode != settings.Bulk {
		described.LateTopic = t.Topic + outlet.LateSuffix
	}
	if s.Auto {
		described.SweepInterval, described.Passes = s.Repair.Interval, s.Method.Keyless
	}
	if described.Timed {
		described.Delay, described.Tick = s.Cursor.Delay, t.Cursor.Axis.Tick
	}
	if s.Cursor.Initial.Millis != nil && !s.Cursor.StartsNow {
		described.Initial.Time = s.Cursor.Initial.Micros()
	}
	if s.Cursor.Initial.ID != nil && described.Counted {
		described.Initial.ID = *s.Cursor.Initial.ID
	}
	return described, nil
}

// reader implements scan.Reader.
type reader struct{ table *table.Table }

func (r reader) Read(ctx context.Context, from int64, visit func(scan.Rows) error) (ahead time.Duration, err error) {
	t := r.table
	conn, disconnect, err := query.Connect(ctx, t)
	if err != nil {
		return 0, err
	}
	defer disconnect()
	if t.Settings.Mode.UsesTime() {
		now, err := conn.Clock.Session(ctx)
		if err != nil {
			return 0, err
		}
		ahead = time.Until(time.UnixMicro(t.Cursor.Instant(now)))
	}
	p := &pass{conn: conn, buffer: emit.NewBuffer(t), visit: visit}
	switch {
	case from != scan.None && t.Settings.Mode != settings.Bulk:
		return ahead, p.stream(ctx, t.Where(t.Cursor.Within(poll.Span{Above: r.before(from), Through: poll.Highest})))
	case t.Ranged:
		return ahead, p.page(ctx)
	}
	return ahead, p.stream(ctx, t.Whole())
}

// before returns a major value below that of any row at a time or id.
func (r reader) before(from int64) int64 {
	if !r.table.Settings.Mode.UsesTime() {
		return from - 1
	}
	// Around a change of the clocks, wall times are not in the order of their instants.
	c, hour := r.table.Cursor, time.Hour.Microseconds()
	return min(c.OnAxis(from), c.OnAxis(from-hour)+hour) - max(c.Axis.Tick.Microseconds(), 1)
}

// pass is one reading of a table. A row needs no cursor to be read: those that polling cannot see matter most.
type pass struct {
	conn   *query.Conn
	buffer *emit.Buffer
	visit  func(scan.Rows) error
	rows   scan.Rows
}

func (p *pass) stream(ctx context.Context, s dialect.Select) error {
	if err := p.conn.Read(ctx, query.Read{Select: s, Sink: p.buffer, Loose: true}, p.take); err != nil {
		return err
	}
	return p.flush()
}

func (p *pass) page(ctx context.Context) (err error) {
	for after := poll.Key(""); ; {
		page := query.Page{After: after, Limit: pageRows}
		if after, err = p.conn.ReadPage(ctx, page, p.buffer, p.take); err != nil {
			return err
		}
		if err := p.flush(); err != nil || after == "" {
			return err
		}
	}
}

func (p *pass) take(row *query.Row) error {
	if err := row.Keep(); err != nil {
		p.rows.Faults = append(p.rows.Faults, err)
	} else {
		p.rows.Positions = append(p.rows.Positions, p.position(row))
	}
	if len(p.rows.Positions)+len(p.rows.Faults) < batchRows && p.buffer.Buffered() < batchBytes {
		return nil
	}
	return p.flush()
}

func (p *pass) position(row *query.Row) scan.Position {
	t, at := p.conn.Table, scan.Position{Time: scan.None, ID: scan.None}
	if t.Settings.Mode.UsesTime() {
		if value, err := row.Time(); err == nil && value > table.BeforeYearOne {
			at.Time = t.Cursor.Instant(value)
		}
	}
	if t.Settings.Mode.UsesID() {
		if id, err := row.ID(); err == nil {
			at.ID = id
		}
	}
	return at
}

func (p *pass) flush() error {
	p.rows.Batch = p.buffer.Batch(0, len(p.rows.Positions))
	err := p.visit(p.rows)
	p.rows.Positions, p.rows.Faults = p.rows.Positions[:0], p.rows.Faults[:0]
	p.buffer.Clear()
	return err
}
