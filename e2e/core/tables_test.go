package core

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestTablesThatAppearChangeAndVanishAreFollowed(t *testing.T) {
	onEveryEngine(t, func(t *testing.T, e engine) {
		db, s := e.orders(t, 1), standalone(t)
		c := byID(db).With("tasks.max", "2", "table.poll.interval.ms", "100", "table.blacklist", "ignored")
		s.Create(t, "all", c)
		awaitTables := func(want string) {
			t.Helper()
			testrig.Eventually(t, "the tables by task to be "+want, func() bool {
				var tables []string
				for _, table := range s.Progress(t, "all").Tables {
					tables = append(tables, fmt.Sprint(table.Task, ":", table.Table[strings.IndexByte(table.Table, '.')+1:], table.Error))
				}
				slices.Sort(tables)
				return strings.Join(tables, " ") == want
			})
		}
		orders := s.feed(t, c, "orders")
		orders.awaitIDs(t, 1)
		s.AwaitTasks(t, "all", 1, "RUNNING")

		for _, table := range []string{"ignored", "parcels", "returns"} {
			e.createOrders(t, db, table, 2)
		}
		awaitTables("0:orders 0:parcels 1:returns")
		s.feed(t, c, "parcels").awaitIDs(t, 1, 2)
		s.feed(t, c, "returns").awaitIDs(t, 1, 2)

		db.Exec(t, "ALTER TABLE orders ADD COLUMN note VARCHAR(20)")
		db.Exec(t, "INSERT INTO orders VALUES (2, 'item', '"+stamp(2)+"', 'fragile')")
		orders.awaitIDs(t, 1, 2)
		equal[any](t, "the new column", s.avro.Row(t, orders.Records(t)[1].Value)["note"], "fragile")

		db.Exec(t, "DROP TABLE parcels")
		awaitTables("0:orders 1:returns")
		s.AwaitTasks(t, "all", 2, "RUNNING")

		db.Exec(t, "DROP TABLE orders; DROP TABLE returns")
		testrig.Eventually(t, "a task to say that no table is left", func() bool {
			tasks := s.Status(t, "all").Tasks
			return len(tasks) == 1 && tasks[0].State == "FAILED" && strings.Contains(tasks[0].Trace, "no table matches")
		})
		e.createOrders(t, db, "returns", 3)
		s.feed(t, c, "returns").awaitIDs(t, 1, 2, 3)
		s.AwaitTasks(t, "all", 1, "RUNNING")
		s.feed(t, c, "ignored").awaitIDs(t)
	})
}

func TestAFailingTableStopsAlone(t *testing.T) {
	t.Parallel()
	db, s := mysql().orders(t, 1), standalone(t)
	db.Exec(t, "CREATE TABLE meters (id INT PRIMARY KEY, reading BIGINT UNSIGNED); INSERT INTO meters VALUES (1, 1), (2, 18446744073709551615), (3, 3)")
	c := byID(db)
	s.Create(t, "all", c)
	contains(t, s.AwaitTasks(t, "all", 1, "FAILED").Tasks[0].Trace, "meters", "reading", "id=2", "types=complete")
	addOrders(t, db, "orders", 2, 2)
	s.feed(t, c, "orders").awaitIDs(t, 1, 2)
	meters := s.feed(t, c, "meters")
	meters.awaitIDs(t, 1)
	status := harness.Run(t, "status", "--url", s.URL)
	equal(t, "exit code of status", status.Code, 1)
	contains(t, singleSpaced(status.Stdout), "meters FAILED", "orders POLLING")

	db.Exec(t, "UPDATE meters SET reading = 2 WHERE id = 2")
	s.Call(t, 202, "POST", "/connectors/all/restart?includeTasks=true&onlyFailed=true", nil)
	meters.awaitIDs(t, 1, 2, 3)
	s.AwaitTasks(t, "all", 1, "RUNNING")
}

func TestEndlessTablesDoNotStarveASmallOne(t *testing.T) {
	t.Parallel()
	db, s := postgres().orders(t, 1), standalone(t)
	// More of them than a task reads at once, each far too slow to end within the test.
	for i := range 5 {
		db.Exec(t, fmt.Sprintf("CREATE VIEW huge_%d AS SELECT id, repeat('x', 9000) || pg_sleep(1) AS filler FROM generate_series(1, 100000) id", i))
	}
	c := harness.Connector(db).With("mode", "bulk", "table.types", "TABLE,VIEW")
	s.Create(t, "all", c)
	testrig.Eventually(t, "every huge table to be read", func() bool {
		var reading int
		err := db.Admin.QueryRow("SELECT count(*) FROM pg_stat_activity WHERE usename = $1 AND wait_event = 'PgSleep'", db.User).Scan(&reading)
		return err == nil && reading == 5
	})
	addOrders(t, db, "orders", 2, 2)
	s.feed(t, c, "orders").awaitDistinct(t, 2)
	s.Stop(t)
}

func TestQueriesKeepTheirOwnClauses(t *testing.T) {
	onEveryEngine(t, func(t *testing.T, e engine) {
		db, s := e.orders(t, 3), standalone(t)
		db.Exec(t, "CREATE TABLE parcels (id INTEGER NOT NULL PRIMARY KEY, order_id INTEGER NOT NULL); INSERT INTO parcels VALUES (11, 1), (12, 3), (13, 3)")
		const join = " FROM orders o JOIN parcels p ON p.order_id = o.id"
		q := e.quote
		cases := []struct {
			query, id, timestamp, field string
			want                        []int64
		}{
			{"SELECT * FROM orders WHERE id = 1 OR item <> 'item 2';", "id", "updated_at", "id", []int64{1, 3, 4}},
			{"select * from orders where item not like '%;--?' order by item desc -- newest first", "ID", "", "id", []int64{1, 2, 3, 4}},
			{"/* big */ WITH big AS (SELECT * FROM orders WHERE id > 1) SELECT * FROM big; /* end */\r\n", "id", "", "id", []int64{2, 3, 4}},
			{"SELECT order_id, COUNT(*) AS parcels FROM parcels GROUP BY order_id HAVING COUNT(*) > 0", "order_id", "", "order_id", []int64{1, 3, 4}},
			{"SELECT p.id, o.updated_at" + join, "p." + q + "id" + q, "o.updated_at", "id", []int64{11, 12, 13, 14}},
			{"SELECT o.id, p.id AS parcel, o.updated_at changed" + join, "p.id", "o.updated_at", "parcel", []int64{11, 12, 13, 14}},
			{"SELECT p.id AS parcel, o.updated_at AS changed" + join, "parcel", "changed", "parcel", []int64{11, 12, 13, 14}},
			{"SELECT * FROM (SELECT p.id, o.item" + join + " WHERE o.id > 1) inner_query", "p.id", "", "id", []int64{12, 13, 14}},
		}
		var feeds []feed
		for i, c := range cases {
			settings := byID(db).With("query", c.query, "incrementing.column.name", c.id)
			if c.timestamp != "" {
				settings = settings.With("mode", "timestamp+incrementing", "timestamp.column.name", c.timestamp)
			}
			s.Create(t, fmt.Sprint("query", i), settings)
			feeds = append(feeds, s.feed(t, settings, ""))
		}
		for i, c := range cases {
			feeds[i].Await(t, len(c.want)-1)
		}
		addOrders(t, db, "orders", 4, 4)
		db.Exec(t, "INSERT INTO parcels VALUES (14, 4)")
		for i, c := range cases {
			feeds[i].Await(t, len(c.want))
		}
		s.Stop(t)
		for i, c := range cases {
			equal(t, c.query, s.avro.Ints(t, feeds[i].Records(t), c.field), c.want)
		}
	})
}

func TestTheFirstPollHasNoLowerBound(t *testing.T) {
	t.Parallel()
	db, s := postgres().orders(t, 1), standalone(t)
	db.Exec(t, "INSERT INTO orders VALUES (-5, 'old', '1969-07-20 20:17:00')")
	for _, mode := range []string{"incrementing", "timestamp", "timestamp+incrementing"} {
		c := inMode(db, mode)
		s.Create(t, mode, c)
		s.feed(t, c, "orders").awaitIDs(t, -5, 1)
	}
}

func TestOddNamesStayNames(t *testing.T) {
	onEveryEngine(t, func(t *testing.T, e engine) {
		db, s := e.orders(t, 1), standalone(t)
		quoted := func(name string) string {
			return e.quote + strings.ReplaceAll(name, e.quote, e.quote+e.quote) + e.quote
		}
		const id, changed = "the \"i`d'", "a.b; -- ?"
		tables := []string{"1 select", "2 a.b, c", "3 \"q\" `r` 's' \\", "4; DROP TABLE orders; --"}
		for _, table := range tables {
			db.Exec(t, fmt.Sprintf("CREATE TABLE %s (%s INTEGER NOT NULL PRIMARY KEY, %s %s NOT NULL, %s VARCHAR(9))", quoted(table), quoted(id), quoted(changed), e.timestamp, quoted("from")))
			db.Exec(t, "INSERT INTO "+quoted(table)+" VALUES (1, '"+stamp(1)+"', 'here')")
		}
		c := harness.Connector(db).With("mode", "timestamp+incrementing", "incrementing.column.name", id, "timestamp.column.name", changed,
			"table.blacklist", "orders", "tasks.max", "2", "value.converter", "JsonConverter", "value.converter.schemas.enable", "false",
			"transforms", "route", "transforms.route.type", "org.apache.kafka.connect.transforms.RegexRouter",
			"transforms.route.regex", `(.*-\d)[ ;].*`, "transforms.route.replacement", "$1")
		s.Create(t, "odd", c)
		for _, table := range tables {
			db.Exec(t, "INSERT INTO "+quoted(table)+" VALUES (2, '"+stamp(2)+"', 'there')")
			records := s.feed(t, c, table[:1]).Await(t, 2)
			equal(t, table, string(records[1].Value), `{"the \"i`+"`"+`d'":2,"a.b; -- ?":1709251202000,"from":"there"}`)
		}
		equal(t, "rows of orders", count(t, db, "orders"), 1)
	})
}

func count(t *testing.T, db *testrig.Database, table string) (rows int) {
	t.Helper()
	if err := db.Admin.QueryRow("SELECT COUNT(*) FROM " + table).Scan(&rows); err != nil {
		t.Fatal(err)
	}
	return rows
}

func TestAQueryCannotWriteEvenIfItsAccountCan(t *testing.T) {
	onEveryEngine(t, func(t *testing.T, e engine) {
		db := e.orders(t, 2)
		queries := []string{"DELETE FROM orders", "SELECT 1; DELETE FROM orders", "SELECT 1) q; DELETE FROM orders; SELECT * FROM (SELECT 1",
			"WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone", "WITH one AS (SELECT 1) DELETE FROM orders"}
		switch e.name {
		case "PostgreSQL":
			db.Exec(t, "GRANT ALL ON orders TO "+db.User+"; CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM orders; SELECT 1'")
			queries = append(queries, "SELECT wipe()")
		case "MySQL", "MariaDB":
			db.Grant(t, "ALL ON `"+db.Name+"`.*")
			db.Exec(t, "CREATE FUNCTION wipe() RETURNS INT DETERMINISTIC BEGIN DELETE FROM orders; RETURN 1; END")
			queries = append(queries, "SELECT wipe()")
		}
		for _, query := range queries {
			result := check(t, harness.Connector(db).With("mode", "bulk", "query", query))
			equal(t, "exit code for "+query, result.Code, 1)
			contains(t, result.Stdout, "error: query: ")
		}
		equal(t, "rows of orders", count(t, db, "orders"), 2)
	})
}
