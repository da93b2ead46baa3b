package testrig

import (
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"testing"
)

// The accounts of every JDBC server. A server's passwords are made from its folder's random name.
const (
	jdbcOwner  = "TMOWNER"
	jdbcReader = "TMREADER"
)

func ownerPassword(p *process) string  { return "owner-" + filepath.Base(p.dir) }
func readerPassword(p *process) string { return "reader-" + filepath.Base(p.dir) }

func asOwner(p *process, url string) jdbcLogin { return jdbcLogin{url, jdbcOwner, ownerPassword(p)} }

// jdbcVendor is what differs between the servers that are reached by JDBC.
type jdbcVendor interface {
	// scheme is the name in a JDBC URL.
	scheme() string
	// prepare sets the server's command line, and writes its settings.
	prepare(p *process) error
	// create makes a database that both accounts can open, and returns its URL.
	create(p *process, name string) (url string, err error)
	// release frees the memory of a database. Its files go with the server.
	release(p *process, url string)
}

// jdbcKind is a vendor, and for H2 also the vendor that it imitates.
type jdbcKind struct {
	name    string
	vendor  jdbcVendor
	dialect string
}

func jdbcKindNamed(name string) (jdbcKind, error) {
	for _, kind := range []jdbcKind{
		{"firebird", firebird{}, ""},
		{"derby", derby{}, ""},
		{"h2", h2{}, ""},
		{"h2-sqlserver", h2{";MODE=MSSQLServer"}, "SqlServerDatabaseDialect"},
		{"h2-oracle", h2{";MODE=Oracle"}, "OracleDatabaseDialect"},
		{"h2-db2", h2{";MODE=DB2"}, "Db2DatabaseDialect"},
		{"hsqldb", hsqldb{}, ""},
	} {
		if kind.name == name {
			return kind, nil
		}
	}
	return jdbcKind{}, fmt.Errorf("the rig cannot start a server of kind %q", name)
}

// JDBCServer is a Firebird, Derby, H2 or HSQLDB server.
type JDBCServer struct {
	*process
	kind jdbcKind
}

// StartJDBC starts a server for one test. It fails for "given", which is not the rig's to start or stop.
func StartJDBC(t testing.TB, kind string) *JDBCServer {
	t.Helper()
	skipIfShort(t, "a database server and a JVM")
	k, err := jdbcKindNamed(kind)
	check(t, err)
	p, err := launchJDBC(k.vendor)
	check(t, err)
	p.closeWith(t)
	return &JDBCServer{process: p, kind: k}
}

func launchJDBC(v jdbcVendor) (*process, error) {
	p, err := newProcess(v.scheme())
	if err != nil {
		return nil, err
	}
	p.ready = accepts("tcp", p.Address())
	err = v.prepare(p)
	if err == nil {
		err = p.start()
	}
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// NewDatabase returns a fresh database for one test.
func (s *JDBCServer) NewDatabase(t testing.TB) *JDBCDatabase {
	t.Helper()
	vendor := s.kind.vendor
	url, err := vendor.create(s.process, unique("db"))
	check(t, err)
	owner := asOwner(s.process, url)
	if _, isH2 := vendor.(h2); isH2 {
		owner.url += h2Durable
	}
	admin := sql.OpenDB(owner)
	t.Cleanup(func() {
		admin.Close()
		if s.running() {
			vendor.release(s.process, url)
		}
	})
	return &JDBCDatabase{
		Kind: s.kind.name, URL: url, Dialect: s.kind.dialect,
		User: jdbcReader, Password: readerPassword(s.process),
		Owner: jdbcOwner, OwnerPassword: ownerPassword(s.process),
		Admin: admin,
		Types: jdbcTypes(vendor.scheme()),
		test:  t,
	}
}

// javaServer sets the command line of a server from the part jdbc-servers.
func javaServer(p *process, args ...string) error {
	jars, err := fetched("jdbc-servers")
	if err != nil {
		return err
	}
	p.argv = append(java(false, "-cp", filepath.Join(jars, "*")), args...)
	return nil
}
