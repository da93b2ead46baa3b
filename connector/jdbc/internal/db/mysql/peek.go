package mysql

import (
	"context"
	"slices"
	"strconv"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// Peek takes one round trip in all, where Query takes two for each statement.
func (c *conn) Peek(ctx context.Context, statements []string) (bool, error) {
	found, err := c.fetch(ctx, dialect.Union(statements))
	return len(found) > 0, err
}

// PeekEach has each statement select the number of its group.
func (c *conn) PeekEach(ctx context.Context, groups [][]dialect.Select) ([]bool, error) {
	var statements []string
	for i, group := range groups {
		for _, s := range group {
			s.Columns = []string{strconv.Itoa(i)}
			statements = append(statements, c.db.Render(s))
		}
	}
	rows, err := c.fetch(ctx, dialect.Union(statements))
	numbers := slices.Concat(rows...)
	found := make([]bool, len(groups))
	for i := range found {
		found[i] = slices.Contains(numbers, strconv.Itoa(i))
	}
	return found, err
}
