package mysql

import (
	"bufio"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dial"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/jdbcurl"
)

// identity is SQL for what tells servers apart. MariaDB has no server_uuid, and skips the comment.
const identity = "CONCAT_WS('/', @@hostname, @@port, @@server_id /*!50700 , @@server_uuid */)"

// killTimeout bounds the attempt to stop a statement, since the server may be gone.
const killTimeout = 3 * time.Second

// session is the part of the driver's connection that we use.
type session interface {
	driver.ConnPrepareContext
	driver.QueryerContext
	io.Closer
}

type conn struct {
	db      *database
	host    jdbcurl.Host
	socket  net.Conn
	session session
	cause   cause

	id      uint64
	server  string
	account string
	mariaDB bool
	// syntax follows the session's sql_mode.
	syntax dialect.Syntax
	// greeting is how the server's side of the connection began.
	greeting []byte
	// proxied is set behind a proxy that may route each statement. id then says nothing, and server is
	// the one that statements have to run on, or empty until the next.
	proxied bool
	// unprepared is set if the server allows no prepared statements.
	unprepared bool
	// running is set while the server may be at work on a statement of ours.
	running bool
}

// cause keeps the error behind a broken connection, which the driver logs instead of returning.
type cause struct{ first atomic.Pointer[error] }

func (c *cause) Print(values ...any) {
	for _, v := range values {
		if err, ok := v.(error); ok {
			c.first.CompareAndSwap(nil, &err)
		}
	}
}

// buffered saves system calls: the driver reads only 4 KiB at a time.
type buffered struct {
	net.Conn
	reader *bufio.Reader
	// first collects the first bytes that are read.
	first *[]byte
}

func (b buffered) Read(p []byte) (int, error) {
	n, err := b.reader.Read(p)
	if room := greetingBytes - len(*b.first); room > 0 {
		*b.first = append(*b.first, p[:min(n, room)]...)
	}
	return n, err
}

// login connects to host at one of its addresses.
func (db *database) login(ctx context.Context, host jdbcurl.Host, address string) (*conn, error) {
	return db.loginFor(ctx, host, address, false)
}

// loginFor is login. With raw set, the connection is to be taken from the driver, and so is not compressed.
func (db *database) loginFor(ctx context.Context, host jdbcurl.Host, address string, raw bool) (*conn, error) {
	c := &conn{db: db, host: host}
	cfg := mysql.NewConfig()
	cfg.Addr, cfg.User, cfg.Passwd, cfg.DBName = address, db.user, db.password, db.name
	cfg.ReadTimeout, cfg.WriteTimeout = db.readTimeout, db.readTimeout
	cfg.Logger, cfg.ConnectionAttributes = &c.cause, "program_name:tidemark"
	cfg.DialFunc = func(ctx context.Context, network, address string) (_ net.Conn, err error) {
		if c.socket, err = new(net.Dialer).DialContext(ctx, network, address); err != nil {
			return nil, err
		}
		return buffered{c.socket, bufio.NewReaderSize(c.socket, 64<<10), &c.greeting}, nil
	}
	if err := cfg.Apply(mysql.EnableCompression(db.compress && !raw)); err != nil {
		return nil, err
	}
	connector, err := db.security.connector(cfg, host.Name)
	if err != nil {
		return nil, err
	}
	opened, err := connector.Connect(ctx)
	if err != nil {
		return nil, c.explainLogin(ctx, err)
	}
	var ok bool
	if c.session, ok = opened.(session); !ok {
		return nil, errors.Join(errors.New("the MySQL driver takes no contexts"), opened.Close())
	}
	return c, nil
}

func (c *conn) Close() error {
	if !c.running {
		_ = c.socket.SetDeadline(time.Now().Add(killTimeout))
		_ = c.session.Close() // A goodbye that does not arrive harms nobody.
		return nil
	}
	c.running = false
	_ = c.socket.Close()
	_ = c.session.Close()
	c.kill()
	return nil
}

// kill stops our statement, which would otherwise run until it next writes to the closed socket.
func (c *conn) kill() {
	if c.id == 0 || c.proxied {
		return // A proxy lends its own connections to others, and is the one to stop the statement.
	}
	ctx, cancel := context.WithTimeout(context.Background(), killTimeout)
	defer cancel()
	other, err := c.db.login(ctx, c.host, c.socket.RemoteAddr().String())
	if err != nil {
		return
	}
	defer other.Close()
	// Behind a load balancer the same id may be somebody else's connection on another server.
	if r, err := other.fetchRow(ctx, "SELECT "+identity); err == nil && r[0] == c.server {
		_, _ = other.fetch(ctx, fmt.Sprint("KILL QUERY ", c.id)) // It may have ended by now.
	}
}

// fetch runs a statement of our own, and returns its rows as text, with "" for null.
func (c *conn) fetch(ctx context.Context, sql string) ([][]string, error) {
	_, table, err := c.fetchNamed(ctx, sql)
	return table, err
}

func (c *conn) fetchRow(ctx context.Context, sql string) ([]string, error) {
	return dial.FirstRow(c.fetch(ctx, sql))
}

func (c *conn) fetchNamed(ctx context.Context, sql string) (names []string, table [][]string, err error) {
	if c.proxied {
		return c.transact(ctx, beginReading, sql)
	}
	return c.send(ctx, sql)
}

// send runs a statement on whichever server it comes to.
func (c *conn) send(ctx context.Context, sql string) (names []string, table [][]string, err error) {
	c.running = true
	result, err := c.session.QueryContext(ctx, sql, nil)
	if err != nil {
		return nil, nil, c.explain(ctx, err)
	}
	defer result.Close()
	names = result.Columns()
	values := make([]driver.Value, len(names))
	for {
		if err := result.Next(values); errors.Is(err, io.EOF) {
			c.running = false
			return names, table, nil
		} else if err != nil {
			return nil, nil, c.explain(ctx, err)
		}
		row := make([]string, len(values))
		for i, v := range values {
			if text, ok := v.([]byte); ok {
				row[i] = string(text)
			} else if v != nil {
				row[i] = fmt.Sprint(v)
			}
		}
		table = append(table, row)
	}
}
