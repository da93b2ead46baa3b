// Package log tests capture=log, on servers of its own whose logs name rows.
package log

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// engine is a kind of server. Tests that leave its log and its settings alone share one.
type engine struct {
	name   string
	shared *testrig.Lazy
	start  func(testing.TB, ...testrig.Option) *testrig.DatabaseServer
}

var (
	mysql    = engine{"MySQL", &testrig.Lazy{Launch: testrig.LaunchMySQL, Options: testrig.LogOptions("MySQL")}, testrig.StartMySQL}
	noGTIDs  = engine{"MySQL without GTIDs", &testrig.Lazy{Launch: testrig.LaunchMySQL, Options: append(testrig.LogOptions("MySQL"), testrig.WithoutGTIDs())}, testrig.StartMySQL}
	mariaDB  = engine{"MariaDB", &testrig.Lazy{Launch: testrig.LaunchMariaDB, Options: testrig.LogOptions("MariaDB")}, testrig.StartMariaDB}
	postgres = engine{"PostgreSQL", &testrig.Lazy{Launch: testrig.LaunchPostgres, Options: testrig.LogOptions("PostgreSQL")}, testrig.StartPostgres}

	mysqlish = []engine{noGTIDs, mariaDB}
	three    = []engine{mysql, mariaDB, postgres}
	all      = []engine{mysql, noGTIDs, mariaDB, postgres}
)

func TestMain(m *testing.M) {
	code := harness.Main(m)
	var err error
	for _, e := range all {
		err = errors.Join(err, e.shared.Close())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func on(t *testing.T, engines []engine, test func(*testing.T, engine)) {
	t.Parallel()
	for _, e := range engines {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			test(t, e)
		})
	}
}

func (e engine) isPostgres() bool { return e.name == postgres.name }

// pick returns one of the spellings of MySQL, MariaDB and PostgreSQL.
func (e engine) pick(ofMySQL, ofMariaDB, ofPostgres string) string {
	return map[string]string{mysql.name: ofMySQL, noGTIDs.name: ofMySQL, mariaDB.name: ofMariaDB, postgres.name: ofPostgres}[e.name]
}

// private starts a server for one test.
func (e engine) private(t *testing.T, more ...testrig.Option) *testrig.DatabaseServer {
	return e.start(t, slices.Concat(e.shared.Options, more)...)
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
