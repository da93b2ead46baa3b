package conformance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// wantRendered holds the first column of a statement's rows against some words. Both ways of running it must agree.
func (c client) wantRendered(s dialect.Select, want string) {
	c.t.Helper()
	sql := c.db.Render(s)
	page, err := read(c.t.Context(), c.Page, sql)
	if err != nil {
		c.t.Errorf("%s: %v", sql, err)
		return
	}
	equal(c.t, sql, c.values(sql), strings.Fields(want))
	equal(c.t, "rows in a page of "+sql, len(page.rows), len(strings.Fields(want)))
	equal(c.t, "first column of "+sql, page.columns[0].Name, "ID")
}

func (f foreign) fiveRows() string {
	return f.create("t", "ID INT NOT NULL PRIMARY KEY, N INT", "3, 1", "1, 0", "5, 1", "2, 0", "4, 1")
}

func renderedStatementsKeepTheirLimits(_ *testing.T, f foreign) {
	table := f.fiveRows()
	c := f.connect(dialect.Settings{})
	byID := []string{"ID"}
	for _, from := range []string{c.db.Syntax().Table(c.listed(table)), c.nested("SELECT ID, N FROM " + table)} {
		c.wantRendered(dialect.Select{From: from, OrderBy: byID}, "1 2 3 4 5")
		c.wantRendered(dialect.Select{From: from, OrderBy: byID, Limit: 2}, "1 2")
		c.wantRendered(dialect.Select{From: from, OrderBy: byID, Limit: 1 << 40}, "1 2 3 4 5")
		c.wantRendered(dialect.Select{From: from, OrderBy: []string{"N", "ID"}, Descending: true, Limit: 3}, "2 1 5")
		c.wantRendered(dialect.Select{Columns: byID, From: from, Where: []string{"N = 1", "ID < 5"}, OrderBy: byID, Limit: 9}, "3 4")
		c.wantRendered(dialect.Select{From: from, OrderBy: byID, Limit: 2, Offset: 1}, "2 3")
		c.wantRendered(dialect.Select{From: from, OrderBy: byID, Limit: 2, Offset: 4}, "5")
		c.wantRendered(dialect.Select{From: from, OrderBy: byID, Limit: 1, Offset: 5}, "")
		c.wantRendered(dialect.Select{From: from, NoRows: true}, "")
		c.wantRendered(dialect.Select{From: from, Suffix: "ORDER BY ID DESC"}, "5 4 3 2 1")
		c.wantRendered(dialect.Select{From: from, Suffix: "ORDER BY ID DESC", Limit: 2}, "5 4")
		c.wantRendered(dialect.Select{From: from, Suffix: "WHERE N = 1", NoRows: true}, "")
	}
	verbatim := "SELECT ID FROM " + table + " WHERE N = 1 ORDER BY ID"
	c.wantRendered(dialect.Select{Verbatim: verbatim}, "3 4 5")
	c.wantRendered(dialect.Select{Verbatim: verbatim, Limit: 1}, "3")
	c.wantRendered(dialect.Select{Verbatim: verbatim, NoRows: true}, "")
}

// SQL Server, Db2 and Derby allow some of these only in the outermost statement.
func nestedQueryMayHaveClausesOfItsOwn(_ *testing.T, f foreign) {
	table := f.fiveRows()
	queries := []string{"SELECT ID FROM %s WHERE N = 1 ORDER BY ID DESC", "SELECT ID FROM %s WHERE ID = 3 UNION SELECT ID FROM %[1]s WHERE ID > 3"}
	if !f.is(derby) { // It has no WITH.
		queries = append(queries, "WITH W AS (SELECT ID FROM %s WHERE N = 1) SELECT ID FROM W",
			"WITH W (ID) AS (SELECT ID FROM %s), X AS (SELECT ID FROM W WHERE ID > 2) SELECT ID FROM X ORDER BY ID")
	}
	if f.is(sqlServer, h2AsSQLServer) {
		queries = append(queries, "SELECT TOP 3 ID FROM %s ORDER BY ID DESC")
	} else {
		queries = append(queries, "SELECT ID FROM %s ORDER BY ID DESC FETCH FIRST 3 ROWS ONLY")
	}
	switch {
	case f.is(sqlServer):
		queries = append(queries, "SELECT ID FROM %s WITH (NOLOCK) WHERE N = 1 OPTION (MAXDOP 1)")
	case f.is(db2, h2AsDb2, derby):
		queries = append(queries, "SELECT ID FROM %s WHERE N = 1 FOR READ ONLY WITH CS")
	}
	c := f.connect(dialect.Settings{})
	for _, query := range queries {
		from := c.nested(fmt.Sprintf(query, table))
		after := "ID > " + dialect.Parameter(dialect.BoundInteger, "3")
		c.wantRendered(dialect.Select{From: from, OrderBy: []string{"ID"}}, "3 4 5")
		c.wantRendered(dialect.Select{From: from, Where: []string{after}, OrderBy: []string{"ID"}, Limit: 1}, "4")
		c.wantRendered(dialect.Select{From: from, NoRows: true}, "")
	}
}

func whatJDBCCannotShowIsNotClaimed(t *testing.T, f foreign) {
	table := f.fiveRows()
	c := f.connect(dialect.Settings{})
	equal(t, "activity", c.activity(), dialect.Activity{Blind: true})
	mayHave, err := c.Peek(t.Context(), []string{c.db.Render(dialect.Select{From: table, Limit: 1})})
	check(t, err)
	equal(t, "may have a row", mayHave, true)
	hash, err := c.RowHash(t.Context(), c.query("SELECT * FROM "+table).columns)
	check(t, err)
	equal(t, "hash", hash, "")
	visibility, err := c.SelectVisibility(t.Context(), table)
	check(t, err)
	equal(t, "visibility", visibility, "")
	numbering, err := c.Numbering(t.Context(), dialect.IDColumn{From: table, Table: c.listed(table), Name: "ID"})
	check(t, err)
	equal(t, "numbering", numbering, dialect.Numbering{})
}
