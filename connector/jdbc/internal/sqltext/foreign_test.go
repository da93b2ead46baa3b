package sqltext

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

var (
	anyVendor = dialect.Syntax{Quote: '"', Foreign: true}
	oracle    = dialect.Syntax{Quote: '"', Foreign: true, AlternativeQuotes: true}
	transact  = dialect.Syntax{Quote: '[', Foreign: true, BracketNames: true, TransactSQL: true}
)

func TestAForeignQueryCannotWriteOrGoOn(t *testing.T) {
	for syntax, c := range map[dialect.Syntax]struct{ refused, accepted []string }{
		transact: {
			refused: []string{"SELECT 1 DELETE FROM t", "SELECT 1DELETE FROM t", "SELECT 1.DELETE FROM t", "SELECT 1e0drop TABLE t", "SELECT 0xUPDATE t SET a = 1",
				"SELECT $1TRUNCATE TABLE t", "SELECT 1\u00a0DELETE\u2003t", "SELECT £1DELETE t", "SELECT 1 EXEC('x')", "SELECT 1 COMMIT", "SELECT * INTO u FROM t",
				"SELECT 1 SELECT 2", "SELECT NEXT VALUE FOR s", "SELECT * FROM OPENQUERY(other, 'x')", "SELECT 1 DISABLE TRIGGER ALL ON t", "SELECT 1 WAITFOR DELAY '1:00'", "SELECT 1 USE master", "SELECT [a]]'] DELETE t --'",
				"SELECT 1 /* /* */ ' */ DELETE t --'", "SELECT 1 --\r'\nDELETE t --'", "WITH c AS (SELECT 1 a) MERGE t USING c ON 1=1 WHEN MATCHED THEN DELETE"},
			accepted: []string{"SELECT [delete], \"set\", 'DROP; x', updated, créate FROM t WITH (NOLOCK)", "SELECT 1 UNION ALL SELECT (SELECT 2)",
				"WITH c AS (SELECT 1 a) SELECT * FROM c INNER MERGE JOIN d ON 1=1 OPTION (USE HINT ('X'))", "SELECT conversation FROM t /* /* DROP */ DROP */ -- x\r\n"},
		},
		anyVendor: {
			refused: []string{"SELECT * FROM OLD TABLE (DELETE FROM t)", "SELECT * FROM FINAL TABLE (INSERT INTO t VALUES (1))", "WITH c AS (SELECT 1) UPDATE t SET a = 1",
				"SELECT * FROM t FOR UPDATE", "SELECT 1; DROP TABLE t", `SELECT '\''; DROP TABLE t --'`, "SELECT $$'$$; DROP TABLE t --'", "SELECT 1 //'\n; DROP TABLE t --'",
				"SELECT `'`; DROP TABLE t --'", "SELECT 1 /* /* */ ' */; DROP TABLE t --'"},
			accepted: []string{`SELECT LISTAGG(a, ';'), INSERT(a, 1, 1, 'x'), t.update, "DELETE", call FROM t`, `SELECT '\' FROM t;`, `SELECT "a;--" FROM "#"`},
		},
		oracle: {refused: []string{"SELECT s.NEXTVAL FROM DUAL", "SELECT q'[']' FROM t FOR UPDATE --'"}, accepted: []string{"SELECT q'[it's; DELETE]', nq'!'!' FROM t"}},
	} {
		for _, sql := range c.refused {
			if _, err := Query(sql, syntax); err == nil {
				t.Errorf("%q is accepted", sql)
			}
		}
		for _, sql := range c.accepted {
			if _, err := Query(sql, syntax); err != nil {
				t.Errorf("%q: %v", sql, err)
			}
		}
	}
}

func TestAParameterComesOutAsItWentIn(t *testing.T) {
	const value = "it's \\ 100% {? a 'b'} ?;\x00\xff--\r"
	for _, syntax := range []dialect.Syntax{anyVendor, transact, {Quote: '`', Foreign: true, BackslashEscapes: true, HashComments: true}} {
		sql := "SELECT '{? text ''x''}', a ?? b FROM t WHERE a > " + dialect.Parameter(dialect.BoundText, value) + " AND 1 = 1"
		_, refused := Guard(sql, syntax)
		got, err := Unbind(sql, syntax, func(as dialect.Bound, value string) string { return fmt.Sprintf("<%s %s>", as, value) })
		if want := "SELECT '{? text ''x''}', a ?? b FROM t WHERE a > <text " + value + "> AND 1 = 1"; got != want || err != nil || refused != nil {
			t.Errorf("got %q, %v, %v", got, err, refused)
		}
	}
	if _, err := Unbind("SELECT * FROM t WHERE a = ?", anyVendor, nil); err == nil {
		t.Error("a user's parameter is accepted")
	}
}

func TestWhatCannotBeNestedIsHoisted(t *testing.T) {
	for query, want := range map[string]string{
		"WITH a AS (SELECT 1 x), b AS (SELECT 2 x) SELECT * FROM a":  "WITH a AS (SELECT 1 x), b AS (SELECT 2 x) SELECT * FROM (SELECT * FROM a) [q] WHERE x > 1",
		"SELECT RANK() OVER (ORDER BY y) x FROM t ORDER BY y":        "SELECT * FROM (SELECT RANK() OVER (ORDER BY y) x FROM t) [q] WHERE x > 1",
		"SELECT TOP 5 x FROM t ORDER BY y":                           "SELECT * FROM (SELECT TOP 5 x FROM t ORDER BY y) [q] WHERE x > 1",
		"SELECT x FROM t ORDER BY y OFFSET 5 ROWS":                   "SELECT * FROM (SELECT x FROM t ORDER BY y OFFSET 5 ROWS) [q] WHERE x > 1",
		"SELECT x FROM t ORDER BY y OPTION (MAXDOP 1)":               "SELECT * FROM (SELECT x FROM t) [q] WHERE x > 1 OPTION (MAXDOP 1)",
		"SELECT x FROM t FOR READ ONLY WITH UR":                      "SELECT * FROM (SELECT x FROM t) [q] WHERE x > 1 FOR READ ONLY WITH UR",
		"SELECT * FROM (WITH a AS (SELECT 1 x) SELECT x FROM a) [s]": "WITH a AS (SELECT 1 x) SELECT * FROM (SELECT * FROM (SELECT x FROM a) [s]) [q] WHERE x > 1",
	} {
		sql := "SELECT * FROM (" + query + ") [q] WHERE x > 1"
		if got := Hoist(sql, transact); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
		if got := Innermost(sql, transact); got != query && !strings.Contains(query, "[s]") {
			t.Errorf("the query within %s is %s", sql, got)
		}
	}
}

func TestALimitBeforeTheColumnsIsALimitToo(t *testing.T) {
	for _, c := range []struct {
		sql, unlimited string
		cut            Cut
	}{
		{"SELECT TOP 1000 * FROM t", "SELECT * FROM t", Uncut},
		{"SELECT DISTINCT TOP (10) WITH TIES t.id AS id FROM t ORDER BY t.id", "SELECT DISTINCT t.id AS id FROM t ORDER BY t.id", Uncut},
		{"SELECT * FROM (SELECT TOP(5) * FROM t) x", "SELECT * FROM (SELECT * FROM t) x", Uncut},
		{"SELECT FIRST 10 id FROM t", "SELECT id FROM t", Uncut},
		{"SELECT id FROM t ROWS 10", "SELECT id FROM t", Uncut},
		{"SELECT TOP 100 PERCENT * FROM t ORDER BY a", "", Uncut},
		{"SELECT id, (SELECT TOP 1 a FROM u ORDER BY b) a, top, first FROM t", "", Uncut},
		{"SELECT TOP 10 * FROM t ORDER BY price DESC", "", Chooses},
		{"SELECT FIRST 10 SKIP 5 id FROM t ORDER BY a", "", Chooses},
		{"SELECT * FROM t WHERE ROWNUM <= 10", "", Chooses},
		{"SELECT id FROM (SELECT TOP 10 id FROM t) x WHERE id > 0", "", Ends},
		{"SELECT TOP 10 id FROM t UNION ALL SELECT id FROM u", "", Ends},
	} {
		text, err := Query(c.sql, transact)
		if err != nil {
			t.Fatal(err)
		}
		text, was := text.Unlimit([]string{"id"})
		if was != (c.unlimited != "") || was && text.SQL != c.unlimited || text.Cut([]string{"id"}) != c.cut {
			t.Errorf("%s: became %s, with the cut %d", c.sql, text.SQL, text.Cut([]string{"id"}))
		}
	}
}
