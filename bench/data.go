package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/test/testrig"
)

// createOrders returns the definition of the benchmark's table: ten mixed columns, with an index for
// each cursor.
func createOrders(name string) string {
	return "CREATE TABLE " + name + ` (
	id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
	customer_id INT NOT NULL,
	status VARCHAR(16) NOT NULL,
	email VARCHAR(64) NOT NULL,
	amount DECIMAL(12,2) NOT NULL,
	weight DOUBLE NOT NULL,
	quantity SMALLINT NOT NULL,
	due DATE NOT NULL,
	note VARCHAR(200),
	updated_at DATETIME(6) NOT NULL,
	KEY (updated_at))`
}

// orderValues returns the expressions for a row, given those for its id and its timestamp.
func orderValues(id, stamp string) string {
	return fmt.Sprintf(`%[1]s, %[1]s * 7919 MOD 100000, ELT(1 + %[1]s MOD 4, 'new', 'paid', 'shipped', 'returned'),
	CONCAT('customer', %[1]s * 7919 MOD 100000, '@example.com'), %[1]s * 31 MOD 1000000 / 100, %[1]s MOD 9973 / 7e0, 1 + %[1]s MOD 20,
	DATE '2024-01-01' + INTERVAL %[1]s MOD 700 DAY, IF(%[1]s MOD 5 = 0, NULL, CONCAT('Leave at the door, parcel ', %[1]s * 104729)), %[2]s`, id, stamp)
}

const sqlTime = "2006-01-02 15:04:05.000000"

func timeLiteral(t time.Time) string { return "TIMESTAMP '" + t.UTC().Format(sqlTime) + "'" }

// fill makes a table of orders anew, with ids from 1 and timestamps spread evenly up to last.
func fill(ctx context.Context, db *testrig.Database, name string, rows int, last time.Time, spread time.Duration) error {
	const step = 100_000
	statements := []string{
		"DROP TABLE IF EXISTS " + name, createOrders(name),
		fmt.Sprintf(`SET cte_max_recursion_depth = %[1]d; CREATE TABLE IF NOT EXISTS numbers (n INT PRIMARY KEY)
			WITH RECURSIVE counted (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counted WHERE n < %[1]d) SELECT n FROM counted`, step),
	}
	var inserts []string
	for done := 0; done < rows; done += step {
		id := fmt.Sprintf("(n + %d)", done)
		stamp := fmt.Sprintf("%s - INTERVAL FLOOR((%d - %s) * %e) MICROSECOND", timeLiteral(last), rows, id, float64(spread.Microseconds())/float64(rows))
		inserts = append(inserts, fmt.Sprintf("INSERT INTO %s SELECT %s FROM numbers WHERE n <= %d", name, orderValues(id, stamp), rows-done))
	}
	// Without a redo log the rows go in faster, and turning it on again writes them out before a run is timed.
	if err := execute(ctx, db.Admin, append([]string{"ALTER INSTANCE DISABLE INNODB REDO_LOG"}, statements...)...); err != nil {
		return err
	}
	var halves errgroup.Group
	for half := range slices.Chunk(inserts, (len(inserts)+1)/2) {
		halves.Go(func() error { return execute(ctx, db.Admin, half...) })
	}
	return errors.Join(halves.Wait(), execute(ctx, db.Admin, "ALTER INSTANCE ENABLE INNODB REDO_LOG", "ANALYZE TABLE "+name))
}
