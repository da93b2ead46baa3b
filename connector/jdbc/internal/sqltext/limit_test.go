package sqltext

import (
	"cmp"
	"testing"
)

func TestOnlyALimitThatSizesABatchIsDropped(t *testing.T) {
	_, postgres, _ := syntaxes()
	cursor := []string{"ts", "id"}
	for _, c := range []struct {
		query, dropped string
		cut            Cut
	}{
		{"SELECT * FROM t ORDER BY id LIMIT 2", "SELECT * FROM t ORDER BY id", Uncut},
		{"SELECT * FROM t -- all\nLIMIT 0, 2", "SELECT * FROM t", Uncut},
		{"SELECT o.k AS id FROM o ORDER BY o.k ASC NULLS LAST, x DESC LIMIT 2 OFFSET 0", "SELECT o.k AS id FROM o ORDER BY o.k ASC NULLS LAST, x DESC", Uncut},
		{"SELECT a, ts FROM t ORDER BY 2 FETCH FIRST 9 ROWS WITH TIES", "SELECT a, ts FROM t ORDER BY 2", Uncut},
		{"(SELECT * FROM t LIMIT 1)", "(SELECT * FROM t)", Uncut},
		{"SELECT * FROM (SELECT * FROM t ORDER BY ts LIMIT 5) AS x", "SELECT * FROM (SELECT * FROM t ORDER BY ts) AS x", Uncut},
		{"SELECT id FROM a UNION ALL SELECT id FROM b LIMIT 5", "SELECT id FROM a UNION ALL SELECT id FROM b", Uncut},
		{"SELECT * FROM (SELECT * FROM t LIMIT 5) x WHERE a LIMIT 3", "SELECT * FROM (SELECT * FROM t LIMIT 5) x WHERE a", Ends},

		{"SELECT * FROM t ORDER BY id LIMIT 2 OFFSET 1", "", Ends},
		{"SELECT * FROM t ORDER BY id LIMIT 1, 2", "", Ends},
		{"WITH a AS (SELECT * FROM t ORDER BY id LIMIT 5) SELECT * FROM a", "", Ends},
		{"SELECT * FROM u, (SELECT * FROM t LIMIT 5) x", "", Ends},
		{"SELECT * FROM u WHERE id IN (SELECT id FROM t LIMIT 5)", "", Ends},
		{"(SELECT id FROM a LIMIT 5) UNION (SELECT id FROM b)", "", Ends},

		{"SELECT * FROM t ORDER BY id DESC LIMIT 2", "", Chooses},
		{"SELECT * FROM t ORDER BY score LIMIT 2", "", Chooses},
		{"SELECT * FROM t ORDER BY id OFFSET 5 ROWS", "", Chooses},

		{"SELECT id, (SELECT x FROM u WHERE u.id = t.id ORDER BY ts LIMIT 1) FROM t", "", Uncut},
		{"SELECT * FROM t, LATERAL (SELECT * FROM u LIMIT 3) l WHERE EXISTS (SELECT 1 FROM v LIMIT 2)", "", Uncut},
		{"SELECT * FROM t JOIN (SELECT rate FROM settings LIMIT 1) s ON true", "", Uncut},
		{"SELECT * FROM (SELECT * FROM t LIMIT 18446744073709551615) x WHERE a", "", Uncut},
		{`SELECT t.limit, offset, 'LIMIT 1', "limit", a AS limit FROM t /* LIMIT 2 */ LIMIT ALL`, "", Uncut},
		{"SELECT 1 ORDER BY LIMIT 1", "", Chooses},
	} {
		text, err := Query(c.query, postgres)
		if err != nil {
			t.Fatal(err)
		}
		text, dropped := text.Unlimit(cursor)
		if want := cmp.Or(c.dropped, c.query); text.SQL != want || dropped != (c.dropped != "") || text.Cut(cursor) != c.cut {
			t.Errorf("%s: got %q and cut %d, want %q and %d", c.query, text.SQL, text.Cut(cursor), want, c.cut)
		}
	}
}

func TestAQueryWithoutLimitsKeepsItsLookups(t *testing.T) {
	_, postgres, _ := syntaxes()
	for query, want := range map[string]string{
		"SELECT * FROM (SELECT * FROM t ORDER BY a LIMIT 5) x ORDER BY b LIMIT 1 OFFSET 2": "SELECT * FROM (SELECT * FROM t ORDER BY a) x ORDER BY b",
		"SELECT * FROM t, (SELECT rate FROM rates ORDER BY day DESC LIMIT 1) r":            "",
	} {
		text, err := Query(query, postgres)
		if got := text.WithoutLimits(); err != nil || got != want {
			t.Errorf("%s: got %q and %v, want %q", query, got, err, want)
		}
	}
}

func FuzzLimitsAreFoundInAnyText(f *testing.F) {
	_, postgres, _ := syntaxes()
	for _, seed := range []string{"ORDER LIMIT 1", "ORDER BY , LIMIT ()", "() LIMIT", "(LIMIT 1)", "ORDER BY 1 OFFSET 1 FETCH NEXT", "SELECT * FROM (a LIMIT 1 , ) x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		text, err := Fragment(sql, postgres)
		if err != nil {
			return
		}
		text, _ = text.Unlimit([]string{"id"})
		text.Cut([]string{"id"})
		text.WithoutLimits()
		if _, err := Fragment(text.SQL, postgres); err != nil {
			t.Errorf("%q became %q: %v", sql, text.SQL, err)
		}
	})
}
