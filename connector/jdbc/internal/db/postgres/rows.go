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
	"github.com/tidemark/tidemark/connector/jdbc/internal/sqltext"
)

type rows struct {
	ctx    context.Context
	conn   *conn
	cancel context.CancelFunc
	batch  *pgconn.MultiResultReader
	result *pgconn.ResultReader
	// portions, if set, gives the rows in place of result.
	portions *portions
	// oneSnapshot is that of the transaction.
	oneSnapshot bool
	columns     []dialect.Column
	readers     []reader
	cells       []dialect.Cell
	decoding
	// end is io.EOF or the error that ended the result.
	end error
}

// purpose tells the statements of Query, Page and Scan apart.
type purpose uint8

const (
	forStreaming purpose = iota
	forPaging
	forScanning
)

func (c *conn) Query(ctx context.Context, sql string) (dialect.Rows, error) {
	return c.query(ctx, sql, forStreaming)
}

// Page forbids sorting, which looks cheap while the statistics predate a large write. Should a sort be
// needed after all, its penalty must not have the statement compiled.
func (c *conn) Page(ctx context.Context, sql string) (dialect.Rows, error) {
	return c.query(ctx, sql, forPaging, c.adapt(forbidSorting))
}

const forbidSorting = "SELECT pg_catalog.set_config('enable_sort', 'off', true), pg_catalog.set_config('jit', 'off', true)"

func (c *conn) Scan(ctx context.Context, sql string) (dialect.Rows, error) {
	return c.query(ctx, sql, forScanning)
}

// query first has the statement described, so that it can ask for each column in the cheapest format.
// Describing locks the tables, so their columns cannot change before the rows are read.
func (c *conn) query(ctx context.Context, sql string, use purpose, setup ...string) (dialect.Rows, error) {
	statement, err := sqltext.Guard(sql, c.db.Syntax())
	if err != nil {
		return nil, err
	}
	var fields []pgconn.FieldDescription
	begun, err := c.onOwnServer(ctx, func() (begun transaction, err error) {
		begun, fields, err = c.describe(ctx, sql, setup)
		return begun, err
	})
	if err != nil {
		return nil, err
	}
	if err := c.learnTypes(ctx, fields); err != nil {
		return nil, err
	}
	if err := c.learnMoney(ctx, fields); err != nil {
		return nil, err
	}
	declared := make([]declaration, len(fields))
	hasArray := slices.ContainsFunc(fields, func(f pgconn.FieldDescription) bool { return c.catalog[f.DataTypeOID].item != 0 })
	if use != forScanning || (hasArray && c.db.types.complete) {
		if err := c.findDeclarations(ctx, fields, declared); err != nil {
			return nil, err
		}
	}
	// The server names a NOT NULL column as the origin even where one of these puts a null in it.
	relax := c.db.types.complete && statement.Has("JOIN", "ROLLUP", "CUBE", "GROUPING")
	n := len(fields)
	r := &rows{ctx: ctx, conn: c, columns: make([]dialect.Column, n), readers: make([]reader, n), cells: make([]dialect.Cell, n),
		oneSnapshot: begun.oneSnapshot, decoding: decoding{complete: c.db.types.complete, moneyScale: c.moneyScale}}
	formats := make([]int16, n)
	for i, f := range fields {
		r.columns[i], r.readers[i] = c.plan(f, declared[i].dimensions)
		r.columns[i].Relaxed = declared[i].notNull && (relax || r.columns[i].Kind == dialect.Array)
		r.columns[i].Optional = !declared[i].notNull || r.columns[i].Relaxed
		formats[i] = r.readers[i].format()
	}
	if use == forStreaming && begun.timeLimit > 0 {
		err = r.startPortions(sql, formats, begun.timeLimit)
	} else {
		err = r.start(sql, formats)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// describe begins the transaction, and returns the statement's columns.
func (c *conn) describe(ctx context.Context, sql string, setup []string) (begun transaction, _ []pgconn.FieldDescription, _ error) {
	pipeline := c.pg.StartPipeline(ctx)
	for _, statement := range slices.Concat(c.begin, setup) {
		pipeline.SendQueryParams(statement, nil, nil, nil, nil)
	}
	pipeline.SendQueryParams("SAVEPOINT tidemark", nil, nil, nil, nil)
	pipeline.SendPrepare("", sql, nil)
	var description *pgconn.StatementDescription
	err := pipeline.Sync()
	for answers := 1; err == nil && description == nil; answers++ {
		var answer any
		if answer, err = pipeline.GetResults(); err != nil {
			break
		}
		switch answer := answer.(type) {
		case *pgconn.ResultReader:
			result := answer.Read()
			if answers == len(c.begin) {
				begun = readTransaction(result.Rows)
			}
			err = result.Err
		case *pgconn.StatementDescription:
			description = answer
		default:
			err = errors.New("the server did not describe the statement")
		}
	}
	if err = cmp.Or(err, pipeline.Close()); err != nil {
		return begun, nil, explain(ctx, err)
	}
	if len(description.ParamOIDs) > 0 {
		return begun, nil, errors.New("a query cannot have $1 parameters")
	}
	return begun, description.Fields, nil
}

// addEnding adds the statements that end a transaction. Only listRewritten may give a row.
func (r *rows) addEnding(batch *pgconn.Batch) *pgconn.Batch {
	if r.oneSnapshot {
		batch.ExecParams(listRewritten, nil, nil, nil, nil)
	}
	// READ ONLY lets a function change settings, send notifications and, before version 16, write large
	// objects. The savepoint undoes that, and the server still counts a commit.
	batch.ExecParams("ROLLBACK TO tidemark", nil, nil, nil, nil)
	batch.ExecParams("COMMIT", nil, nil, nil, nil)
	return batch
}

func (r *rows) start(sql string, formats []int16) error {
	batch := new(pgconn.Batch)
	batch.ExecParams(sql, nil, nil, nil, formats)
	ctx, cancel := context.WithCancel(r.ctx)
	r.cancel, r.batch = cancel, r.conn.pg.ExecBatch(ctx, r.addEnding(batch))
	if !r.batch.NextResult() {
		if err := r.finish(); !errors.Is(err, io.EOF) {
			return err
		}
		return errors.New("the statement gave no result")
	}
	r.result = r.batch.ResultReader()
	return nil
}

func (r *rows) startPortions(sql string, formats []int16, limit time.Duration) (err error) {
	if r.portions, err = openPortions(r.ctx, r.conn.pg, sql, formats, limit); err != nil {
		return explain(r.ctx, err)
	}
	r.ctx, r.cancel = context.WithCancel(r.ctx)
	return nil
}

func (r *rows) Columns() []dialect.Column { return r.columns }

func (r *rows) Next() ([]dialect.Cell, error) {
	var values [][]byte
	switch {
	case r.end != nil:
		return nil, r.end
	case r.portions != nil:
		if values = r.nextOfPortions(); r.end != nil {
			return nil, r.end
		}
	case r.result.NextRow():
		values = r.result.Values()
	default:
		return nil, r.finish()
	}
	r.scratch, r.items = r.scratch[:0], r.items[:0]
	for i, value := range values {
		if cell := &r.cells[i]; !decodePlain(cell, r.readers[i], value) {
			*cell = r.decode(r.readers[i], value)
		}
	}
	if r.conn.abilities.rawText {
		checkText(r.columns, r.cells)
	}
	return r.cells, nil
}

// nextOfPortions returns a row's values, or ends the result.
func (r *rows) nextOfPortions() [][]byte {
	values, ok, err := r.portions.next(r.ctx)
	switch {
	case err != nil:
		r.end = explain(r.ctx, err)
		r.cancel()
	case !ok:
		r.batch = r.conn.pg.ExecBatch(r.ctx, r.addEnding(new(pgconn.Batch)))
		_ = r.finish()
	}
	return values
}

// finish reads on to the end of the transaction.
func (r *rows) finish() error {
	defer r.cancel()
	rewritten := r.oneSnapshot && r.batch.NextResult() && r.batch.ResultReader().NextRow()
	switch err := r.batch.Close(); {
	case err != nil:
		r.end = explain(r.ctx, err)
	case rewritten:
		r.end = errRewritten()
	default:
		r.end = io.EOF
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
	if _, err := r.Next(); err != nil {
		return nil
	}
	r.cancel()
	if r.portions != nil {
		r.portions.abandon()
		_ = r.conn.Close() // Or the next statement would join this transaction.
	} else {
		_ = r.batch.Close()
	}
	r.end = errors.New("the result is closed")
	return nil
}
