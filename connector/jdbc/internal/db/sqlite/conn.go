package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/mattn/go-sqlite3"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dial"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// handle is an open database.
type handle struct{ *sqlite3.SQLiteConn }

type conn struct {
	db     *database
	file   os.FileInfo
	handle handle
	mirror *mirror
}

func (db *database) open(name string) (handle, error) {
	var h handle
	d := sqlite3.SQLiteDriver{ConnectHook: func(c *sqlite3.SQLiteConn) error {
		h.SQLiteConn = c
		c.SetLimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
		return errors.Join(c.RegisterFunc(microsFunction, db.times.sqlMicros, true), c.RegisterFunc(formFunction, db.times.sqlForm, true))
	}}
	_, err := d.Open(name)
	return h, err
}

func (db *database) Connect(ctx context.Context) (dialect.Conn, error) {
	file, err := os.Stat(db.path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, dialect.Mark(fmt.Errorf("cannot open %s: there is no such file", db.path), dialect.ErrNoTable)
	} else if errors.Is(err, os.ErrPermission) {
		return nil, dialect.Mark(fmt.Errorf("cannot open the database: %w", err), dialect.ErrDenied)
	} else if err != nil {
		return nil, fmt.Errorf("cannot open the database: %w", err)
	} else if !file.Mode().IsRegular() {
		return nil, fmt.Errorf("cannot open %s: it is not a file", db.path)
	}
	c := &conn{db: db, file: file}
	// SQLite's own wait for a lock cannot be interrupted, so it is kept short and repeated.
	name := url.URL{Scheme: "file", Path: db.path, RawQuery: "mode=ro&_query_only=1&_busy_timeout=50"}
	err = db.patiently(ctx, func() (err error) {
		c.handle, err = db.open(name.String())
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", db.path, explain(ctx, err))
	}
	return c, nil
}

// patiently repeats try for as long as busy_timeout allows, while a writer holds the file.
func (db *database) patiently(ctx context.Context, try func() error) error {
	deadline := time.Now().Add(db.busyTimeout)
	for {
		err := try()
		if !errors.Is(codeOf(err), sqlite3.ErrBusy) || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}

// begin starts a read transaction, and returns the version of the schema that it sees.
func (c *conn) begin(ctx context.Context) (version int64, err error) {
	if now, err := os.Stat(c.db.path); err != nil || !os.SameFile(now, c.file) {
		return 0, connector.Retriable(fmt.Errorf("%s has been replaced or removed", c.db.path))
	}
	if _, err := c.handle.Exec("BEGIN", nil); err != nil {
		return 0, err
	}
	err = c.db.patiently(ctx, func() error {
		return c.handle.each(ctx, "PRAGMA schema_version", func(r row) { version = r.int(0) })
	})
	if err != nil {
		c.end()
	}
	return version, err
}

// end releases the file. There is nothing to lose, and a failure shows at the next begin.
func (c *conn) end() { _, _ = c.handle.Exec("ROLLBACK", nil) }

// read runs statements of our own in one transaction.
func (c *conn) read(ctx context.Context, statements func() error) error {
	_, err := c.begin(ctx)
	if err == nil {
		defer c.end()
		err = statements()
	}
	return explain(ctx, err)
}

func (c *conn) Close() error {
	return errors.Join(c.mirror.close(), c.handle.Close())
}

// Clock gives UTC as the wall time too, since that is what SQLite's own functions write.
func (c *conn) Clock(context.Context) (dialect.Clock, error) {
	now := time.Now().UnixMicro()
	return dialect.Clock{Instant: now, Wall: now, HasWall: true, Server: c.db.path}, nil
}

// Activity lists no writers: there is one at a time, and a reader cannot see it.
func (c *conn) Activity(context.Context) (dialect.Activity, error) {
	return dialect.Activity{Primary: true}, nil
}

// row is a row of a statement of our own.
type row []driver.Value

func (r row) int(i int) int64 {
	n, _ := r[i].(int64)
	return n
}

func (r row) text(i int) string {
	s, _ := r[i].(string)
	return s
}

func (h handle) each(ctx context.Context, sql string, visit func(row), args ...driver.Value) error {
	named := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		named[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
	}
	result, err := h.QueryContext(ctx, sql, named)
	if err != nil {
		return err
	}
	defer result.Close()
	values := make(row, len(result.Columns()))
	for {
		if err := result.Next(values); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		visit(values)
	}
}

func codeOf(err error) sqlite3.ErrNo {
	e, _ := errors.AsType[sqlite3.Error](err)
	return e.Code
}

// explain marks the errors that may pass.
func explain(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return dial.Ended(ctx)
	}
	switch codeOf(err) {
	case sqlite3.ErrBusy, sqlite3.ErrLocked:
		return connector.Retriable(fmt.Errorf("%w by a writer; with PRAGMA journal_mode=WAL readers need not wait", err))
	case sqlite3.ErrIoErr, sqlite3.ErrNomem, sqlite3.ErrFull, sqlite3.ErrProtocol, sqlite3.ErrSchema, sqlite3.ErrInterrupt:
		return connector.Retriable(err)
	case sqlite3.ErrCantOpen:
		// The file was there a moment ago, so it is being replaced, or the process is out of descriptors.
		return connector.Retriable(err)
	case sqlite3.ErrCorrupt:
		return connector.Retriable(fmt.Errorf("%w; unless the file is being copied over, run PRAGMA integrity_check", err))
	case sqlite3.ErrError:
		if strings.HasPrefix(err.Error(), "no such table") { // SQLite has no code for it.
			return dialect.Mark(err, dialect.ErrNoTable)
		}
		if strings.HasPrefix(err.Error(), "no such column") {
			return dialect.Mark(err, dialect.ErrNoColumn)
		}
	case sqlite3.ErrReadonly:
		// A crashed writer's journal can be rolled back only by the next writer.
		return connector.Retriable(fmt.Errorf("the file needs recovery, or its -shm file cannot be made; open it once with a program that can write to it: %w", err))
	}
	return err
}
