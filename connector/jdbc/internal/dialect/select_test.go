package dialect

import "testing"

func TestASelectIsRenderedWithLimit(t *testing.T) {
	for want, s := range map[string]Select{
		"SELECT * FROM t": {From: "t"},
		"SELECT 1, 2":     {Columns: []string{"1", "2"}},
		"SELECT * FROM t WHERE a AND b ORDER BY x, y ASC":     {From: "t", Where: []string{"a", "b"}, OrderBy: []string{"x", "y"}},
		"SELECT * FROM t ORDER BY x DESC LIMIT 1":             {From: "t", OrderBy: []string{"x"}, Descending: true, Limit: 1},
		"SELECT * FROM t LIMIT 1 OFFSET 9":                    {From: "t", Limit: 1, Offset: 9},
		"SELECT * FROM t LIMIT 0":                             {From: "t", Limit: 5, NoRows: true},
		"SELECT * FROM t ORDER BY x ASC FOR SHARE":            {From: "t", OrderBy: []string{"x"}, Suffix: "FOR SHARE"},
		"WITH a AS (SELECT 1) SELECT * FROM a WHERE mine > 1": {Verbatim: "WITH a AS (SELECT 1) SELECT * FROM a", Suffix: "WHERE mine > 1"},
	} {
		if got := s.WithLimit(); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
