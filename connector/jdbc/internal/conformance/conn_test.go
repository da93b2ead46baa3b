package conformance

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// try runs a query on a connection of its own.
func try(ctx context.Context, db dialect.Database, sql string) error {
	conn, err := db.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = read(ctx, conn.Query, sql)
	return err
}

func (s subject) count(sql string) (n int) {
	s.t.Helper()
	check(s.t, s.Admin.QueryRowContext(s.t.Context(), sql).Scan(&n))
	return n
}

func TestAQueryCannotWriteEvenIfTheAccountCan(t *testing.T) {
	on(t, all(), func(t *testing.T, s subject) {
		file := filepath.Join(t.TempDir(), "out")
		s.run("CREATE TABLE t (id INT); INSERT INTO t VALUES (1)")
		attempts := []string{"DELETE FROM t", "SELECT 1; DELETE FROM t", "/* SELECT */ DROP TABLE t", "COMMIT", "",
			"WITH x AS (SELECT 1) DELETE FROM t", "WITH x AS (DELETE FROM t RETURNING id) SELECT * FROM x", "SELECT * INTO u FROM t"}
		switch s.kind {
		case mySQL, mariaDB:
			s.Grant(t, "ALL ON "+s.Name+".*")
			s.run("CREATE FUNCTION wipe() RETURNS INT DETERMINISTIC BEGIN DELETE FROM t; RETURN 1; END")
			for _, sql := range []string{"SELECT 1 INTO OUTFILE '" + file + "'", "SELECT 1 /*!50000 INTO */ @v", "SELECT 1 INTO @v"} {
				wantError(t, try(t.Context(), s.open(dialect.Settings{}), sql), permanent, "cannot write")
			}
			attempts = append(attempts, "SELECT wipe()", "SET SESSION TRANSACTION READ WRITE")
		case postgreSQL:
			s.run("GRANT ALL ON t TO " + s.User + "; GRANT ALL ON SCHEMA public TO " + s.User +
				"; CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM t; SELECT 1'")
			attempts = append(attempts, "SELECT wipe()", "SELECT set_config('transaction_read_only', 'off', true), wipe()", "SELECT * FROM t FOR UPDATE")
		case sqLite:
			attempts = append(attempts, "ATTACH '"+file+"' AS other", "VACUUM INTO '"+file+"'", "PRAGMA query_only = 0")
		}
		db := s.open(dialect.Settings{URL: s.pick("allowMultiQueries=true", "readOnly=false", "")})
		for _, sql := range attempts {
			t.Log(sql)
			wantError(t, try(t.Context(), db, sql), permanent)
		}
		equal(t, "rows", s.count("SELECT count(*) FROM t"), 1)
		if _, err := os.Stat(file); err == nil {
			t.Error("a file was written")
		}
	})
}

func TestAPostgreSQLQueryLeavesNothingBehind(t *testing.T) {
	on(t, []string{postgreSQL}, func(t *testing.T, s subject) {
		c := s.direct().connect(dialect.Settings{URL: "options=-c%20work_mem=5MB&ApplicationName=mine", Isolation: "REPEATABLE READ"})
		c.query("SELECT set_config('work_mem', '7MB', false)")
		equal(t, "session", c.values("SELECT concat_ws(' ', current_setting('work_mem'), current_setting('transaction_isolation'), count(*)) FROM pg_prepared_statements"),
			[]string{"5MB repeatable read 0"})
		equal(t, "idle", s.count("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'mine' AND state = 'idle' AND datname = current_database()"), 1)
		if _, err := read(t.Context(), c.Query, "SELECT lo_create(0)"); err != nil { // Version 16 refuses it.
			wantError(t, err, permanent, "cannot write")
		}
		equal(t, "large objects", s.count("SELECT count(*) FROM pg_largeobject_metadata"), 0)
	})
}

func TestPostgreSQLIgnoresTheEnvironment(t *testing.T) {
	s := newSubject(t, postgreSQL)
	passwords := filepath.Join(t.TempDir(), "pgpass")
	check(t, os.WriteFile(passwords, []byte("*:*:*:*:"+s.Password+"\n"), 0o600))
	for _, name := range strings.Fields("HOST PORT DATABASE USER SERVICE SERVICEFILE SSLMODE SSLROOTCERT SSLCERT SSLKEY SSLCERTMODE OPTIONS TZ " +
		"CONNECT_TIMEOUT TARGETSESSIONATTRS SSLNEGOTIATION CHANNELBINDING REQUIREAUTH MINPROTOCOLVERSION MAXPROTOCOLVERSION") {
		t.Setenv("PG"+name, "nonsense")
	}
	t.Setenv("PGPASSFILE", passwords)
	t.Setenv("PGPASSWORD", s.Password)
	defer os.Unsetenv("PGSERVICE") // The rig's clean-up connects too.
	equal(t, "user", s.connect(dialect.Settings{}).values("SELECT current_user"), []string{s.User})
	wantError(t, s.connectError(dialect.Settings{Properties: map[string]string{"password": ""}}), retriable, "login refused")
}

func TestMySQLSessionsTakeTheirSettings(t *testing.T) {
	on(t, mySQLish(), func(t *testing.T, s subject) {
		c := s.connect(dialect.Settings{Isolation: "READ COMMITTED",
			URL: "useCompression=true&sessionVariables=time_zone='-03:00',sql_mode='ANSI_QUOTES,NO_ZERO_DATE';@mine=LEAST(4,5)"})
		isolation := map[string]string{mySQL: "@@transaction_isolation", mariaDB: "@@tx_isolation"}[s.kind]
		equal(t, "session", c.values("SELECT CONCAT_WS(' ', @@time_zone, @@sql_mode, CAST(@mine AS CHAR), @@net_write_timeout, @@character_set_results, "+isolation+")"),
			[]string{"-03:00 ANSI_QUOTES,NO_ZERO_DATE 4 3600 utf8mb4 READ-COMMITTED"})
		wantError(t, s.connectError(dialect.Settings{URL: "sessionVariables=no_such_thing=1"}), permanent, "no_such_thing")
	})
}

func TestEachStatementSeesWhatWasCommittedBeforeIt(t *testing.T) {
	on(t, all(), func(t *testing.T, s subject) {
		s.run("CREATE TABLE t (id INT)")
		c := s.connect(dialect.Settings{Isolation: "REPEATABLE READ"})
		for i := range 3 {
			equal(t, "rows", c.values("SELECT count(*) FROM t"), []string{fmt.Sprint(i)})
			// A result with no rows left may be closed before its end is seen.
			rows, err := c.Query(t.Context(), "SELECT * FROM t LIMIT 0")
			check(t, err)
			check(t, rows.Close())
			c.activity()
			s.run("INSERT INTO t VALUES (1)")
		}
	})
}

func TestMistakesInAQueryArePermanent(t *testing.T) {
	on(t, all(), func(t *testing.T, s subject) {
		s.run("CREATE TABLE t (id INT)")
		db := s.open(dialect.Settings{})
		for sql, part := range map[string]string{
			"SELECT * FROM absent":                                 "absent",
			"SELECT absent FROM t":                                 "absent",
			"SELECT * FROM t WHERE":                                s.pick("syntax", "syntax", "incomplete"),
			"SELECT * FROM t WHERE id = " + s.pick("?", "$1", "?"): "parameters",
			s.pick("SELECT * FROM mysql.db", "SELECT pg_read_file('x')", "SELECT load_extension('x')"): s.pick("denied", "42501", "not authorized"),
		} {
			wantError(t, try(t.Context(), db, sql), permanent, part)
		}
	})
}

// An account may be dropped and made again. What a server says of an unknown one can depend on its name.
func TestAnUnknownUserIsARefusedLogin(t *testing.T) {
	on(t, servers(), func(t *testing.T, s subject) {
		for i := range 20 {
			err := s.connectError(dialect.Settings{Properties: map[string]string{"user": fmt.Sprint("nobody", i)}})
			if !errors.Is(err, dialect.ErrLogin) || !connector.IsRetriable(err) {
				t.Errorf("%q must be a retriable ErrLogin", err)
			}
		}
	})
}

func TestConnectionErrorsNameTheServerAndTheCause(t *testing.T) {
	on(t, servers(), func(t *testing.T, s subject) {
		err := s.connectError(dialect.Settings{Properties: map[string]string{"password": "not-the-password"}})
		wantError(t, err, retriable, s.Address(), "wrong user or password")
		if !errors.Is(err, dialect.ErrLogin) || strings.Contains(err.Error(), "not-the-password") {
			t.Errorf("%q must be ErrLogin, without the password", err)
		}
		wantError(t, s.connectError(dialect.Settings{URL: s.URL() + "_absent"}), permanent, s.Address(), "unknown database", "_absent")
		dead := fmt.Sprint("127.0.0.1:", testrig.FreePort(t))
		wantError(t, s.connectError(dialect.Settings{URL: "jdbc:" + s.kind + "://" + dead + "/x"}), retriable, dead, "connection refused")
		check(t, s.connectError(dialect.Settings{URL: strings.Replace(s.URL(), "//", "//"+dead+",", 1)}))
	})
}

// endless is a query of more rows than any test reads.
func (s subject) endless() string {
	s.run("CREATE TABLE digits (d INT); INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)")
	// Without the hint, MySQL would build a hash join before it sent a row.
	return "SELECT /*+ NO_BNL() */ a.d FROM digits a, digits b, digits c, digits d, digits e, digits f, digits g, digits h, digits i, digits j, digits k"
}

// working counts the account's statements that the server is running.
func (s subject) working() int {
	return s.count(s.pick("SELECT count(*) FROM information_schema.processlist WHERE info LIKE '%digits%' AND user = '",
		"SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND query LIKE '%digits%' AND usename = '", "") + s.User + "'")
}

func TestALostConnectionIsRetriable(t *testing.T) {
	on(t, servers(), func(t *testing.T, s subject) {
		proxy := testrig.StartProxy(t, s.Address())
		s.Database = s.Via(proxy)
		idle, busy := s.connect(dialect.Settings{}), s.connect(dialect.Settings{})
		rows, err := busy.Query(t.Context(), s.endless())
		check(t, err)
		proxy.Cut()
		for err == nil {
			_, err = rows.Next()
		}
		wantError(t, err, retriable, "connection")
		check(t, rows.Close())
		_, err = idle.Clock(t.Context())
		wantError(t, err, retriable, "connection")
	})
}

func TestAServersOwnTimeOutIsRetriable(t *testing.T) {
	on(t, servers(), func(t *testing.T, s subject) {
		s = s.direct()
		limit := map[string]string{mySQL: "sessionVariables=max_execution_time=300", mariaDB: "sessionVariables=max_statement_time=0.3",
			postgreSQL: "options=-c+statement_timeout=300"}[s.kind]
		wantError(t, try(t.Context(), s.open(dialect.Settings{URL: limit}), s.endless()+" WHERE a.d + b.d + c.d + d.d + e.d + f.d + g.d + h.d + i.d + j.d + k.d < 0"), retriable, "time")
	})
}

func TestCancellingStopsTheStatementOnTheServer(t *testing.T) {
	on(t, all(), func(t *testing.T, s subject) {
		sql := s.endless() + " WHERE a.d + b.d + c.d + d.d + e.d + f.d + g.d + h.d + i.d + j.d + k.d < 0"
		if s.kind == sqLite {
			s.run("PRAGMA journal_mode = WAL")
		}
		db := s.open(dialect.Settings{})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		done := make(chan error)
		go func() { done <- try(ctx, db, sql) }()
		if s.kind == sqLite {
			// A reader keeps the log from being emptied.
			testrig.Eventually(t, "the statement to run", func() bool {
				var busy, pages, moved int
				s.run("UPDATE digits SET d = d + 1")
				check(t, s.Admin.QueryRowContext(ctx, "PRAGMA wal_checkpoint(PASSIVE)").Scan(&busy, &pages, &moved))
				return moved < pages
			})
		} else {
			testrig.Eventually(t, "the statement to run", func() bool { return s.working() == 1 })
		}
		cancel()
		if err := <-done; !errors.Is(err, context.Canceled) {
			t.Errorf("the query ended with %v", err)
		}
		if s.kind != sqLite {
			testrig.Eventually(t, "the statement to stop", func() bool { return s.working() == 0 })
		}
	})
}

func TestClosingAResultDoesNotReadTheRest(t *testing.T) {
	on(t, all(), func(t *testing.T, s subject) {
		conn, err := s.open(dialect.Settings{}).Connect(t.Context())
		check(t, err)
		rows, err := conn.Query(t.Context(), s.endless())
		check(t, err)
		_, err = rows.Next()
		check(t, errors.Join(err, rows.Close(), conn.Close()))
		if _, err := rows.Next(); err == nil {
			t.Error("a closed result gave a row")
		}
		if s.kind != sqLite {
			testrig.Eventually(t, "the statement to stop", func() bool { return s.working() == 0 })
		}
	})
}
