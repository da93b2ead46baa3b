package mysql

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"reflect"
	"time"
	"unsafe"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/sqltext"
)

// result is the part of the driver's rows that we use.
type result interface {
	driver.RowsColumnTypeDatabaseTypeName
	driver.RowsColumnTypeNullable
	driver.RowsColumnTypePrecisionScale
}

var errDriver = errors.New("this version of the MySQL driver is not built as expected")

type rows struct {
	ctx       context.Context
	conn      *conn
	statement driver.Stmt
	result    driver.Rows
	// packets is result, as nextPacket takes it. If it is nil, the driver decodes each row into values.
	packets unsafe.Pointer
	values  []driver.Value
	types   types
	columns []dialect.Column
	readers []reader
	cells   []dialect.Cell
	scratch []byte
	// ahead is set while cells holds the first row, until Next has returned it.
	ahead bool
	// end is io.EOF or the error that ended the result.
	end error
}

func (c *conn) Scan(ctx context.Context, sql string) (dialect.Rows, error) { return c.Query(ctx, sql) }

// Page needs no hint, since the planner looks into the indexes rather than trusting statistics.
func (c *conn) Page(ctx context.Context, sql string) (dialect.Rows, error) { return c.Query(ctx, sql) }

// Query prepares the statement, since only the binary protocol gives a FLOAT's true value.
func (c *conn) Query(ctx context.Context, sql string) (dialect.Rows, error) {
	if _, err := sqltext.Guard(sql, c.syntax); err != nil {
		return nil, err
	}
	for {
		r, err := c.execute(ctx, sql)
		if err == nil {
			return r, nil
		}
		if isServerError(err, errSortMemory) {
			err = c.growSortBuffer(ctx, err)
		} else if isServerError(err, errTooManyStatements) && !c.unprepared {
			err = c.giveUpPreparing(ctx, err)
		}
		if err != nil {
			return nil, err
		}
	}
}

// giveUpPreparing does so only for good, or a FLOAT would change with the server's load.
func (c *conn) giveUpPreparing(ctx context.Context, refusal error) error {
	r, err := c.fetchRow(ctx, "SELECT @@max_prepared_stmt_count")
	if c.unprepared = err == nil && r[0] == "0"; c.unprepared {
		return nil
	}
	return refusal
}

// execute runs a statement as far as its first row, by when its sorting is done.
func (c *conn) execute(ctx context.Context, sql string) (*rows, error) {
	if c.proxied {
		if err := c.begin(ctx, beginReading); err != nil {
			return nil, err
		}
	}
	c.running = true
	r := &rows{ctx: ctx, conn: c, types: c.db.types}
	if err := r.start(sql); err != nil {
		r.finish(err)
		return nil, err
	}
	_, err := r.Next()
	if err != nil && err != io.EOF { //nolint:errorlint // A wrapped EOF is a lost connection, not the end.
		return nil, err
	}
	r.ahead = err == nil
	return r, nil
}

// run gives the driver's result.
func (r *rows) run(sql string) (_ driver.Rows, err error) {
	if r.conn.unprepared {
		return r.conn.session.QueryContext(r.ctx, sql, nil)
	}
	statement, err := r.conn.session.PrepareContext(r.ctx, sql)
	if err != nil {
		return nil, err
	}
	r.statement = statement
	query, ok := statement.(driver.StmtQueryContext)
	if !ok || statement.NumInput() > 0 {
		r.conn.running = false
		return nil, errors.New("a query cannot have ? parameters")
	}
	return query.QueryContext(r.ctx, nil)
}

func (r *rows) start(sql string) error {
	result, err := r.run(sql)
	if err != nil {
		return r.conn.explain(r.ctx, err)
	}
	r.result = result
	fields, err := describe(r.result)
	if err != nil {
		return err
	}
	n := len(fields)
	if r.conn.db.readsPackets && !r.conn.unprepared {
		r.usePackets()
	} else {
		r.values = make([]driver.Value, n)
	}
	r.columns, r.readers, r.cells = make([]dialect.Column, n), make([]reader, n), make([]dialect.Cell, n)
	for i, f := range fields {
		r.columns[i], r.readers[i] = r.types.plan(f)
	}
	return nil
}

// describe lists a result's fields. The driver does not export their lengths, which alone tell
// TINYINT(1) from TINYINT and BIT(1) from BIT(64), so those are read by reflection.
func describe(rows driver.Rows) ([]field, error) {
	typed, ok := rows.(result)
	names := rows.Columns()
	private := member(member(reflect.Indirect(reflect.ValueOf(rows)), "rs"), "columns")
	if !ok || private.Kind() != reflect.Slice || private.Len() != len(names) {
		return nil, errDriver
	}
	fields := make([]field, len(names))
	for i, name := range names {
		length := member(private.Index(i), "length")
		if !length.CanUint() {
			return nil, errDriver
		}
		nullable, _ := typed.ColumnTypeNullable(i)
		precision, scale, _ := typed.ColumnTypePrecisionScale(i)
		fields[i] = field{name: name, typeName: typed.ColumnTypeDatabaseTypeName(i),
			length: int(length.Uint()), precision: int(precision), scale: int(scale), nullable: nullable}
	}
	return fields, nil
}

func member(v reflect.Value, name string) reflect.Value {
	if v.Kind() != reflect.Struct {
		return reflect.Value{}
	}
	return v.FieldByName(name)
}

func (r *rows) Columns() []dialect.Column { return r.columns }

func (r *rows) Next() ([]dialect.Cell, error) {
	var err error
	r.scratch = r.scratch[:0]
	switch {
	case r.end != nil:
		return nil, r.end
	case r.ahead:
		r.ahead = false
	case r.packets != nil:
		err = r.readPacket()
	default:
		err = r.readValues()
	}
	if err != nil {
		return nil, r.stop(err)
	}
	return r.cells, nil
}

// stop ends the result on the driver's io.EOF or error, and returns what Next is to give from now on.
func (r *rows) stop(err error) error {
	if errors.Is(err, io.EOF) {
		r.conn.running = false
	} else {
		err = r.conn.explain(r.ctx, err)
	}
	r.finish(err)
	return r.end
}

func (r *rows) Close() error {
	if r.end != nil {
		return nil
	}
	// If only the end mark is unread, the connection can be kept.
	giveUp := time.AfterFunc(time.Second, func() { _ = r.conn.socket.Close() })
	defer giveUp.Stop()
	if _, err := r.Next(); err == nil {
		r.finish(errors.New("the result is closed"))
	}
	return nil
}

// finish releases the statement. A failure to do so breaks the connection, and shows at its next use.
func (r *rows) finish(end error) {
	r.end = end
	if r.conn.running {
		_ = r.conn.socket.Close() // Or the driver would read every remaining row.
	}
	if r.result != nil {
		_ = r.result.Close()
	}
	if r.statement != nil {
		_ = r.statement.Close()
	}
	if r.conn.proxied && !r.conn.running && r.conn.commit(r.ctx) != nil {
		_ = r.conn.socket.Close()
	}
}
