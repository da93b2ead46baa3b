package sqlite

import (
	"context"
	"fmt"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

var _ dialect.Adviser = (*conn)(nil)

// EstimateRows knows only what ANALYZE has left.
func (c *conn) EstimateRows(ctx context.Context) (map[string]int64, error) {
	estimates := map[string]int64{}
	err := c.read(ctx, func() error {
		columns, err := c.handle.columnsOf(ctx, "sqlite_stat1")
		if err != nil || len(columns) == 0 {
			return err
		}
		return c.handle.each(ctx, "SELECT tbl, max(CAST(stat AS INTEGER)) FROM sqlite_stat1 GROUP BY tbl", func(r row) {
			estimates[r.text(0)] = r.int(1)
		})
	})
	return estimates, err
}

// GrantReading has nothing to grant, since a file has no accounts.
func (*conn) GrantReading(context.Context, []dialect.Table, []dialect.Table) (dialect.Reading, error) {
	return dialect.Reading{}, nil
}

func (c *conn) CreateIndex(_ context.Context, table dialect.Table, columns ...string) ([]string, error) {
	syntax := c.db.Syntax()
	name := syntax.Name("tidemark_" + table.Name + "_" + strings.Join(columns, "_"))
	return []string{fmt.Sprintf("CREATE INDEX %s ON %s (%s);", name, syntax.Table(table), syntax.NameList(columns))}, nil
}
