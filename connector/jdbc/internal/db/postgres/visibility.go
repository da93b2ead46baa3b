package postgres

import (
	"context"
	"fmt"
	"strings"
)

// withCalls follows a query of some SQL texts, in a recursive one named code, and adds the definitions of
// the functions that they call. The catalog does not know what a function's body uses, so this goes by words.
const withCalls = ` UNION SELECT pg_catalog.pg_get_functiondef(f.oid) COLLATE "C"
	FROM code, regexp_split_to_table(code.sql, '[^[:alnum:]_]+') w, pg_catalog.pg_proc f
	WHERE f.proname IN (w::name, lower(w)::name) AND f.prokind = 'f' AND f.oid >= 16384)`

const listLocked = `SELECT DISTINCT relation FROM pg_catalog.pg_locks WHERE pid = pg_catalog.pg_backend_pid() AND relation >= 16384`

// listNamed stands in for listLocked without the right to pg_locks. It goes by words, so it may list too many.
const listNamed = `WITH RECURSIVE named(relation, sql) AS (
	SELECT 0::oid, %[2]s::text COLLATE "C"
	UNION SELECT c.oid, CASE c.relkind WHEN 'v' THEN pg_catalog.pg_get_viewdef(c.oid) ELSE '' END COLLATE "C"
	FROM (SELECT *, regexp_split_to_array(sql || ' ' || lower(sql), '[^[:alnum:]_]+')::name[] AS words FROM named OFFSET 0) n, pg_catalog.pg_class c
	WHERE c.oid >= 16384 AND c.relkind IN ('r', 'p', 'v', 'm', 'f') AND (c.relname = ANY (n.words)
		OR strpos(n.sql, quote_ident(c.relname)) > 0 AND quote_ident(c.relname) <> c.relname
		OR (n.relation, c.oid) IN (SELECT inhparent, inhrelid FROM pg_catalog.pg_inherits)))
SELECT relation FROM named`

// selectVisibility names the rows' source without reading it, which locks each relation behind it, through
// any views. Its own locks then tell it which those are. A table that only a function reads is found by its name.
//
// A table behind a view is read with the rights of the view's owner, so the owners count as readers. A
// policy's meaning may lie in a function, a view, a setting, or in who the reader is; the last two count only
// where they are mentioned, so that a new account under the same policy changes nothing.
const selectVisibility = `WITH locked AS (` + listLocked + `),
views AS (
	SELECT pg_catalog.pg_get_viewdef(c.oid) COLLATE "C" AS sql FROM locked JOIN pg_catalog.pg_class c ON c.oid = relation AND c.relkind = 'v'),
called AS (
	WITH RECURSIVE code(sql) AS (SELECT * FROM (SELECT %[2]s::text COLLATE "C" UNION SELECT sql FROM views) s` + withCalls + `
	SELECT c.oid FROM code, regexp_split_to_table(code.sql, '[^[:alnum:]_]+') w, pg_catalog.pg_class c
	WHERE left(code.sql, 6) = 'CREATE' AND c.relname IN (w::name, lower(w)::name) AND c.relrowsecurity),
used AS (
	SELECT c.oid, c.xmin::text AS version, c.relkind, c.relowner, c.relrowsecurity, c.relforcerowsecurity FROM pg_catalog.pg_class c
	WHERE c.oid = ANY (ARRAY(SELECT relation FROM locked UNION SELECT oid FROM called)) AND c.relkind IN ('r', 'p', 'v', 'm', 'f')),
filtered AS (
	SELECT u.oid, r.oid AS reader, r.rolname FROM used u, pg_catalog.pg_roles r
	WHERE u.relrowsecurity AND NOT r.rolsuper AND NOT r.rolbypassrls
		AND (r.rolname = current_user OR r.oid IN (SELECT relowner FROM used WHERE relkind = 'v'))
		AND (u.relforcerowsecurity OR NOT pg_catalog.pg_has_role(r.oid, u.relowner, 'USAGE'))),
policies AS (
	SELECT t.reader, t.rolname, p.xmin::text AS version, concat_ws(' ', 'policy', p.polpermissive, (
		WITH RECURSIVE code(sql) AS (SELECT * FROM (SELECT pg_catalog.pg_get_expr(p.polqual, p.polrelid) COLLATE "C" UNION SELECT sql FROM views) s` + withCalls + `
		SELECT string_agg(sql, ' ' ORDER BY sql) FROM code)) AS rule
	FROM filtered t LEFT JOIN pg_catalog.pg_policy p ON p.polrelid = t.oid AND p.polcmd IN ('r', '*') AND EXISTS (
		SELECT FROM unnest(p.polroles) g WHERE CASE g WHEN 0 THEN true ELSE pg_catalog.pg_has_role(t.reader, g, 'USAGE') END)),
rules AS (
	SELECT concat_ws(' ', rule, CASE WHEN rule ~* 'current_user|session_user|current_role|[[:<:]]user[[:>:]]' THEN rolname END, (
		SELECT string_agg(g.rolname, ' ' ORDER BY g.rolname) FROM pg_catalog.pg_roles g
		WHERE rule ~* 'has_role|pg_auth_members' AND g.oid <> reader AND pg_catalog.pg_has_role(reader, g.oid, 'MEMBER')), (
		SELECT string_agg(pg_catalog.current_setting(m[1], true), ' ') FROM regexp_matches(rule, 'current_setting *[(] *''([^'']+)', 'gi') m)) AS rule
	FROM policies)
SELECT coalesce((SELECT string_agg(DISTINCT oid::regclass::text, ', ') FROM filtered), ''),
	coalesce((SELECT string_agg(rule, ';' ORDER BY rule COLLATE "C") FROM rules), ''),
	concat_ws(';', (SELECT string_agg(oid || ':' || version, ',' ORDER BY oid) FROM used), (SELECT string_agg(version, ',' ORDER BY version) FROM policies))
WHERE NOT EXISTS (SELECT FROM %[1]s LIMIT 0)`

// SelectVisibility looks at row-level security.
func (c *conn) SelectVisibility(_ context.Context, from string) (string, error) {
	sql := c.adapt(selectVisibility)
	if !c.abilities.locks {
		sql = strings.Replace(sql, listLocked, listNamed, 1)
	}
	return fmt.Sprintf(sql, from, quote(from)), nil
}
