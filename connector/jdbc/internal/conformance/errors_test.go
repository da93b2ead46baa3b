package conformance

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func wantKind(t *testing.T, what string, err, kind error) {
	t.Helper()
	wantError(t, err, permanent)
	if !errors.Is(err, kind) {
		t.Errorf("%s: %q does not wrap %q", what, err, kind)
	}
}

func TestWhatDoesNotExistIsErrNoTable(t *testing.T) {
	on(t, all(), func(t *testing.T, s subject) {
		s.run("CREATE TABLE t (id INT); CREATE VIEW v AS SELECT id FROM t")
		last := s.connect(dialect.Settings{})
		fresh := func() client {
			check(t, last.Close()) // After an error it may hold one of a pooler's few sessions.
			last = s.connect(dialect.Settings{})
			return last
		}
		const sql = "SELECT * FROM absent LIMIT 1"
		_, err := fresh().Query(t.Context(), sql)
		wantKind(t, "Query", err, dialect.ErrNoTable)
		_, err = fresh().Page(t.Context(), sql)
		wantKind(t, "Page", err, dialect.ErrNoTable)
		_, err = fresh().Scan(t.Context(), sql)
		wantKind(t, "Scan", err, dialect.ErrNoTable)
		_, err = fresh().Shape(t.Context(), s.table("absent"))
		wantKind(t, "Shape", err, dialect.ErrNoTable)
		if mayHave, err := fresh().Peek(t.Context(), []string{sql}); !mayHave {
			wantKind(t, "Peek", err, dialect.ErrNoTable)
		}

		for _, mistake := range []string{"SELECT absent FROM t", "SELECT absent.id FROM t"} {
			if _, err = fresh().Query(t.Context(), mistake); err == nil || errors.Is(err, dialect.ErrNoTable) {
				t.Errorf("%s: got %v, and want an error other than ErrNoTable", mistake, err)
			}
		}

		if s.kind == postgreSQL {
			_, err = fresh().Shape(t.Context(), dialect.Table{Namespace: "absent", Name: "t"})
			wantKind(t, "a schema", err, dialect.ErrNoTable)
		} else {
			s.run("DROP TABLE t")
			_, err = fresh().Query(t.Context(), "SELECT * FROM v")
			wantKind(t, "a view's table", err, dialect.ErrNoTable)
		}

		url := s.URL() + "_absent"
		if s.kind == mySQL || s.kind == mariaDB {
			s.Grant(t, "SELECT ON "+s.Name+"_absent.*")
		}
		wantKind(t, "a database", s.connectError(dialect.Settings{URL: url}), dialect.ErrNoTable)
	})
}

func TestAMissingRightIsErrDenied(t *testing.T) {
	on(t, servers(), func(t *testing.T, s subject) {
		err := try(t.Context(), s.open(dialect.Settings{}), s.pick("SELECT * FROM mysql.db", "SELECT * FROM pg_authid", ""))
		wantKind(t, "Query", err, dialect.ErrDenied)
	})
}

func TestAPostgreSQLDatabaseThatIsClosedForAWhileIsRetried(t *testing.T) {
	on(t, []string{postgreSQL}, func(t *testing.T, s subject) {
		s = s.direct()
		outside := testrig.Postgres(t) // A session cannot close its own database.
		outside.Exec(t, "ALTER DATABASE "+s.Name+" ALLOW_CONNECTIONS false")
		wantError(t, s.connectError(dialect.Settings{}), retriable, "55000")
		outside.Exec(t, "ALTER DATABASE "+s.Name+" ALLOW_CONNECTIONS true")

		outside.Exec(t, "REVOKE CONNECT ON DATABASE "+s.Name+" FROM PUBLIC, "+s.User)
		wantError(t, s.connectError(dialect.Settings{}), retriable, "permission denied")
		outside.Exec(t, "GRANT CONNECT ON DATABASE "+s.Name+" TO "+s.User)
		check(t, s.connectError(dialect.Settings{}))
	})
}

func TestAMaterializedViewThatAwaitsItsRefreshIsRetried(t *testing.T) {
	on(t, []string{postgreSQL}, func(t *testing.T, s subject) {
		s.run("CREATE MATERIALIZED VIEW m AS SELECT 1 AS id WITH NO DATA")
		wantError(t, try(t.Context(), s.open(dialect.Settings{}), "SELECT * FROM m"), retriable, "REFRESH")
	})
}

func TestATableWhoseTablespaceIsBeingImportedIsRetried(t *testing.T) {
	on(t, mySQLish(), func(t *testing.T, s subject) {
		s.needs("8", "", "the check that keeps it from crashing on such a table")
		s.run("CREATE TABLE t (id INT PRIMARY KEY); ALTER TABLE t DISCARD TABLESPACE")
		wantError(t, try(t.Context(), s.open(dialect.Settings{}), "SELECT * FROM t"), retriable, "discarded")
	})
}

func TestASQLiteFileThatIsHalfCopiedIsRetried(t *testing.T) {
	onSQLite(t, func(t *testing.T, s subject) {
		path := filepath.Join(t.TempDir(), "copy.db")
		s.run("CREATE TABLE t AS SELECT zeroblob(100000) AS b; VACUUM INTO '" + path + "'")
		check(t, os.Truncate(path, 16384))
		wantError(t, try(t.Context(), s.open(dialect.Settings{URL: "jdbc:sqlite:" + path}), "SELECT * FROM t"), retriable, "malformed")
	})
}
