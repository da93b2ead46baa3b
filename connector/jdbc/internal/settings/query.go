package settings

import (
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/sqltext"
)

// Query is the user's own SQL.
type Query struct {
	// Setting names the one that holds the statement. It is empty where tables are read, which may still have a Suffix.
	Setting      string
	Text, Suffix sqltext.Text
	// Written is the statement as Java would send it, with whatever ends it.
	Written string
	// Unlimited is set if the query has lost a limit that would have ended its feed. Cut is what those that remain do.
	Unlimited bool
	Cut       sqltext.Cut
	// Unchosen is the query without the clauses that choose among its rows, or "" if it has none.
	Unchosen string
}

// Given reports whether the connector reads a query in place of tables.
func (q Query) Given() bool { return q.Setting != "" }

// Masked reports whether the query must not be shown.
func (q Query) Masked() bool { return q.Setting == "query.masked" }

// Mask keeps a masked query out of an error: databases quote the SQL that they refuse.
func (q Query) Mask(err error) error {
	if err == nil || !q.Masked() {
		return err
	}
	return dialect.Reword(err, "the database could not run the query; its error is hidden because it may quote the SQL; to see the error, use query in place of query.masked")
}

func (p *parser) query() {
	q, bulk := &p.c.Query, p.c.Mode == Bulk
	for _, key := range []string{"query.masked", "query"} {
		if p.Has(key) && q.Given() {
			p.Errorf(key, "cannot be set together with query.masked")
		} else if p.Has(key) {
			q.Setting = key
		}
	}
	if p.c.Database == nil {
		return
	}
	syntax := p.c.Database.Syntax()
	var err error
	if q.Suffix, err = sqltext.Fragment(p.unescaped("query.suffix"), syntax); err != nil {
		p.Errorf("query.suffix", "%v", err)
	} else if !bulk && q.Suffix.StartsWith("WHERE", "AND", "OR", "ORDER", "GROUP") {
		p.Errorf("query.suffix", "is placed after the statement's ORDER BY, where a WHERE or other clause cannot stand; to filter rows, put the condition in a query or a view")
	}
	if q.Given() {
		q.Written = p.unescaped(q.Setting)
		if q.Text, err = sqltext.Query(q.Written, syntax); err != nil {
			p.Errorf(q.Setting, "%v", err)
		}
	}
	p.checkDirtyReads(q.Setting, q.Text)
	p.checkDirtyReads("query.suffix", q.Suffix)
	if bulk && (q.Text.FiltersByClock() || q.Suffix.FiltersByClock()) {
		p.Warnf("mode", "a bulk query over a moving time window loses rows if the worker is down, or a replica stalls, for longer than the window; an incremental mode does not")
	}
}

func (p *parser) checkDirtyReads(key string, text sqltext.Text) {
	hint := text.DirtyHint()
	switch {
	case hint == "":
	case p.needsLedger():
		p.Errorf(key, "cannot have %s, because this connector has a ledger, and a row that an open transaction hides would count as deleted", hint)
	default:
		p.Warnf(key, "with %s, a row may be passed over, or be sent and then rolled back", hint)
	}
}

func (p *parser) unescaped(key string) string {
	plain, loneMark, err := sqltext.Unescape(p.String(key), p.c.Database.Syntax())
	if err != nil {
		p.Errorf(key, "%v", err)
		return p.String(key)
	}
	if loneMark {
		p.c.Java.Lacks = append(p.c.Java.Lacks, key+": Java's driver takes ? for a parameter; write the operator as ??")
	}
	return plain
}

// limits deals with the limits of an incremental query, which apply before the cursor does.
func (p *parser) limits() {
	q := &p.c.Query
	var cursor []string
	if p.c.Mode.UsesTime() {
		cursor = p.List("timestamp.column.name")
	}
	if p.c.Mode.UsesID() {
		cursor = append(cursor, p.String("incrementing.column.name"))
	}
	if len(cursor) > 0 {
		q.Text, q.Unlimited = q.Text.Unlimit(cursor)
		q.Cut = q.Text.Cut(cursor)
	}
	if q.Cut == sqltext.Chooses {
		q.Unchosen = q.Text.WithoutLimits()
	}
}
