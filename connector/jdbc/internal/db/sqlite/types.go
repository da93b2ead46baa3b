package sqlite

import (
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// declare gives a column the kind of its declared type. It leaves Omitted where the values decide.
// Java's driver calls every integer type but INTEGER unsigned, which makes its kind one step wider.
func (db *database) declare(name, declared string) dialect.Column {
	typeName, size, _ := strings.Cut(strings.ToUpper(declared), "(")
	c := dialect.Column{Name: name, TypeName: strings.TrimSpace(typeName), Optional: true}
	switch c.TypeName {
	case "BOOLEAN":
		c.Kind = dialect.Boolean
	case "TINYINT":
		c.Kind = dialect.Int16
	case "INTEGER", "SMALLINT", "INT2":
		c.Kind = dialect.Int32
	case "INT", "MEDIUMINT", "BIGINT", "INT8", "UNSIGNED BIG INT":
		c.Kind = dialect.Int64
	case "REAL":
		c.Kind = dialect.Float32
	case "FLOAT", "DOUBLE", "DOUBLE PRECISION":
		c.Kind = dialect.Float64
	case "DECIMAL", "NUMERIC":
		precision, scale, _ := strings.Cut(strings.TrimSuffix(size, ")"), ",")
		c.Precision, _ = strconv.Atoi(strings.TrimSpace(precision))
		c.Scale, _ = strconv.Atoi(strings.TrimSpace(scale))
		if c.Kind = dialect.Numeric; c.TypeName == "DECIMAL" && c.Precision > 0 {
			c.Kind = dialect.Decimal
		}
	case "BLOB", "BINARY":
		c.Kind = dialect.Bytes
	case "DATE", "DATETIME":
		c.Kind = dialect.Date
	case "TIMESTAMP":
		c.Kind, c.Scale = dialect.Timestamp, 6
	default:
		if affinityIsText(c.TypeName) {
			c.Kind = dialect.Text
		}
	}
	if db.complete {
		completeKind(&c)
	}
	return c
}

func completeKind(c *dialect.Column) {
	switch {
	case c.Kind == dialect.Int16, c.Kind == dialect.Int32:
		c.Kind = dialect.Int64
	case c.Kind == dialect.Float32:
		c.Kind = dialect.Float64
	case c.Kind == dialect.Numeric && c.Precision == 0:
		c.Kind = dialect.Text
	case c.TypeName == "DATETIME":
		c.Kind, c.Scale = dialect.Timestamp, 6
	}
}

// classes is a set of the sorts of value that a column has been seen to hold.
type classes uint8

const (
	narrowInteger classes = 1 << iota
	wideInteger
	realNumber
	text
	blob
)

// classOf returns SQL for the class of a value, or NULL.
func classOf(value string) string {
	return "CASE typeof(" + value + ") WHEN 'integer' THEN iif(" + value + " BETWEEN -2147483648 AND 2147483647, 1, 2) " +
		"WHEN 'real' THEN 4 WHEN 'text' THEN 8 WHEN 'blob' THEN 16 END"
}

// kind returns the narrowest kind that holds every class in the set. Without any, it is Omitted.
func (s classes) kind(narrow bool) dialect.Kind {
	switch {
	case s&blob != 0:
		return dialect.Bytes
	case s&text != 0:
		return dialect.Text
	case s&realNumber != 0:
		return dialect.Float64
	case s == narrowInteger && narrow:
		return dialect.Int32
	case s != 0:
		return dialect.Int64
	}
	return dialect.Omitted
}
