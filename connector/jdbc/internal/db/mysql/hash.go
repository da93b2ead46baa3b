package mysql

import (
	"context"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// RowHash hashes a text from which every value could be read back, so that no two rows share it.
func (c *conn) RowHash(_ context.Context, columns []dialect.Column) (string, error) {
	parts, syntax := make([]string, len(columns)), c.db.Syntax()
	for i, c := range columns {
		name := syntax.Name(c.Name)
		switch t := c.TypeName; {
		case strings.HasPrefix(t, "FLOAT"), strings.HasPrefix(t, "DOUBLE"):
			name += "+0e0" // A FLOAT prints with six digits.
		case t == "TIMESTAMP":
			name = "UNIX_TIMESTAMP(" + name + ")" // Two instants of an autumn night print alike.
		case t == "BIT":
			name += "+0"
		case strings.HasSuffix(t, "TEXT"), strings.HasSuffix(t, "BLOB"), t == "JSON", t == "GEOMETRY", t == "VECTOR":
			name = "SHA2(CAST(" + name + " AS BINARY),224)" // Joined, they could outgrow max_allowed_packet, and give NULL.
		case c.Kind == dialect.Text, c.Kind == dialect.Bytes:
			parts[i] = "IFNULL(LENGTH(" + name + "),'n'),CAST(" + name + " AS BINARY)"
			continue
		}
		parts[i] = "IFNULL(CAST(" + name + " AS BINARY),'n')"
	}
	return "CAST(CONV(LEFT(SHA2(CONCAT_WS(_binary',', " + strings.Join(parts, ",") + "),224),15),16,10) AS SIGNED)", nil
}
