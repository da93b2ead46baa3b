package dialect

import (
	"errors"

	"github.com/tidemark/tidemark/connector"
)

var (
	// ErrLogin is wrapped by the error for a refused user or password. That error is retriable too,
	// since a secret may be in the middle of being rotated.
	ErrLogin = errors.New("login refused")
	// ErrNoTable is wrapped by the error for a table, view, schema or database that does not exist.
	// That error is not retriable: only the caller can tell a misspelt name from a table that is
	// between two renames.
	ErrNoTable = errors.New("no such table")
	// ErrNoColumn is wrapped by the error for a column that does not exist. It is not retriable, for the same reason.
	ErrNoColumn = errors.New("no such column")
	// ErrDenied is wrapped by the error for a right that the account lacks, which is not retriable
	// either. MySQL gives it for a missing table too, unless the account has rights on that name.
	ErrDenied = errors.New("access denied")
)

// Mark returns an error that wraps err, has its text, and is also of a kind.
func Mark(err, kind error) error { return marked{err, kind} }

type marked struct{ err, kind error }

func (e marked) Error() string        { return e.err.Error() }
func (e marked) Unwrap() error        { return e.err }
func (e marked) Is(target error) bool { return target == e.kind } //nolint:errorlint // errors.Is does the unwrapping.

// Reword returns an error with another text, for one whose own must not be shown. It is of the same
// kinds as err, and retriable if err is, but does not wrap it.
func Reword(err error, text string) error {
	reworded := errors.New(text)
	for _, kind := range []error{ErrLogin, ErrNoTable, ErrNoColumn, ErrDenied} {
		if errors.Is(err, kind) {
			reworded = Mark(reworded, kind)
		}
	}
	if connector.IsRetriable(err) {
		return connector.Retriable(reworded)
	}
	return reworded
}
