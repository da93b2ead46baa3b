package conformance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

func onSQLite(t *testing.T, test func(*testing.T, subject)) { on(t, []string{sqLite}, test) }

func TestSQLiteAxisSuitsWhateverTheColumnHolds(t *testing.T) {
	onSQLite(t, func(t *testing.T, s subject) {
		var none dialect.Settings
		wantAxis(t, s.checkAxis(none, "a DATETIME", "-1", "0", "1577872800123"), time.Millisecond, true, true)
		wantAxis(t, s.checkAxis(dialect.Settings{URL: "date_precision=seconds&date_class=TEXT"}, "a INTEGER", "5", "1577872800"), time.Second, true, true)
		wantAxis(t, s.checkAxis(none, "a DATETIME", "'2020-01-01 10:00:00+00:00'", "'2020-01-01 10:00:01+00:00'"), time.Second, true, true)
		for declared, rows := range map[string][]string{
			"a TIMESTAMP": {"1000", "'2020-01-01'", "'2020-01-01T01:00'", "'2020-01-01 09:00:00+05:30'", "julianday('2020-01-01 12:00')", "'2020-01-01 13:00:00.5'"},
			"a DATETIME":  {"'2020-01-01 10:00:00.000'", "'2020-01-01 10:00:00'", "'2020-01-01 10:00:00.25'"},
			"a TEXT":      {"'2020-01-01 10:00:00.000000900'", "'2020-01-01 10:00:00.000000100'"},
			"a REAL":      {"julianday('2020-01-01 10:00:00.123')", "julianday('2020-01-01 12:00')"},
			"a NUMERIC":   {"julianday('2020-01-01 10:00:00.123')", "1600000000000"},
			"a":           nil,
		} {
			wantAxis(t, s.checkAxis(none, declared, rows...), time.Microsecond, false, true)
		}
	})
}

func TestSQLiteTextAxisSurvivesLongerFractions(t *testing.T) {
	onSQLite(t, func(t *testing.T, s subject) {
		s.run("CREATE TABLE t (a DATETIME); INSERT INTO t VALUES ('1970-01-01 00:00:01')")
		c := s.connect(dialect.Settings{})
		axis, err := c.Axis(t.Context(), "t", c.query("SELECT a FROM t").columns, []string{"a"})
		check(t, err)
		s.run("INSERT INTO t VALUES ('1970-01-01 00:00:01.000'), ('1970-01-01 00:00:01.250')")
		equal(t, "no later", c.values("SELECT rowid FROM t WHERE "+axis.Compare(dialect.AtMost, 1e6)), []string{"1", "2"})
		equal(t, "strays", c.values("SELECT rowid FROM t WHERE "+strings.Join(axis.Strays(0), " OR ")), []string{"2", "3"})
		equal(t, "later", c.values("SELECT rowid FROM t WHERE "+axis.Compare(dialect.Greater, 1e6)), []string{"3"})
	})
}

func TestSQLiteAxisFailsRatherThanHideARowThatHoldsNoTime(t *testing.T) {
	onSQLite(t, func(t *testing.T, s subject) {
		s.run("CREATE TABLE t (a TIMESTAMP)")
		c := s.connect(dialect.Settings{})
		axis, err := c.Axis(t.Context(), "t", c.query("SELECT a FROM t").columns, []string{"a"})
		check(t, err)
		s.run("INSERT INTO t VALUES ('01/02/2020')")
		_, err = read(t.Context(), c.Query, "SELECT a FROM t WHERE "+axis.Compare(dialect.Greater, 0))
		wantError(t, err, permanent, "01/02/2020")
	})
}

func TestSQLiteIntegersWidenOnceAndForAll(t *testing.T) {
	onSQLite(t, func(t *testing.T, s subject) {
		s.run("CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER); INSERT INTO t VALUES (1, 1)")
		c := s.connect(dialect.Settings{})
		kinds := func(c client, where string) string {
			r := c.query("SELECT id, n AS renamed, n + 0 AS sum FROM t WHERE " + where)
			return describe(r.columns[0]) + " " + describe(r.columns[1]) + " " + describe(r.columns[2])
		}
		equal(t, "while all fit", kinds(c, "id > 0"), "Int32 Int32 Int32")
		s.run("INSERT INTO t VALUES (2, 2), (3, 5000000000), (4, 4)")
		equal(t, "with a wide value after the first row", kinds(c, "id > 1"), "Int32 Int64 Int64")
		equal(t, "later, on another connection", kinds(connect(t, c.db), "id > 3"), "Int32 Int64 Int64")
		equal(t, "after a restart", kinds(s.connect(dialect.Settings{}), "id > 3"), "Int32 Int64 Int32")
		s.run("DELETE FROM t WHERE id = 3")
		equal(t, "once the value is gone", kinds(c, "id > 0"), "Int32 Int64 Int64")
	})
}

func TestSQLiteExpressionsOfDifferentTablesKeepTheirOwnKinds(t *testing.T) {
	onSQLite(t, func(t *testing.T, s subject) {
		s.run("CREATE TABLE t (a TEXT); CREATE TABLE u (a INT); INSERT INTO t VALUES ('x'); INSERT INTO u VALUES (1)")
		c := s.connect(dialect.Settings{})
		equal(t, "of text", describe(c.query("SELECT max(a) FROM t").columns[0]), "Text")
		equal(t, "of integers", describe(c.query("SELECT max(a) FROM u; -- the end").columns[0]), "Int32")
	})
}

func TestSQLiteFilesAreNeitherMadeNorMistaken(t *testing.T) {
	onSQLite(t, func(t *testing.T, s subject) {
		path := filepath.Join(t.TempDir(), "a b%#.db")
		settings := dialect.Settings{URL: "jdbc:sqlite:" + path + "?open_mode=6&mode=rwc"}
		wantError(t, s.connectError(settings), permanent, path, "no such file")
		if _, err := os.Stat(path); err == nil {
			t.Error("the file was made")
		}
		check(t, os.WriteFile(path, []byte("This is a letter, and long enough to have a header."), 0o600))
		wantError(t, s.connectError(settings), permanent, "not a database")

		replace := func(value string) {
			s.run("DROP TABLE IF EXISTS t; CREATE TABLE t AS SELECT " + value + "; VACUUM INTO '" + path + ".new'")
			check(t, os.Rename(path+".new", path))
		}
		replace("1")
		c := s.connect(settings)
		replace("2")
		_, err := c.Query(t.Context(), "SELECT * FROM t")
		wantError(t, err, retriable, "replaced")
		equal(t, "anew", connect(t, c.db).values("SELECT * FROM t"), []string{"2"})
	})
}

func TestSQLiteWaitsForAWriterOnlySoLong(t *testing.T) {
	onSQLite(t, func(t *testing.T, s subject) {
		s.Admin.SetMaxOpenConns(1)
		s.run("PRAGMA journal_mode = DELETE; CREATE TABLE t (id INT)")
		c := s.connect(dialect.Settings{URL: "busy_timeout=1"})
		s.run("BEGIN EXCLUSIVE; INSERT INTO t VALUES (1)")
		_, err := c.Query(t.Context(), "SELECT * FROM t")
		wantError(t, err, retriable, "locked")
		s.run("COMMIT")
		equal(t, "afterwards", c.values("SELECT * FROM t"), []string{"1"})
		equal(t, "activity", c.activity(), dialect.Activity{Primary: true})
	})
}
