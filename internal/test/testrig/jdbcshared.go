package testrig

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// The variables that name a database which the rig has not started.
const (
	jdbcURLVariable      = "TIDEMARK_TEST_JDBC_URL"
	jdbcUserVariable     = "TIDEMARK_TEST_JDBC_USER"
	jdbcPasswordVariable = "TIDEMARK_TEST_JDBC_PASSWORD"
	jdbcDriversVariable  = "TIDEMARK_TEST_JDBC_DRIVERS"
)

const givenKind = "given"

// JDBCKinds lists what the bridge's suites run on. If TIDEMARK_TEST_JDBC_URL is set, that is only "given".
func JDBCKinds() []string {
	if os.Getenv(jdbcURLVariable) != "" {
		return []string{givenKind}
	}
	return []string{"firebird", "derby", "h2", "h2-sqlserver", "h2-oracle", "h2-db2", "hsqldb"}
}

// JDBC returns a fresh database on a server that the tests of this process share, or the given database.
// The first use starts the server, and CloseJDBC ends it.
func JDBC(t testing.TB, kind string) *JDBCDatabase {
	t.Helper()
	skipIfShort(t, "a database server and a JVM")
	if kind == givenKind {
		return givenDatabase(t)
	}
	k, err := jdbcKindNamed(kind)
	check(t, err)
	p, err := sharedJDBC.server(k.vendor)
	check(t, err)
	s := &JDBCServer{process: p, kind: k}
	return s.NewDatabase(t)
}

func givenDatabase(t testing.TB) *JDBCDatabase {
	t.Helper()
	login := jdbcLogin{os.Getenv(jdbcURLVariable), os.Getenv(jdbcUserVariable), os.Getenv(jdbcPasswordVariable)}
	if login.url == "" {
		t.Fatalf("needs a database, but %s is not set", jdbcURLVariable)
	}
	d := &JDBCDatabase{
		Kind: givenKind, URL: login.url,
		User: login.user, Password: login.password,
		Owner: login.user, OwnerPassword: login.password,
		Admin: sql.OpenDB(login),
		Types: jdbcTypes(jdbcScheme(login.url)),
	}
	t.Cleanup(func() { d.Admin.Close() })
	check(t, d.Admin.Ping())
	return d
}

// JDBCWorker returns the settings that let a worker reach every kind through the bridge.
func JDBCWorker(t testing.TB) map[string]string {
	t.Helper()
	skipIfShort(t, "JDBC drivers")
	drivers, err := jdbcDrivers()
	check(t, err)
	schemes := []string{"firebirdsql", "derby", "h2", "hsqldb"}
	given := jdbcScheme(os.Getenv(jdbcURLVariable))
	if given != "" && !slices.Contains(schemes, given) {
		schemes = append(schemes, given)
	}
	return map[string]string{"jdbc.drivers": drivers, "jdbc.bridge.allow": strings.Join(schemes, ",")}
}

func jdbcDrivers() (string, error) {
	if dir := os.Getenv(jdbcDriversVariable); dir != "" {
		return filepath.Abs(dir)
	}
	return fetched("jdbc-drivers")
}

func jdbcScheme(url string) string {
	scheme, _, _ := strings.Cut(strings.TrimPrefix(strings.ToLower(url), "jdbc:"), ":")
	return scheme
}

// CloseJDBC ends the shared servers and the JVM behind Admin, and removes their data. Call it from TestMain.
func CloseJDBC() error { return sharedJDBC.close() }

// sharedJDBC is global because its processes outlive the tests that start them.
var sharedJDBC = lazyProcesses{started: map[string]func() (*process, error){}}

// lazyProcesses starts each process when it is first asked for.
type lazyProcesses struct {
	mu      sync.Mutex
	started map[string]func() (*process, error)
}

func (l *lazyProcesses) adminProcess() (*process, error) { return l.get("admin", launchAdmin) }

func (l *lazyProcesses) server(v jdbcVendor) (*process, error) {
	return l.get(v.scheme(), func() (*process, error) { return launchJDBC(v) })
}

func (l *lazyProcesses) get(name string, launch func() (*process, error)) (*process, error) {
	l.mu.Lock()
	if l.started[name] == nil {
		l.started[name] = sync.OnceValues(launch)
	}
	started := l.started[name]
	l.mu.Unlock()
	return started()
}

func (l *lazyProcesses) close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var errs []error
	for _, started := range l.started {
		// A failure to start has already failed a test.
		if p, _ := started(); p != nil {
			errs = append(errs, p.Close())
		}
	}
	clear(l.started)
	return errors.Join(errs...)
}
