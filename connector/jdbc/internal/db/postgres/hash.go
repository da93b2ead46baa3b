package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// RowHash hashes the text of a row value, which quotes what it must and tells null from empty.
func (c *conn) RowHash(_ context.Context, columns []dialect.Column) (string, error) {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = c.db.Syntax().Name(column.Name)
	}
	if c.abilities.version < version11 {
		return fmt.Sprintf(`('x' || left(md5(ROW(%s)::text), 15))::bit(60)::int8`, strings.Join(names, ",")), nil
	}
	return fmt.Sprintf(`(pg_catalog.hashtextextended(ROW(%s)::text COLLATE "C", 0) & %d)`, strings.Join(names, ","), dialect.HashModulus-1), nil
}
