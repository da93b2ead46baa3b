// Package mirror tests mode=auto on the built binary. A consumer that shares no code with Tidemark keeps a
// copy of the database, which must come to equal it.
package mirror

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// engine is a kind of database, and how it spells things.
type engine struct {
	name string
	open func(testing.TB) *testrig.Database
	// dialect marks the lines of a script that are for it alone, and words fills in the script's placeholders.
	dialect string
	words   *strings.Replacer
	// preamble comes before each script. tables lists schemas and names, without partitions.
	preamble, tables string
}

func mysql() engine {
	return engine{
		name: "MySQL", open: func(t testing.TB) *testrig.Database { return testrig.MySQL(t) }, dialect: "mysql",
		words: strings.NewReplacer("{serial}", "INT AUTO_INCREMENT", "{time}", "DATETIME", "{bytes}", "VARBINARY(16)", "{uuid}", "CHAR(36)", "{float}", "FLOAT"),
		// That also allows zero dates.
		preamble: "SET sql_mode = 'ANSI_QUOTES';",
		tables:   "SELECT table_schema, table_name FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type = 'BASE TABLE'",
	}
}

func mariaDB() engine {
	e := mysql()
	e.name, e.open = "MariaDB", func(t testing.TB) *testrig.Database { return testrig.MariaDB(t) }
	return e
}

func postgres() engine {
	return engine{
		name: "PostgreSQL", open: func(t testing.TB) *testrig.Database { return testrig.Postgres(t) }, dialect: "postgres",
		words: strings.NewReplacer("{serial}", "serial", "{time}", "timestamp", "{bytes}", "bytea", "{uuid}", "uuid", "{float}", "real"),
		tables: `SELECT nspname, relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
			WHERE relkind IN ('r', 'p') AND NOT relispartition AND nspname NOT IN ('pg_catalog', 'information_schema')`,
	}
}

func sqlite() engine {
	return engine{
		name: "SQLite", open: testrig.SQLite, dialect: "sqlite",
		words:  strings.NewReplacer("{serial}", "INTEGER", "{time}", "TIMESTAMP"),
		tables: "SELECT '', name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'",
	}
}

// spell returns a script as the engine takes it. A line that begins with "mysql:" or "postgres:" is for that one.
func (e engine) spell(script string) string {
	kept := e.preamble
	for line := range strings.Lines(script) {
		switch dialect, rest, _ := strings.Cut(strings.TrimSpace(line), ":"); dialect {
		case e.dialect:
			kept += rest + "\n"
		case "mysql", "postgres":
		default:
			kept += line
		}
	}
	return e.words.Replace(kept)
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

func script(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name+".sql"))
	check(t, err)
	return string(text)
}

// await waits until nothing is amiss, and otherwise fails with what last was. It looks less often than
// testrig.Eventually, since a look may read a whole database.
func await(t *testing.T, what string, amiss func() string) {
	t.Helper()
	deadline, tick := time.Now().Add(100*time.Second), time.Tick(300*time.Millisecond)
	for last := amiss(); last != ""; last = amiss() {
		if now := <-tick; now.After(deadline) {
			t.Fatalf("gave up waiting for %s:\n%.8000s", what, last)
		}
	}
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
