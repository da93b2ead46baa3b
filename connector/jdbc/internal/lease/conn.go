package lease

import (
	"context"
	"errors"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

var _ dialect.Conn = (*Lease)(nil)

// ask makes a call that has its whole answer when it returns.
func ask[T any](ctx context.Context, l *Lease, request func(context.Context, dialect.Conn) (T, error)) (answer T, err error) {
	if err := l.hold(ctx); err != nil {
		return answer, err
	}
	c := l.start(ctx, false)
	answer, err = request(c.ctx, l.conn)
	return answer, c.finish(err)
}

// Tables implements dialect.Conn.
func (l *Lease) Tables(ctx context.Context, scope dialect.Scope) ([]dialect.Table, error) {
	return ask(ctx, l, func(ctx context.Context, conn dialect.Conn) ([]dialect.Table, error) { return conn.Tables(ctx, scope) })
}

// Shape implements dialect.Conn.
func (l *Lease) Shape(ctx context.Context, table dialect.Table) (dialect.Shape, error) {
	return ask(ctx, l, func(ctx context.Context, conn dialect.Conn) (dialect.Shape, error) { return conn.Shape(ctx, table) })
}

// Declaration implements dialect.Conn.
func (l *Lease) Declaration(ctx context.Context, table dialect.Table) (dialect.Declaration, error) {
	return ask(ctx, l, func(ctx context.Context, conn dialect.Conn) (dialect.Declaration, error) {
		return conn.Declaration(ctx, table)
	})
}

// Peek implements dialect.Conn.
func (l *Lease) Peek(ctx context.Context, statements []string) (bool, error) {
	return ask(ctx, l, func(ctx context.Context, conn dialect.Conn) (bool, error) { return conn.Peek(ctx, statements) })
}

// PeekEach implements dialect.Peeker, or fails with errors.ErrUnsupported.
func (l *Lease) PeekEach(ctx context.Context, groups [][]dialect.Select) ([]bool, error) {
	if err := l.hold(ctx); err != nil {
		return nil, err
	}
	peeker, ok := l.conn.Conn.(dialect.Peeker)
	if !ok {
		return nil, errors.ErrUnsupported
	}
	return ask(ctx, l, func(ctx context.Context, _ dialect.Conn) ([]bool, error) { return peeker.PeekEach(ctx, groups) })
}

// RowHash implements dialect.Conn.
func (l *Lease) RowHash(ctx context.Context, columns []dialect.Column) (string, error) {
	return ask(ctx, l, func(ctx context.Context, conn dialect.Conn) (string, error) { return conn.RowHash(ctx, columns) })
}

// SelectVisibility implements dialect.Conn.
func (l *Lease) SelectVisibility(ctx context.Context, from string) (string, error) {
	return ask(ctx, l, func(ctx context.Context, conn dialect.Conn) (string, error) { return conn.SelectVisibility(ctx, from) })
}

// Axis implements dialect.Conn.
func (l *Lease) Axis(ctx context.Context, from string, columns []dialect.Column, names []string) (dialect.Axis, error) {
	return ask(ctx, l, func(ctx context.Context, conn dialect.Conn) (dialect.Axis, error) {
		return conn.Axis(ctx, from, columns, names)
	})
}

// Numbering implements dialect.Conn.
func (l *Lease) Numbering(ctx context.Context, id dialect.IDColumn) (dialect.Numbering, error) {
	return ask(ctx, l, func(ctx context.Context, conn dialect.Conn) (dialect.Numbering, error) {
		return conn.Numbering(ctx, id)
	})
}

// Activity implements dialect.Conn.
func (l *Lease) Activity(ctx context.Context) (dialect.Activity, error) {
	return ask(ctx, l, func(ctx context.Context, conn dialect.Conn) (dialect.Activity, error) { return conn.Activity(ctx) })
}

// Clock implements dialect.Conn.
func (l *Lease) Clock(ctx context.Context) (dialect.Clock, error) {
	if err := l.hold(ctx); err != nil {
		return dialect.Clock{}, err
	}
	clock, err := l.readClock(ctx)
	if err == nil {
		l.server = clock.Server
	}
	return clock, err
}

func (l *Lease) readClock(ctx context.Context) (dialect.Clock, error) {
	c := l.start(ctx, true)
	clock, err := l.conn.Clock(c.ctx)
	return clock, c.finish(err)
}

// Query implements dialect.Conn.
func (l *Lease) Query(ctx context.Context, sql string) (dialect.Rows, error) {
	return l.query(ctx, dialect.Conn.Query, sql)
}

// Page implements dialect.Conn.
func (l *Lease) Page(ctx context.Context, sql string) (dialect.Rows, error) {
	return l.query(ctx, dialect.Conn.Page, sql)
}

// Scan implements dialect.Conn.
func (l *Lease) Scan(ctx context.Context, sql string) (dialect.Rows, error) {
	return l.query(ctx, dialect.Conn.Scan, sql)
}

func (l *Lease) query(ctx context.Context, run func(dialect.Conn, context.Context, string) (dialect.Rows, error), sql string) (dialect.Rows, error) {
	if err := l.hold(ctx); err != nil {
		return nil, err
	}
	c := l.start(ctx, false)
	live, err := run(l.conn, c.ctx, sql)
	if err != nil {
		return nil, c.finish(err)
	}
	l.open = &rows{lease: l, call: c, live: live, columns: live.Columns(), spool: spool{disk: l.options.Disk}}
	return l.open, nil
}

// Close implements dialect.Conn. The connection is the pool's to close.
func (l *Lease) Close() error { return errors.New("a lease is ended, not closed") }
