package postgres

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/guard"
)

type rows struct {
	ctx     context.Context
	conn    *conn
	cancel  context.CancelFunc
	batch   *pgconn.MultiResultReader
	result  *pgconn.ResultReader
	columns []dialect.Column
	readers []reader
	cells   []dialect.Cell
	decoding
	// end is io.EOF or the error that ended the result.
	end error
}

func (c *conn) Query(ctx context.Context, sql string) (dialect.Rows, error) {
	return c.query(ctx, sql, true)
}

// Page forbids sorting, which looks cheap while the statistics predate a large write. Should a sort be
// needed after all, its penalty must not have the statement compiled.
func (c *conn) Page(ctx context.Context, sql string) (dialect.Rows, error) {
	return c.query(ctx, sql, true, "SELECT pg_catalog.set_config('enable_sort', 'off', true), pg_catalog.set_config('jit', 'off', true)")
}

func (c *conn) Peek(context.Context, []string) (bool, error) { return true, nil }

func (c *conn) Scan(ctx context.Context, sql string) (dialect.Rows, error) {
	return c.query(ctx, sql, false)
}

// query first has the statement described, so that it can ask for each column in the cheapest format.
// Describing locks the tables, so their columns cannot change before the rows are read.
func (c *conn) query(ctx context.Context, sql string, withNullability bool, setup ...string) (dialect.Rows, error) {
	statement, err := guard.Check(sql, guard.Rules{Syntax: c.db.Syntax()})
	if err != nil {
		return nil, err
	}
	fields, err := c.describe(ctx, sql, setup)
	if err != nil {
		return nil, err
	}
	if err := c.learnTypes(ctx, fields); err != nil {
		return nil, err
	}
	declared := make([]declaration, len(fields))
	hasArray := slices.ContainsFunc(fields, func(f pgconn.FieldDescription) bool { return c.catalog[f.DataTypeOID].item != 0 })
	if withNullability || (hasArray && c.db.types.complete) {
		if err := c.findDeclarations(ctx, fields, declared); err != nil {
			return nil, err
		}
	}
	// The server names a NOT NULL column as the origin even where one of these puts a null in it.
	relax := c.db.types.complete && statement.Has("JOIN", "ROLLUP", "CUBE", "GROUPING")
	n := len(fields)
	r := &rows{ctx: ctx, conn: c, columns: make([]dialect.Column, n), readers: make([]reader, n), cells: make([]dialect.Cell, n),
		decoding: decoding{complete: c.db.types.complete, moneyScale: c.moneyScale}}
	formats := make([]int16, n)
	for i, f := range fields {
		r.columns[i], r.readers[i] = c.plan(f, declared[i].dimensions)
		r.columns[i].Relaxed = declared[i].notNull && (relax || r.columns[i].Kind == dialect.Array)
		r.columns[i].Optional = !declared[i].notNull || r.columns[i].Relaxed
		formats[i] = r.readers[i].format()
	}
	if err := r.start(sql, formats); err != nil {
		return nil, err
	}
	return r, nil
}

// describe begins the transaction, and returns the statement's columns.
func (c *conn) describe(ctx context.Context, sql string, setup []string) ([]pgconn.FieldDescription, error) {
	pipeline := c.pg.StartPipeline(ctx)
	for _, statement := range slices.Concat(c.db.begin, setup) {
		pipeline.SendQueryParams(statement, nil, nil, nil, nil)
	}
	pipeline.SendQueryParams("SAVEPOINT tidemark", nil, nil, nil, nil)
	pipeline.SendPrepare("", sql, nil)
	var description *pgconn.StatementDescription
	err := pipeline.Sync()
	for err == nil && description == nil {
		var answer any
		if answer, err = pipeline.GetResults(); err != nil {
			break
		}
		switch answer := answer.(type) {
		case *pgconn.ResultReader:
			_, err = answer.Close()
		case *pgconn.StatementDescription:
			description = answer
		default:
			err = errors.New("the server did not describe the statement")
		}
	}
	if err = cmp.Or(err, pipeline.Close()); err != nil {
		return nil, explain(ctx, err)
	}
	if len(description.ParamOIDs) > 0 {
		return nil, errors.New("a query cannot have $1 parameters")
	}
	return description.Fields, nil
}

func (r *rows) start(sql string, formats []int16) error {
	batch := new(pgconn.Batch)
	batch.ExecParams(sql, nil, nil, nil, formats)
	// READ ONLY lets a function change settings, send notifications and, before version 16, write large
	// objects. The savepoint undoes that, and the server still counts a commit.
	batch.ExecParams("ROLLBACK TO tidemark", nil, nil, nil, nil)
	batch.ExecParams("COMMIT", nil, nil, nil, nil)
	ctx, cancel := context.WithCancel(r.ctx)
	r.cancel, r.batch = cancel, r.conn.pg.ExecBatch(ctx, batch)
	if !r.batch.NextResult() {
		if err := r.finish(); !errors.Is(err, io.EOF) {
			return err
		}
		return errors.New("the statement gave no result")
	}
	r.result = r.batch.ResultReader()
	return nil
}

func (r *rows) Columns() []dialect.Column { return r.columns }

func (r *rows) Next() ([]dialect.Cell, error) {
	if r.end != nil {
		return nil, r.end
	}
	if !r.result.NextRow() {
		return nil, r.finish()
	}
	r.scratch, r.items = r.scratch[:0], r.items[:0]
	for i, value := range r.result.Values() {
		if cell := &r.cells[i]; !decodePlain(cell, r.readers[i], value) {
			*cell = r.decode(r.readers[i], value)
		}
	}
	return r.cells, nil
}

// finish reads on to the end of the transaction.
func (r *rows) finish() error {
	defer r.cancel()
	r.end = io.EOF
	if err := r.batch.Close(); err != nil {
		r.end = explain(r.ctx, err)
	}
	return r.end
}

func (r *rows) Close() error {
	if r.end != nil {
		return nil
	}
	// If only the end mark is unread, the connection can be kept.
	giveUp := time.AfterFunc(time.Second, r.cancel)
	defer giveUp.Stop()
	if _, err := r.Next(); err == nil {
		r.cancel()
		_ = r.finish()
		r.end = errors.New("the result is closed")
	}
	return nil
}
