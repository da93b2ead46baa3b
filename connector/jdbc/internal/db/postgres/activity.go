package postgres

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// listWriters reads pg_locks, which needs no rights. A transaction is writing if it has an id, or holds
// or awaits a write lock on a relation. Its virtual id is there from the start, and survives PREPARE.
// Processes with no user, such as autovacuum, write no rows. Every row carries the server's role, and
// there is always one.
const listWriters = `WITH here AS (SELECT oid, datname FROM pg_catalog.pg_database WHERE datname = current_database()),
locks AS (
	SELECT l.virtualtransaction AS id, max(l.pid) AS pid, max(p.gid) AS gid,
		bool_or(l.database = here.oid OR p.database = here.datname) AS local
	FROM here, pg_catalog.pg_locks l LEFT JOIN pg_catalog.pg_prepared_xacts p ON p.transaction = l.transactionid
	WHERE (l.locktype = 'transactionid' AND l.mode = 'ExclusiveLock') OR (l.locktype = 'relation'
		AND l.mode IN ('RowExclusiveLock', 'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock'))
	GROUP BY l.virtualtransaction),
writers AS (
	SELECT w.id, coalesce('process ' || w.pid, 'prepared transaction ' || quote_literal(w.gid), 'a prepared transaction') AS label,
		ceil(extract(epoch FROM clock_timestamp() - a.xact_start) * 1000000)::int8 AS age
	FROM here, locks w LEFT JOIN pg_catalog.pg_stat_activity a ON a.pid = w.pid
	WHERE (w.local OR a.datid = here.oid) AND (a.pid IS NULL OR a.usesysid IS NOT NULL) AND NOT pg_is_in_recovery())
SELECT NOT pg_is_in_recovery() AND NOT EXISTS (SELECT FROM pg_catalog.pg_subscription WHERE subdbid = here.oid),
	pg_has_role('pg_read_all_stats', 'USAGE'), quote_ident(current_user), w.id, w.label, w.age
FROM here LEFT JOIN writers w ON true`

func (c *conn) Activity(ctx context.Context) (dialect.Activity, error) {
	table, err := c.fetch(ctx, listWriters)
	var a dialect.Activity
	for _, r := range table {
		if r[3] == "" {
			continue
		}
		w := dialect.Writer{ID: r[3], Label: r[4], Age: -1}
		if r[5] != "" {
			w.Age = time.Duration(max(0, number(r[5]))) * time.Microsecond
		}
		a.Writers = append(a.Writers, w)
	}
	if len(table) > 0 {
		a.Primary = table[0][0] == "t"
		if table[0][1] != "t" {
			a.Grants = []string{"GRANT pg_read_all_stats TO " + table[0][2] + ";"}
			a.Advice = []string{"To show how long other users' transactions have been open: " + a.Grants[0]}
		}
	}
	return a, err
}
