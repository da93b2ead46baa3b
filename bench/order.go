package main

import (
	"context"
	"flag"
	"fmt"
	"strings"
)

// defineOrder compares first loads in key order, in a timestamp mode, with one by id.
func defineOrder(flags *flag.FlagSet) experiment {
	rows := countFlag(flags, "order.rows", 1_000_000, 1, "rows of each load in key order")
	return func(ctx context.Context, s *stand) error {
		t := newTable(fmt.Sprintf("order: first load of ten mixed columns to Avro with load.order=key, medians of %d runs", s.runs),
			"database|case|"+figuresHeader+"|against by id")
		defer t.print()
		return s.eachDatabase(ctx, *rows, func(d filled) error {
			if err := shuffle(ctx, d); err != nil {
				return err
			}
			byKey := func(table string) job {
				return job{db: d.Database, table: table, mode: modeBoth, rows: *rows, connector: []string{"load.order", "key"}}
			}
			entrants := []*entrant{
				job{db: d.Database, table: "orders", mode: modeID, rows: *rows}.as("by id"),
				byKey("orders").as("timestamps follow ids"), byKey("shuffled").as("shuffled"), byKey("unindexed").as("shuffled, no index"),
			}
			if err := s.takeTurns(ctx, entrants...); err != nil {
				return err
			}
			for _, e := range entrants {
				t.row("%s|%s|%s|%.0f%%", d.product, e.name, e.figures(), 100*e.rate()/entrants[0].rate())
			}
			return nil
		})
	}
}

// shuffle copies the orders twice, with timestamps that are scattered over the year 2024. Only one copy has an index on them.
func shuffle(ctx context.Context, d filled) error {
	const columns = "id, customer_id, status, email, amount, weight, quantity, due, note"
	const seconds = "id * 2654435761 % 31536000"
	create, stamp := "CREATE TABLE %s (LIKE orders, PRIMARY KEY (id))", "TIMESTAMP '2024-01-01' + "+seconds+" * INTERVAL '1 second'"
	before, after := []string(nil), []string{"CREATE INDEX ON shuffled (updated_at, id)", "VACUUM ANALYZE", "CHECKPOINT"}
	if d.driver == "mysql" {
		create, stamp = strings.Replace(createOrders("%s"), ",\n\tKEY (updated_at)", "", 1), "TIMESTAMP '2024-01-01 00:00:00' + INTERVAL "+seconds+" SECOND"
		before = []string{"ALTER INSTANCE DISABLE INNODB REDO_LOG"}
		after = []string{"CREATE INDEX updated_at ON shuffled (updated_at)", "ALTER INSTANCE ENABLE INNODB REDO_LOG", "ANALYZE TABLE shuffled, unindexed"}
	}
	statements := before
	for _, table := range []string{"shuffled", "unindexed"} {
		statements = append(statements, fmt.Sprintf(create, table), fmt.Sprintf("INSERT INTO %s SELECT %s, %s FROM orders ORDER BY id", table, columns, stamp))
	}
	return execute(ctx, d.Admin, append(statements, after...)...)
}
