package core

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// command runs one against the site's worker, and returns all that it printed.
func (s *site) command(t *testing.T, code int, args ...string) string {
	t.Helper()
	result := harness.Run(t, append(args, "--url", s.URL)...)
	if result.Code != code {
		t.Fatalf("%q exited with %d, want %d:\n%s%s", args, result.Code, code, result.Stdout, result.Stderr)
	}
	return result.Stdout + result.Stderr
}

func TestApplyCreatesUpdatesOrLeavesAloneAndShowsNoSecret(t *testing.T) {
	t.Parallel()
	s, db := distributed(t), postgres().orders(t, 2)
	c := byID(db)
	file := connectorFile(t, "shop", c)
	equal(t, "the output", s.command(t, 0, "apply", file), "shop: created\n")
	s.feed(t, c, "orders").awaitIDs(t, 1, 2)
	equal(t, "the output", s.command(t, 0, "apply", file), "shop: unchanged\n")

	moved := c.With("topic.prefix", harness.Unique("moved"), "batch.max.rows", "7")
	wrong := connectorFile(t, "wrong", c.With("connection.password", "not-the-secret"))
	printed := s.command(t, 1, "apply", wrong, connectorFile(t, "shop", moved))
	contains(t, printed, "shop: updated batch.max.rows, topic.prefix\n", wrong+" was not applied", "connection.password")
	lacks(t, printed, "not-the-secret", db.Password)
	contains(t, s.Call(t, http.StatusOK, "GET", "/connectors/shop/config", nil).Body, moved["topic.prefix"])

	other := connectorFile(t, "other", c)
	contains(t, s.command(t, 2, "apply", other, file, connectorFile(t, "shop", moved)), "both name the connector shop")
	contains(t, s.command(t, 2, "apply", other, "absent.json"), "absent.json")
	equal(t, "the connectors", strings.TrimSpace(s.Call(t, http.StatusOK, "GET", "/connectors", nil).Body), `["shop"]`)
}

func TestPauseResumeAndRestartReturnOnceTheTasksHaveObeyed(t *testing.T) {
	t.Parallel()
	s, db := distributed(t), postgres().orders(t, 1)
	db.Exec(t, "ALTER TABLE orders ADD reading NUMERIC(10,2)")
	c := byID(db)
	s.Create(t, "shop", c)
	orders := s.feed(t, c, "orders")
	orders.awaitIDs(t, 1)
	contains(t, s.command(t, 3, "pause", "shop", "shpo"), `no connector named "shpo"; it has shop`)
	equal(t, "the state", s.Status(t, "shop").Connector.State, "RUNNING")

	equal(t, "the output", s.command(t, 0, "pause", "shop"), "shop: paused\n")
	equal(t, "the task's state", s.Status(t, "shop").Tasks[0].State, "PAUSED")
	contains(t, s.command(t, 3, "restart", "shop"), "PAUSED", "tidemark resume")
	equal(t, "the output", s.command(t, 0, "resume", "shop"), "shop: resumed\n")
	equal(t, "the task's state", s.Status(t, "shop").Tasks[0].State, "RUNNING")
	equal(t, "the output", s.command(t, 0, "restart", "shop", "--failed"), "shop: nothing has failed\n")

	db.Exec(t, "CREATE TEMPORARY TABLE o AS SELECT * FROM orders; UPDATE o SET id = 2, reading = 'NaN'; INSERT INTO orders SELECT * FROM o")
	s.AwaitTasks(t, "shop", 1, "FAILED")
	contains(t, s.command(t, 1, "status"), "tidemark restart shop --failed --url "+s.URL+"\n")
	s.command(t, 0, "pause", "shop")
	contains(t, s.command(t, 1, "status"), "PAUSED", "it had failed before the pause", "NaN")
	contains(t, s.command(t, 1, "resume", "shop"), "shop: resumed, but", "NaN")
	contains(t, s.command(t, 1, "restart", "shop", "--failed"), "shop: restarted, but", "NaN")
	db.Exec(t, "UPDATE orders SET reading = 1")
	equal(t, "the output", s.command(t, 0, "restart", "shop", "--failed"), "shop: restarted\n")
	equal(t, "the task's state", s.Status(t, "shop").Tasks[0].State, "RUNNING")
	orders.awaitIDs(t, 1, 2)
}

func TestDeleteSaysWhatIsLeftAndRemovesOnlyItsOwnLedger(t *testing.T) {
	t.Parallel()
	s, db := distributed(t, "ledger.cache.dir", t.TempDir()), postgres().orders(t, 2)
	c := byID(db).With("reconcile.interval.ms", "60000", "message.key", "primary", "deletes", "tombstone")
	ledger, data := s.Settings["offset.storage.topic"]+"-ledger-shop", c["topic.prefix"]+"orders"
	admin := harness.Admin(t, testrig.Kafka(t))
	exists := func(topic string) bool {
		topics, err := admin.ListTopics(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return topics.Has(topic)
	}
	begin := func(name string, settings harness.Settings) {
		s.Create(t, name, settings)
		s.AwaitPoll(t, name)
	}

	begin("shop", c)
	contains(t, s.command(t, 0, "delete", "shop"), "shop: deleted. It leaves behind:", data, "offsets", "the topic "+ledger)
	equal(t, "whether the ledger exists", exists(ledger), true)

	// A ledger may be left from earlier settings, and be another connector's by now.
	begin("shop", byID(db))
	begin("heir", c.With("ledger.topic", ledger))
	contains(t, s.command(t, 3, "delete", "shop", "--ledger"), "nothing was deleted: connector heir")
	contains(t, s.command(t, 3, "delete", "heir", "--ledger"), "nothing was deleted", "ledger.topic")
	s.command(t, 0, "delete", "heir")
	equal(t, "whether the ledger exists", exists(ledger), true)

	contains(t, s.command(t, 0, "delete", "shop", "--ledger"), "with its ledger topic "+ledger)
	testrig.Eventually(t, "the ledger to go", func() bool { return !exists(ledger) })
	equal(t, "whether the data topic exists", exists(data), true)

	begin("plain", byID(db))
	lacks(t, s.command(t, 0, "delete", "plain", "--ledger"), "ledger")
	contains(t, s.command(t, 3, "delete", "plain"), "it has none")
}

func TestDeleteKeepsALedgerThatCannotBeBuiltAgainOrMayBeAnotherWorkers(t *testing.T) {
	t.Parallel()
	db, name := postgres().orders(t, 2), harness.Unique("shop")
	first, second := standalone(t, "ledger.cache.dir", t.TempDir()), standalone(t)
	first.Create(t, name, byID(db).With("reconcile.interval.ms", "60000", "message.key", "primary", "changes.format", "versioned"))
	second.Create(t, name, byID(db))
	first.AwaitPoll(t, name)
	lacks(t, second.command(t, 0, "delete", name, "--ledger"), "ledger")
	contains(t, first.command(t, 3, "delete", name, "--ledger"), "nothing was deleted", "changes.format")
	contains(t, first.command(t, 0, "delete", name), "the topic tidemark-ledger-"+name)
}

func TestStatusSaysWhatThePageDoesOfATableThatIsPolledButNotComplete(t *testing.T) {
	t.Parallel()
	s, db := standalone(t), postgres().orders(t, 1)
	s.Create(t, "guarded", byID(db))
	s.Create(t, "unguarded", byID(db).With("late.lookback.ms", "0"))
	s.AwaitPoll(t, "guarded")
	s.AwaitPoll(t, "unguarded")
	printed := s.command(t, 0, "status")
	contains(t, printed, "2 connectors, 2 tables: 1 unguarded, 1 healthy\n\nunguarded: RUNNING", "POLLING, unguarded", "are lost unnoticed")
}

func TestAuditTakesARunningConnectorsName(t *testing.T) {
	t.Parallel()
	s, db := distributed(t), postgres().orders(t, 2)
	c := byID(db).With("message.key", "primary")
	s.Create(t, "shop", c)
	s.feed(t, c, "orders").awaitIDs(t, 1, 2)
	worker := harness.WriteFile(t, "worker.properties", s.Settings.Properties())
	contains(t, s.command(t, 0, "audit", "shop", "--worker", worker), "1 table(s) equal")
	patterns := c.With("table.include.list", `.*orders,archive_.*`, "topic.prefix", harness.Unique("patterns"))
	s.Create(t, "patterns", patterns)
	s.feed(t, patterns, "orders").awaitIDs(t, 1, 2)
	s.awaitMissing(t, "patterns", "archive_.*")
	contains(t, s.command(t, 0, "audit", "patterns", "--worker", worker), "1 table(s) equal, 0 different, 0 undecided")
	query := byID(db).With("query", "SELECT * FROM orders", "message.key", "id")
	s.Create(t, "query", query)
	s.feed(t, query, "").awaitIDs(t, 1, 2)
	contains(t, s.command(t, 0, "audit", "query", "--worker", worker), "1 table(s) equal")
	db.Exec(t, "DELETE FROM orders WHERE id = 1")
	contains(t, s.command(t, 1, "audit", "shop", "--worker", worker), "extra", "1 different")
	contains(t, s.command(t, 2, "audit", "shpo", "--worker", worker), `no connector named "shpo"`)
	contains(t, harness.Run(t, "audit", "absent.json", "--worker", worker).Stderr, "absent.json: no such file")
}

func TestAnAuditIsUndecidedWhileATableThatTheListsNameIsHidden(t *testing.T) {
	t.Parallel()
	for list, key := range map[string]string{
		"orders,parcels":           "table.whitelist",
		".*orders,.*parcels":       "table.include.list",
		".*[.]orders,.*[.]parcels": "table.include.list",
	} {
		t.Run(list, func(t *testing.T) {
			t.Parallel()
			e := mysql()
			s, db := distributed(t), e.orders(t, 1)
			e.createOrders(t, db, "parcels", 1)
			db.Exec(t, "REVOKE ALL PRIVILEGES, GRANT OPTION FROM "+db.User)
			db.Grant(t, "SELECT ON orders")
			c := byID(db).With(key, list)
			s.Create(t, "shop", c)
			s.feed(t, c, "orders").awaitIDs(t, 1)
			s.awaitMissing(t, "shop", "parcels")

			worker := harness.WriteFile(t, "worker.properties", s.Settings.Properties())
			contains(t, s.command(t, 2, "audit", "shop", "--worker", worker), "parcels", "could not tell: 1 table(s) equal")
			byFile := harness.Run(t, "audit", connectorFile(t, "shop", c), "--worker", worker)
			equal(t, "the exit code, given the file", byFile.Code, 2)
			contains(t, byFile.Stdout, "note: ", key, "parcels", "could not tell: 1 table(s) equal, 0 different, 0 undecided")
			contains(t, s.command(t, 2, "audit", "shop", "--worker", worker, "--table", "parcels"), key+" names this", "1 undecided")
			contains(t, s.command(t, 0, "audit", "shop", "--worker", worker, "--table", "orders"), "1 table(s) equal")
		})
	}
}

func TestAnAuditOfABareNameIsUndecidedWhileANamesakeIsAbsent(t *testing.T) {
	t.Parallel()
	s, db := distributed(t), postgres().orders(t, 1)
	c := byID(db).With("table.whitelist", "public.orders,archive.orders")
	s.Create(t, "shop", c)
	s.feed(t, c, "orders").awaitIDs(t, 1)

	worker := harness.WriteFile(t, "worker.properties", s.Settings.Properties())
	printed := s.command(t, 2, "audit", "shop", "--worker", worker, "--table", "orders")
	contains(t, printed, "archive.orders", "1 table(s) equal, 0 different, 1 undecided")
}

func TestAnAuditIsUndecidedWhileTheConnectorMissesADroppedTable(t *testing.T) {
	t.Parallel()
	e := postgres()
	s, db := distributed(t), e.orders(t, 1)
	e.createOrders(t, db, "parcels", 1)
	s.Create(t, "shop", byID(db).With("table.poll.interval.ms", "3600000"))
	s.awaitVerdict(t, "shop", "complete")

	db.Exec(t, "DROP TABLE parcels")
	s.awaitMissing(t, "shop", "parcels")
	worker := harness.WriteFile(t, "worker.properties", s.Settings.Properties())
	contains(t, s.command(t, 2, "audit", "shop", "--worker", worker), "may have been dropped", "1 table(s) equal, 0 different, 1 undecided")
}

func TestATableThatMySQLHidesIsNotPassedOver(t *testing.T) {
	t.Parallel()
	e := mysql()
	s, db := distributed(t), e.orders(t, 1)
	e.createOrders(t, db, "parcels", 1)
	db.Exec(t, "REVOKE ALL PRIVILEGES, GRANT OPTION FROM "+db.User)
	db.Grant(t, "SELECT ON orders")
	db.Grant(t, "SELECT ON parcels")
	c := byID(db).With("table.poll.interval.ms", "3600000", "connection.backoff.ms", "200")
	s.Create(t, "shop", c)
	s.awaitVerdict(t, "shop", "complete")

	db.Exec(t, "REVOKE SELECT ON parcels FROM "+db.User)
	s.awaitVerdict(t, "shop", "retrying")
	worker := harness.WriteFile(t, "worker.properties", s.Settings.Properties())
	contains(t, s.command(t, 2, "audit", "shop", "--worker", worker), "lost its grant", "1 table(s) equal, 0 different, 1 undecided")

	// A task that has started again cannot describe the table, and so refuses a resync of it.
	s.Call(t, http.StatusNoContent, "POST", "/connectors/shop/tasks/0/restart", nil)
	testrig.Eventually(t, "the task to try both tables again", func() bool {
		tables := s.Progress(t, "shop").Tables
		// Only the task before the restart has sent records.
		isUntried := func(p progress.Table) bool { return p.Records > 0 || p.State == "STARTING" }
		return len(tables) == 2 && !slices.ContainsFunc(tables, isUntried)
	})
	contains(t, s.command(t, 3, "resync", "shop"), "1 of 2 tables have taken the request, so repeat it only for "+db.Name+".parcels")
}

func TestStatusOfFortyTablesFitsAScreenAndPutsTheWorstFirst(t *testing.T) {
	t.Parallel()
	s, db := standalone(t, "ledger.cache.dir", t.TempDir()), testrig.Postgres(t)
	for i := range 40 {
		db.Exec(t, fmt.Sprintf("CREATE TABLE t%02[1]d (id BIGINT PRIMARY KEY, ts TIMESTAMP NOT NULL, n NUMERIC(9,2), p%[1]d POINT)", i))
		db.Exec(t, fmt.Sprintf("INSERT INTO t%02d VALUES (1, '2024-01-01', 1)", i))
	}
	// Each table has a warning of its own, for the point, and two that all share, for the index and the grant.
	s.Create(t, "shop", harness.Connector(db).With("mode", "timestamp", "timestamp.column.name", "ts", "poll.interval.ms", "500"))
	testrig.Eventually(t, "all tables", func() bool { return len(s.AwaitPoll(t, "shop").Tables) == 40 })
	var printed string
	testrig.Eventually(t, "no table to lag", func() bool {
		printed = s.command(t, 0, "status")
		return strings.HasPrefix(printed, "1 connector, 40 tables: 40 healthy\n")
	})
	if lines := strings.Count(printed, "\n"); lines > 60 {
		t.Errorf("status prints %d lines:\n%s", lines, printed)
	}
	contains(t, printed, "public.t00", "public.t39", "public.t00, public.t01, public.t02 and 37 more:", "more warnings")
	equal(t, "mentions of the grant", strings.Count(printed, "needs a grant"), 1)
	equal(t, "tables in full", strings.Count(s.command(t, 0, "status", "--verbose"), "  guarantee "), 40)

	db.Exec(t, "INSERT INTO t30 VALUES (2, '2024-01-02', 'NaN')")
	s.AwaitTasks(t, "shop", 1, "FAILED")
	testrig.Eventually(t, "only one table to be amiss", func() bool {
		printed = s.command(t, 1, "status")
		return strings.HasPrefix(printed, "1 connector, 40 tables: 1 failed, 39 healthy\n")
	})
	contains(t, strings.Split(printed, "\n")[4], "public.t30", "FAILED")
	contains(t, printed, "\n public.t30:\n  error ", "id=2")

	one := s.command(t, 0, "status", "shop", "--table", "t07")
	contains(t, one, "public.t07: POLLING", "guarantee")
	lacks(t, one, "t30")
	contains(t, s.command(t, 3, "status", "--table", "t7"), `no connector shows a table named "t7"`)
}
