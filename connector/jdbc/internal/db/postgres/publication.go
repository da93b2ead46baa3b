package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// relation is a table, or one of the partitions or heirs whose rows a SELECT of it gives.
type relation struct {
	// Of is the position of the table that was asked about.
	Of   int
	OID  uint32
	Name string
	// Kind, Persistence and Identity are as in pg_class.
	Kind, Persistence, Identity string
	// Version changes when its rows may have changed unlogged: it was rewritten, or its columns are others.
	Version string
	// Key is as Shape.PrimaryKey, for the table itself. Logged is what the log gives of a deleted row,
	// unless the identity is the whole row.
	Key, Logged []string
	// Unfit holds those of the key's columns that the log cannot name, and Binary those of bytea.
	Unfit, Binary []string
	// Published is set if changes come under its OID, and Membership changes when it joins a publication anew.
	Published  bool
	Membership string
	Filtered   bool
	// Listed holds the columns that are published, if the server's version can choose some. HasList is set if it does.
	Listed  []string
	HasList bool
}

// listRelations gives each as JSON. An index of identity must not be deferrable.
const listRelations = `WITH RECURSIVE tree(of, oid, depth) AS (
	SELECT w.i, c.oid, 0 FROM (VALUES %[2]s) w(i, schema, name)
	JOIN pg_catalog.pg_namespace n ON n.nspname = w.schema JOIN pg_catalog.pg_class c ON c.relnamespace = n.oid AND c.relname = w.name
	UNION SELECT t.of, h.inhrelid, t.depth + 1 FROM tree t JOIN pg_catalog.pg_inherits h ON h.inhparent = t.oid),
published AS (SELECT schemaname, tablename, to_jsonb(p) AS more FROM pg_catalog.pg_publication_tables p WHERE pubname = %[1]s),
publication AS (
	SELECT p.oid, concat_ws(' ', p.oid, p.xmin, (SELECT string_agg(objid::text, ' ' ORDER BY objid) FROM pg_catalog.pg_depend
		WHERE refclassid = p.tableoid AND refobjid = p.oid AND classid <> 'pg_catalog.pg_publication_rel'::regclass)) AS version
	FROM pg_catalog.pg_publication p WHERE pubname = %[1]s)
SELECT json_build_object('Of', t.of, 'OID', c.oid::int8, 'Name', format('%%I.%%I', n.nspname, c.relname),
	'Kind', c.relkind, 'Persistence', c.relpersistence, 'Identity', c.relreplident,
	'Version', concat(c.relfilenode, (SELECT string_agg(concat_ws(' ', '', attnum, attname, atttypid, atttypmod), '' ORDER BY attnum)
		FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped)),
	'Key', k.names, 'Unfit', k.unfit, 'Binary', k.bytes, 'Logged', (SELECT array_agg(a.attname) FROM pg_catalog.pg_index i, pg_catalog.pg_attribute a
		WHERE i.indrelid = c.oid AND i.indimmediate AND a.attrelid = c.oid AND a.attnum = ANY ((i.indkey::int2[])[:i.indnkeyatts - 1])
			AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END),
	'Published', p.more IS NOT NULL, 'Filtered', p.more ->> 'rowfilter' IS NOT NULL, 'Listed', p.more -> 'attnames',
	'HasList', to_jsonb(m) ->> 'prattrs' IS NOT NULL, 'Membership', concat_ws(' ', u.version, m.oid))
FROM tree t JOIN pg_catalog.pg_class c ON c.oid = t.oid JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN published p ON p.schemaname = n.nspname AND p.tablename = c.relname
LEFT JOIN publication u ON true LEFT JOIN pg_catalog.pg_publication_rel m ON m.prpubid = u.oid AND m.prrelid = c.oid
LEFT JOIN LATERAL (
	SELECT array_agg(a.attname ORDER BY a.attnum) AS names, array_agg(a.attname) FILTER (WHERE b.typname = 'bytea') AS bytes,
		array_agg(a.attname ORDER BY a.attnum) FILTER (WHERE to_jsonb(a) ->> 'attgenerated' <> '' OR NOT (b.typtype = 'e' OR b.typname IN (
			'bool', 'int2', 'int4', 'int8', 'oid', 'numeric', 'text', 'varchar', 'bpchar', 'name', 'citext', 'uuid', 'bytea', 'date', 'timestamp', 'timestamptz'))) AS unfit
	FROM (SELECT (i.indkey::int2[])[:i.indnkeyatts - 1] AS numbers FROM pg_catalog.pg_index i
		WHERE i.indrelid = c.oid AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL AND NOT EXISTS (
			SELECT FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND attnum = ANY ((i.indkey::int2[])[:i.indnkeyatts - 1]) AND NOT attnotnull)
		ORDER BY i.indisprimary DESC, i.indexrelid LIMIT 1) i
	JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum = ANY (i.numbers)
	JOIN pg_catalog.pg_type y ON y.oid = a.atttypid JOIN pg_catalog.pg_type b ON b.oid = CASE y.typbasetype WHEN 0 THEN y.oid ELSE y.typbasetype END
	WHERE t.depth = 0) k ON true
ORDER BY t.of, t.depth, c.oid`

// family is a table's relations, its own first. It is empty if the table does not exist.
type family []relation

func (s *logServer) families(ctx context.Context, tables []dialect.Table) ([]family, error) {
	if len(tables) == 0 {
		return nil, nil
	}
	names := make([]string, len(tables))
	for i, t := range tables {
		names[i] = fmt.Sprintf("(%d, %s, %s)", i, quote(t.Namespace), quote(t.Name))
	}
	// The planner takes the statement for a costly one, and would have it compiled.
	rows, err := s.askWithoutJIT(ctx, fmt.Sprintf(listRelations, quote(s.names.Publication), strings.Join(names, ", ")))
	families := make([]family, len(tables))
	for _, row := range rows {
		var r relation
		if err := json.Unmarshal([]byte(row[0]), &r); err != nil {
			return nil, err
		}
		families[r.Of] = append(families[r.Of], r)
	}
	return families, err
}

func (s *logServer) askWithoutJIT(ctx context.Context, sql string) ([][]string, error) {
	ctx, cancel := context.WithTimeout(ctx, logCall)
	defer cancel()
	return s.fetchAfter(ctx, []string{"SELECT pg_catalog.set_config('jit', 'off', true)"}, sql)
}

func (r relation) holdsRows() bool { return r.Kind != "p" }

// hasIdentity reports whether the server can log the relation's updates and deletes. If it is published and
// cannot, it refuses them.
func (r relation) hasIdentity() bool { return r.Identity == "f" || len(r.Logged) > 0 }

// isPublished reports whether all of the family's changes are. Those of partitions may come under their table's name.
func (f family) isPublished() bool {
	viaRoot := f[0].Published && !f[0].holdsRows()
	return viaRoot || !slices.ContainsFunc(f, func(r relation) bool { return r.holdsRows() && !r.Published })
}

// unfitWhenPublished says why the log could not name the table's rows even so, or returns "".
func (f family) unfitWhenPublished() string {
	switch {
	case len(f) == 0:
		return "it does not exist"
	case len(f[0].Key) == 0:
		return "it has no key"
	case len(f[0].Unfit) > 0:
		return fmt.Sprintf("the log cannot identify rows by key column %s, which is generated, or of a type such as a float", f[0].Unfit[0])
	}
	key := f[0].Key
	lacksKey := func(columns []string) bool {
		return slices.ContainsFunc(key, func(name string) bool { return !slices.Contains(columns, name) })
	}
	for _, r := range f {
		switch {
		case r.Kind != "r" && r.Kind != "p", r.Persistence != "p":
			return fmt.Sprintf("the server does not log the changes of %s", r.Name)
		case r.Identity != "f" && lacksKey(r.Logged) && (r.holdsRows() || r.Published && r.Identity != "d"):
			return fmt.Sprintf("the replica identity of %s lacks the key (%s); ALTER TABLE %[1]s REPLICA IDENTITY FULL fixes that", r.Name, strings.Join(key, ", "))
		case r.Filtered:
			return fmt.Sprintf("the publication has a WHERE filter for %s, and so lacks some of its changes", r.Name)
		case r.Listed != nil && lacksKey(r.Listed):
			return fmt.Sprintf("the publication lacks a key column of %s", r.Name)
		}
	}
	return ""
}

func (f family) describe(publication string) dialect.LogTable {
	if unfit := f.unfitWhenPublished(); unfit != "" {
		return dialect.LogTable{Unfit: unfit}
	}
	if !f.isPublished() {
		return dialect.LogTable{Unfit: fmt.Sprintf("publication %s does not include the table under its own name; ALTER PUBLICATION %s ADD TABLE %s adds it",
			publication, dialect.Syntax{Quote: '"'}.Name(publication), f[0].Name)}
	}
	var version strings.Builder
	for _, r := range f {
		fmt.Fprintln(&version, r.OID, r.Version, r.Published, r.Membership, r.Key)
	}
	return dialect.LogTable{Key: f[0].Key, Signature: xxh3.HashString(version.String())}
}
