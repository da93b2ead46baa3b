package table

import (
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
)

// The values in these statements are numbers, or literals that the dialect wrote, so they have no ? for a
// user's query to collide with.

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
	return nest(t.Settings, t.Settings.Database.Render(s), dialect.StatementAlias)
}

// Join returns some conditions as one, by AND or OR.
func Join(operator string, terms ...string) string {
	if len(terms) == 1 {
		return terms[0]
	}
	return "(" + strings.Join(terms, " "+operator+" ") + ")"
}

// Selection returns the statement for all rows and those columns that are read.
func Selection(s *settings.Connector, target Target, found Found) dialect.Select {
	if len(found.revealed) > 0 {
		return dialect.Select{Columns: append([]string{"*"}, quote(s, found.revealed)...), From: target.From}
	}
	return dialect.Select{Columns: quote(s, found.Concealed.Selected), From: target.From}
}

// All returns the table's Selection.
func (t *Table) All() dialect.Select { return Selection(t.Settings, t.Target, t.Found) }

// Whole returns the statement for all rows that belong in the topic. A query stands by itself if it can,
// since not every one can stand inside another.
func (t *Table) Whole() dialect.Select {
	s, q := t.All(), t.Settings.Query
	// Only in bulk mode can a suffix choose rows. Otherwise it follows ORDER BY, and limits one poll.
	if t.Settings.Mode == settings.Bulk {
		s.Suffix = q.Suffix.SQL
	}
	if !q.Given() {
		return s
	}
	verbatim := dialect.Select{Verbatim: q.Text.SQL, Suffix: s.Suffix}
	if len(s.Columns) == 0 {
		return verbatim
	}
	return dialect.Select{Columns: s.Columns, From: t.Nest(verbatim)}
}

// Where returns the statement for those of the topic's rows that meet some conditions.
func (t *Table) Where(conditions ...string) dialect.Select {
	s := t.All()
	s.Where = conditions
	if t.Settings.Mode == settings.Bulk && t.Settings.Query.Suffix.SQL != "" {
		s.From = t.Nest(t.Whole())
	}
	return s
}

// Rows returns the statement of a poll's selection.
func (t *Table) Rows(s poll.Selection) dialect.Select {
	if t.Settings.Query.Given() && t.Settings.Mode == settings.Bulk {
		return t.Whole() // It has no key to be read by.
	}
	statement := t.All()
	statement.Where, statement.OrderBy, statement.Limit = t.conditions(s), t.Cursor.Order(), int64(s.Limit)
	if t.MixesTies && s.IsTie() {
		statement.OrderBy = statement.OrderBy[1:]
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
	for _, known := range s.Except {
		where = append(where, "NOT "+Join("AND", t.Key.Among(known.Key), c.compareMajor(dialect.Equal, known.Major)))
	}
	return append(where, t.Key.Range(s.AfterKey, s.ThroughKey)...)
}

// Ordered reports whether a selection is a page whose order an index gives.
func (t *Table) Ordered(s poll.Selection) bool { return s.IsPage() && (!s.IsTie() || t.pagesTie(s)) }

// pagesTie reports whether a selection is a page of one timestamp's rows that is to be asked for as a
// range. Given an equality, planners drop the timestamp from the order. They then walk the primary key
// through the rest of the table, or enter the index at the tie's first row for every page.
func (t *Table) pagesTie(s poll.Selection) bool {
	if axis := t.Cursor.Axis; !axis.TieAsRange || !axis.Plain || axis.Finer || s.Limit == 0 || !s.IsTie() {
		return false
	}
	if s.ByKey {
		return t.indexesTies(t.Key.Names...)
	}
	return t.indexesTies(t.Cursor.ID)
}

// Cursors returns a statement for the cursors and keys in some spans, which an index on the cursor can answer by itself.
func (t *Table) Cursors(spans ...poll.Span) dialect.Select {
	return dialect.Select{Columns: t.marking(), From: t.From, Where: []string{t.Cursor.Within(spans...)}}
}

// Edge returns a statement for the cursors and keys of the first or the last few rows, by the key's first column.
func (t *Table) Edge(last bool, rows int) dialect.Select {
	return dialect.Select{Columns: t.marking(), From: t.From, OrderBy: t.Key.Quoted()[:1], Descending: last, Limit: int64(rows)}
}

// marking returns the columns that say where a row is, and which it is. Gaps need only the id.
func (t *Table) marking() []string {
	names := slices.Clone(t.Cursor.Times)
	if t.Settings.Mode.UsesID() {
		names = append(names, t.Cursor.ID)
	}
	if t.Settings.Mode != settings.ByID {
		names = append(names, t.Key.Names...)
	}
	slices.Sort(names)
	return quote(t.Settings, slices.Compact(names))
}
