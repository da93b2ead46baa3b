package core

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

const mirrorExample = "../../examples/mirror"

func TestTheMirrorExampleKeepsACopyEqualToItsSource(t *testing.T) {
	t.Parallel()
	source, replica := testrig.Postgres(t), testrig.SQLite(t)
	play := func(name string) {
		script, err := os.ReadFile(filepath.Join(mirrorExample, name))
		must(t, err)
		source.Exec(t, string(script))
	}
	play("source.sql")

	// The connector is init's, but quicker, and with partitions that the script may read in any order.
	var drafted struct{ Config harness.Settings }
	must(t, json.Unmarshal([]byte(runInit(t, source, "--name=shop").Stdout), &drafted))
	file := connectorFile(t, "shop", drafted.Config.With("poll.interval.ms", "200", "reconcile.interval.ms", "500", "table.poll.interval.ms", "500",
		"topic.creation.default.partitions", "3", "topic.creation.default.replication.factor", "1"))
	_, servers := startDev(t, source, file)

	for _, next := range []string{"changes.sql", "later.sql", ""} {
		want := contents(t, source.Admin, "SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname = 'public'", "%s")
		var difference string
		t.Cleanup(func() {
			if difference != "" {
				t.Logf("the source (-) and the copy (+):\n%s", difference)
			}
		})
		// Each run of the script goes on from where the last one ended.
		testrig.Eventually(t, "the copy to equal the source", func() bool {
			args := append([]string{"-I", filepath.Join(mirrorExample, "load.py"), "shop.", replica.Name, "--exit"}, servers...)
			if out, err := exec.CommandContext(t.Context(), testrig.Python(t), args...).CombinedOutput(); err != nil {
				t.Fatalf("load.py: %v\n%s", err, out)
			}
			difference = cmp.Diff(want, contents(t, replica.Admin, "SELECT name FROM sqlite_master WHERE type = 'view'", `"%s"`))
			return difference == ""
		})
		equal(t, "whether there are tables to compare", len(want) >= 4, true)
		if next != "" {
			play(next)
		}
	}
}

// contents returns the sorted rows of the tables that a statement lists. from makes SQL of a table's name.
func contents(t *testing.T, db *sql.DB, list, from string) map[string][]string {
	tables := map[string][]string{}
	for _, row := range rowsOf(t, db, list) {
		_, name, _ := strings.Cut(row, "=")
		tables[name] = rowsOf(t, db, "SELECT * FROM "+fmt.Sprintf(from, name))
	}
	return tables
}

// rowsOf spells each row as column=value, and times as Python does.
func rowsOf(t *testing.T, db *sql.DB, statement string) (all []string) {
	rows, err := db.QueryContext(t.Context(), statement)
	must(t, err)
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	must(t, err)
	for rows.Next() {
		values, cells := make([]any, len(columns)), make([]string, len(columns))
		for i := range values {
			values[i] = &values[i]
		}
		must(t, rows.Scan(values...))
		for i, value := range values {
			if at, ok := value.(time.Time); ok && columns[i].DatabaseTypeName() == "DATE" {
				value = at.Format(time.DateOnly)
			} else if ok {
				value = strings.Replace(at.Format("2006-01-02 15:04:05.000000+00:00"), ".000000", "", 1)
			}
			cells[i] = fmt.Sprintf("%s=%v", columns[i].Name(), value)
		}
		all = append(all, strings.Join(cells, " "))
	}
	must(t, rows.Err())
	slices.Sort(all)
	return all
}
