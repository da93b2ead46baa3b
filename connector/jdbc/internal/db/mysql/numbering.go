package mysql

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// tableOptions matches the start of a table's options, which name the next id unless that is 1.
var tableOptions = regexp.MustCompile(`(?m)^\)(?: /\*.*?\*/)? ENGINE=\w+(?: AUTO_INCREMENT=(\d+))?`)

func (c *conn) Numbering(ctx context.Context, id dialect.IDColumn) (dialect.Numbering, error) {
	if !id.Automatic {
		return c.findGenerator(ctx, id.Table.Namespace)
	}
	n := dialect.Numbering{Rising: true}
	// MySQL's information_schema may give the counter as it was a day ago.
	created, err := c.fetchRow(ctx, "SHOW CREATE TABLE "+id.From)
	if errors.Is(err, dialect.ErrDenied) {
		return n, nil // Rights on single columns are not enough.
	}
	if err != nil {
		return n, err
	}
	// Some SQL modes hide the options, and the column may have lost its counter since it was described.
	options := tableOptions.FindStringSubmatch(created[1])
	if options != nil && strings.Contains(created[1], " AUTO_INCREMENT") {
		next, _ := strconv.ParseInt(options[1], 10, 64)
		n.Counter, n.Last = "AUTO_INCREMENT", max(next-1, 0)
	}
	return n, nil
}

// findGenerator looks for what an application could take blocks of ids from: one of MariaDB's sequences,
// or the table by which Hibernate stands in for one. Nothing links either to the column that it numbers.
func (c *conn) findGenerator(ctx context.Context, database string) (dialect.Numbering, error) {
	schema := "DATABASE()"
	if database != "" {
		schema = quote([]byte(database))
	}
	found, err := c.fetch(ctx, "SELECT TABLE_NAME FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = "+schema+
		" AND COLUMN_NAME IN ('next_val', 'next_not_cached_value') ORDER BY 1 LIMIT 1")
	if len(found) == 0 {
		return dialect.Numbering{}, err
	}
	return dialect.Numbering{Blocks: fmt.Sprintf("the column is not AUTO_INCREMENT, and the database has the sequence %s", found[0][0])}, nil
}
