package testrig

import (
	"bufio"
	"context"
	"database/sql"
	"database/sql/driver"
	_ "embed" // For Admin.java.
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// This file is a database/sql driver over JDBC. It shares no code with the bridge, so that it can judge it.

//go:embed Admin.java
var adminSource []byte

const adminSocket = "socket"

// launchAdmin starts the JVM that holds the rig's JDBC connections.
func launchAdmin() (*process, error) {
	drivers, err := jdbcDrivers()
	if err != nil {
		return nil, err
	}
	p, err := newProcess("jdbc-admin")
	if err != nil {
		return nil, err
	}
	p.argv = java(false, "-cp", filepath.Join(drivers, "*"), "Admin.java", adminSocket)
	p.ready = accepts("unix", p.path(adminSocket))
	err = os.WriteFile(p.path("Admin.java"), adminSource, 0o600)
	if err == nil {
		err = p.start()
	}
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func accepts(network, address string) func(context.Context) error {
	return func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

// jdbcLogin opens connections to one database as one account.
type jdbcLogin struct{ url, user, password string }

// exec runs statements on a connection of their own.
func (l jdbcLogin) exec(statements ...string) error {
	db := sql.OpenDB(l)
	defer db.Close()
	if err := db.Ping(); err != nil {
		return err
	}
	return execAll(db, statements...)
}

func (l jdbcLogin) Driver() driver.Driver { return l }

func (l jdbcLogin) Open(string) (driver.Conn, error) { return l.Connect(context.Background()) }

func (l jdbcLogin) Connect(ctx context.Context) (driver.Conn, error) {
	jvm, err := sharedJDBC.adminProcess()
	if err != nil {
		return nil, err
	}
	socket, err := new(net.Dialer).DialContext(ctx, "unix", jvm.path(adminSocket))
	if err != nil {
		return nil, err
	}
	c := &adminConn{socket: socket, answers: bufio.NewReader(socket)}
	if _, err := c.call(ctx, "open", l.url, l.user, l.password); err != nil {
		socket.Close()
		return nil, err
	}
	return c, nil
}

// adminConn is one JDBC connection, and also its open transaction.
type adminConn struct {
	socket  net.Conn
	answers *bufio.Reader
}

// call sends a request, whose fields are strings or nil, and returns the fields of the answer.
func (c *adminConn) call(ctx context.Context, request ...driver.Value) ([]driver.Value, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	// A late answer would be taken for that of the next request.
	stop := context.AfterFunc(ctx, func() { c.socket.Close() })
	defer stop()
	if _, err := io.WriteString(c.socket, encodeFields(request)); err != nil {
		return nil, errors.Join(ctx.Err(), err)
	}
	line, err := c.answers.ReadString('\n')
	if err != nil {
		return nil, errors.Join(ctx.Err(), err)
	}
	answer, err := decodeFields(line)
	if err != nil {
		return nil, err
	}
	if answer[0] != "ok" {
		return nil, fmt.Errorf("%s", answer[1])
	}
	return answer[1:], nil
}

func encodeFields(values []driver.Value) string {
	fields := make([]string, len(values))
	for i, value := range values {
		fields[i] = "-"
		if text, ok := value.(string); ok {
			fields[i] = base64.StdEncoding.EncodeToString([]byte(text))
		}
	}
	return strings.Join(fields, "\t") + "\n"
}

func decodeFields(line string) ([]driver.Value, error) {
	fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
	values := make([]driver.Value, len(fields))
	for i, field := range fields {
		if field == "-" {
			continue
		}
		text, err := base64.StdEncoding.DecodeString(field)
		if err != nil {
			return nil, err
		}
		values[i] = string(text)
	}
	return values, nil
}

// typedArgument returns an argument as text, after a letter for its type.
func typedArgument(value driver.Value) driver.Value {
	switch value := value.(type) {
	case nil:
		return nil
	case int64:
		return fmt.Sprint("i", value)
	case float64:
		return fmt.Sprint("f", value)
	case bool:
		return fmt.Sprint("b", value)
	case []byte:
		return fmt.Sprintf("x%x", value)
	case time.Time:
		return "t" + value.Format("2006-01-02 15:04:05.000000000")
	default:
		return fmt.Sprint("s", value)
	}
}

func (c *adminConn) do(verb string) error {
	_, err := c.call(context.Background(), verb)
	return err
}

func (c *adminConn) Begin() (driver.Tx, error) { return c, c.do("begin") }
func (c *adminConn) Commit() error             { return c.do("commit") }
func (c *adminConn) Rollback() error           { return c.do("rollback") }

func (c *adminConn) Close() error {
	_ = c.do("close") // It fails if the server has gone, which closes it as well.
	return c.socket.Close()
}

// ResetSession keeps the pool from handing out a connection to a server that has since been restarted.
func (c *adminConn) ResetSession(ctx context.Context) error {
	answer, err := c.call(ctx, "valid")
	if err != nil || answer[0] != "true" {
		return driver.ErrBadConn
	}
	return nil
}

func (c *adminConn) Prepare(string) (driver.Stmt, error) {
	return nil, errors.New("the rig keeps no prepared statements; pass the arguments to Exec or Query")
}

func (c *adminConn) ExecContext(ctx context.Context, statement string, args []driver.NamedValue) (driver.Result, error) {
	result, err := c.run(ctx, statement, args)
	if err != nil {
		return nil, err
	}
	return driver.RowsAffected(result.changed), nil
}

func (c *adminConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return c.run(ctx, query, args)
}

func (c *adminConn) run(ctx context.Context, statement string, args []driver.NamedValue) (*adminResult, error) {
	request := []driver.Value{"run", statement}
	for _, arg := range args {
		request = append(request, typedArgument(arg.Value))
	}
	answer, err := c.call(ctx, request...)
	if err != nil {
		return nil, err
	}
	changed, err := strconv.Atoi(fmt.Sprint(answer[0]))
	if err != nil {
		return nil, err
	}
	width, err := strconv.Atoi(fmt.Sprint(answer[1]))
	if err != nil {
		return nil, err
	}
	result := &adminResult{changed: changed, values: answer[2+width:]}
	for _, name := range answer[2 : 2+width] {
		result.columns = append(result.columns, fmt.Sprint(name))
	}
	return result, nil
}

// adminResult is the whole outcome of a statement.
type adminResult struct {
	changed int
	columns []string
	values  []driver.Value // Those of the unread rows, one row after another.
}

func (r *adminResult) Columns() []string { return r.columns }
func (r *adminResult) Close() error      { return nil }

func (r *adminResult) Next(row []driver.Value) error {
	if len(r.values) == 0 {
		return io.EOF
	}
	copied := copy(row, r.values)
	r.values = r.values[copied:]
	return nil
}
