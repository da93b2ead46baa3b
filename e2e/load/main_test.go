// Package load tests tables with many rows to send, and tasks with many tables that have none.
package load

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// engine is how a database spells what the tests need.
type engine struct {
	name string
	open func(testing.TB) *testrig.Database
	// stamp and text are types. seconds is a format for a time so many seconds into 2024, and now is the present.
	stamp, text, seconds, now string
	// letters is a format for a text of some length.
	letters string
}

func mySQL() engine {
	return engine{name: "MySQL", open: func(t testing.TB) *testrig.Database { return testrig.MySQL(t) }, stamp: "DATETIME(6)", text: "MEDIUMTEXT",
		seconds: "TIMESTAMP '2024-01-01 00:00:00' + INTERVAL (%s) SECOND", now: "UTC_TIMESTAMP(6)", letters: "REPEAT('x', %d)"}
}

func mariaDB() engine {
	e := mySQL()
	e.name, e.open = "MariaDB", func(t testing.TB) *testrig.Database { return testrig.MariaDB(t) }
	return e
}

func postgres() engine {
	return engine{name: "PostgreSQL", open: func(t testing.TB) *testrig.Database { return testrig.Postgres(t) }, stamp: "TIMESTAMP", text: "TEXT",
		seconds: "TIMESTAMP '2024-01-01' + (%s) * INTERVAL '1 second'", now: "(clock_timestamp() AT TIME ZONE 'UTC')", letters: "REPEAT('x', %d)"}
}

func sqlite() engine {
	return engine{name: "SQLite", open: testrig.SQLite, stamp: "TIMESTAMP", text: "TEXT",
		seconds: "strftime('%%Y-%%m-%%d %%H:%%M:%%f', '2024-01-01', (%s) || ' seconds')", now: "strftime('%Y-%m-%d %H:%M:%f', 'now')",
		letters: "replace(hex(zeroblob(%d)), '00', 'x')"}
}

func on(t *testing.T, test func(*testing.T, engine), engines ...engine) {
	t.Parallel()
	for _, e := range engines {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			test(t, e)
		})
	}
}

// site is a worker that writes JSON, and the settings of a connector.
type site struct {
	*harness.Worker
	engine
	t         *testing.T
	db        *testrig.Database
	connector harness.Settings
}

func newSite(t *testing.T, e engine, worker ...string) *site {
	const converter = "org.apache.kafka.connect.json.JsonConverter"
	s := &site{t: t, engine: e, db: e.open(t)}
	if e.name == postgres().name {
		s.exec("GRANT pg_read_all_stats TO %s", s.db.User) // Key order needs the age of open transactions.
	}
	s.connector = harness.Connector(s.db).With("mode", "timestamp+incrementing", "incrementing.column.name", "id", "timestamp.column.name", "ts",
		"validate.non.null", "false", "load.connections", "4")
	s.Worker = harness.StartWorker(t, harness.Distributed(testrig.Kafka(t), "").With("ledger.cache.dir", t.TempDir(), "session.timeout.ms", "10000",
		"key.converter", converter, "value.converter", converter, "key.converter.schemas.enable", "false", "value.converter.schemas.enable", "false").With(worker...))
	return s
}

func (s *site) exec(format string, args ...any) {
	s.t.Helper()
	s.db.Exec(s.t, fmt.Sprintf(format, args...))
}

func (s *site) at(seconds string) string { return fmt.Sprintf(s.seconds, seconds) }

// rows is how many fill inserts. They are wide, so that they make a dozen pages.
const rows = 6000

// fill makes the table t. id and seconds are SQL in terms of a number n, which counts from 0.
func (s *site) fill(primaryKey, id, seconds string) {
	s.t.Helper()
	integer := "BIGINT"
	if s.name == sqlite().name {
		integer = "INTEGER"
	}
	s.exec("CREATE TABLE t (id %s NOT NULL, name VARCHAR(30) NOT NULL, ts %s NULL, rev INT NOT NULL, pad %s NOT NULL, PRIMARY KEY (%s))", integer, s.stamp, s.text, primaryKey)
	s.exec(`INSERT INTO t WITH RECURSIVE d(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM d WHERE i < 99)
		SELECT %s, 100000 + n, %s, 0, %s FROM (SELECT a.i * 100 + b.i AS n FROM d a, d b WHERE a.i < %d) numbers`,
		id, s.at(seconds), fmt.Sprintf(s.letters, 2000), rows/100)
}

// state is one of a row.
type state struct{ ID, Rev int64 }

// sent returns the records of a table's topic, in order. A tombstone has the Rev -1.
func (s *site) sent(table string) (states []state) {
	s.t.Helper()
	for _, r := range harness.OpenTopic(s.t, testrig.Kafka(s.t), s.connector["topic.prefix"]+table).Records(s.t) {
		data, row := r.Value, state{Rev: -1}
		if data == nil {
			data = r.Key
		}
		check(s.t, json.Unmarshal(data, &row))
		states = append(states, row)
	}
	return states
}

// stored returns the rows of t that have a timestamp, in some order.
func (s *site) stored(order string) (states []state) {
	s.t.Helper()
	result, err := s.db.Admin.Query("SELECT id, rev FROM t WHERE ts IS NOT NULL ORDER BY " + order)
	check(s.t, err)
	defer result.Close()
	for result.Next() {
		var row state
		check(s.t, result.Scan(&row.ID, &row.Rev))
		states = append(states, row)
	}
	check(s.t, result.Err())
	return states
}

// await waits until a table's progress meets a condition.
func (s *site) await(connector, table, what string, holds func(progress.Table) bool) (found progress.Table) {
	s.t.Helper()
	testrig.Eventually(s.t, what, func() bool {
		tables := s.Progress(s.t, connector).Tables
		i := slices.IndexFunc(tables, func(p progress.Table) bool { return p.Table == table || strings.HasSuffix(p.Table, "."+table) })
		if i >= 0 {
			found = tables[i]
		}
		return i >= 0 && holds(found)
	})
	return found
}

func (s *site) awaitRecords(connector string, count int) {
	s.t.Helper()
	s.await(connector, "t", fmt.Sprint(count, " records"), func(p progress.Table) bool { return p.Records >= int64(count) })
}

func (s *site) wantSame(what string, got, want []state) {
	s.t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			s.t.Fatalf("%s: record %d is %+v, want %+v", what, i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		s.t.Fatalf("%s: %d records, want %d", what, len(got), len(want))
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
