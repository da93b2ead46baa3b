package core

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// createTables makes t00 and on, with generated ids and maintained timestamps.
func (e engine) createTables(t *testing.T, db *testrig.Database, count int) {
	id := "INT AUTO_INCREMENT"
	if e.name == postgres().name {
		id = "SERIAL"
	}
	var statements []string
	for i := range count {
		statements = append(statements, fmt.Sprintf("CREATE TABLE t%02d (id %s PRIMARY KEY, updated_at %s NOT NULL)", i, id, e.timestamp))
		if i%2 == 0 { // A mirror reads the others by their ids.
			statements = append(statements, fmt.Sprintf("CREATE INDEX by_time%02d ON t%02[1]d (updated_at, id)", i))
		}
	}
	db.Exec(t, strings.Join(statements, "; "))
}

// closingSQL returns the one block with which a report ends.
func closingSQL(t *testing.T, report string) string {
	t.Helper()
	const heading = "-- SQL for an administrator"
	equal(t, "blocks of SQL in:\n"+report, strings.Count(report, heading), 1)
	before, block, _ := strings.Cut(report, heading)
	lacks(t, before, "GRANT ", "CREATE INDEX", "ALTER TABLE")
	return regexp.MustCompile(`(?m)^--.*\n`).ReplaceAllString(heading+block, "")
}

func onServers(t *testing.T, test func(*testing.T, engine)) {
	t.Parallel()
	for _, e := range []engine{mysql(), postgres()} {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			test(t, e)
		})
	}
}

func wantOneScreen(t *testing.T, report string) {
	t.Helper()
	contains(t, report, "is valid: 40 table(s)")
	lines := strings.Count(report, "\n")
	t.Logf("%d lines:\n%s", lines, report)
	if lines > 60 {
		t.Error("the report has over 60 lines")
	}
}

func TestCheckOfFortyHealthyTablesFitsInSixtyLines(t *testing.T) {
	onServers(t, func(t *testing.T, e engine) {
		db := e.open(t)
		e.createTables(t, db, 40)
		connectors := []harness.Settings{byID(db), harness.Connector(db).With("mode", "auto")}
		worker := newSite(t, testrig.Kafka(t), harness.Registry(t)).workerFlag(t)
		wantOneScreen(t, check(t, connectors[1], worker).Stdout)
		var script string
		for _, c := range connectors {
			result := check(t, c)
			equal(t, "exit code of "+result.Stdout, result.Code, 0)
			wantOneScreen(t, result.Stdout)
			equal(t, "lines of tables", len(regexp.MustCompile(`(?m)^(ok|warning) +\S+\.t\d\d +-> `).FindAllString(result.Stdout, -1)), 40)
			contains(t, result.Stdout, "guarantee: ", "run the SQL below (all 40 tables)")
			equal(t, "exit code under --strict", check(t, c, "--strict").Code, 1)
			script += closingSQL(t, result.Stdout)
		}
		runScript(t, db, script)
		for _, c := range connectors {
			result := check(t, c, "--strict", "-v")
			equal(t, "exit code of "+result.Stdout, result.Code, 0)
			equal(t, "statements shown", strings.Count(result.Stdout, "\n  reads "), 40)
			lacks(t, result.Stdout, "SQL for an administrator")
		}
	})
}

func TestChecksSQLAddsTheIndexesThatItWarnsOf(t *testing.T) {
	onEveryEngine(t, func(t *testing.T, e engine) {
		db := e.open(t)
		db.Exec(t, strings.NewReplacer(`"`, e.quote, "{time}", e.timestamp).Replace(`
			CREATE TABLE "order" (id INTEGER NOT NULL PRIMARY KEY, item INT, "when" {time} NOT NULL); CREATE INDEX by_item ON "order" (item);
			INSERT INTO "order" VALUES (1, 1, '2024-03-01 00:00:00.000');
			CREATE TABLE fine (id INTEGER NOT NULL PRIMARY KEY, "when" {time} NOT NULL); CREATE INDEX by_time ON fine ("when", id)`))
		c := byID(db).With("mode", "timestamp+incrementing", "timestamp.column.name", "when")
		before := check(t, c).Stdout
		contains(t, before, "add one on (when, id)")
		script := closingSQL(t, before)
		lacks(t, script, "fine")
		runScript(t, db, script)
		lacks(t, check(t, c).Stdout, "no index", "SQL for an administrator")
	})
}

func TestCheckFailsForTablesThatWillAndAWorkerStillReadsTheOthers(t *testing.T) {
	onServers(t, func(t *testing.T, e engine) {
		db := e.orders(t, 2)
		for i := range 6 {
			db.Exec(t, fmt.Sprintf("CREATE TABLE unnumbered%d (code%[1]d INT PRIMARY KEY)", i))
		}
		result := check(t, byID(db))
		equal(t, "exit code", result.Code, 1)
		equal(t, "the order of the tables", regexp.MustCompile(`(?m)^(FAILS|warning|ok) `).FindAllString(result.Stdout, -1)[:6], strings.SplitAfter(strings.Repeat("FAILS ", 6), " ")[:6])
		equal(t, "mentions of the fault", strings.Count(result.Stdout, "has no column id"), 1)
		contains(t, result.Stdout, "and likewise for ", "unnumbered3 and 2 more", "is not valid: 7 table(s), of which 6 will fail, 1 error(s)")
		equal(t, "mentions under --verbose", strings.Count(check(t, byID(db), "--verbose").Stdout, "has no column id"), 6)

		var all struct {
			Valid      bool
			Connectors [1]struct {
				Failing []string `json:"failing_tables"`
			}
		}
		must(t, json.Unmarshal([]byte(check(t, byID(db), "--json").Stdout), &all))
		equal(t, "valid", all.Valid, false)
		equal(t, "failing tables", len(all.Connectors[0].Failing), 6)

		s, c := standalone(t), byID(db).With("table.include.list", ".*")
		s.Create(t, "orders", c)
		s.feed(t, c, "orders").awaitIDs(t, 1, 2)
	})
}

func TestARefusedTableIsBlamedOnTheAccountAndChecksSQLGrantsIt(t *testing.T) {
	onServers(t, func(t *testing.T, e engine) {
		db := e.orders(t, 1)
		e.createOrders(t, db, "secrets", 1)
		e.createOrders(t, db, "unwanted", 1)
		if e.name == postgres().name {
			db.Exec(t, "REVOKE ALL ON secrets, unwanted FROM "+db.User)
		} else {
			db.Exec(t, fmt.Sprintf("REVOKE ALL, GRANT OPTION FROM %[1]s; GRANT SELECT ON orders TO %[1]s; GRANT INSERT ON secrets TO %[1]s", db.User))
		}
		c := byID(db).With("table.exclude.list", ".*unwanted")
		result := check(t, c)
		equal(t, "exit code", result.Code, 1)
		contains(t, result.Stdout, "error: connection.user: ", "grant the account SELECT on it, or leave the table out with table.exclude.list")
		lacks(t, result.Stdout, "table.exclude.list: ")
		contains(t, check(t, byID(db).With("table.blacklist", "unwanted")).Stdout, "leave the table out with table.blacklist")

		s := standalone(t)
		s.Create(t, "orders", c)
		contains(t, s.awaitError(t, "orders", "denied"), "connection.user: ")

		script := closingSQL(t, result.Stdout)
		lacks(t, script, "unwanted", "DEFAULT PRIVILEGES")
		runScript(t, db, script)
		result = check(t, c, "--strict")
		equal(t, "exit code of "+result.Stdout, result.Code, 0)
	})
}

func TestCheckOnlyWarnsOfARowThatWouldBeSkipped(t *testing.T) {
	t.Parallel()
	db := postgres().orders(t, 1)
	db.Exec(t, "CREATE TABLE amounts (id INT PRIMARY KEY, amount NUMERIC(5,2)); INSERT INTO amounts VALUES (1, 'NaN')")
	equal(t, "exit code", check(t, byID(db)).Code, 1)
	result := check(t, byID(db).With("errors.tolerance", "all"))
	equal(t, "exit code of "+result.Stdout, result.Code, 0)
	contains(t, result.Stdout, "would be skipped under errors.tolerance=all")
}
