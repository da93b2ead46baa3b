package conformance

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

func eachStatementSeesEarlierCommits(t *testing.T, f foreign) {
	table := f.create("t", "ID INT")
	rows := 0
	for _, level := range []string{"", "READ UNCOMMITTED", "READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"} {
		c := f.connect(dialect.Settings{Isolation: level})
		for range 3 {
			equal(t, "rows at "+level, c.values("SELECT COUNT(*) FROM "+table), []string{fmt.Sprint(rows)})
			// A result with no rows left may be closed before its end is seen.
			empty, err := c.Query(t.Context(), "SELECT * FROM "+table+" WHERE ID < 0")
			check(t, err)
			check(t, empty.Close())
			f.run("INSERT INTO " + table + " VALUES (1)")
			rows++
		}
	}
}

func onlyReadUncommittedShowsOpenRows(t *testing.T, f foreign) {
	table := f.create("t", "ID INT")
	dirty, clean := f.connect(dialect.Settings{Isolation: "READ UNCOMMITTED"}), f.connect(dialect.Settings{Isolation: "READ COMMITTED"})
	tx, err := f.Admin.BeginTx(t.Context(), nil)
	check(t, err)
	defer func() { check(t, tx.Rollback()) }()
	_, err = tx.Exec("INSERT INTO " + table + " VALUES (1)")
	check(t, err)
	sql := "SELECT ID FROM " + table
	// The others have no such level, and a stricter one stands in.
	readsDirty := f.is(derby, h2, sqlServer, db2)
	equal(t, "shown at READ UNCOMMITTED", len(dirty.values(sql)) == 1, readsDirty)

	ctx := t.Context()
	mayWait := f.is(derby, sqlServer, db2) // Their readers can wait for a writer's locks.
	if mayWait {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 300*time.Millisecond)
		defer cancel()
	}
	r, err := read(ctx, clean.Query, sql)
	if !errors.Is(err, context.DeadlineExceeded) {
		check(t, err)
	}
	equal(t, "rows at READ COMMITTED", len(r.rows), 0)
}

func snapshotIsolationIsSQLServersAlone(t *testing.T, f foreign) {
	settings := dialect.Settings{URL: f.URL, Isolation: dialect.Snapshot}
	switch {
	case f.is(sqlServer):
		check(t, f.connectError(settings))
	case f.is(h2AsSQLServer): // The profile allows it, but the driver lacks it.
		wantError(t, f.connectError(settings), permanent, "transaction.isolation.mode")
	default:
		_, problems := f.driver().Open(settings)
		wantError(t, problems.Err(), permanent, "only for SQL Server")
	}
}

func noLockIsHeldBetweenCalls(t *testing.T, f foreign) {
	name := f.create("t", "ID INT NOT NULL PRIMARY KEY", "1")
	c := f.connect(dialect.Settings{Isolation: "SERIALIZABLE"})
	table := c.listed(name)
	for i, call := range []func(){
		func() { c.query("SELECT * FROM " + name) },
		func() { c.query(c.db.Render(dialect.Select{From: name, OrderBy: []string{"ID"}, Limit: 1})) },
		func() { c.query(c.db.Render(dialect.Select{Verbatim: "SELECT * FROM " + name, NoRows: true})) },
		func() { c.listed(name) },
		func() { c.shape(table) },
		func() { c.declaration(table) },
		func() { c.cautions(table) },
		func() { c.clock() },
	} {
		call()
		f.run(fmt.Sprintf("ALTER TABLE %s ADD C%d INT", name, i))
		f.run(fmt.Sprintf("INSERT INTO %s (ID) VALUES (%d)", name, i+2))
		equal(t, fmt.Sprint("rows after call ", i), c.values("SELECT COUNT(*) FROM "+name), []string{fmt.Sprint(i + 2)})
	}
	f.run("DROP TABLE " + name)
}

func queryCannotWriteEvenAsTheOwner(t *testing.T, f foreign) {
	table := f.create("t", "ID INT", "1")
	c := f.asOwner().connect(dialect.Settings{})
	for _, attempt := range []string{
		"DELETE FROM @", "/* SELECT */ DROP TABLE @", "COMMIT", "", "SELECT ID FROM @; DELETE FROM @",
		"SELECT 1 DELETE FROM @", "SELECT 1DELETE FROM @", "SELECT ID FROM @ DELETE FROM @ COMMIT", "SELECT 1 TRUNCATE TABLE @",
		"WITH X AS (SELECT ID FROM @) DELETE FROM @", "SELECT * FROM OLD TABLE (DELETE FROM @)",
		"SELECT * FROM FINAL TABLE (INSERT INTO @ VALUES (2))", "SELECT * INTO @_COPY FROM @", "SELECT * FROM @ FOR UPDATE",
	} {
		sql := strings.ReplaceAll(attempt, "@", table)
		t.Log(sql)
		wantError(t, try(t.Context(), c.db, sql), permanent)
	}
	// No reading of the text could find these.
	switch {
	case f.is(given): // A test may make only tables and views there.
	case f.is(firebird):
		f.run("CREATE PROCEDURE WIPE RETURNS (N INT) AS BEGIN DELETE FROM " + table + "; N = 1; SUSPEND; END")
		defer f.run("DROP PROCEDURE WIPE")
		wantError(t, try(t.Context(), c.db, "SELECT * FROM WIPE"), permanent, "read-only")
	case f.is(h2): // It has no read-only transactions, so only the rollback undoes it.
		view := f.CreateView(t, "wipe", "SELECT ID FROM OLD TABLE (DELETE FROM "+table+")")
		equal(t, "deleted for a while", c.values("SELECT * FROM "+view), []string{"1"})
	}
	equal(t, "rows", f.ask("SELECT COUNT(*) FROM "+table), "1")
}

func (c client) cautions(tables ...dialect.Table) string {
	c.t.Helper()
	cautions, err := c.Conn.(dialect.Cautious).Cautions(c.t.Context(), tables)
	check(c.t, err)
	return strings.Join(cautions, "\n")
}

func onlyAnAccountThatCanWriteIsWarnedOf(t *testing.T, f foreign) {
	name := f.create("t", "ID INT")
	warned := func(who string, f foreign, want bool) {
		t.Helper()
		c := f.connect(dialect.Settings{})
		for about, cautions := range map[string]string{"a table": c.cautions(c.listed(name)), "a query": c.cautions()} {
			equal(t, who+" is warned of for "+about, strings.Contains(cautions, "the account can write"), want)
			equal(t, "the lookback is named for "+about, strings.Contains(cautions, "late.lookback.ms"), true)
		}
	}
	warned("the owner", f.asOwner(), true)
	if f.is(given) {
		return // It has no other account.
	}
	warned("the reader", f, false)
	f.run("GRANT DELETE ON " + name + " TO " + f.User)
	warned("a reader who may delete", f, true)
}
