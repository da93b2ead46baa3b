package main

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/internal/testrig"
)

// cost is what MySQL has done for one account, by its own counters.
type cost struct {
	at         time.Time
	cpu        time.Duration
	statements int64
	// fetched counts the whole rows returned, and read the rows and index entries examined.
	fetched, read int64
}

func (c cost) since(earlier cost) (cost, time.Duration) {
	return cost{c.at, c.cpu - earlier.cpu, c.statements - earlier.statements, c.fetched - earlier.fetched, c.read - earlier.read}, c.at.Sub(earlier.at)
}

// Statements are summed by text only per default database, so each account must have its own.
const costQuery = `SELECT COALESCE(SUM(SUM_CPU_TIME) DIV 1000, 0), COALESCE(SUM(COUNT_STAR), 0),
	(SELECT COALESCE(SUM(SUM_ROWS_SENT), 0) FROM performance_schema.events_statements_summary_by_digest
		WHERE SCHEMA_NAME = ? AND DIGEST_TEXT LIKE 'SELECT * FROM %'),
	COALESCE(SUM(SUM_ROWS_EXAMINED), 0)
FROM performance_schema.events_statements_summary_by_user_by_event_name WHERE USER = ?`

func (s *stand) cost(ctx context.Context, account *testrig.Database) (cost, error) {
	c := cost{at: time.Now()}
	err := s.mysql.Admin.QueryRowContext(ctx, costQuery, account.Name, account.User).Scan(&c.cpu, &c.statements, &c.fetched, &c.read)
	return c, err
}

// connections returns how many an account has open.
func (s *stand) connections(ctx context.Context, account *testrig.Database) (open int, err error) {
	err = s.mysql.Admin.QueryRowContext(ctx, "SELECT COALESCE(SUM(CURRENT_CONNECTIONS), 0) FROM performance_schema.users WHERE USER = '"+account.User+"'").Scan(&open)
	return open, err
}
