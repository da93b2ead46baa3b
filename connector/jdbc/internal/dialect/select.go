package dialect

import (
	"cmp"
	"fmt"
	"strings"
)

// The names of a user's query, and of any other Select, where it stands inside another.
const (
	QueryAlias     = "q"
	StatementAlias = "s"
)

// Select is a statement as a value. Its parts are SQL that every database takes, or that the dialect wrote.
type Select struct {
	// Columns is empty for all of them, and From for a row that needs no table.
	Columns []string
	From    string
	// Verbatim is a user's whole statement, in place of Columns and From.
	Verbatim string
	// Where holds conditions that must all be met.
	Where []string
	// Descending applies to the last term of OrderBy.
	OrderBy    []string
	Descending bool
	// Limit is 0 for all rows. Offset counts only beside a Limit.
	Limit, Offset int64
	// NoRows asks only for the columns.
	NoRows bool
	// Suffix is the user's, and ends the statement.
	Suffix string
}

// WithLimit renders the statement for a database that has LIMIT and OFFSET.
func (s Select) WithLimit() string {
	sql := cmp.Or(s.Verbatim, "SELECT "+cmp.Or(strings.Join(s.Columns, ", "), "*"))
	if s.From != "" {
		sql += " FROM " + s.From
	}
	if len(s.Where) > 0 {
		sql += " WHERE " + strings.Join(s.Where, " AND ")
	}
	if len(s.OrderBy) > 0 {
		direction := " ASC"
		if s.Descending {
			direction = " DESC"
		}
		sql += " ORDER BY " + strings.Join(s.OrderBy, ", ") + direction
	}
	switch {
	case s.NoRows:
		sql += " LIMIT 0"
	case s.Limit > 0 && s.Offset > 0:
		sql += fmt.Sprintf(" LIMIT %d OFFSET %d", s.Limit, s.Offset)
	case s.Limit > 0:
		sql += fmt.Sprintf(" LIMIT %d", s.Limit)
	}
	if s.Suffix != "" {
		sql += " " + s.Suffix
	}
	return sql
}

// Union returns a statement for the rows of some others, which may have their own order and limit.
func Union(statements []string) string { return "(" + strings.Join(statements, ") UNION ALL (") + ")" }
