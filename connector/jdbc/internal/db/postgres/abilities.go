package postgres

import (
	"context"
	"strings"
	"time"
)

// The versions that brought something that we use.
const (
	version10 = 100000
	version11 = 110000
)

// abilities is what a server has, and lets the account see.
type abilities struct {
	version int64
	standby bool
	// locks and activity are set if pg_locks and pg_stat_activity can be read.
	locks, activity bool
	// rawText is set for SQL_ASCII, under which text may hold any bytes.
	rawText bool
	learned time.Time
}

// selectAbilities asks the catalog, since trying a view would leave an error in the server's log.
const selectAbilities = `WITH denied AS (
	SELECT relname AS name FROM pg_catalog.pg_class WHERE relnamespace = 'pg_catalog'::regnamespace
		AND relname IN ('pg_locks', 'pg_prepared_xacts', 'pg_stat_activity') AND NOT has_table_privilege(oid, 'SELECT')
	UNION ALL SELECT proname FROM pg_catalog.pg_proc WHERE pronamespace = 'pg_catalog'::regnamespace
		AND proname IN ('pg_lock_status', 'pg_prepared_xact', 'pg_stat_get_activity') AND NOT has_function_privilege(oid, 'EXECUTE'))
SELECT current_setting('server_version_num'), pg_is_in_recovery(), current_setting('server_encoding'),
	NOT EXISTS (SELECT 1 FROM denied WHERE name NOT LIKE '%activity'), NOT EXISTS (SELECT 1 FROM denied WHERE name LIKE '%activity')`

func (c *conn) learnAbilities(ctx context.Context) error {
	c.begin = c.db.session.begin(c.abilities)
	r, err := c.fetchRow(ctx, selectAbilities)
	if err != nil {
		return err
	}
	c.abilities = abilities{version: number(r[0]), standby: r[1] == "t", rawText: r[2] == "SQL_ASCII",
		locks: r[3] == "t", activity: r[4] == "t", learned: time.Now()}
	c.begin = c.db.session.begin(c.abilities)
	return nil
}

// adapt rewrites a statement of our own, before any name is put into it, for an older server.
func (c *conn) adapt(sql string) string {
	if c.abilities.version < version11 {
		sql = strings.NewReplacer(
			"i.indnkeyatts", "i.indnatts",
			"f.prokind = 'f'", "NOT f.proisagg",
			", pg_catalog.set_config('jit', 'off', true)", "",
		).Replace(sql)
	}
	if c.abilities.version < version10 {
		sql = strings.NewReplacer(
			"c.relispartition", "false",
			"a.attidentity", "''",
			"p.polpermissive", "p.oid IS NOT NULL",
			"EXISTS (SELECT FROM pg_catalog.pg_subscription WHERE subdbid = here.oid)", "false",
			"pg_has_role('pg_read_all_stats', 'USAGE')", "true", // There is no such role to advise.
		).Replace(sql)
	}
	return sql
}
