package testrig

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	_ "github.com/mattn/go-sqlite3" // Registers the driver.
)

// engine is what differs between database servers.
type engine interface {
	// scheme is the name in a JDBC URL.
	scheme() string
	// open connects as the administrator; with no name, to no database in particular.
	open(port int, database string) (*sql.DB, error)
	// lockSQL waits for a lock on the name given as its parameter, held until the session ends.
	lockSQL() string
	create(s *DatabaseServer, d *Database) error
	dropDatabase(admin *sql.DB, name string) error
}

// Database is a fresh database with an account of its own.
type Database struct {
	Host string
	Port int
	// Name is a file's path for SQLite.
	Name string
	// User and Password are an account that can only read, and only this database, including
	// whatever is created in it later.
	User, Password string
	// Admin is connected to this database with every right on the whole server.
	Admin *sql.DB

	server *DatabaseServer // Nil for SQLite.
}

// DatabaseServer is a MySQL, MariaDB or PostgreSQL server.
type DatabaseServer struct {
	*process
	// Admin has every right, and is connected to none of the tests' databases.
	Admin *sql.DB

	engine  engine
	options options
}

// connect opens Admin, which also serves to tell when the server is up.
func (s *DatabaseServer) connect() (err error) {
	if s.Admin, err = s.engine.open(s.Port, ""); err != nil {
		return err
	}
	s.claims = append(s.claims, s.Admin)
	s.ready = s.Admin.PingContext
	return nil
}

func launchDatabase(name string, e engine, o options, prepare func(*DatabaseServer) error) (*DatabaseServer, error) {
	p, err := newProcess(name)
	if err != nil {
		return nil, err
	}
	s := &DatabaseServer{process: p, engine: e, options: o}
	for _, step := range []func() error{s.connect, func() error { return prepare(s) }, s.start} {
		if err := step(); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

func startDatabase(t testing.TB, launch func(...Option) (*DatabaseServer, error), opts []Option) *DatabaseServer {
	t.Helper()
	skipIfShort(t, "a database server")
	s, err := launch(opts...)
	check(t, err)
	s.closeWith(t)
	return s
}

// CreateDatabase makes a database and its account, in place of any database of that name.
func (s *DatabaseServer) CreateDatabase(name string) (*Database, error) {
	d := &Database{Host: s.Host, Port: s.Port, Name: name, User: unique("reader"), Password: unique("pw"), server: s}
	var err error
	if d.Admin, err = s.engine.open(s.Port, name); err != nil {
		return nil, err
	}
	if err = s.engine.dropDatabase(s.Admin, name); err == nil {
		err = s.engine.create(s, d)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot create database %s on %s at %s: %w", name, s.name, s.Address(), err), d.Admin.Close())
	}
	return d, nil
}

// DatabaseOption configures a fresh database.
type DatabaseOption func(name *string)

// Named chooses the database's name. Tests that ask one server for the same name take turns.
func Named(name string) DatabaseOption { return func(chosen *string) { *chosen = name } }

// NewDatabase returns a fresh database, which is dropped when the test ends.
func (s *DatabaseServer) NewDatabase(t testing.TB, opts ...DatabaseOption) *Database {
	t.Helper()
	name := unique("db")
	for _, opt := range opts {
		opt(&name)
		s.lock(t, name)
	}
	d, err := s.CreateDatabase(name)
	check(t, err)
	t.Cleanup(func() {
		d.Admin.Close()
		if !s.reachable() {
			return
		}
		err := s.engine.dropDatabase(s.Admin, name)
		if err == nil {
			_, err = s.Admin.Exec("DROP USER IF EXISTS " + d.User)
		}
		// A private server's data goes with it, whatever state the test has left it in.
		if err != nil && s.options.shared {
			t.Errorf("cannot drop database %s: %v", name, err)
		}
	})
	return d
}

func (s *DatabaseServer) reachable() bool { return s.options.shared || s.running() }

// lock holds a name until the test ends. The server keeps the lock, as tests run in many processes.
func (s *DatabaseServer) lock(t testing.TB, name string) {
	t.Helper()
	pool, err := s.engine.open(s.Port, "")
	check(t, err)
	t.Cleanup(func() { pool.Close() })
	session, err := pool.Conn(context.Background())
	check(t, err)
	t.Cleanup(func() { session.Close() })
	_, err = session.ExecContext(context.Background(), s.engine.lockSQL(), name)
	check(t, err)
}

// SQLite returns a fresh database file. It needs no server, so it works under -short too.
func SQLite(t testing.TB) *Database {
	t.Helper()
	// The name of t.TempDir follows the test's, which may hold characters that are special in a URL.
	path := filepath.Join(tempDir(t), "test.db")
	admin, err := sql.Open("sqlite3", "file:"+path+"?_busy_timeout=60000&_synchronous=OFF")
	check(t, err)
	t.Cleanup(func() { admin.Close() })
	d := &Database{Name: path, Admin: admin}
	d.Exec(t, "PRAGMA user_version = 0") // Writes the file's header.
	return d
}

// URL returns the database's JDBC URL, which holds no credentials.
func (d *Database) URL() string {
	if d.server == nil {
		return "jdbc:sqlite:" + d.Name
	}
	return fmt.Sprintf("jdbc:%s://%s/%s", d.server.engine.scheme(), d.Address(), d.Name)
}

// Address returns the host:port in the database's URL.
func (d *Database) Address() string { return net.JoinHostPort(d.Host, strconv.Itoa(d.Port)) }

// Exec runs a statement as the administrator or, given no arguments, a whole script. Connections are
// pooled: session settings may or may not reach the next call.
func (d *Database) Exec(t testing.TB, statement string, args ...any) {
	t.Helper()
	if _, err := d.Admin.Exec(statement, args...); err != nil {
		t.Fatalf("%v\nin: %.2000s", err, statement)
	}
}

// Grant gives the account more rights, such as "PROCESS ON *.*" or "pg_read_all_stats".
func (d *Database) Grant(t testing.TB, rights string) {
	t.Helper()
	d.Exec(t, "GRANT "+rights+" TO "+d.User)
}

// AlsoRead lets a MySQL or MariaDB account read a second database, which the test is to create. That
// database is dropped now, if it exists, and when the test ends.
func (d *Database) AlsoRead(t testing.TB, name string) {
	t.Helper()
	s := d.server
	s.lock(t, name)
	check(t, s.engine.dropDatabase(s.Admin, name))
	d.Grant(t, mysqlReadRights(name))
	t.Cleanup(func() {
		if s.reachable() {
			check(t, s.engine.dropDatabase(s.Admin, name))
		}
	})
}

// Via returns the database as reached through a proxy. Admin still connects directly.
func (d *Database) Via(p *Proxy) *Database {
	via := *d
	via.Host, via.Port = p.Host, p.Port
	return &via
}

func unique(prefix string) string { return prefix + strings.ToLower(rand.Text()[:12]) }

func execAll(db *sql.DB, statements ...string) error {
	for _, statement := range statements {
		if _, err := db.Exec(statement); err != nil {
			return err
		}
	}
	return nil
}
