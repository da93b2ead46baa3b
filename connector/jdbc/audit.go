package jdbc

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/internal/ledger"
	"github.com/tidemark/tidemark/internal/outlet/scan"
)

const (
	// scanPageRows keeps each statement of a scan short, and the round trips few.
	scanPageRows   = 10_000
	scanBatchRows  = 1000
	scanBatchBytes = 1 << 20
)

// Tables implements scan.Source.
func (s *source) Tables(ctx context.Context, raw map[string]string) ([]scan.Table, config.Problems) {
	c, problems := s.parse(raw)
	if problems.Err() != nil {
		return nil, problems
	}
	in := &inspection{settings: c}
	if !in.connect(ctx) {
		return nil, in.problems
	}
	defer func() { in.disconnect() }()
	var tables []scan.Table
	for _, t := range in.targets(ctx) {
		if in.conn == nil && !in.connect(ctx) {
			break
		}
		table := scan.Table{Name: t.name, Topic: t.topic}
		l, err := in.describe(ctx, in.conn, t)
		if err == nil {
			err = l.describeScan(&table)
		}
		if table.Err = err; err != nil {
			in.disconnect()
		}
		tables = append(tables, table)
	}
	return tables, in.problems
}

func (l *layout) describeScan(t *scan.Table) error {
	if l.format != ledger.Row {
		return fmt.Errorf("under changes.format=%s records are not the table's rows, so they cannot be compared with them", l.format)
	}
	b := &buffer{l: l}
	if err := b.prepare(l.columns); err != nil {
		return err
	}
	t.Key, t.Sample, t.Partitions, t.Reader = l.identity, b.batch(0, 0), l.partitions, scanner{l}
	t.Timed, t.Counted = l.usesTime(), l.usesID()
	t.PollInterval, t.Lookback = l.Millis("poll.interval.ms"), l.Millis("late.lookback.ms")
	if l.String("late.policy") == "route" && l.mode != modeBulk {
		t.LateTopic = l.topic + lateSuffix
	}
	t.Initial = scan.Position{Time: scan.None, ID: scan.None}
	initial := l.initialOffset()
	if t.Timed {
		t.Delay, t.StartsNow = l.Millis("timestamp.delay.interval.ms"), l.Int64("timestamp.initial") == -1
	}
	if initial.Millis != nil && !t.StartsNow {
		t.Initial.Time = initial.Micros()
	}
	if initial.ID != nil && t.Counted {
		t.Initial.ID = *initial.ID
	}
	return nil
}

// scanner implements scan.Reader.
type scanner struct{ *layout }

func (s scanner) Read(ctx context.Context, from int64, visit func(scan.Rows) error) (ahead time.Duration, err error) {
	conn, err := s.database.Connect(ctx)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	// As in bulk mode, a row needs no cursor to be read: those that polling cannot see matter most.
	whole, bulk := *s.layout, *s.settings
	bulk.mode, whole.settings = modeBulk, &bulk
	p := &scanPass{polled: s.layout, access: access{layout: &whole, conn: conn, buffer: &buffer{l: &whole}}, visit: visit}
	if s.usesTime() {
		now, _, err := p.Clock(ctx)
		if err != nil {
			return 0, err
		}
		ahead = time.Until(time.UnixMicro(s.instant(now)))
	}
	// Only in bulk mode can a suffix choose rows. Otherwise it follows ORDER BY, and limits one poll.
	suffixed := s.mode == modeBulk && s.suffix.SQL != ""
	switch {
	case from != scan.None && s.mode != modeBulk:
		err = p.stream(ctx, "SELECT * FROM "+s.from+" WHERE "+s.within([]poll.Span{{Above: s.before(from), Through: poll.Highest}}))
	case s.keyed() && !suffixed:
		err = p.page(ctx)
	default:
		err = p.stream(ctx, whole.selectRows(poll.Selection{Suffix: suffixed}))
	}
	return ahead, err
}

// before returns a major value below that of any row at a time or id.
func (s scanner) before(from int64) int64 {
	if !s.usesTime() {
		return from - 1
	}
	// Around a change of the clocks, wall times are not in the order of their instants.
	return min(s.onAxis(from), s.onAxis(from-time.Hour.Microseconds())+time.Hour.Microseconds()) - max(s.axis.Tick.Microseconds(), 1)
}

// scanPass is one reading of a table.
type scanPass struct {
	access
	polled *layout
	visit  func(scan.Rows) error
	rows   scan.Rows
}

func (p *scanPass) stream(ctx context.Context, sql string) error {
	if err := p.run(ctx, sql, false, p.buffer, p.take); err != nil {
		return err
	}
	return p.flush()
}

// page goes by the database's order of the key, which Go could not reproduce for text.
func (p *scanPass) page(ctx context.Context) error {
	for s := (poll.Selection{ByKey: true, Limit: scanPageRows}); ; {
		count := 0
		err := p.runWith(ctx, p.conn.Page, p.selectRows(s), true, p.buffer, func(r poll.Row) error {
			if count++; count == s.Limit {
				s.AfterKey = r.Key()
			}
			return p.take(r)
		})
		if err == nil {
			err = p.flush()
		}
		switch {
		case err != nil || count < s.Limit:
			return err
		case s.AfterKey == "":
			return errors.New("a row's primary key holds a value that cannot be searched for, so the table cannot be read in steps")
		}
	}
}

func (p *scanPass) take(present poll.Row) error {
	if err := present.Keep(); err != nil {
		p.rows.Faults = append(p.rows.Faults, err)
	} else {
		p.rows.Positions = append(p.rows.Positions, p.position(present.(*row)))
	}
	if len(p.rows.Positions)+len(p.rows.Faults) < scanBatchRows && p.buffer.Buffered() < scanBatchBytes {
		return nil
	}
	return p.flush()
}

func (p *scanPass) position(r *row) scan.Position {
	at := scan.Position{Time: scan.None, ID: scan.None}
	if p.polled.usesTime() {
		if value, err := r.readTime(); err == nil && value > beforeYearOne {
			at.Time = p.instant(value)
		}
	}
	if p.polled.usesID() && r.id >= 0 {
		if id, err := r.readID(); err == nil {
			at.ID = id
		}
	}
	return at
}

func (p *scanPass) flush() error {
	p.rows.Batch = p.buffer.batch(0, len(p.rows.Positions))
	err := p.visit(p.rows)
	p.rows.Positions, p.rows.Faults = p.rows.Positions[:0], p.rows.Faults[:0]
	p.buffer.Clear()
	return err
}
