package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"

	"github.com/mattn/go-sqlite3"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/sqltext"
)

type rows struct {
	ctx       context.Context
	conn      *conn
	statement *sqlite3.SQLiteStmt
	result    *sqlite3.SQLiteRows
	columns   []dialect.Column
	values    []driver.Value
	cells     []dialect.Cell
	scratch   []byte
	// ahead is set while values holds a row that Next has not returned.
	ahead bool
	// end is io.EOF or the error that ended the result.
	end error
}

func (c *conn) Query(ctx context.Context, sql string) (dialect.Rows, error) {
	return c.query(ctx, sql, true)
}

func (c *conn) Page(ctx context.Context, sql string) (dialect.Rows, error) { return c.Query(ctx, sql) }

func (c *conn) Peek(context.Context, []string) (bool, error) { return true, nil }

func (c *conn) Scan(ctx context.Context, sql string) (dialect.Rows, error) {
	return c.query(ctx, sql, false)
}

func (c *conn) query(ctx context.Context, sql string, forRecords bool) (dialect.Rows, error) {
	query, err := sqltext.Guard(sql, c.db.Syntax())
	if err != nil {
		return nil, err
	}
	version, err := c.begin(ctx)
	if err != nil {
		return nil, explain(ctx, err)
	}
	r := &rows{ctx: ctx, conn: c, scratch: make([]byte, 0, 256)} // Never nil: Stamp tells numbers by a nil B.
	if err = c.reflect(ctx, version); err == nil {
		if err = r.start(query.SQL); err == nil {
			err = r.describe(query, forRecords)
		}
	}
	if err != nil {
		r.finish(err)
		return nil, explain(ctx, err)
	}
	return r, nil
}

func (r *rows) start(sql string) error {
	prepared, err := r.conn.handle.Prepare(sql)
	if err != nil {
		return err
	}
	r.statement = prepared.(*sqlite3.SQLiteStmt)
	if !r.statement.Readonly() {
		return errors.New("a query cannot write")
	}
	if r.statement.NumInput() > 0 {
		return errors.New("a query cannot have parameters")
	}
	result, err := r.statement.QueryContext(r.ctx, nil)
	if err != nil {
		return err
	}
	r.result = result.(*sqlite3.SQLiteRows)
	return nil
}

func (r *rows) describe(query sqltext.Statement, forRecords bool) error {
	db, mirror := r.conn.db, r.conn.mirror
	names, declared := r.result.Columns(), r.result.DeclTypes()
	origins := mirror.origins(r.ctx, query.SQL, len(names))
	sources, anyView := mirror.sources(query.Names())
	// Any of these can put a null in a column that has a NOT NULL origin.
	relax := db.complete && (query.Has("JOIN", "UNION") || anyView)
	r.columns = make([]dialect.Column, len(names))
	for i, name := range names {
		r.columns[i] = db.declare(name, declared[i])
		if origins[i] != nil && origins[i].notNull {
			// Java's driver looks the column up by its label.
			optional := relax || !db.complete && !mirror.isNotNull(origins[i].table, name)
			r.columns[i].Optional, r.columns[i].Relaxed = optional, optional
		}
	}
	// The driver turns values into times and booleans, with loss, by the types in this very slice.
	clear(declared)
	r.values, r.cells = make([]driver.Value, len(names)), make([]dialect.Cell, len(names))
	err := r.result.Next(r.values)
	if r.ahead = err == nil; !r.ahead && !errors.Is(err, io.EOF) {
		return err
	}
	if err := r.conn.settle(r.ctx, survey{query.SQL, sources, origins, forRecords, !r.ahead}, r.columns); err != nil {
		return err
	}
	for i := range r.columns {
		switch column := &r.columns[i]; {
		case column.Kind != dialect.Omitted:
		case !r.ahead:
			column.Kind = dialect.Int64 // No record will show it, and it suits either cursor.
		case db.complete:
			column.Kind = dialect.Text
		default:
			column.Kind = dialect.Numeric // What Java's driver calls a null.
		}
	}
	if !r.ahead {
		r.finish(io.EOF)
	}
	return nil
}

func (r *rows) Columns() []dialect.Column { return r.columns }

func (r *rows) Next() ([]dialect.Cell, error) {
	if r.end != nil {
		return nil, r.end
	}
	if r.ahead {
		r.ahead = false
	} else if err := r.result.Next(r.values); err != nil {
		if !errors.Is(err, io.EOF) {
			err = explain(r.ctx, err)
		}
		r.finish(err)
		return nil, err
	}
	r.scratch = r.scratch[:0]
	for i, value := range r.values {
		r.cells[i] = r.decode(&r.columns[i], value)
	}
	return r.cells, nil
}

func (r *rows) Close() error {
	r.finish(errors.New("the result is closed"))
	return nil
}

// finish releases the statement and the transaction. Closing only repeats the last step's error.
func (r *rows) finish(end error) {
	if r.end != nil {
		return
	}
	r.end = end
	if r.result != nil {
		_ = r.result.Close()
	}
	if r.statement != nil {
		_ = r.statement.Close()
	}
	r.conn.end()
}
