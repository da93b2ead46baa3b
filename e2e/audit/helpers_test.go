// Package audit tests `tidemark audit` on the built binary.
package audit

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// engine is a database and its spelling of some types.
type engine struct {
	name                         string
	open                         func(testing.TB) *testrig.Database
	time, caseless, binary, uuid string
	// bytes is the format of a literal, given hexadecimal digits.
	bytes string
}

var engines = []engine{
	{"MySQL", func(t testing.TB) *testrig.Database { return testrig.MySQL(t) }, "DATETIME(3)", "VARCHAR(40) COLLATE utf8mb4_general_ci", "VARBINARY(16)", "CHAR(36)", "x'%s'"},
	{"MariaDB", func(t testing.TB) *testrig.Database { return testrig.MariaDB(t) }, "DATETIME(3)", "VARCHAR(40) COLLATE utf8mb4_general_ci", "VARBINARY(16)", "UUID", "x'%s'"},
	{"PostgreSQL", func(t testing.TB) *testrig.Database { return testrig.Postgres(t) }, "TIMESTAMP(3)", `VARCHAR(40) COLLATE "und-x-icu"`, "BYTEA", "UUID", `'\x%s'`},
	{"SQLite", testrig.SQLite, "DATETIME", "TEXT COLLATE NOCASE", "BLOB", "TEXT", "x'%s'"},
}

func onEveryDatabase(t *testing.T, test func(*testing.T, engine, *testrig.Database)) {
	t.Parallel()
	for _, e := range engines {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			test(t, e, e.open(t))
		})
	}
}

// insert adds the rows from 1 to count.
func insert(t *testing.T, db *testrig.Database, table string, count int, values func(i int) string) {
	t.Helper()
	rows := make([]string, count)
	for i := range rows {
		rows[i] = "(" + values(i+1) + ")"
	}
	for some := range slices.Chunk(rows, 2000) {
		db.Exec(t, "INSERT INTO "+table+" VALUES "+strings.Join(some, ","))
	}
}

// orders makes table t. Row i is stamped at noon on day i of 2020-01.
func orders(t *testing.T, e engine, db *testrig.Database, count int) harness.Settings {
	t.Helper()
	db.Exec(t, "CREATE TABLE t (id BIGINT NOT NULL PRIMARY KEY, a VARCHAR(20), b VARCHAR(20), at "+e.time+")")
	db.Exec(t, "CREATE INDEX t_at ON t (at, id)")
	insert(t, db, "t", count, func(i int) string { return fmt.Sprintf("%d, 'a%[1]d', 'b%[1]d', '2020-01-%02[1]d 12:00:00.000'", i) })
	return harness.Connector(db).With("name", "c", "table.whitelist", "t", "mode", "timestamp+incrementing", "timestamp.column.name", "at",
		"incrementing.column.name", "id", "validate.non.null", "false", "late.lookback.ms", "2000")
}

// counts has the names of the JSON report, which is a promise to users.
type counts struct {
	Rows, Missing, Stale, Extra, Duplicates, Unknown int
	InFlight                                         int `json:"in_flight"`
	OutOfScope                                       int `json:"out_of_scope"`
}

type table struct {
	counts
	Table, Topic, Verdict, Error string
	Samples                      struct{ Missing, Stale, Extra []string }
	Days                         []struct {
		Day                   string
		Missing, Stale, Extra int
	}
	Notes []string
}

func run(t *testing.T, worker, connector harness.Settings, flags ...string) harness.Result {
	t.Helper()
	return harness.Run(t, append([]string{"audit", harness.WriteFile(t, "c.properties", connector.Properties()),
		"--worker", harness.WriteFile(t, "worker.properties", worker.Properties())}, flags...)...)
}

func auditAll(t *testing.T, code int, worker, connector harness.Settings, flags ...string) []table {
	t.Helper()
	result := run(t, worker, connector, append(flags, "--json")...)
	var report struct{ Tables []table }
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || result.Code != code || result.Stderr != "" || len(report.Tables) == 0 {
		t.Fatalf("exit code %d, want %d: %s%s", result.Code, code, result.Stderr, strings.Join(strings.Fields(result.Stdout), " "))
	}
	return report.Tables
}

// expect audits one table, and checks the counts and the exit code that follows from them.
func expect(t *testing.T, want counts, worker, connector harness.Settings, flags ...string) table {
	t.Helper()
	code := 0
	if want.Missing+want.Stale+want.Extra > 0 {
		code = 1
	} else if want.Unknown > 0 {
		code = 2
	}
	got := auditAll(t, code, worker, connector, flags...)[0]
	if got.counts != want {
		t.Fatalf("got %+v\nwant %+v", got, want)
	}
	return got
}

func mentions(t *testing.T, text any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(text), part) {
			t.Errorf("%q is not in: %v", part, text)
		}
	}
}
