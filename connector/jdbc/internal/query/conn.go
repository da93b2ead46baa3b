package query

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/pool"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
)

// ShortCall bounds a call that should take a moment.
const ShortCall = 5 * time.Minute

// Conn is one table on a connection. One goroutine uses it at a time.
type Conn struct {
	// Table is nil until Describe, and is replaced when an index that does not matter comes or goes.
	Table      *table.Table
	Clock      Clock
	Drift      Drift
	Visibility Visibility
	IDs        IDs
	Tempo      Tempo
	// Unnameable holds the columns that the transforms keep out, whose values must not name a row in a message.
	Unnameable []string

	// settings are the table's, which in a mirror are not the connector's.
	connector, settings *settings.Connector
	db                  dialect.Conn
	brake               brake
	// watchdog is set while rows are being read.
	watchdog *watchdog
}

// New returns a Conn. watcher gives the watcher of a server's open transactions.
func New(s *settings.Connector, db dialect.Conn, watcher func(server string) *pool.Watcher) *Conn {
	c := &Conn{connector: s, settings: s, db: db}
	c.Clock, c.IDs = Clock{conn: c, watcher: watcher}, IDs{conn: c}
	c.Drift, c.Visibility = Drift{conn: c}, Visibility{conn: c}
	return c
}

// Fork returns the table on another connection, for another goroutine.
func (c *Conn) Fork(db dialect.Conn) *Conn {
	other := New(c.connector, db, nil)
	other.Table, other.settings, other.Unnameable = c.Table.Copy(), c.settings, c.Unnameable
	return other
}

// Connect returns a described table on a connection of its own, and a function that closes that.
func Connect(ctx context.Context, t *table.Table) (c *Conn, disconnect func(), err error) {
	db, err := t.Settings.Database.Connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	c = New(t.Settings, db, nil)
	c.Table = t
	return c, func() { _ = db.Close() }, nil
}

// Columns returns those of a statement, and reads no row.
func (c *Conn) Columns(ctx context.Context, s dialect.Select) (columns []dialect.Column, err error) {
	ctx, cancel := context.WithTimeout(ctx, ShortCall)
	defer cancel()
	s.NoRows = true
	rows, err := c.db.Query(ctx, c.render(s))
	if err == nil {
		columns = slices.Clone(rows.Columns())
		err = each(rows, func([]dialect.Cell) error { return nil })
	}
	return columns, Overdue(ctx, c.settings.Query.Mask(err))
}

// Probe visits the few rows of a statement that goes along the cursor's index, if there is one.
func (c *Conn) Probe(ctx context.Context, s dialect.Select, visit func([]dialect.Cell)) error {
	run := c.db.Scan
	if c.Table.Paged {
		run = c.db.Page
	}
	return refusal(c.cells(ctx, c.settings.Pace.Timeout, run, c.render(s), visit))
}

// Count counts the rows that meet a condition, but no more than most.
func (c *Conn) Count(ctx context.Context, condition string, most int64) (count int64, err error) {
	s := c.Table.Where(condition)
	s.Columns, s.Limit = []string{"1"}, most
	err = c.cells(ctx, c.settings.Pace.Timeout, c.db.Scan, c.render(s), func([]dialect.Cell) { count++ })
	return count, refusal(err)
}

func (c *Conn) render(s dialect.Select) string { return c.settings.Database.Render(s) }

// runner is one of a dialect.Conn's ways to run a statement.
type runner func(ctx context.Context, sql string) (dialect.Rows, error)

// cells visits the rows of a statement that must end within a time limit.
func (c *Conn) cells(ctx context.Context, limit time.Duration, run runner, sql string, visit func([]dialect.Cell)) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	rows, err := run(ctx, sql)
	if err == nil {
		err = each(rows, func(cells []dialect.Cell) error {
			visit(cells)
			return nil
		})
	}
	return c.settings.Query.Mask(Overdue(ctx, err))
}

// each visits the rows of a result, and closes it.
func each(rows dialect.Rows, visit func([]dialect.Cell) error) error {
	for {
		cells, err := rows.Next()
		if err == io.EOF { //nolint:errorlint // A wrapped EOF is a lost connection, not the end.
			return rows.Close()
		}
		if err == nil {
			err = visit(cells)
		}
		if err != nil {
			_ = rows.Close()
			return err
		}
	}
}
