package sqlite

import (
	"context"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// Numbering knows of the rowid. The next is one above the highest that the table has or, with
// AUTOINCREMENT, has ever had.
func (c *conn) Numbering(ctx context.Context, id dialect.IDColumn) (dialect.Numbering, error) {
	if !id.Automatic {
		return dialect.Numbering{}, nil
	}
	n := dialect.Numbering{Rising: true, Counter: "rowid"}
	raise := func(r row) { n.Last = max(n.Last, r.int(0)) }
	err := c.read(ctx, func() error {
		if err := c.handle.each(ctx, "SELECT max("+c.db.Syntax().Name(id.Name)+") FROM "+id.From, raise); err != nil {
			return err
		}
		counters, err := c.handle.columnsOf(ctx, "sqlite_sequence")
		if len(counters) == 0 {
			return err
		}
		return c.handle.each(ctx, "SELECT seq FROM sqlite_sequence WHERE name = ?", raise, id.Table.Name)
	})
	return n, err
}
