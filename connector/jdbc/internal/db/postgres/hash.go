package postgres

import (
	"fmt"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// RowHash hashes the text of a row value, which quotes what it must and tells null from empty.
func (db *database) RowHash(columns []dialect.Column) string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = db.Syntax().Name(c.Name)
	}
	return fmt.Sprintf(`(pg_catalog.hashtextextended(ROW(%s)::text COLLATE "C", 0) & %d)`, strings.Join(names, ","), dialect.HashModulus-1)
}
