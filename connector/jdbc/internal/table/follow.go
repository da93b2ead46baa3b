package table

import (
	"slices"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
)

// Unfollowable says why a target that is to follow the log has no key that it could, or returns "".
func (f Found) Unfollowable(s *settings.Connector) string {
	isOmitted := func(name string) bool { return f.Read[IndexOf(f.Read, name)].Kind == dialect.Omitted }
	switch {
	case !s.Capture.Log:
		return ""
	case s.Query.Given():
		return "it is a query, and the log records only changes to tables"
	case !f.hasPrimaryKey():
		return "it is a view, or has no primary key that is read"
	case slices.ContainsFunc(f.primary(), isOmitted):
		return "its records lack a column of its key; types=complete sends it"
	}
	return ""
}

// Unfollowed says why the log cannot serve the table, as far as its description shows, or returns "".
func (t *Table) Unfollowed() string {
	switch {
	case !t.Settings.Capture.Log:
		return t.Settings.Capture.Unfit
	case !t.Key.Unique:
		return "its records are identified by columns other than its primary key"
	case t.Key.Secret:
		return "a column of its key is hashed"
	case !t.Keyed:
		return "its key is of a type that rows cannot be looked up by"
	}
	return ""
}

// IsPolled reports whether a row's cursor is one that polls come to. Null and zero dates are not.
func (t *Table) IsPolled(at poll.Cursor) bool {
	mode := t.Settings.Mode
	return mode != settings.Bulk && at.Major != poll.Lowest && (!mode.UsesTime() || at.Major > BeforeYearOne)
}
