// Package core tests the built binary at its main job, against real servers.
package core

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// engine is a kind of database.
type engine struct {
	name string
	open func(testing.TB, ...testrig.DatabaseOption) *testrig.Database
	// timestamp is its type for wall times in milliseconds, and quote encloses its names.
	timestamp, quote string
}

func mysql() engine    { return engine{"MySQL", testrig.MySQL, "DATETIME(3)", "`"} }
func mariadb() engine  { return engine{"MariaDB", testrig.MariaDB, "DATETIME(3)", "`"} }
func postgres() engine { return engine{"PostgreSQL", testrig.Postgres, "TIMESTAMP(3)", `"`} }
func sqlite() engine {
	return engine{"SQLite", func(t testing.TB, _ ...testrig.DatabaseOption) *testrig.Database { return testrig.SQLite(t) }, "TIMESTAMP", `"`}
}

func onEveryEngine(t *testing.T, test func(*testing.T, engine)) {
	t.Parallel()
	for _, e := range []engine{mysql(), mariadb(), postgres(), sqlite()} {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			test(t, e)
		})
	}
}

// orders returns a fresh database whose table "orders" has the rows 1 to count.
func (e engine) orders(t *testing.T, count int) *testrig.Database {
	db := e.open(t)
	e.createOrders(t, db, "orders", count)
	return db
}

func (e engine) createOrders(t *testing.T, db *testrig.Database, table string, count int) {
	db.Exec(t, fmt.Sprintf(`CREATE TABLE %[1]s (id INTEGER NOT NULL PRIMARY KEY, item VARCHAR(200) NOT NULL, updated_at %[2]s NOT NULL);
		CREATE INDEX %[1]s_by_time ON %[1]s (updated_at, id)`, table, e.timestamp))
	addOrders(t, db, table, 1, count)
}

// addOrders adds the rows from through to, each stamped later than the one before.
func addOrders(t *testing.T, db *testrig.Database, table string, from, to int) {
	insert(t, db, table, from, to, func(id int) string { return fmt.Sprintf("%d, 'item %d', '%s'", id, id, stamp(id)) })
}

func insert(t *testing.T, db *testrig.Database, table string, from, to int, row func(id int) string) {
	t.Helper()
	var rows []string
	for id := from; id <= to; id++ {
		rows = append(rows, "("+row(id)+")")
	}
	for some := range slices.Chunk(rows, 2000) {
		db.Exec(t, "INSERT INTO "+table+" VALUES "+strings.Join(some, ","))
	}
}

// stamp returns the wall time so many seconds into March 2024.
func stamp(second int) string {
	return fmt.Sprintf("2024-03-01 %02d:%02d:%02d.000", second/3600, second/60%60, second%60)
}

// byID returns the settings of a connector that reads a database's tables by their column id.
func byID(db *testrig.Database) harness.Settings {
	return harness.Connector(db).With("mode", "incrementing", "incrementing.column.name", "id")
}

// inMode returns the settings of a connector that reads the table "orders".
func inMode(db *testrig.Database, mode string) harness.Settings {
	return byID(db).With("mode", mode, "timestamp.column.name", "updated_at", "table.whitelist", "orders")
}

// site is a worker, with the broker and the registry that it writes to.
type site struct {
	*harness.Worker
	kafka, registry string
	avro            *harness.Avro
}

// newSite prepares a distributed worker. Pairs change its settings.
func newSite(t *testing.T, kafka, registry string, pairs ...string) *site {
	return &site{harness.NewWorker(t, harness.Distributed(kafka, registry).With(pairs...)), kafka, registry, harness.NewAvro(registry)}
}

func distributed(t *testing.T, pairs ...string) *site {
	s := newSite(t, testrig.Kafka(t), harness.Registry(t), pairs...)
	s.Start(t)
	return s
}

// standalone starts a worker that keeps its offsets in a file, and so is quick to start.
func standalone(t *testing.T, pairs ...string) *site {
	s := newSite(t, testrig.Kafka(t), harness.Registry(t), pairs...)
	s.makeStandalone(t)
	s.Start(t)
	return s
}

func (s *site) makeStandalone(t *testing.T) {
	for key := range s.Settings {
		if key == "group.id" || strings.Contains(key, ".storage.") {
			delete(s.Settings, key)
		}
	}
	s.Settings["offset.storage.file.filename"] = filepath.Join(t.TempDir(), "connect.offsets")
}

// feed is the topic of one table or query.
type feed struct {
	*harness.Topic
	avro *harness.Avro
}

func (s *site) feed(t *testing.T, connector harness.Settings, table string) feed {
	return feed{harness.OpenTopic(t, s.kafka, connector["topic.prefix"]+table), s.avro}
}

// ids returns the field id of every record so far.
func (f feed) ids(t *testing.T) []int64 {
	t.Helper()
	return f.avro.Ints(t, f.Records(t), "id")
}

// awaitIDs waits for as many records as there are ids, and expects exactly those, in order.
func (f feed) awaitIDs(t *testing.T, want ...int64) {
	t.Helper()
	f.Await(t, len(want))
	equal(t, "ids", f.ids(t), want)
}

// awaitDistinct waits until the topic has count different ids, and expects them to be 1 to count.
func (f feed) awaitDistinct(t *testing.T, count int) {
	t.Helper()
	var ids []int64
	testrig.Eventually(t, fmt.Sprint(count, " different ids"), func() bool {
		f.Await(t, count)
		ids = slices.Compact(sorted(f.ids(t)))
		return len(ids) >= count
	})
	equal(t, "different ids", ids, upTo(count))
}

func upTo(count int) []int64 {
	ids := make([]int64, count)
	for i := range ids {
		ids[i] = int64(i + 1)
	}
	return ids
}

func sorted(ids []int64) []int64 { return slices.Sorted(slices.Values(ids)) }

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !cmp.Equal(got, want, cmpopts.EquateEmpty()) {
		t.Fatalf("%s: got %.600s, want %.600s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// singleSpaced takes the padding out of aligned columns.
func singleSpaced(text string) string { return strings.Join(strings.Fields(text), " ") }

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q should not be in:\n%s", part, text)
		}
	}
}

// connectorFile writes a connector as the JSON of POST /connectors.
func connectorFile(t *testing.T, name string, settings harness.Settings) string {
	text, err := json.Marshal(map[string]any{"name": name, "config": settings})
	if err != nil {
		t.Fatal(err)
	}
	return harness.WriteFile(t, name+".json", string(text))
}

// refused posts a connector that must be turned down and leave nothing behind, and returns the message.
func (s *site) refused(t *testing.T, settings harness.Settings) string {
	t.Helper()
	var answer struct{ Message string }
	s.Call(t, 400, "POST", "/connectors", map[string]any{"name": "refused", "config": settings}).Decode(t, &answer)
	s.Call(t, 404, "GET", "/connectors/refused", nil)
	return answer.Message
}

// awaitError waits until a connector's progress shows an error that holds part, and returns it.
func (s *site) awaitError(t *testing.T, name, part string) (text string) {
	t.Helper()
	testrig.Eventually(t, "the progress of "+name+" to show "+part, func() bool {
		p := s.Progress(t, name)
		errors := p.Errors
		for _, table := range p.Tables {
			errors = append(errors, table.Error)
		}
		text = strings.Join(errors, "\n")
		return strings.Contains(text, part)
	})
	return text
}
