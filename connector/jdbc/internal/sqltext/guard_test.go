package sqltext

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

func rules() map[string]dialect.Syntax {
	mysql, postgres, sqlite := syntaxes()
	ansi := mysql
	ansi.Quote = '"'
	return map[string]dialect.Syntax{"mysql": mysql, "ansi": ansi, "postgres": postgres, "sqlite": sqlite}
}

// examples holds the rules' name, a statement, and a part of its error or "".
func examples() [][3]string {
	return [][3]string{
		{"mysql", "# note\n(select 'a;\\'; into', `into`, t.into FROM t); -- end", ""},
		{"mysql", "SELECT /*!40001 SQL_NO_CACHE */ 1", ""},
		{"mysql", "SELECT 1--1 INTO @v", "cannot write"},
		{"mysql", "SELECT 1.INTO @v", "cannot write"},
		{"mysql", "SELECT 1e0into @v", "cannot write"},
		{"mysql", "SELECT 1.e0into @v", "cannot write"},
		{"mysql", "SELECT .5into @v", "cannot write"},
		{"mysql", "SELECT 2fa.into FROM 2fa", ""},
		{"mysql", "SELECT 1 /*!50000INTO*/ @v", "cannot write"},
		{"mysql", "SELECT /*! 1 */* 2 INTO @v -- */", "cannot write"},
		{"mysql", "SELECT 1 --\x7f '\nINTO @v -- '", "cannot write"},
		{"mysql", `SELECT \NINTO @v`, "cannot write"},
		{"mysql", "SELECT 1 /*M!100000 INTO */ @v", "cannot write"},
		{"mysql", "SELECT 1 /*!99999 ' */ INTO @v -- '", "only keywords"},
		{"mysql", "/*! DELETE FROM t WHERE id IN */ (SELECT 1)", "only a query"},
		{"mysql", `SELECT "a\" INTO @v -- "`, ""},
		{"ansi", `SELECT "a\" INTO @v -- "`, "cannot write"},
		{"postgres", `/* a /* b */ ; */ WITH x AS (SELECT $a$;$$;$a$, E'\';') TABLE x;;`, ""},
		{"postgres", `SELECT '\'; COMMIT`, "one statement"},
		{"postgres", "SELECT 1 ` 2; COMMIT -- `", "one statement"},
		{"postgres", "-- a\rCOPY (\nSELECT 1) TO STDOUT", "only a query"},
		{"sqlite", "VALUES ([a;b]) /* open", ""},
		{"sqlite", "SELECT 1; SELECT 2", "one statement"},
		{"sqlite", "SELECT 1\x00; DROP TABLE t", "NUL"},
		{"sqlite", " -- nothing", "only a query"},
	}
}

func TestGuardAcceptsOnlyOneQuery(t *testing.T) {
	for _, e := range examples() {
		if _, err := Guard(e[1], rules()[e[0]]); (err == nil) != (e[2] == "") || (err != nil && !strings.Contains(err.Error(), e[2])) {
			t.Errorf("%s: %q: %v; want %q", e[0], e[1], err, e[2])
		}
	}
}

func FuzzGuard(f *testing.F) {
	for _, e := range examples() {
		f.Add(e[1])
	}
	f.Fuzz(func(t *testing.T, sql string) {
		for name, r := range rules() {
			s, err := Guard(sql, r)
			if err != nil || (r.HashComments && strings.Contains(sql, "!")) { // Trimming may cut a /*! comment short.
				continue
			}
			again, err := Guard(s.SQL, r)
			if err != nil || again.SQL != s.SQL || !strings.HasPrefix(sql, s.SQL) || len(again.Names()) != len(s.Names()) {
				t.Fatalf("%s: %q is trimmed to %q, then %q, %v", name, sql, s.SQL, again.SQL, err)
			}
		}
	})
}
