package postgres

import (
	"context"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

func (c *conn) Peek(context.Context, []string) (bool, error) { return true, nil }

// PeekEach lets go of each group's locks before it takes the next one's. Together they could fill the server's table of
// locks, or deadlock with a migration.
func (c *conn) PeekEach(ctx context.Context, groups [][]dialect.Select) ([]bool, error) {
	statements := []string{c.adapt(forbidSorting), "SAVEPOINT tidemark"}
	first := len(statements)
	for _, group := range groups {
		parts := make([]string, len(group))
		for i, s := range group {
			s.Columns = []string{"1"}
			parts[i] = c.db.Render(s)
		}
		statements = append(statements, dialect.Union(parts), "ROLLBACK TO tidemark")
	}
	results, err := c.transact(ctx, statements)
	if err != nil {
		return nil, err
	}
	found := make([]bool, len(groups))
	for i := range found {
		found[i] = len(results[first+2*i].Rows) > 0
	}
	return found, nil
}
