// Package streams tests what is built on the ledger and on transactions: sweeps, deletes, resyncs,
// snapshots, enforced schemas, deltas, versions and windows.
package streams

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

const jsonConverter = "org.apache.kafka.connect.json.JsonConverter"

// engine is a kind of database, and how it spells some types.
type engine struct {
	name                    string
	open                    func(*testing.T) *testrig.Database
	timestamp, binary, uuid string
	// blob is the format of a binary literal from hexadecimal digits.
	blob string
}

func engines() []engine {
	return []engine{
		{"MySQL", func(t *testing.T) *testrig.Database { return testrig.MySQL(t) }, "DATETIME(3)", "VARBINARY(16)", "CHAR(36)", "X'%s'"},
		{"MariaDB", func(t *testing.T) *testrig.Database { return testrig.MariaDB(t) }, "DATETIME(3)", "VARBINARY(16)", "CHAR(36)", "X'%s'"},
		{"PostgreSQL", func(t *testing.T) *testrig.Database { return testrig.Postgres(t) }, "timestamp(3)", "bytea", "uuid", `'\x%s'`},
		{"SQLite", func(t *testing.T) *testrig.Database { return testrig.SQLite(t) }, "TIMESTAMP", "BLOB", "TEXT", "X'%s'"},
	}
}

func onEveryEngine(t *testing.T, test func(*testing.T, engine)) {
	for _, e := range engines() {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			test(t, e)
		})
	}
}

// site is a worker, and a connector "c" on a table t.
type site struct {
	*harness.Worker
	t         *testing.T
	db        *testrig.Database
	connector harness.Settings
	registry  string
	topics    map[string]*harness.Topic
}

// newSite starts a worker whose records are Avro.
func newSite(t *testing.T, db *testrig.Database, worker ...string) *site {
	s := &site{t: t, db: db, registry: harness.Registry(t), topics: map[string]*harness.Topic{}}
	s.connector = harness.Connector(db).With("name", "c", "table.whitelist", "t", "mode", "timestamp", "timestamp.column.name", "at",
		"validate.non.null", "false", "connection.backoff.ms", "300", "reconcile.max.load.percent", "100")
	s.Worker = harness.StartWorker(t, harness.Distributed(testrig.Kafka(t), s.registry).With("ledger.cache.dir", t.TempDir(), "session.timeout.ms", "8000").With(worker...))
	return s
}

// exactlyOnce and plainJSON are settings of a worker.
func exactlyOnce(more ...string) []string {
	return append(more, "exactly.once.source.support", "enabled")
}

func plainJSON() []string {
	return []string{"key.converter", jsonConverter, "value.converter", jsonConverter, "key.converter.schemas.enable", "false", "value.converter.schemas.enable", "false",
		"value.converter.decimal.format", "NUMERIC", "key.converter.schema.registry.url", "", "value.converter.schema.registry.url", ""}
}

// put creates or changes the connector, and waits until the task of the old settings has gone.
func (s *site) put(pairs ...string) {
	s.t.Helper()
	s.connector = s.connector.With(pairs...)
	starts := strings.Count(s.Log(), "task started")
	answer, err := s.Try("PUT", "/connectors/c/config", s.connector)
	if err != nil || answer.Code/100 != 2 {
		s.t.Fatalf("%v: %d %s", err, answer.Code, answer.Body)
	}
	testrig.Eventually(s.t, "the new task", func() bool { return strings.Count(s.Log(), "task started") > starts })
}

// refused expects settings to be refused, for a reason.
func (s *site) refused(reason string, pairs ...string) {
	s.t.Helper()
	contains(s.t, s.Call(s.t, http.StatusBadRequest, "PUT", "/connectors/c/config", s.connector.With(pairs...)).Body, reason)
}

func (s *site) exec(format string, args ...any) {
	s.t.Helper()
	s.db.Exec(s.t, fmt.Sprintf(format, args...))
}

// fill inserts rows 1 to count into t, each made by values.
func (s *site) fill(count int, values func(id int) string) {
	rows := make([]string, count)
	for i := range rows {
		rows[i] = "(" + values(i+1) + ")"
	}
	s.exec("INSERT INTO t VALUES %s", strings.Join(rows, ","))
}

// old returns a timestamp of long ago, as SQL.
func old(seconds int) string { return stamp(time.Date(2020, 1, 1, 0, 0, seconds, 0, time.UTC)) }

func stamp(at time.Time) string { return at.UTC().Format("'2006-01-02 15:04:05.000'") }

// topic returns a topic by what follows the prefix.
func (s *site) topic(name string) *harness.Topic {
	name = s.connector["topic.prefix"] + name
	if s.topics[name] == nil {
		s.topics[name] = harness.OpenTopic(s.t, testrig.Kafka(s.t), name)
	}
	return s.topics[name]
}

func (s *site) records() []*kgo.Record { return s.topic("t").Records(s.t) }

// table waits until the progress of the connector's first table meets a condition.
func (s *site) table(what string, holds func(progress.Table) bool) (found progress.Table) {
	s.t.Helper()
	done := false
	defer func() {
		if !done {
			s.t.Logf("the table's progress: %+v, sweep %+v", found, found.Sweep)
		}
	}()
	testrig.Eventually(s.t, what, func() bool {
		if p := s.Progress(s.t, "c"); len(p.Tables) > 0 {
			found = p.Tables[0]
			if done = holds(found); !done && found.State == "FAILED" {
				s.t.Fatalf("the table has failed: %s", found.Error)
			}
		}
		return done
	})
	return found
}

func (s *site) failure() string {
	s.t.Helper()
	return s.table("the table to fail", func(t progress.Table) bool { return t.State == "FAILED" }).Error
}

// sweep waits for a whole sweep that began after the call, and for its records.
func (s *site) sweep() connector.Sweep {
	s.t.Helper()
	before := s.table("a sweep", func(t progress.Table) bool { return t.Sweep != nil }).Sweep.Completed
	swept := s.table("two sweeps", func(t progress.Table) bool { return t.Sweep != nil && t.Sweep.Completed >= before+2 })
	s.AwaitPoll(s.t, "c")
	return *swept.Sweep
}

type audited struct{ Missing, Stale, Extra, Duplicates int }

func (s *site) audit() audited {
	s.t.Helper()
	result := harness.Run(s.t, "audit", harness.WriteFile(s.t, "c.properties", s.connector.Properties()),
		"--worker", harness.WriteFile(s.t, "worker.properties", s.Settings.Properties()), "--json")
	var report struct{ Tables []audited }
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || result.Code > 1 || len(report.Tables) != 1 {
		s.t.Fatalf("audit: %v: %+v", err, result)
	}
	return report.Tables[0]
}

func decode[T any](t *testing.T, records []*kgo.Record) []T {
	t.Helper()
	values := make([]T, len(records))
	for i, r := range records {
		if r.Value != nil {
			check(t, json.Unmarshal(r.Value, &values[i]))
		}
	}
	return values
}

func tombstones(records []*kgo.Record) (count int) {
	for _, r := range records {
		if r.Value == nil {
			count++
		}
	}
	return count
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%.3000s", what, diff)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in: %s", part, text)
		}
	}
}

// query returns the rows of a statement, each as a line.
func query(t *testing.T, db *sql.DB, statement string) (lines []string) {
	t.Helper()
	rows, err := db.Query(statement)
	check(t, err)
	defer rows.Close()
	columns, err := rows.Columns()
	check(t, err)
	for rows.Next() {
		cells, texts := make([]any, len(columns)), make([]string, len(columns))
		for i := range cells {
			cells[i] = new(sql.NullString)
		}
		check(t, rows.Scan(cells...))
		for i, cell := range cells {
			if texts[i] = "NULL"; cell.(*sql.NullString).Valid {
				texts[i] = cell.(*sql.NullString).String
			}
		}
		lines = append(lines, strings.Join(texts, " | "))
	}
	check(t, rows.Err())
	return lines
}

// load replaces the rows of a PostgreSQL table by a topic's JSON records, with their pass if they have one.
func load(t *testing.T, db *testrig.Database, table string, records []*kgo.Record) {
	t.Helper()
	values := make([]string, len(records))
	for i, r := range records {
		if values[i] = string(r.Value); len(r.Headers) > 0 {
			values[i] = fmt.Sprintf(`{"pass":%q,%s`, r.Headers[0].Value, r.Value[1:])
		}
	}
	db.Exec(t, "DELETE FROM "+table)
	db.Exec(t, "INSERT INTO "+table+" SELECT * FROM json_populate_recordset(NULL::"+table+", $1)", "["+strings.Join(values, ",")+"]")
}
