package core

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func (s *site) awaitMissing(t *testing.T, name, table string) progress.Table {
	t.Helper()
	return s.awaitTable(t, name, "to be missing as "+table, func(p progress.Table) bool { return p.Missing && strings.HasSuffix(p.Table, table) })
}

// swept returns the settings of a connector that sends tombstones, and looks for tables all the time.
func swept(db *testrig.Database) harness.Settings {
	return byID(db).With("message.key", "primary", "deletes", "tombstone", "reconcile.interval.ms", "100",
		"table.poll.interval.ms", "100", "connection.backoff.ms", "200")
}

func TestATableThatIsAbsentBetweenTwoRenamesHeals(t *testing.T) {
	onEveryEngine(t, func(t *testing.T, e engine) {
		db, s := e.orders(t, 2), standalone(t, "ledger.cache.dir", t.TempDir())
		away, back := "ALTER TABLE orders RENAME TO aside", "ALTER TABLE aside RENAME TO orders"
		const createView = "CREATE VIEW recent AS SELECT * FROM orders"
		db.Exec(t, createView)
		if e.name == "PostgreSQL" || e.name == "SQLite" {
			// Their views follow a table that is renamed.
			away, back = "DROP VIEW recent; "+away, back+"; "+createView
		}
		quick := func() harness.Settings { return byID(db).With("connection.backoff.ms", "200") }
		connectors := map[string]struct {
			settings harness.Settings
			table    string
		}{
			"listed":    {quick().With("table.whitelist", "orders"), "orders"},
			"matched":   {quick().With("table.include.list", `(.*\.)?ord.*`, "table.poll.interval.ms", "100"), "orders"},
			"restarted": {swept(db).With("table.whitelist", "orders"), "orders"},
			"swept":     {swept(db).With("table.whitelist", "orders"), "orders"},
			"view":      {quick().With("table.whitelist", "recent", "table.types", "VIEW", "validate.non.null", "false"), "recent"},
			"query":     {quick().With("query", "SELECT * FROM orders"), ""},
			"masked":    {quick().With("query.masked", "SELECT * FROM orders"), ""},
		}
		for name, c := range connectors {
			s.Create(t, name, c.settings)
		}
		for name := range connectors {
			s.awaitVerdict(t, name, "complete")
		}

		db.Exec(t, away)
		s.Call(t, http.StatusAccepted, "POST", "/connectors/restarted/restart?includeTasks=true", nil)
		s.awaitTable(t, "restarted", "to start again", func(p progress.Table) bool { return p.Missing && p.Records == 0 })
		for name, c := range connectors {
			equal(t, "the state of "+name, s.awaitMissing(t, name, c.table).State, "RETRYING")
		}
		db.Exec(t, back)
		addOrders(t, db, "orders", 3, 3)
		for name, c := range connectors {
			s.feed(t, c.settings, c.table).awaitIDs(t, 1, 2, 3)
			s.awaitVerdict(t, name, "complete")
		}
		// Discovery has looked many times meanwhile, and has not had the task started again.
		equal(t, "records since the task started", s.AwaitPoll(t, "matched").Tables[0].Records, 3)
	})
}

func TestARightThatIsRevokedAndGrantedAgainHeals(t *testing.T) {
	onEachServer(t, func(t *testing.T, e engine) {
		db, s := e.orders(t, 1), standalone(t)
		revoke, grant := "REVOKE ALL ON orders FROM "+db.User, "SELECT ON orders"
		if e.name != "PostgreSQL" {
			// Unlike a right on a database, one on a table is taken from open connections too.
			db.Exec(t, "REVOKE ALL PRIVILEGES, GRANT OPTION FROM "+db.User)
			db.Grant(t, grant)
		}
		c := inMode(db, "incrementing").With("table.poll.interval.ms", "100", "connection.backoff.ms", "200")
		s.Create(t, "orders", c)
		orders := s.feed(t, c, "orders")
		orders.awaitIDs(t, 1)

		db.Exec(t, revoke)
		denied := s.awaitTable(t, "orders", "to be refused", func(p progress.Table) bool { return strings.Contains(p.Error, "denied") })
		equal(t, "state", denied.State, "RETRYING")
		addOrders(t, db, "orders", 2, 2)
		db.Grant(t, grant)
		orders.awaitIDs(t, 1, 2)
		s.awaitVerdict(t, "orders", "complete")
	})
}

func TestARefusalIsNotFinalWhileTheColumnsCannotBeRead(t *testing.T) {
	t.Parallel()
	db, s := postgres().orders(t, 1), standalone(t)
	c := inMode(db, "incrementing").With("connection.backoff.ms", "200")
	s.Create(t, "orders", c)
	orders := s.feed(t, c, "orders")
	orders.awaitIDs(t, 1)

	// The poll's statement is refused for its literal, and its connection is then replaced.
	db.Exec(t, "ALTER ROLE "+db.User+" CONNECTION LIMIT 0; ALTER TABLE orders ALTER id TYPE text")
	troubled := s.awaitTable(t, "orders", "to have an error", func(p progress.Table) bool { return p.Error != "" })
	equal(t, "state", troubled.State, "RETRYING")
	contains(t, troubled.Error, "too many connections")

	db.Exec(t, "ALTER TABLE orders ALTER id TYPE bigint USING id::bigint; ALTER ROLE "+db.User+" CONNECTION LIMIT -1")
	addOrders(t, db, "orders", 2, 2)
	orders.awaitIDs(t, 1, 2)
}

func TestADatabaseThatIsClosedOrRenamedForAWhileHeals(t *testing.T) {
	t.Parallel()
	db, outside, s := postgres().orders(t, 1), testrig.Postgres(t), standalone(t)
	c := inMode(db, "incrementing").With("table.poll.interval.ms", "100", "connection.backoff.ms", "200")
	s.Create(t, "orders", c)
	orders := s.feed(t, c, "orders")
	orders.awaitIDs(t, 1)

	db.Admin.SetMaxIdleConns(0)
	outside.Exec(t, "ALTER DATABASE "+db.Name+" ALLOW_CONNECTIONS false")
	testrig.Eventually(t, "the table to be refused", func() bool {
		outside.Exec(t, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = $1", db.Name)
		p := s.Progress(t, "orders")
		return len(p.Tables) == 1 && strings.Contains(p.Tables[0].Error, "55000")
	})
	outside.Exec(t, "ALTER DATABASE "+db.Name+" RENAME TO "+db.Name+"_aside")
	s.awaitMissing(t, "orders", "orders")
	testrig.Eventually(t, "the search for tables to miss the database", func() bool {
		return strings.Contains(s.Status(t, "orders").Connector.Trace, "unknown database")
	})
	outside.Exec(t, "ALTER DATABASE "+db.Name+"_aside RENAME TO "+db.Name+"; ALTER DATABASE "+db.Name+" ALLOW_CONNECTIONS true")
	addOrders(t, db, "orders", 2, 2)
	orders.awaitIDs(t, 1, 2)
	s.awaitVerdict(t, "orders", "complete")
}

func TestAListedTableStaysAsMissingUntilItExists(t *testing.T) {
	onEveryEngine(t, func(t *testing.T, e engine) {
		db, s := e.orders(t, 1), distributed(t)
		e.createOrders(t, db, "parcels", 1)
		c := byID(db).With("table.whitelist", "orders,parcels,retruns", "table.poll.interval.ms", "100", "connection.backoff.ms", "200")
		s.Create(t, "shop", c)
		s.feed(t, c, "parcels").awaitIDs(t, 1)
		contains(t, s.awaitMissing(t, "shop", "retruns").Error, "table.whitelist", "no table matches retruns")
		db.Exec(t, "DROP TABLE parcels")
		s.awaitMissing(t, "shop", "parcels")

		s.Stop(t)
		s.Start(t)
		s.awaitMissing(t, "shop", "parcels")
		s.awaitMissing(t, "shop", "retruns")
		s.awaitVerdict(t, "shop", "missing")
		addOrders(t, db, "orders", 2, 2)
		s.feed(t, c, "orders").awaitIDs(t, 1, 2)
		status := harness.Run(t, "status", "--url", s.URL)
		equal(t, "exit code of status", status.Code, 1)
		contains(t, singleSpaced(status.Stdout), "retruns RETRYING, missing", "parcels RETRYING, missing")
		contains(t, s.Call(t, http.StatusOK, "GET", "/metrics", nil).Body, `tidemark_table_missing{connector="shop",table="retruns"} 1`)
		contains(t, s.Call(t, http.StatusBadRequest, "POST", "/connectors/shop/resync", map[string]string{"table": "retruns"}).Body, "no table matches")

		e.createOrders(t, db, "parcels", 2)
		e.createOrders(t, db, "retruns", 1)
		s.feed(t, c, "parcels").awaitIDs(t, 1, 2)
		s.feed(t, c, "retruns").awaitIDs(t, 1)
		s.awaitVerdict(t, "shop", "complete")
	})
}

func TestANamesakeNeitherStopsNorReplacesATable(t *testing.T) {
	onEachServer(t, func(t *testing.T, e engine) {
		db, s := e.orders(t, 1), distributed(t, "ledger.cache.dir", t.TempDir())
		other := db.Name + "_other"
		if e.name != "PostgreSQL" {
			db.AlsoRead(t, other)
		}
		db.Exec(t, "CREATE SCHEMA "+other)
		c := swept(db).With("table.whitelist", "orders", "connection.url", strings.Replace(db.URL(), "jdbc:mariadb:", "jdbc:mysql:", 1))
		s.Create(t, "shop", c)
		orders := s.feed(t, c, "orders")
		orders.awaitIDs(t, 1)

		db.Exec(t, fmt.Sprintf("CREATE TABLE %[1]s.orders (id INTEGER NOT NULL PRIMARY KEY); INSERT INTO %[1]s.orders VALUES (77)", other))
		if e.name == "PostgreSQL" {
			db.Grant(t, "USAGE ON SCHEMA "+other)
			db.Grant(t, "SELECT ON "+other+".orders")
		}
		awaitClash := func() {
			t.Helper()
			s.awaitTable(t, "shop", "to clash", func(p progress.Table) bool {
				return p.Table == other+".orders" && strings.Contains(p.Error, "would share one topic")
			})
		}
		awaitClash()
		addOrders(t, db, "orders", 2, 2)
		orders.awaitIDs(t, 1, 2)

		// Even a new worker, which finds the namesake alone, knows which table was being read.
		s.Stop(t)
		db.Exec(t, "ALTER TABLE orders RENAME TO aside")
		s.Start(t)
		awaitClash()
		s.awaitMissing(t, "shop", "orders")
		db.Exec(t, "ALTER TABLE aside RENAME TO orders; DROP TABLE "+other+".orders")
		addOrders(t, db, "orders", 3, 3)
		orders.awaitIDs(t, 1, 2, 3)
		s.awaitVerdict(t, "shop", "complete")
		orders.awaitIDs(t, 1, 2, 3)
	})
}
