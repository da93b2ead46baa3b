package ui

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func standalone(t *testing.T) harness.Settings {
	return harness.Settings{"bootstrap.servers": testrig.Kafka(t), "offset.storage.file.filename": filepath.Join(t.TempDir(), "offsets"),
		"value.converter": "org.apache.kafka.connect.json.JsonConverter"}
}

// watch starts a worker with the connector "shop", and opens its page. The headline and the charts are
// of the whole worker, so tests cannot share one.
func watch(t *testing.T, connector harness.Settings) (*harness.Worker, *page) {
	t.Helper()
	worker := harness.StartWorker(t, standalone(t))
	worker.Create(t, "shop", connector)
	return worker, open(t, worker.URL+"/ui/")
}

func byID(db *testrig.Database) harness.Settings {
	return harness.Connector(db).With("mode", "incrementing", "incrementing.column.name", "id")
}

// sqliteWith returns a database whose tables have three rows each.
func sqliteWith(t *testing.T, tables ...string) *testrig.Database {
	t.Helper()
	db := testrig.SQLite(t)
	for _, table := range tables {
		db.Exec(t, fmt.Sprintf("CREATE TABLE %[1]s (id INTEGER NOT NULL PRIMARY KEY, n INTEGER); INSERT INTO %[1]s VALUES (1, 1), (2, 2), (3, 3)", table))
	}
	return db
}

// spoil adds a row to one of those tables that makes it fail.
func spoil(t *testing.T, db *testrig.Database, table string) {
	t.Helper()
	db.Exec(t, "INSERT INTO "+table+" VALUES (4, 'not a number')")
}

// wantStatus expects tidemark status to succeed, and to print some texts, however they are spaced.
func wantStatus(t *testing.T, worker *harness.Worker, texts ...string) {
	t.Helper()
	result := harness.Run(t, "status", "--url", worker.URL)
	printed := strings.Join(strings.Fields(result.Stdout), " ")
	for _, text := range texts {
		if result.Code != 0 || !strings.Contains(printed, text) {
			t.Errorf("want %q from status, got %+v", text, result)
		}
	}
}
