package jdbc

import (
	"context"
	"errors"
	"slices"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// recheck is a reason to ask whether a layout's columns are still those of its table. It lets the types of a
// query's or a view's columns vary: MySQL gives an expression one type under LIMIT 0, and another where
// the plan has a temporary table.
type recheck struct {
	due bool
	// met holds the columns of the statement that made it due, if one did.
	met []dialect.Column
	// variants holds the columns that statements have given while the description stayed the same.
	variants [][]dialect.Column
}

// mayVaryAs reports whether a statement's columns differ from the layout's in a way that need not mean a change.
func (l *layout) mayVaryAs(columns []dialect.Column) bool {
	sameName := func(a, b dialect.Column) bool {
		inWindows := a.Name == l.summed || a.Name == l.grouped
		return a.Name == b.Name && (!inWindows || a.Kind == b.Kind)
	}
	return len(l.shape.Indexes) == 0 && !slices.Equal(columns, l.columns) && slices.EqualFunc(columns, l.columns, sameName)
}

// recheckColumns returns errReshaped if the table is now described differently.
func (l *layout) recheckColumns(ctx context.Context, conn dialect.Conn) error {
	if !l.recheck.due {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, shortCall)
	defer cancel()
	columns, err := l.readColumns(ctx, conn)
	if err != nil {
		return statementError(l.mask(overdue(ctx, err)))
	}
	if !slices.Equal(columns, l.columns) {
		return errReshaped
	}
	if l.recheck.met != nil {
		l.recheck.variants = append(l.recheck.variants, l.recheck.met)
	}
	l.recheck.due, l.recheck.met = false, nil
	return nil
}

// explain returns errReshaped in place of the database's refusal of a statement, if the columns have changed.
// A statement that names old ones, or holds literals of their old types, fails before any row could show that.
func (l *layout) explain(ctx context.Context, conn dialect.Conn, fault error) error {
	_, refused := errors.AsType[refusal](fault)
	unreadable := errors.Is(fault, dialect.ErrNoTable) || errors.Is(fault, dialect.ErrDenied)
	if !refused || unreadable {
		return fault
	}
	l.recheck.due = true
	if err := l.recheckColumns(ctx, conn); errors.Is(err, errReshaped) {
		return err
	}
	return fault
}
