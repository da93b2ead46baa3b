package table

import (
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
)

// The values in these statements are numbers, or literals that the dialect wrote, so they have no parameters
// for a user's query to collide with.

func quote(s *settings.Connector, names []string) []string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = s.Database.Syntax().Name(name)
	}
	return quoted
}

func nest(s *settings.Connector, sql, alias string) string {
	return "(" + sql + ") " + s.Database.Syntax().Name(alias)
}

// Nest returns what follows FROM for the rows of a statement.
func (t *Table) Nest(s dialect.Select) string {
	return nest(t.Settings, t.Settings.Database.Render(s), "s")
}

// Join returns some conditions as one, by AND or OR.
func Join(operator string, terms ...string) string {
	if len(terms) == 1 {
		return terms[0]
	}
	return "(" + strings.Join(terms, " "+operator+" ") + ")"
}

// Whole returns the statement for all rows that belong in the topic. A query stands by itself, since not
// every one can stand inside another.
func (t *Table) Whole() dialect.Select {
	s, q := dialect.Select{From: t.From}, t.Settings.Query
	if q.Given() {
		s = dialect.Select{Verbatim: q.Text.SQL}
	}
	// Only in bulk mode can a suffix choose rows. Otherwise it follows ORDER BY, and limits one poll.
	if t.Settings.Mode == settings.Bulk {
		s.Suffix = q.Suffix.SQL
	}
	return s
}

// Where returns the statement for those of the topic's rows that meet some conditions.
func (t *Table) Where(conditions ...string) dialect.Select {
	s := dialect.Select{From: t.From, Where: conditions}
	if whole := t.Whole(); whole.Suffix != "" {
		s.From = t.Nest(whole)
	}
	return s
}

// Rows returns the statement of a poll's selection.
func (t *Table) Rows(s poll.Selection) dialect.Select {
	statement := dialect.Select{From: t.From, Where: t.conditions(s), OrderBy: t.Cursor.Order(), Limit: int64(s.Limit)}
	if q := t.Settings.Query; q.Given() && t.Settings.Mode == settings.Bulk {
		statement.From, statement.Verbatim = "", q.Text.SQL
	}
	if s.ByKey {
		statement.OrderBy = t.Key.Quoted()
	}
	if s.ByKey && t.pagesTie(s) {
		statement.OrderBy = slices.Insert(statement.OrderBy, 0, t.Cursor.Axis.Order)
	}
	if s.Suffix {
		statement.Suffix = t.Settings.Query.Suffix.SQL
	}
	return statement
}

func (t *Table) conditions(s poll.Selection) (where []string) {
	c := t.Cursor
	if t.pagesTie(s) {
		at := s.Spans[0].Through
		where = append(where, c.Axis.Compare(dialect.AtLeast, at), c.Axis.Compare(dialect.AtMost, at))
	} else if len(s.Spans) > 0 {
		where = append(where, c.Within(s.Spans...))
	}
	if s.After != nil && s.After.Minor != poll.Lowest {
		after := c.CompareID(dialect.Greater, s.After.Minor)
		if s.Spans[0].Through != s.After.Major {
			after = Join("OR", c.compareMajor(dialect.Greater, s.After.Major), after)
		}
		where = append(where, after)
	}
	if s.Only != nil {
		where = append(where, c.CompareID(dialect.Equal, s.Only.Minor))
	}
	if len(s.Keys) > 0 {
		where = append(where, t.Key.Among(s.Keys...))
	}
	return append(where, t.Key.Range(s.AfterKey, "")...)
}

// Ordered reports whether a selection is a page whose order an index gives.
func (t *Table) Ordered(s poll.Selection) bool { return s.Limit > 0 && (!isTie(s) || t.pagesTie(s)) }

// pagesTie reports whether a selection is a page of one timestamp's rows that is to be asked for as a
// range. Given an equality, planners drop the timestamp from the order. They then walk the primary key
// through the rest of the table, or enter the index at the tie's first row for every page.
func (t *Table) pagesTie(s poll.Selection) bool {
	if !t.Cursor.Axis.TieAsRange || !t.Cursor.Axis.Plain || s.Limit == 0 || !isTie(s) {
		return false
	}
	if s.ByKey {
		return t.indexesTies(t.Key.Names...)
	}
	return t.indexesTies(t.Cursor.ID)
}

func isTie(s poll.Selection) bool {
	return len(s.Spans) == 1 && s.Spans[0].Above+1 == s.Spans[0].Through
}

// Cursors returns a statement for the cursors and keys in some spans, which an index on the cursor can answer by itself.
func (t *Table) Cursors(spans ...poll.Span) dialect.Select {
	names := slices.Clone(t.Cursor.Times)
	if t.Settings.Mode.UsesID() {
		names = append(names, t.Cursor.ID)
	}
	if t.Settings.Mode.UsesTime() {
		names = append(names, t.Key.Names...)
	}
	slices.Sort(names)
	return dialect.Select{Columns: quote(t.Settings, slices.Compact(names)), From: t.From, Where: []string{t.Cursor.Within(spans...)}}
}
