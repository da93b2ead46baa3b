// Package upgrade holds Tidemark to its earlier releases, which scripts/releases.txt lists. The binary
// under test must go on from whatever a release has stored, and keep its exported Go API.
package upgrade

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// forEachRelease runs a test with the folder of each release, which holds its binary and its source.
func forEachRelease(t *testing.T, test func(t *testing.T, release string)) {
	list, err := os.ReadFile(filepath.Join(harness.Checkout, "scripts", "releases.txt"))
	check(t, err)
	commits := strings.Fields(string(list))
	if len(commits) == 0 {
		t.Fatal("scripts/releases.txt lists no release")
	}
	for _, commit := range commits {
		t.Run(commit, func(t *testing.T) {
			t.Parallel()
			test(t, testrig.Fetched(t, "release-"+commit))
		})
	}
}

// engine is a kind of database, and how it spells what the tests need.
type engine struct {
	name                    string
	open                    func(*testing.T) *testrig.Database
	timestamp, binary, uuid string
	// blob is the format of a binary literal from hexadecimal digits.
	blob string
	// A column of the type wide can hold tooWide, which the field of a record cannot.
	wide, tooWide string
}

func mysql() engine {
	return engine{
		name: "MySQL", open: func(t *testing.T) *testrig.Database { return testrig.MySQL(t) },
		timestamp: "DATETIME(6)", binary: "VARBINARY(16)", uuid: "CHAR(36)", blob: "X'%s'",
		wide: "BIGINT UNSIGNED", tooWide: "18446744073709551615",
	}
}

func mariadb() engine {
	e := mysql()
	e.name, e.uuid = "MariaDB", "UUID"
	e.open = func(t *testing.T) *testrig.Database { return testrig.MariaDB(t) }
	return e
}

func postgres() engine {
	return engine{
		name: "PostgreSQL", open: func(t *testing.T) *testrig.Database { return testrig.Postgres(t) },
		timestamp: "timestamp(6)", binary: "bytea", uuid: "uuid", blob: `'\x%s'`,
		wide: "numeric(5,1)", tooWide: "'NaN'",
	}
}

func sqlite() engine {
	return engine{
		name: "SQLite", open: func(t *testing.T) *testrig.Database { return testrig.SQLite(t) },
		timestamp: "TIMESTAMP", binary: "BLOB", uuid: "TEXT", blob: "X'%s'",
		wide: "REAL", tooWide: "1e300",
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
