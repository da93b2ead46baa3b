package sqltext

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

func syntaxes() (mysql, postgres, sqlite dialect.Syntax) {
	return dialect.Syntax{Quote: '`', BackslashEscapes: true, HashComments: true},
		dialect.Syntax{Quote: '"', FoldsToLower: true, DollarQuotes: true}, dialect.Syntax{Quote: '"', BracketNames: true}
}

type trimming struct {
	syntax dialect.Syntax
	// The query is kept followed by dropped.
	kept, dropped, refusal string
}

func trimmings() []trimming {
	mysql, postgres, sqlite := syntaxes()
	return []trimming{
		{mysql, "select 1", " ;; # done", ""},
		{mysql, "SELECT 2--1", " -- done", ""},
		{mysql, "SELECT 'a\\';', \"b;\", `c``;\\`", ";", ""},
		{mysql, "/* a /* b */ SELECT /*+ hint */ 1", "/* ; */", ""},
		{mysql, "SELECT * FROM a /*!80000 WHERE b */", ";", ""},
		{postgres, "WITH a AS (SELECT 1 # 2) TABLE a", "--done", ""},
		{postgres, `SELECT 'a\', E'b\';', $$;$$, $x$ $$; $x$, a$b$`, "; /* a /* b */ c */", ""},
		{postgres, "SELECT 1 -- one\r+ 2", ";", ""},
		{sqlite, "(SELECT [a;'b]) -- c\nUNION SELECT 'it''s'", ";\n", ""},
		{sqlite, "SELECT 1; SELECT 2", "", "more than one statement"},
		{sqlite, "SELECT 1) x, (SELECT 2", "", "no opening one"},
		{sqlite, "SELECT (1", "", "parenthesis is not closed"},
		{sqlite, "SELECT 1 /*/", "", "comment is not closed"},
		{mysql, `SELECT 'a\'`, "", "quotation mark ' is not closed"},
		{postgres, "SELECT $a$ $b$", "", "dollar-quoted"},
		{postgres, "/* SELECT */ DELETE FROM a", "", "must start with SELECT"},
		{postgres, "-- nothing", "", "must start with SELECT"},
	}
}

func TestQueriesLoseOnlyTheirClosingSemicolonsAndComments(t *testing.T) {
	for _, c := range trimmings() {
		text, err := Query(c.kept+c.dropped, c.syntax)
		if c.refusal == "" && (err != nil || text.SQL != c.kept) || c.refusal != "" && !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%q: got %q, %v", c.kept+c.dropped, text.SQL, err)
		}
	}
}

func TestLabelFindsAColumnByItsNameInsideTheQuery(t *testing.T) {
	_, postgres, _ := syntaxes()
	for _, c := range []struct{ query, column, want string }{
		{"SELECT * FROM orders o", "o.id", "id"},
		{"SELECT DISTINCT o.id AS order_id, p.id parcel FROM o, p", "O.ID", "order_id"},
		{"SELECT DISTINCT o.id AS order_id, p.id parcel FROM o, p", "p.id", "parcel"},
		{"SELECT DISTINCT ON (o.a, o.b) o.id AS n FROM o", "o.id", "n"},
		{`SELECT f(a, b), a IS DISTINCT FROM b, s.o."I d" AS "N" FROM s.o`, `o."I d"`, "N"},
		{"WITH w AS (SELECT id AS inner_id FROM a) SELECT id AS outer_id FROM w", "id", "outer_id"},
		{"SELECT 1.5, o.2fa AS code FROM o", "`o`.2fa", "code"},
		{"SELECT p.id FROM o, p", "o.id", "the query returns p.id, not o.id"},
	} {
		text, _ := Query(c.query, postgres)
		names, _ := Names(c.column, postgres)
		got, err := text.Label(names[0])
		if err != nil {
			got, _, _ = strings.Cut(err.Error(), ";")
		}
		if got != c.want {
			t.Errorf("%s in %s: got %s, want %s", c.column, c.query, got, c.want)
		}
	}
}

func TestOnlyAConditionOnTheClockCountsAsOne(t *testing.T) {
	_, _, sqlite := syntaxes()
	for query, want := range map[string]bool{
		"SELECT * FROM a WHERE at > now() - 1":               true,
		"SELECT * FROM a WHERE at > date('now', '-1 day')":   true,
		"SELECT * FROM a JOIN b ON b.at > CURRENT_DATE":      true,
		"SELECT a FROM b GROUP BY a HAVING max(at) > now()":  true,
		"SELECT now() FROM a WHERE b = 1 -- at < now()":      false,
		`SELECT * FROM a WHERE "now" = 1 AND c = 'sysdate' `: false,
	} {
		if text, _ := Query(query, sqlite); text.FiltersByClock() != want {
			t.Errorf("%s: want %v", query, want)
		}
	}
}

// FuzzWrapping checks that whatever is accepted stays inside the parentheses that it is put in, and
// that any name comes back from its quotes.
func FuzzWrapping(f *testing.F) {
	for _, c := range trimmings() {
		f.Add(c.kept + c.dropped)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		mysql, postgres, sqlite := syntaxes()
		for _, syntax := range []dialect.Syntax{mysql, postgres, sqlite} {
			names, err := Names(syntax.Name(sql)+"."+syntax.Name(sql)+",b", syntax)
			if err != nil || len(names) != 2 || !slices.Equal(names[0], []string{sql, sql}) {
				t.Fatalf("the name came back as %q, %v", names, err)
			}
			text, err := Fragment(sql, syntax)
			if err != nil {
				continue
			}
			_, _ = text.Label([]string{"a", "b"})
			text.FiltersByClock()
			wrapped, err := Fragment("("+text.SQL+") q", syntax)
			sameToken := func(a, b token) bool { return a.kind == b.kind && a.text == b.text }
			if n := len(text.tokens); err != nil || len(wrapped.tokens) != n+3 || !slices.EqualFunc(wrapped.tokens[1:n+1], text.tokens, sameToken) {
				t.Fatalf("wrapping %q gave %v, %v", text.SQL, wrapped.tokens, err)
			}
		}
	})
}
