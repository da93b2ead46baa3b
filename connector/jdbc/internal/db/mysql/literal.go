package mysql

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/civil"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

func (db *database) Literal(column dialect.Column, cell dialect.Cell) (string, bool) {
	if cell.State != dialect.Value {
		return "", false
	}
	switch name := column.TypeName; {
	case name == "ENUM", name == "SET", name == "JSON", name == "GEOMETRY", name == "VECTOR",
		strings.HasSuffix(name, "TEXT"), strings.HasSuffix(name, "BLOB"):
		return "", false // These sort by position, or by a prefix.
	case name == "BIT" && column.Kind == dialect.Bytes:
		return strconv.FormatUint(bigEndian(cell.B), 10), true
	case name == "TIME" && column.Kind == dialect.Text:
		return "CAST(" + quote(cell.B) + " AS TIME(6))", true
	}
	rounds := db.types.zeroDates == zeroRounded // Then the first day may stand for a zero date.
	switch column.Kind {
	case dialect.Boolean:
		return strconv.FormatInt(cell.N, 10), column.TypeName == "BIT" // A true TINYINT may be any number.
	case dialect.Int8, dialect.Int16, dialect.Int32, dialect.Int64:
		return strconv.FormatInt(cell.N, 10), true
	case dialect.Decimal:
		return string(cell.B), len(cell.B) > 0 && len(bytes.Trim(cell.B, "-.0123456789")) == 0
	case dialect.Text:
		return quote(cell.B), true
	case dialect.Bytes:
		return fmt.Sprintf("X'%X'", cell.B), true
	case dialect.Date:
		ok := !rounds || cell.N != firstDay
		if column.TypeName == "YEAR" {
			return civil.FormatDate(cell.N)[:4], ok
		}
		return dateLiteral(cell.N), ok
	case dialect.Time:
		return "TIME'" + civil.FormatClock(cell.N) + "'", true
	case dialect.Timestamp:
		return timestampLiteral(cell.N), !rounds || cell.N != firstDay*civil.Day
	default:
		return "", false
	}
}

// quote writes text so that it means the same whether or not the session has backslash escapes.
func quote(text []byte) string {
	if bytes.ContainsAny(text, "\\\x00") {
		return fmt.Sprintf("_utf8mb4 X'%X'", text)
	}
	return "'" + strings.ReplaceAll(string(text), "'", "''") + "'"
}

func dateLiteral(days int64) string { return "'" + civil.FormatDate(days) + "'" }

func timestampLiteral(at int64) string { return "'" + civil.Format(at) + "'" }

func (c *conn) Axis(_ context.Context, _ string, columns []dialect.Column, names []string) (dialect.Axis, error) {
	if axis, counts := civil.CountedAxis(columns, names, c.db.epochUnit, dateLiteral); counts {
		axis.TieAsRange, axis.KeyFollows, axis.SessionZone = true, true, c.db.sessionZone
		return axis, nil
	}
	digits := 0
	for _, column := range columns {
		if column.Kind != dialect.Timestamp {
			return dialect.Axis{}, civil.NoTime(column, "DATETIME or TIMESTAMP")
		}
		digits = max(digits, column.Scale)
	}
	grid := civil.Grid{Expression: civil.Coalesce(names), Tick: civil.Tick(digits),
		Min: civil.Year0000, Max: civil.Year9999, Literal: timestampLiteral}
	return dialect.Axis{Order: grid.Expression, Compare: grid.Compare,
		Tick: time.Duration(grid.Tick) * time.Microsecond, Plain: len(names) == 1, TieAsRange: true, KeyFollows: true,
		SessionZone: c.db.sessionZone}, nil
}

func (c *conn) Clock(ctx context.Context) (dialect.Clock, error) {
	r, err := c.fetchRow(ctx, "SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)), "+
		"TIMESTAMPDIFF(MICROSECOND, '1970-01-01', NOW(6)), "+identity)
	if err != nil {
		return dialect.Clock{}, err
	}
	instant, errInstant := strconv.ParseInt(r[0], 10, 64)
	wall, errWall := strconv.ParseInt(r[1], 10, 64)
	return dialect.Clock{Instant: instant, Wall: wall, HasWall: true, Server: r[2]}, errors.Join(errInstant, errWall)
}
