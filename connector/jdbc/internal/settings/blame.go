package settings

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// AccountKey is the setting to blame for a right that the account lacks.
const AccountKey = "connection.user"

// Blame gives the database's error for a table or the query to the setting that is behind it, unless it has one.
func (t Tables) Blame(err error) error {
	if _, blamed := errors.AsType[Error](err); blamed {
		return err
	}
	key := t.Culprit(err)
	if key == "connection.url" && errors.Is(err, dialect.ErrNoTable) {
		return err // The table was found there, and has been dropped since.
	}
	return Blame(key, err)
}

// Culprit returns the setting that is behind the database's error for a table or the query.
func (t Tables) Culprit(err error) string {
	switch {
	case errors.Is(err, dialect.ErrDenied):
		return AccountKey
	case connector.IsRetriable(err):
		return "connection.url"
	}
	return t.Selector()
}

// Selector returns the setting that brings a table in. That is never a list which only keeps others out.
func (t Tables) Selector() string {
	if t.Setting == "table.blacklist" || t.Setting == "table.exclude.list" {
		return "connection.url"
	}
	return t.Setting
}

// LeaveOut says how to keep a table from being read. The two pairs of lists cannot be mixed.
func (t Tables) LeaveOut() string {
	switch {
	case len(t.Whitelist) > 0:
		return "take the table out of table.whitelist"
	case len(t.Blacklist) > 0:
		return "leave the table out with table.blacklist"
	}
	return "leave the table out with table.exclude.list"
}

// WithRemedy adds one to the error for a table that the account may not read.
func (c *Connector) WithRemedy(err error) error {
	if !errors.Is(err, dialect.ErrDenied) || c.Query.Given() {
		return err
	}
	if strings.Contains(err.Error(), "denied for schema") { // PostgreSQL has one code for both.
		return fmt.Errorf("%w; grant the account USAGE on the schema and SELECT on the table, or %s", err, c.Tables.LeaveOut())
	}
	return fmt.Errorf("%w; grant the account SELECT on it, or %s", err, c.Tables.LeaveOut())
}
