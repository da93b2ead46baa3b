package jdbc

import (
	"context"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/ledger"
)

// lookAtVisibility asks whether the database hides rows from the reader.
func (l *layout) lookAtVisibility(ctx context.Context, conn dialect.Conn) error {
	database, filters := l.database.(dialect.Filtering)
	if !filters {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, shortCall)
	defer cancel()
	// As a page, or the server compiles it first: its planner takes the statement for a costly one.
	rows, err := conn.Page(ctx, database.SelectVisibility(l.from))
	if err == nil {
		err = each(rows, func(cells []dialect.Cell) error {
			l.visibility = dialect.Visibility{Tables: string(cells[0].B), Rules: string(cells[1].B), Version: string(cells[2].B)}
			l.lookedAt = time.Now()
			return nil
		})
	}
	return l.mask(overdue(ctx, err))
}

// refreshVisibility looks again, and tells the ledger what rows are now seen through.
func (r *reader) refreshVisibility(ctx context.Context, a *access) error {
	if err := r.layout.lookAtVisibility(ctx, a.conn); err != nil {
		return statementError(err)
	}
	if book := r.buffer.out.book; book != nil {
		book.SeenThrough(r.layout.filter())
	}
	return nil
}

// underFilter calls use. Under a standing policy it makes sure that the rows which that reads were seen
// through the policy, or the ledger is told: one that is read while the policy is off for a moment would
// later look deleted.
func (r *reader) underFilter(ctx context.Context, a *access, use func(*access) error) error {
	out := r.buffer.out
	if !r.deletes || !out.book.Filter().IsPolicy() {
		return use(a)
	}
	if err := r.refreshVisibility(ctx, a); err != nil {
		return err
	}
	if !out.vouched {
		out.book.StillAt(r.layout.visibility.Version)
	}
	out.book.ReadAt(r.layout.visibility.Version)
	rows := r.buffer.rows
	err := use(a)
	out.vouched = r.buffer.rows == rows
	if err != nil || out.vouched {
		return err
	}
	if err := r.refreshVisibility(ctx, a); err != nil {
		return err
	}
	out.book.StillAt(r.layout.visibility.Version)
	out.vouched = true
	return nil
}

func (l *layout) filter() ledger.Filter { return ledger.FilterOf(l.visibility.Rules) }

// visibilityWarning is empty if the reader sees every row.
func (l *layout) visibilityWarning() string {
	if l.visibility.Tables == "" {
		return ""
	}
	return fmt.Sprintf("row-level security is active on %s, and the rows that it hides from this account are not sent; "+
		"if all are wanted, give the account BYPASSRLS, or a policy that shows them", l.visibility.Tables)
}
