package postgres

// selectVisibility names the rows' source without reading it, which locks each relation behind it, through
// any views. Its own locks then tell it which those are.
//
// A table behind a view is read with the rights of the view's owner, so the owners count as readers. A
// policy's meaning may lie in a function, in a setting, or in who the reader is; the last two count only
// where they are mentioned, so that a new account under the same policy changes nothing.
const selectVisibility = `WITH used AS (
	SELECT DISTINCT c.oid, c.xmin::text AS version, c.relkind, c.relowner, c.relrowsecurity, c.relforcerowsecurity
	FROM pg_catalog.pg_locks l JOIN pg_catalog.pg_class c ON c.oid = l.relation
	WHERE l.pid = pg_catalog.pg_backend_pid() AND c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.oid >= 16384),
filtered AS (
	SELECT u.oid, r.oid AS reader, r.rolname FROM used u, pg_catalog.pg_roles r
	WHERE u.relrowsecurity AND NOT r.rolsuper AND NOT r.rolbypassrls
		AND (r.rolname = current_user OR r.oid IN (SELECT relowner FROM used WHERE relkind = 'v'))
		AND (u.relforcerowsecurity OR NOT pg_catalog.pg_has_role(r.oid, u.relowner, 'USAGE'))),
policies AS (
	SELECT f.oid, f.rolname, p.xmin::text AS version, concat_ws(' ', 'policy', p.polpermissive, pg_catalog.pg_get_expr(p.polqual, p.polrelid), (
		SELECT string_agg(n.prosrc, ' ' ORDER BY n.prosrc) FROM pg_catalog.pg_depend d JOIN pg_catalog.pg_proc n ON n.oid = d.refobjid
		WHERE d.classid = 'pg_catalog.pg_policy'::regclass AND d.objid = p.oid AND d.refclassid = 'pg_catalog.pg_proc'::regclass)) AS rule
	FROM filtered f LEFT JOIN pg_catalog.pg_policy p ON p.polrelid = f.oid AND p.polcmd IN ('r', '*') AND EXISTS (
		SELECT FROM unnest(p.polroles) g WHERE CASE g WHEN 0 THEN true ELSE pg_catalog.pg_has_role(f.reader, g, 'USAGE') END)),
rules AS (
	SELECT concat_ws(' ', rule, CASE WHEN rule ~* 'current_user|session_user|current_role|has_role|[[:<:]]user[[:>:]]' THEN rolname END, (
		SELECT string_agg(pg_catalog.current_setting(m[1], true), ' ') FROM regexp_matches(rule, 'current_setting *[(] *''([^'']+)', 'gi') m)) AS rule
	FROM policies)
SELECT coalesce((SELECT string_agg(DISTINCT oid::regclass::text, ', ') FROM filtered), ''),
	coalesce((SELECT string_agg(rule, ';' ORDER BY rule COLLATE "C") FROM rules), ''),
	concat_ws(';', (SELECT string_agg(oid || ':' || version, ',' ORDER BY oid) FROM used), (SELECT string_agg(version, ',' ORDER BY version) FROM policies))
WHERE NOT EXISTS (SELECT FROM `

// SelectVisibility implements dialect.Filtering, for row-level security.
func (db *database) SelectVisibility(from string) string {
	return selectVisibility + from + " LIMIT 0)"
}
