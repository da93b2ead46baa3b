package log

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// site is a worker with exactly-once, and a connector "c" on a table t (id, at, n). The tests' updates leave
// at alone, so that no poll can find them.
type site struct {
	*harness.Worker
	engine
	t         *testing.T
	server    *testrig.DatabaseServer
	db        *testrig.Database
	connector harness.Settings
	registry  string
	topics    map[string]*harness.Topic
}

const longAgo = "'2020-01-01 00:00:00'"

func plainJSON() []string {
	const converter = "org.apache.kafka.connect.json.JsonConverter"
	return []string{"key.converter", converter, "value.converter", converter, "key.converter.schemas.enable", "false", "value.converter.schemas.enable", "false"}
}

// open returns a site on the shared server, whose table has three rows.
func (e engine) open(t *testing.T) *site { return e.openOn(t, e.shared.Server(t)) }

func (e engine) openOn(t *testing.T, server *testrig.DatabaseServer) *site {
	s := &site{engine: e, t: t, server: server, db: server.NewDatabase(t), registry: harness.Registry(t), topics: map[string]*harness.Topic{}}
	s.db.LetReadLog(t)
	s.createTable("t")
	s.exec("INSERT INTO t VALUES (1, %s, 0), (2, %[1]s, 0), (3, %[1]s, 0)", longAgo)
	s.connector = harness.Connector(s.db).With("name", "c", "table.whitelist", "t", "mode", "timestamp", "timestamp.column.name", "at",
		"capture", "log", "deletes", "tombstone", "message.key", "primary", "record.headers", "true",
		"connection.backoff.ms", "300", "reconcile.max.load.percent", "100").With(plainJSON()...)
	if e.isPostgres() {
		s.exec("CREATE PUBLICATION tidemark FOR ALL TABLES")
		s.connector["capture.slot"] = s.slotName()
	}
	s.Worker = harness.StartWorker(t, harness.Distributed(testrig.Kafka(t), s.registry).
		With("ledger.cache.dir", t.TempDir(), "exactly.once.source.support", "enabled"))
	return s
}

func (s *site) createTable(name string) {
	s.exec("CREATE TABLE %s (id INTEGER NOT NULL PRIMARY KEY, at %s NOT NULL, n INTEGER)", name, s.pick("DATETIME(3)", "DATETIME(3)", "timestamp(3)"))
}

func (s *site) exec(format string, args ...any) {
	s.t.Helper()
	s.db.Exec(s.t, fmt.Sprintf(format, args...))
}

func (s *site) insert(id, n int) {
	s.exec("INSERT INTO t (id, at, n) VALUES (%d, %s, %d)", id, longAgo, n)
}

// fill inserts the rows from one id through another in one statement.
func (s *site) fill(first, last int) {
	s.t.Helper()
	series := s.pick("(SELECT %[1]d + a.i + 1000 * b.i + 1000000 * c.i AS seq FROM k a, (SELECT i FROM k WHERE i <= (%[2]d - %[1]d) DIV 1000) b, "+
		"(SELECT i FROM k WHERE i <= (%[2]d - %[1]d) DIV 1000000) c) s WHERE seq <= %[2]d", "seq_%d_to_%d", "generate_series(%d, %d) seq")
	thousand := s.pick("WITH RECURSIVE k(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM k WHERE i < 999) ", "", "")
	s.exec("INSERT INTO t (id, at, n) %sSELECT seq, %s, 0 FROM %s", thousand, longAgo, fmt.Sprintf(series, first, last))
}

// session runs statements on a connection of its own, which is closed when the test ends.
func (s *site) session(statements ...string) *sql.Conn {
	s.t.Helper()
	conn, err := s.db.Admin.Conn(context.Background())
	check(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	s.run(conn, statements...)
	return conn
}

func (s *site) run(conn *sql.Conn, statements ...string) {
	s.t.Helper()
	for _, statement := range statements {
		if _, err := conn.ExecContext(context.Background(), statement); err != nil {
			s.t.Fatalf("%s: %v", statement, err)
		}
	}
}

// ask returns the one value of a statement, or "" if it gives no row or a null.
func (s *site) ask(format string, args ...any) string {
	s.t.Helper()
	var value sql.NullString
	if err := s.db.Admin.QueryRow(fmt.Sprintf(format, args...)).Scan(&value); err != sql.ErrNoRows { //nolint:errorlint // Scan returns it as it is.
		check(s.t, err)
	}
	return value.String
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

// follow is put, and waits until the tables follow the log and owe nothing.
func (s *site) follow(pairs ...string) {
	s.t.Helper()
	s.put(pairs...)
	s.settle()
}

// refused expects settings to be refused, and returns the answer.
func (s *site) refused(pairs ...string) string {
	s.t.Helper()
	return s.Call(s.t, http.StatusBadRequest, "PUT", "/connectors/c/config", s.connector.With(pairs...)).Body
}

// behind makes some changes while the connector is stopped, at a position that it has stored.
func (s *site) behind(change func()) {
	s.t.Helper()
	stops := strings.Count(s.Log(), "task stopped")
	s.Call(s.t, http.StatusNoContent, "PUT", "/connectors/c/stop", nil)
	testrig.Eventually(s.t, "the task to stop", func() bool { return strings.Count(s.Log(), "task stopped") > stops })
	change()
	s.Call(s.t, http.StatusAccepted, "PUT", "/connectors/c/resume", nil)
}

// await waits until the progress of all of the connector's tables meets a condition.
func (s *site) await(what string, holds func(progress.Table) bool) (tables []progress.Table) {
	s.t.Helper()
	done := false
	defer func() {
		if !done {
			text, _ := json.Marshal(tables)
			s.t.Logf("the progress: %s", text)
		}
	}()
	testrig.Eventually(s.t, what, func() bool {
		tables = s.Progress(s.t, "c").Tables
		for _, table := range tables {
			if table.State == "FAILED" {
				s.t.Fatalf("%s has failed: %s", table.Table, table.Error)
			}
		}
		done = len(tables) > 0 && !slices.ContainsFunc(tables, func(table progress.Table) bool { return !holds(table) })
		return done
	})
	return tables
}

// settle waits until all that has been logged is sent, with nothing owed. It returns the first table's progress.
func (s *site) settle() progress.Table {
	s.t.Helper()
	since := time.Now()
	return s.await("the log to be followed", func(table progress.Table) bool {
		l := table.Log
		return l != nil && l.State == progress.LogFollowing && l.CaughtUp.After(since) && len(l.Debts) == 0
	})[0]
}

// byLog makes some changes, and fails if sending them takes a sweep.
func (s *site) byLog(change func()) {
	s.t.Helper()
	before := s.settle().Sweep
	change()
	s.converge()
	if after := s.settle().Sweep; after.Completed != before.Completed {
		s.t.Errorf("it took %d sweeps", after.Completed-before.Completed)
	}
}

func (s *site) topic(name string) *harness.Topic {
	name = s.connector["topic.prefix"] + name
	if s.topics[name] == nil {
		s.topics[name] = harness.OpenTopic(s.t, testrig.Kafka(s.t), name)
	}
	return s.topics[name]
}

// row is what the tests compare of one.
type row struct {
	ID      json.RawMessage
	N       *int
	Count   int  `json:"_count"`
	Deleted bool `json:"_deleted"`
}

func (r row) id() string { return strings.Trim(string(r.ID), `"`) }

func (r row) value() string {
	if r.N == nil {
		return "null"
	}
	return fmt.Sprint(*r.N)
}

func (s *site) decode(data []byte) (r row) {
	check(s.t, json.Unmarshal(data, &r))
	return r
}

// history returns the records of t as "id=n", and as "-id" for a deletion.
func (s *site) history() (events []string) {
	for _, r := range s.topic("t").Records(s.t) {
		if r.Value == nil || s.decode(r.Value).Deleted {
			events = append(events, "-"+s.decode(r.Key).id())
		} else {
			events = append(events, s.decode(r.Value).id()+"="+s.decode(r.Value).value())
		}
	}
	return events
}

func (s *site) rows() map[string]string {
	s.t.Helper()
	result, err := s.db.Admin.Query("SELECT id, n FROM t")
	check(s.t, err)
	defer result.Close()
	rows := map[string]string{}
	for result.Next() {
		var id string
		var r row
		check(s.t, result.Scan(&id, &r.N))
		rows[id] = r.value()
	}
	check(s.t, result.Err())
	return rows
}

// converge waits until a consumer's copy equals the table.
func (s *site) converge() {
	s.t.Helper()
	want, copied := s.rows(), map[string]string{}
	defer func() { equal(s.t, "the consumer's copy", copied, want) }()
	testrig.Eventually(s.t, "the topic to equal the table", func() bool {
		clear(copied)
		for _, event := range s.history() {
			if id, n, lives := strings.Cut(event, "="); lives {
				copied[id] = n
			} else {
				delete(copied, event[1:])
			}
		}
		return maps.Equal(copied, want)
	})
}

// wantSent waits until all is sent, and expects just these records after the first three, in any order. So none is
// repeated, and no tombstone is false.
func (s *site) wantSent(events ...string) {
	s.t.Helper()
	s.converge()
	s.settle()
	s.AwaitPoll(s.t, "c")
	equal(s.t, "the records", slices.Sorted(slices.Values(s.history()[3:])), slices.Sorted(slices.Values(events)))
}

func jobOf(r *kgo.Record) string {
	for _, h := range r.Headers {
		if h.Key == "tidemark.job" {
			return string(h.Value)
		}
	}
	return ""
}
