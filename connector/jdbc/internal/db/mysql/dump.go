package mysql

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"reflect"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/db/mysql/binlog"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// errNoLog is the server's error for a position that it cannot send from.
const errNoLog = 1236

// askForDump has the server send checksums as they are, a heartbeat each second, and MariaDB's own events.
const askForDump = "SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', " +
	"@master_heartbeat_period = 1000000000, @source_heartbeat_period = 1000000000, @mariadb_slave_capability = 4"

// dump is a connection on which a server sends its log.
type dump struct {
	conn   *conn
	stream *binlog.Stream
	// epoch is when the first file was created.
	epoch int64
}

// openDump asks the server that c leads to for its log, and reads the first file's header.
func (c *conn) openDump(ctx context.Context, from dialect.LogPosition, finite bool) (_ *dump, err error) {
	ctx, cancel := context.WithTimeout(ctx, binlog.Silence)
	defer cancel()
	own, err := c.db.loginFor(ctx, c.host, c.socket.RemoteAddr().String(), true)
	if err != nil {
		return nil, err
	}
	d := &dump{conn: own}
	// Ids that people choose are low, or made of an address.
	const lowestID = 1 << 31
	request := binlog.Request{File: from.File, Offset: uint32(from.Offset), Replica: lowestID + rand.Uint32N(lowestID), Finite: finite}
	if err := d.begin(ctx, c.server, request); err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

func (d *dump) begin(ctx context.Context, server string, request binlog.Request) error {
	if err := d.conn.prepareSession(ctx); err != nil {
		return err
	}
	if d.conn.server != server {
		return connector.Retriable(errors.New("the address leads to several servers, and the log must be read from a single server"))
	}
	if _, err := d.conn.fetch(ctx, askForDump); err != nil {
		return err
	}
	transport, err := d.conn.transport()
	if err != nil {
		return err
	}
	if d.stream, err = binlog.Open(transport, request); err != nil {
		return d.explain(ctx, err)
	}
	for ctx.Err() == nil {
		e, ok, err := d.next(ctx, time.Now().Add(100*time.Millisecond))
		if err != nil || ok && e.Type == binlog.Format {
			d.epoch = int64(e.Time)
			return err
		}
	}
	return d.explain(ctx, ctx.Err())
}

// transport returns what the driver reads and writes, which is inside any TLS. The driver has no call for that,
// nor for the log. Taking over its connection gives the log the same login and protection as every statement.
func (c *conn) transport() (net.Conn, error) {
	field := reflect.Indirect(reflect.ValueOf(c.session)).FieldByName("netConn")
	if !field.IsValid() || field.Type() != reflect.TypeFor[net.Conn]() {
		return nil, errors.New("this program was built with a version of the MySQL driver that cannot be used to read the binary log")
	}
	return *(*net.Conn)(field.Addr().UnsafePointer()), nil
}

func (d *dump) next(ctx context.Context, until time.Time) (binlog.Event, bool, error) {
	e, ok, err := d.stream.Next(until)
	if err != nil {
		return e, false, d.explain(ctx, err)
	}
	return e, ok, nil
}

func (d *dump) explain(ctx context.Context, err error) error {
	if refusal, ok := errors.AsType[binlog.Refusal](err); ok {
		err = &mysql.MySQLError{Number: refusal.Number, SQLState: refusal.State, Message: refusal.Message}
	}
	if err = d.conn.explain(ctx, err); isServerError(err, errNoLog) || errors.Is(err, binlog.ErrMalformed) {
		return lost(err)
	}
	return err
}

func lost(cause error) error { return fmt.Errorf("%w: %w", dialect.ErrLogLost, cause) }

func (d *dump) close() {
	_ = d.conn.socket.Close()
	_ = d.conn.session.Close()
	if d.stream != nil {
		d.stream.Close()
	}
}
