package conformance

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// private returns a database on a server that no other test writes to.
func private(t *testing.T, kind string, options ...testrig.Option) (subject, *testrig.DatabaseServer) {
	t.Helper()
	start := map[string]func(testing.TB, ...testrig.Option) *testrig.DatabaseServer{
		mySQL: testrig.StartMySQL, mariaDB: testrig.StartMariaDB, postgreSQL: testrig.StartPostgres}[kind]
	server := start(t, options...)
	return subject{Database: server.NewDatabase(t), t: t, kind: kind}, server
}

// session is an application's connection.
type session struct {
	t     *testing.T
	conn  *sql.Conn
	label string
}

func (s subject) session(statements ...string) session {
	s.t.Helper()
	conn, err := s.Admin.Conn(s.t.Context())
	check(s.t, err)
	s.t.Cleanup(func() {
		_, _ = conn.ExecContext(context.Background(), "ROLLBACK")
		_ = conn.Close()
	})
	app := session{t: s.t, conn: conn}
	check(s.t, conn.QueryRowContext(s.t.Context(), s.pick("SELECT CONCAT('connection ', CONNECTION_ID())", "SELECT 'process ' || pg_backend_pid()", "")).Scan(&app.label))
	app.run(statements...)
	return app
}

func (s session) run(statements ...string) {
	s.t.Helper()
	for _, statement := range statements {
		if _, err := s.conn.ExecContext(context.Background(), statement); err != nil {
			s.t.Errorf("%s: %v", statement, err)
		}
	}
}

// writer waits for a fresh list that has, or has not, a writer whose label starts so.
func (c client) writer(label string, listed bool) (w dialect.Writer) {
	c.t.Helper()
	testrig.Eventually(c.t, fmt.Sprintf("%q listed = %t", label, listed), func() bool {
		a := c.activity()
		i := slices.IndexFunc(a.Writers, func(w dialect.Writer) bool { return strings.HasPrefix(w.Label+".", label) })
		if i >= 0 {
			w = a.Writers[i]
		}
		return !a.Stale && (i >= 0) == listed
	})
	return w
}

// checkWriters shows an account each sort of transaction.
func (s subject) checkWriters(seesTableWaits, seesAges bool) {
	t := s.t
	s.run("CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 0)")
	c := s.connect(dialect.Settings{})
	s.session("BEGIN", "SELECT * FROM t").run()
	app := s.session("BEGIN", "UPDATE t SET n = 1")
	began := time.Now()
	first := c.writer(app.label+".", true)
	app.run("INSERT INTO t VALUES (2, 0)")
	atLeast := time.Since(began)
	a := c.activity()
	if a.Blind || a.Stale || len(a.Writers) != 1 || a.Writers[0].ID != first.ID {
		t.Fatalf("with one reader and one writer, %+v after %+v", a, first)
	}
	if age := a.Writers[0].Age; (seesAges && (age < atLeast || age > time.Hour)) || (!seesAges && age >= 0) {
		t.Errorf("the age is %v after %v", age, atLeast)
	}

	var waiting sync.WaitGroup
	blocked := s.session()
	waiting.Go(func() { blocked.run("UPDATE t SET n = 2 WHERE id = 1") })
	c.writer(blocked.label+".", true)
	app.run("COMMIT", "BEGIN", "INSERT INTO t VALUES (3, 0)")
	waiting.Wait()
	if next := c.writer(app.label+".", true); next.ID == first.ID {
		t.Errorf("two transactions share the id %q", next.ID)
	}
	app.run("COMMIT")
	c.writer("", false)

	s.run("CREATE TABLE u (id INT)")
	if seesTableWaits {
		app.run("BEGIN", s.pick("LOCK TABLES u READ", "LOCK u IN SHARE MODE", ""))
		waiting.Go(func() { blocked.run("INSERT INTO u VALUES (1)") })
		if w := c.writer(blocked.label+".", true); seesAges && w.Age < 0 {
			t.Errorf("a write that waits for a table has no age: %+v", w)
		}
		app.run(s.pick("UNLOCK TABLES", "COMMIT", ""))
		waiting.Wait()
	}

	if s.kind == postgreSQL {
		app.run("BEGIN", "INSERT INTO u VALUES (2)", "PREPARE TRANSACTION 'x'")
	} else {
		app.run("XA START 'x'", "INSERT INTO u VALUES (2)", "XA END 'x'", "XA PREPARE 'x'")
	}
	if a := c.activity(); len(a.Writers) == 0 {
		t.Errorf("with a prepared transaction, %+v", a)
	}
	app.run(s.pick("XA COMMIT 'x'", "COMMIT PREPARED 'x'", ""))
	c.writer("", false)
}

// account runs a subtest on a new database of the server, whose account has further rights.
func account(t *testing.T, name, kind string, server *testrig.DatabaseServer, rights []string, test func(*testing.T, subject)) {
	t.Run(name, func(t *testing.T) {
		s := subject{Database: server.NewDatabase(t), t: t, kind: kind}
		for _, right := range rights {
			s.Grant(t, right)
		}
		test(t, s)
	})
}

func TestMySQLActivity(t *testing.T) {
	t.Parallel()
	for kind, options := range map[string][]testrig.Option{
		mySQL: {testrig.Setting("performance_schema", "ON"), testrig.Setting("performance_schema_instrument", "wait/lock/metadata/sql/mdl=ON")},
		mariaDB: {testrig.Setting("performance_schema", "ON"), testrig.Setting("performance_schema_instrument", "wait/lock/metadata/sql/mdl=ON"),
			testrig.Setting("performance_schema_consumer_events_statements_current", "ON")},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			_, server := private(t, kind, options...)
			const process, instruments = "PROCESS ON *.*", "SELECT ON performance_schema.*"
			account(t, "SELECT alone is blind, and its advice cures that", kind, server, nil, checkAdvice)
			account(t, "InnoDB shows writers", kind, server, []string{process}, func(_ *testing.T, s subject) { s.checkWriters(false, true) })
			account(t, "both sources show each writer once", kind, server, []string{process, instruments}, func(_ *testing.T, s subject) { s.checkWriters(true, true) })
			account(t, "locks show writers", kind, server, []string{instruments}, func(_ *testing.T, s subject) {
				s.checkWriters(true, kind == mySQL && !s.isBefore("8", ""))
			})
			account(t, "a stale cache is noticed", kind, server, []string{process}, checkStale)
			account(t, "a replica or read-only server is no primary", kind, server, []string{instruments}, checkRoles)
		})
	}
}

func checkAdvice(t *testing.T, s subject) {
	c := s.connect(dialect.Settings{})
	a := c.activity()
	if !a.Blind || a.Primary || len(a.Advice) != 3 {
		t.Fatalf("%+v", a)
	}
	for _, advice := range a.Advice {
		s.run(advice[strings.Index(advice, "GRANT"):])
	}
	equal(t, "while the denials are remembered", connect(t, c.db).activity(), a)
	equal(t, "with the grants", s.connect(dialect.Settings{}).activity(), dialect.Activity{Primary: true})
}

func checkStale(t *testing.T, s subject) {
	c, monitor := s.connect(dialect.Settings{}), s.session()
	ctx, stop := context.WithCancel(t.Context())
	var monitoring sync.WaitGroup
	defer monitoring.Wait()
	defer stop()
	monitoring.Go(func() {
		for ticks := time.Tick(5 * time.Millisecond); ctx.Err() == nil; <-ticks {
			monitor.run("SELECT * FROM information_schema.innodb_trx")
		}
	})
	testrig.Eventually(t, "a stale answer", func() bool { return c.activity().Stale })
	s.Grant(t, "SELECT ON performance_schema.*")
	equal(t, "stale, with a second source", s.connect(dialect.Settings{}).activity().Stale, false)
	stop()
	testrig.Eventually(t, "a fresh answer", func() bool { return !c.activity().Stale })
}

func checkRoles(t *testing.T, s subject) {
	byInstruments := s.connect(dialect.Settings{})
	byInstruments.activity()
	s.Grant(t, map[string]string{mySQL: "REPLICATION CLIENT", mariaDB: "SLAVE MONITOR"}[s.kind]+" ON *.*")
	byStatus := s.connect(dialect.Settings{})
	want := func(when string, primary bool) {
		t.Helper()
		equal(t, when, []bool{byInstruments.activity().Primary, byStatus.activity().Primary}, []bool{primary, primary})
	}
	want("at first", true)
	s.run("SET GLOBAL read_only = ON")
	want("read-only", false)
	// The source is only configured, and never contacted.
	change := map[string]string{mySQL: "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = ",
		mariaDB: "CHANGE MASTER 'named' TO MASTER_HOST = '127.0.0.1', MASTER_PORT = "}[s.kind]
	if s.isBefore("8", "") {
		change = "CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = "
	}
	s.run("SET GLOBAL read_only = OFF; " + change + fmt.Sprint(testrig.FreePort(t)))
	want("as a writable replica", false)
}

func TestPostgreSQLActivity(t *testing.T) {
	t.Parallel()
	elsewhere, server := private(t, postgreSQL, testrig.Setting("max_prepared_transactions", "2"))
	elsewhere.session("BEGIN", "CREATE TABLE t AS SELECT 1")
	account(t, "writers show without rights", postgreSQL, server, nil, func(t *testing.T, s subject) {
		s.checkWriters(true, false)
		s.needs("", "10", "pg_read_all_stats")
		a := s.connect(dialect.Settings{}).activity()
		if !a.Primary || len(a.Advice) != 1 {
			t.Fatalf("%+v", a)
		}
		s.run(a.Advice[0][strings.Index(a.Advice[0], "GRANT"):])
		equal(t, "with the grant", s.connect(dialect.Settings{}).activity(), dialect.Activity{Primary: true})
	})
	account(t, "ages need a role", postgreSQL, server, nil, func(t *testing.T, s subject) {
		s.needs("", "10", "pg_read_all_stats")
		s.Grant(t, "pg_read_all_stats")
		s.checkWriters(true, true)
	})
	account(t, "a subscriber is no primary", postgreSQL, server, nil, func(t *testing.T, s subject) {
		s.needs("", "10", "subscriptions")
		s.run("CREATE SUBSCRIPTION s CONNECTION '' PUBLICATION p WITH (connect = false, slot_name = NONE)")
		defer s.run("DROP SUBSCRIPTION s")
		equal(t, "primary", s.connect(dialect.Settings{}).activity().Primary, false)
	})
	account(t, "a standby is no primary, and can be asked for", postgreSQL, server, nil, func(t *testing.T, s subject) {
		standby := server.StartReplica(t)
		both := strings.Replace(s.URL(), "//", "//"+standby.Address()+",", 1)
		identities := map[string]bool{}
		for target, primary := range map[string]bool{"any": false, "primary": true, "secondary": false, "preferPrimary": true} {
			c := s.connect(dialect.Settings{URL: both + "?targetServerType=" + target})
			equal(t, target, c.activity().Primary, primary)
			clock, err := c.Clock(t.Context())
			check(t, err)
			identities[clock.Server] = true
		}
		equal(t, "identities", len(identities), 2)
		check(t, s.connectError(dialect.Settings{URL: "targetServerType=preferSecondary"}))
		wantError(t, s.connectError(dialect.Settings{URL: "targetServerType=secondary"}), retriable, "targetServerType")
	})
}
