package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

const listTables = `SELECT * FROM (SELECT
	CASE WHEN n.nspname ~ '^pg_temp_' THEN 'TEMPORARY ' WHEN n.nspname ~ '^pg_' OR n.nspname = 'information_schema' THEN 'SYSTEM ' ELSE '' END ||
	CASE c.relkind WHEN 'r' THEN 'TABLE' WHEN 'p' THEN 'PARTITIONED TABLE' WHEN 'v' THEN 'VIEW'
		WHEN 'm' THEN 'MATERIALIZED VIEW' WHEN 'f' THEN 'FOREIGN TABLE' END AS type,
	n.nspname, c.relname, current_database(), c.relispartition AS is_partition
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')) t`

func (c *conn) Tables(ctx context.Context, scope dialect.Scope) ([]dialect.Table, error) {
	types := []string{"NULL"}
	for _, t := range scope.Types {
		types = append(types, quote(t))
	}
	if scope.Own && slices.Contains(scope.Types, "TABLE") {
		types = append(types, quote("PARTITIONED TABLE"))
	}
	sql := c.adapt(listTables) + " WHERE type IN (" + strings.Join(types, ", ") + ")"
	if scope.Own {
		sql += " AND NOT is_partition"
	}
	// Java's driver takes an empty name or pattern for none.
	if scope.Catalog != nil && *scope.Catalog != "" {
		sql += " AND current_database() = " + quote(*scope.Catalog)
	}
	if scope.Schema != nil && *scope.Schema != "" {
		sql += " AND nspname LIKE " + quote(*scope.Schema)
	}
	listed, err := c.fetch(ctx, sql+` ORDER BY type COLLATE "C", nspname, relname`)
	var tables []dialect.Table
	for _, r := range listed {
		tables = append(tables, dialect.Table{Namespace: r[1], Name: r[2], Catalog: r[3]})
	}
	return tables, err
}

// listIndexes has a row for each key column of each complete, valid B-tree. A column is plain if the
// index sorts it as ORDER BY would, or wholly in reverse.
const listIndexes = `SELECT i.indexrelid, i.indisunique, a.attname, a.attnotnull,
	a.attname IS NOT NULL AND i.indcollation[k] = a.attcollation AND o.opcdefault AND i.indoption[k] = i.indoption[0]
		AND i.indoption[k] IN (0, 3)
FROM pg_catalog.pg_index i
CROSS JOIN generate_series(0, i.indnkeyatts - 1) k
JOIN pg_catalog.pg_opclass o ON o.oid = i.indclass[k]
JOIN pg_catalog.pg_am m ON m.oid = o.opcmethod AND m.amname = 'btree'
LEFT JOIN pg_catalog.pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[k]
WHERE i.indisvalid AND i.indpred IS NULL AND i.indrelid = `

const findSerial = `SELECT a.attname FROM pg_catalog.pg_attribute a
LEFT JOIN pg_catalog.pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
WHERE NOT a.attisdropped AND (a.attidentity <> '' OR pg_get_expr(d.adbin, d.adrelid) LIKE '%nextval(%') AND a.attrelid = `

func (c *conn) Shape(ctx context.Context, table dialect.Table) (dialect.Shape, error) {
	var shape dialect.Shape
	relation := quote(c.db.Syntax().Table(table)) + "::regclass"
	serial, err := c.fetch(ctx, c.adapt(findSerial)+relation+" ORDER BY a.attnum")
	if err != nil {
		return shape, err
	}
	if len(serial) > 0 {
		shape.AutoIncrement = serial[0][0]
	}
	if shape.KeyDoubt, err = c.doubtKeys(ctx, relation); err != nil {
		return shape, err
	}
	parts, err := c.fetch(ctx, c.adapt(listIndexes)+relation+" ORDER BY i.indisprimary DESC, i.indexrelid, k")
	for len(parts) > 0 {
		var names []string
		leading, isKey := 0, parts[0][1] == "t"
		for id := parts[0][0]; len(parts) > 0 && parts[0][0] == id; parts = parts[1:] {
			if leading == len(names) && parts[0][4] == "t" {
				leading++
			}
			names, isKey = append(names, parts[0][2]), isKey && parts[0][3] == "t"
		}
		if isKey {
			shape.AddKey(names)
		}
		if leading > 0 {
			shape.Indexes = append(shape.Indexes, slices.Clone(names[:leading]))
		}
	}
	return shape, err
}

// selectDoubts leaves out a partitioned table, whose keys hold across its partitions.
const selectDoubts = `SELECT relkind = 'r' AND EXISTS (SELECT 1 FROM pg_catalog.pg_inherits WHERE inhparent = c.oid),
	current_setting('server_encoding') LIKE 'EUC%' FROM pg_catalog.pg_class c WHERE c.oid = `

func (c *conn) doubtKeys(ctx context.Context, relation string) (string, error) {
	rows, err := c.fetch(ctx, selectDoubts+relation)
	switch {
	case len(rows) == 0:
	case rows[0][0] == "t":
		return "other tables inherit from this one, and may repeat its keys", nil
	case rows[0][1] == "t":
		return "the database's encoding may not convert to Unicode and back", nil
	}
	return "", err
}

// listColumns takes a column for maintained if a trigger, before each row's update, assigns it a reading of
// the clock, or hands its name to the extension moddatetime.
const listColumns = `SELECT a.attname, pg_catalog.format_type(a.atttypid, a.atttypmod), c.relispartition, lower(a.attname) IN (
	SELECT lower(CASE f.proname WHEN 'moddatetime' THEN split_part(encode(g.tgargs, 'escape'), chr(92), 1) ELSE m[1] END)
	FROM pg_catalog.pg_trigger g JOIN pg_catalog.pg_proc f ON f.oid = g.tgfoid
	LEFT JOIN regexp_matches(f.prosrc, 'new[.]"?([[:alnum:]_]+)"?[[:space:]]*:?=[^;]*(now[(]|timestamp)', 'gi') m ON true
	WHERE g.tgrelid = %[1]s AND g.tgtype & 19 = 19 AND g.tgenabled IN ('O', 'A')),
	(SELECT array_agg(e.enumlabel ORDER BY e.enumsortorder)::text FROM pg_catalog.pg_enum e
	WHERE e.enumtypid IN (a.atttypid, (SELECT typbasetype FROM pg_catalog.pg_type WHERE oid = a.atttypid)))
FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_class c ON c.oid = a.attrelid
WHERE a.attrelid = %[1]s AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum`

func (c *conn) Declaration(ctx context.Context, table dialect.Table) (d dialect.Declaration, err error) {
	columns, err := c.fetch(ctx, fmt.Sprintf(c.adapt(listColumns), quote(c.db.Syntax().Table(table))+"::regclass"))
	for _, r := range columns {
		d.Columns = append(d.Columns, dialect.Declared{Name: r[0], Type: r[1], Labels: r[4], Maintained: r[3] == "t"})
		d.Partition = r[2] == "t"
	}
	return d, err
}
