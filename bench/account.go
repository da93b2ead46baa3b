package main

import (
	"context"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/test/testrig"
)

// cost is what MySQL has done for one account, by its own counters.
type cost struct {
	at  time.Time
	cpu time.Duration
	// examined counts rows and index entries alike.
	statements, examined int64
}

func (c cost) since(earlier cost) (cost, time.Duration) {
	return cost{c.at, c.cpu - earlier.cpu, c.statements - earlier.statements, c.examined - earlier.examined}, c.at.Sub(earlier.at)
}

// Preparing and closing a statement cost CPU, but are not statements of their own.
const costQuery = `SELECT COALESCE(SUM(SUM_CPU_TIME) DIV 1000, 0),
	COALESCE(SUM(IF(EVENT_NAME IN ('statement/com/Prepare', 'statement/com/Close stmt'), 0, COUNT_STAR)), 0), COALESCE(SUM(SUM_ROWS_EXAMINED), 0)
FROM performance_schema.events_statements_summary_by_user_by_event_name WHERE USER = ?`

func (s *stand) cost(ctx context.Context, account *testrig.Database) (cost, error) {
	c := cost{at: time.Now()}
	err := s.mysql.Admin.QueryRowContext(ctx, costQuery, account.User).Scan(&c.cpu, &c.statements, &c.examined)
	return c, err
}

// logStatements turns on or off the log of every statement of the connectors' accounts. It is the
// only place where MySQL shows the text of a prepared statement beside the rows that it returned.
func (s *stand) logStatements(ctx context.Context, on bool) error {
	start := ""
	if on {
		start = "SET SESSION long_query_time = 0" // The administrator's connections skip init_connect.
	}
	return execute(ctx, s.mysql.Admin, fmt.Sprintf("SET GLOBAL log_output = 'TABLE', GLOBAL slow_query_log = %t, GLOBAL init_connect = '%s'", on, start))
}

// fetched returns the whole rows that an account's logged statements got from a database.
func (s *stand) fetched(ctx context.Context, account, from *testrig.Database) (rows int, err error) {
	err = s.mysql.Admin.QueryRowContext(ctx, "SELECT COALESCE(SUM(rows_sent), 0) FROM mysql.slow_log WHERE user_host LIKE ? AND sql_text LIKE ?",
		account.User+"[%", "SELECT * FROM `"+from.Name+"`.%").Scan(&rows)
	return rows, err
}

// connections returns how many an account has open.
func (s *stand) connections(ctx context.Context, account *testrig.Database) (open int, err error) {
	err = s.mysql.Admin.QueryRowContext(ctx, "SELECT COALESCE(SUM(CURRENT_CONNECTIONS), 0) FROM performance_schema.users WHERE USER = ?", account.User).Scan(&open)
	return open, err
}
