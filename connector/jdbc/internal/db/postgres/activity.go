package postgres

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// listWriters reads pg_locks, which by default needs no rights. A transaction is writing if it has an id, or holds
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

// These stand in for the views that the account may not read.
const (
	noActivity = "(SELECT NULL::int AS pid, NULL::oid AS datid, NULL::oid AS usesysid, NULL::timestamptz AS xact_start)"
	noLocks    = "(SELECT ''::text AS virtualtransaction, 0 AS pid, 0::oid AS database, NULL::xid AS transactionid, ''::text AS locktype, ''::text AS mode)"
	noPrepared = "(SELECT NULL::xid AS transaction, ''::text AS gid, ''::name AS database)"
)

// grantPatience is how long a right is taken to stay denied.
const grantPatience = time.Minute

func (c *conn) Activity(ctx context.Context) (dialect.Activity, error) {
	if can := c.abilities; (!can.locks || !can.activity) && time.Since(can.learned) > grantPatience {
		if err := c.learnAbilities(ctx); err != nil {
			return dialect.Activity{}, err
		}
	}
	a, err := c.lookAtWriters(ctx)
	if !errors.Is(err, dialect.ErrDenied) {
		return a, err
	}
	if err := cmp.Or(c.rollBack(ctx), c.learnAbilities(ctx)); err != nil {
		return a, err
	}
	if a, err = c.lookAtWriters(ctx); errors.Is(err, dialect.ErrDenied) {
		return dialect.Activity{Blind: true}, c.rollBack(ctx)
	}
	return a, err
}

func (c *conn) lookAtWriters(ctx context.Context) (dialect.Activity, error) {
	sql, a := c.adapt(listWriters), dialect.Activity{Blind: !c.abilities.locks}
	if !c.abilities.activity {
		sql = strings.Replace(sql, "pg_catalog.pg_stat_activity", noActivity, 1)
	}
	if a.Blind {
		sql = strings.NewReplacer("pg_catalog.pg_locks", noLocks, "pg_catalog.pg_prepared_xacts", noPrepared).Replace(sql)
	}
	table, err := c.fetch(ctx, sql)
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
	if len(table) == 0 {
		return a, err
	}
	a.Primary = table[0][0] == "t"
	advise := func(lacks bool, purpose, right string) {
		if grant := "GRANT " + right + " TO " + table[0][2] + ";"; lacks {
			a.Grants, a.Advice = append(a.Grants, grant), append(a.Advice, "To show "+purpose+": "+grant)
		}
	}
	advise(a.Blind, "open transactions", "SELECT ON pg_catalog.pg_locks, pg_catalog.pg_prepared_xacts")
	advise(!c.abilities.activity, "how long transactions have been open", "SELECT ON pg_catalog.pg_stat_activity")
	advise(table[0][1] != "t", "how long other users' transactions have been open", "pg_read_all_stats")
	return a, nil
}
