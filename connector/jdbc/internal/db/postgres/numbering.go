package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// listSequences takes a relation and a column's number, both 0 for an expression. It has a row for each
// sequence that may number the column, and always at least one. pg_sequence needs no rights.
//
// A partition is numbered by its parent's sequence, and a view by any of its tables'. Where none is
// linked to the column, the application may call one that is linked to nothing, as Hibernate does. A
// function, a domain's default or a trigger that fires before each INSERT (type 7) may call any sequence at
// all. Beside a plain counter a trigger mostly does something else, so only unowned sequences count then.
const listSequences = `WITH RECURSIVE origin AS (
	SELECT c.oid, c.relkind, c.relnamespace, c.relfilenode, a.attname
	FROM pg_catalog.pg_class c JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid WHERE c.oid = %d AND a.attnum = %d),
relations (oid) AS (
	SELECT oid FROM origin
	UNION SELECT next.oid FROM relations r, LATERAL (
		SELECT inhparent FROM pg_catalog.pg_inherits WHERE inhrelid = r.oid
		UNION SELECT d.refobjid FROM pg_catalog.pg_rewrite w JOIN pg_catalog.pg_depend d ON d.objid = w.oid
		WHERE w.ev_class = r.oid AND d.classid = w.tableoid AND d.refclassid = 'pg_catalog.pg_class'::regclass) next (oid)),
columns AS (
	SELECT a.attrelid, a.attnum, a.atthasdef, a.attidentity, a.atttypid FROM origin o, relations r JOIN pg_catalog.pg_attribute a ON a.attrelid = r.oid
	WHERE a.attname = o.attname OR o.relkind IN ('v', 'm')),
called AS (
	SELECT d.refclassid, d.refobjid FROM columns c JOIN pg_catalog.pg_attrdef f ON f.adrelid = c.attrelid AND f.adnum = c.attnum
	JOIN pg_catalog.pg_depend d ON d.classid = f.tableoid AND d.objid = f.oid),
linked AS (
	SELECT s.seqrelid FROM (
		SELECT refobjid FROM called
		UNION SELECT d.objid FROM columns c JOIN pg_catalog.pg_depend d ON d.refclassid = 'pg_catalog.pg_class'::regclass
			AND d.refobjid = c.attrelid AND d.refobjsubid = c.attnum AND d.classid = d.refclassid) link (oid)
	JOIN pg_catalog.pg_sequence s ON s.seqrelid = link.oid),
traits AS (SELECT
	EXISTS (SELECT FROM columns WHERE attidentity <> '')
		OR EXISTS (SELECT FROM called JOIN pg_catalog.pg_sequence ON seqrelid = refobjid) AS counted,
	EXISTS (SELECT FROM called WHERE refclassid = 'pg_catalog.pg_proc'::regclass) AS computed,
	EXISTS (SELECT FROM columns c JOIN pg_catalog.pg_type t ON t.oid = c.atttypid WHERE c.atthasdef OR t.typdefault IS NOT NULL) AS defaulted,
	EXISTS (SELECT FROM columns c JOIN pg_catalog.pg_trigger g ON g.tgrelid = c.attrelid AND g.tgtype & 7 = 7) AS triggered),
loose AS (
	SELECT s.seqrelid FROM traits t, pg_catalog.pg_sequence s JOIN pg_catalog.pg_class c ON c.oid = s.seqrelid LEFT JOIN origin o ON true,
		LATERAL (SELECT NOT EXISTS (
			SELECT FROM pg_catalog.pg_depend d WHERE d.classid = c.tableoid AND d.objid = c.oid AND d.deptype IN ('a', 'i'))) q (unowned)
	WHERE (s.seqcache > 1 OR s.seqincrement > 1) AND s.seqrelid NOT IN (SELECT seqrelid FROM linked) AND CASE
		WHEN t.computed OR NOT t.counted AND (t.defaulted OR t.triggered) THEN true
		WHEN t.triggered THEN q.unowned
		WHEN EXISTS (SELECT FROM linked) THEN false
		WHEN o.oid IS NULL THEN pg_table_is_visible(c.oid)
		ELSE c.relnamespace = o.relnamespace AND q.unowned END),
sequences AS (
	SELECT seqrelid, (SELECT count(*) = 1 FROM linked) AND (SELECT relkind NOT IN ('v', 'm') FROM origin) AS own FROM linked
	UNION ALL SELECT seqrelid, false FROM loose)
SELECT (SELECT concat(oid, '/', relfilenode) FROM origin WHERE relkind = 'r'), quote_ident(current_user),
	(pg_identify_object('pg_catalog.pg_class'::regclass, s.seqrelid, 0)).identity, s.seqcache, s.seqincrement,
	q.own AND NOT pg_is_in_recovery(),
	CASE WHEN q.own AND NOT pg_is_in_recovery() AND has_sequence_privilege(s.seqrelid, 'SELECT, USAGE')
		THEN coalesce(pg_sequence_last_value(s.seqrelid), least(s.seqstart - 1, 0)) END
FROM (SELECT) one LEFT JOIN (sequences q JOIN pg_catalog.pg_sequence s USING (seqrelid)) ON true ORDER BY 3`

// listNoSequence is for a server whose catalog does not describe them.
const listNoSequence = `SELECT (SELECT concat(oid, '/', relfilenode) FROM pg_catalog.pg_class WHERE oid = %d AND %d > 0 AND relkind = 'r'),
	'', '', 0, 0, false, NULL`

func (c *conn) Numbering(ctx context.Context, id dialect.IDColumn) (dialect.Numbering, error) {
	var fields []pgconn.FieldDescription
	_, err := c.onOwnServer(ctx, func() (begun transaction, err error) {
		begun, fields, err = c.describe(ctx, "SELECT "+c.db.Syntax().Name(id.Name)+" FROM "+id.From, nil)
		return begun, err
	})
	if err != nil {
		return dialect.Numbering{}, err
	}
	origin := fields[0]
	sql := listSequences
	if c.abilities.version < version10 {
		sql = listNoSequence
	}
	table, err := c.run(ctx, []string{fmt.Sprintf(sql, origin.TableOID, int16(origin.TableAttributeNumber)), "COMMIT"})
	var n dialect.Numbering
	if errors.Is(err, dialect.ErrDenied) {
		return n, c.rollBack(ctx) // Some hosts hide parts of the catalog.
	}
	for _, r := range table {
		generation, user, name, cache, increment, own, last := r[0], r[1], r[2], number(r[3]), number(r[4]), r[5] == "t", r[6]
		n.Generation = generation
		switch {
		case cache > 1:
			n.Blocks = fmt.Sprintf("sequence %s has CACHE %d", name, cache)
		case increment > 1:
			n.Blocks = fmt.Sprintf("sequence %s has INCREMENT BY %d", name, increment)
		}
		switch {
		case last != "":
			n.Counter, n.Last = "sequence "+name, number(last)
		case own && n.Blocks == "":
			n.Grant = &dialect.Grant{Right: "SELECT ON SEQUENCE", Objects: []string{name}, Account: user}
			n.Advice = "To show whether the sequence is behind the table's ids: " + n.Grant.String()
		}
	}
	return n, err
}
