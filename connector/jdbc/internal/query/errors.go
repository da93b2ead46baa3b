package query

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
)

// Refusal is the database's own error for a statement, as opposed to one about a row or Kafka.
type Refusal struct{ error }

func (e Refusal) Unwrap() error { return e.error }

// IsRefusal reports whether an error is a Refusal.
func IsRefusal(err error) bool {
	_, refused := errors.AsType[Refusal](err)
	return refused
}

func refusal(err error) error {
	if err == nil || connector.IsRetriable(err) {
		return err
	}
	return Refusal{err}
}

// Overdue turns the error of a call whose deadline has passed into a passing fault.
func Overdue(ctx context.Context, err error) error {
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return connector.Retriable(errors.New("the database did not answer in time"))
	}
	return err
}

// MayPass marks a missing table, column or right as a fault to be retried. All are everyday steps of a migration:
// a table is swapped in by two renames, and granted a moment later.
func MayPass(err error) error {
	if errors.Is(err, dialect.ErrNoTable) || errors.Is(err, dialect.ErrNoColumn) || errors.Is(err, dialect.ErrDenied) {
		return connector.Retriable(err)
	}
	return err
}

// RowError is the error for a row that cannot be read or sent. Key has the values that name it.
type RowError struct {
	Key []string
	Err error
}

func (e RowError) Error() string {
	return fmt.Sprintf("row %.300s: %v", strings.Join(e.Key, ", "), e.Err)
}

// Is makes it a poll.ErrRow.
func (e RowError) Is(target error) bool { return target == poll.ErrRow }

// IsUnreadable reports whether an error says that the table is absent, or barred to the account.
func IsUnreadable(err error) bool {
	return errors.Is(err, dialect.ErrNoTable) || errors.Is(err, dialect.ErrDenied)
}
