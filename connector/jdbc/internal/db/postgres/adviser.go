package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

var _ dialect.Adviser = (*conn)(nil)

// withFamilies pairs each table with itself and with all that are read through it. It takes no lock.
const withFamilies = `WITH RECURSIVE family (head, member) AS (
	SELECT oid, oid FROM pg_catalog.pg_class c WHERE relkind IN ('r', 'p') AND NOT c.relispartition
	UNION SELECT f.head, i.inhrelid FROM family f JOIN pg_catalog.pg_inherits i ON i.inhparent = f.member)
`

// estimateRows asks the statistics of activity only about a table whose rows have not been analysed, since
// those count an insert twice if it is reported after the analysis.
const estimateRows = withFamilies + `SELECT n.nspname, h.relname,
	sum(CASE WHEN m.reltuples > 0 THEN m.reltuples ELSE pg_catalog.pg_stat_get_live_tuples(m.oid) END)::int8
FROM family f JOIN pg_catalog.pg_class h ON h.oid = f.head JOIN pg_catalog.pg_namespace n ON n.oid = h.relnamespace
JOIN pg_catalog.pg_class m ON m.oid = f.member AND m.relkind = 'r'
GROUP BY 1, 2 HAVING bool_or(m.reltuples >= 0 OR pg_catalog.pg_stat_get_live_tuples(m.oid) > 0)`

func (c *conn) EstimateRows(ctx context.Context) (map[string]int64, error) {
	listed, err := c.fetch(ctx, c.adapt(estimateRows))
	estimates := map[string]int64{}
	for _, r := range listed {
		estimates[dialect.Table{Namespace: r[0], Name: r[1]}.String()] = number(r[2])
	}
	return estimates, err
}

// listRights goes by names, since a cast to regclass needs the right to the schema.
const listRights = `SELECT n.nspname, c.relname, current_user, pg_catalog.pg_get_userbyid(c.relowner),
	has_schema_privilege(n.oid, 'USAGE'), has_table_privilege(c.oid, 'SELECT')
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
JOIN (VALUES %s) t (namespace, name) ON t.namespace = n.nspname AND t.name = c.relname ORDER BY 1, 2`

func (c *conn) GrantReading(ctx context.Context, _, denied []dialect.Table) (reading dialect.Reading, err error) {
	if len(denied) == 0 {
		return reading, nil
	}
	var names []string
	for _, t := range denied {
		names = append(names, "("+quote(t.Namespace)+", "+quote(t.Name)+")")
	}
	rights, err := c.fetch(ctx, fmt.Sprintf(listRights, strings.Join(names, ", ")))
	syntax := c.db.Syntax()
	var schemas, tables, future []string
	for _, r := range rights {
		schema, user, owner := syntax.Name(r[0]), syntax.Name(r[2]), syntax.Name(r[3])
		if r[4] != "t" {
			schemas = append(schemas, fmt.Sprintf("GRANT USAGE ON SCHEMA %s TO %s;", schema, user))
		}
		if r[5] != "t" {
			tables = append(tables, fmt.Sprintf("GRANT SELECT ON TABLE %s.%s TO %s;", schema, syntax.Name(r[1]), user))
			future = append(future, fmt.Sprintf("ALTER DEFAULT PRIVILEGES FOR ROLE %s IN SCHEMA %s GRANT SELECT ON TABLES TO %s;", owner, schema, user))
		}
	}
	slices.Sort(future)
	narrow := slices.Concat(slices.Compact(schemas), tables)
	return dialect.Reading{Grants: slices.Concat(narrow, slices.Compact(future)), Narrow: narrow, Hidden: len(schemas) > 0}, err
}

// listUnindexed has the table itself, last, and before it each of its partitions that lacks a plain index on some columns.
const listUnindexed = withFamilies + `SELECT n.nspname, m.relname, m.relkind
FROM family f JOIN pg_catalog.pg_class m ON m.oid = f.member JOIN pg_catalog.pg_namespace n ON n.oid = m.relnamespace
WHERE f.head = %s::regclass AND (f.member = f.head OR m.relkind = 'r' AND NOT EXISTS (
	SELECT FROM pg_catalog.pg_index i
	JOIN pg_catalog.pg_opclass o ON o.oid = i.indclass[0] JOIN pg_catalog.pg_am am ON am.oid = o.opcmethod
	WHERE i.indrelid = m.oid AND i.indisvalid AND i.indpred IS NULL AND am.amname = 'btree' AND ARRAY[%s]::text[] = ARRAY(
		SELECT (SELECT a.attname::text FROM pg_catalog.pg_attribute a WHERE a.attrelid = i.indrelid AND a.attnum = i.indkey[place])
		FROM pg_catalog.generate_series(0, i.indnatts - 1) place ORDER BY place)))
ORDER BY f.member = f.head, 1, 2`

// CreateIndex does the partitions first. Their table's index cannot be built concurrently, but then only adopts theirs.
func (c *conn) CreateIndex(ctx context.Context, table dialect.Table, columns ...string) (statements []string, err error) {
	syntax := c.db.Syntax()
	var names []string
	for _, column := range columns {
		names = append(names, quote(column))
	}
	members, err := c.fetch(ctx, fmt.Sprintf(c.adapt(listUnindexed), quote(syntax.Table(table)), strings.Join(names, ", ")))
	for _, r := range members {
		verb := "CREATE INDEX CONCURRENTLY"
		if r[2] == "p" {
			verb = "CREATE INDEX"
		}
		member := syntax.Table(dialect.Table{Namespace: r[0], Name: r[1]})
		statements = append(statements, fmt.Sprintf("%s ON %s (%s);", verb, member, syntax.NameList(columns)))
	}
	return statements, err
}
