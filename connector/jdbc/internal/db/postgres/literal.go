package postgres

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/civil"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// Literal leaves strings untyped, so that the server gives them the column's type and collation.
func (db *database) Literal(column dialect.Column, cell dialect.Cell) (string, bool) {
	if cell.State == dialect.Null || cell.State == dialect.Invalid {
		return "", false
	}
	switch column.TypeName {
	case "bool":
		return strconv.FormatBool(cell.N != 0), true
	case "int2", "int4", "int8":
		return strconv.FormatInt(cell.N, 10), true
	case "oid":
		return quote(strconv.FormatInt(cell.N, 10)), true
	case "float4", "float8":
		bits := 64
		if column.Kind == dialect.Float32 {
			bits = 32
		}
		return quote(strings.Replace(strconv.FormatFloat(math.Float64frombits(uint64(cell.N)), 'g', -1, bits), "Inf", "Infinity", 1)), true
	case "bytea":
		return fmt.Sprintf(`'\x%x'`, cell.B), true
	case "date":
		return dateLiteral(cell.N), true
	case "time":
		return quote(civil.FormatClock(cell.N)), true
	case "timestamp":
		return timestampLiteral(cell.N, ""), true
	case "timestamptz":
		return timestampLiteral(cell.N, db.Syntax().InstantSuffix), true
	}
	// Of the rest, these are sure to have an order, and to be read back from their text.
	ordered := strings.HasPrefix(column.TypeName, enumPrefix) || slices.Contains([]string{"numeric", "text", "varchar", "bpchar", "char", "name",
		"uuid", "citext", "inet", "cidr", "macaddr", "macaddr8", "interval", "varbit", "pg_lsn"}, column.TypeName)
	return quote(string(cell.B)), ordered && column.Kind != dialect.Array && !bytes.ContainsRune(cell.B, 0)
}

// quote writes text so that it means the same with or without standard_conforming_strings.
func quote(text string) string {
	text = strings.ReplaceAll(text, "'", "''")
	if strings.Contains(text, `\`) {
		return "E'" + strings.ReplaceAll(text, `\`, `\\`) + "'"
	}
	return "'" + text + "'"
}

func dateLiteral(days int64) string {
	switch days {
	case math.MaxInt32:
		return "'infinity'"
	case math.MinInt32:
		return "'-infinity'"
	}
	date, era := formatDate(days)
	return "'" + date + era + "'"
}

const inUTC = "+00"

func timestampLiteral(at int64, zone string) string {
	switch at {
	case math.MaxInt64:
		return "'infinity'"
	case math.MinInt64:
		return "'-infinity'"
	}
	days := civil.FloorDiv(at, civil.Day)
	date, era := formatDate(days)
	return "'" + date + " " + civil.FormatClock(at-days*civil.Day) + zone + era + "'"
}

func formatDate(days int64) (date, era string) {
	year, month, day := time.Unix(days*(civil.Day/civil.Second), 0).UTC().Date()
	if year < 1 {
		year, era = 1-year, " BC"
	}
	return fmt.Sprintf("%04d-%02d-%02d", year, month, day), era
}

// earliest is the first timestamp that the server can hold, in 4714 BC.
const earliest = -2440588 * civil.Day

func (c *conn) Axis(_ context.Context, _ string, columns []dialect.Column, names []string) (dialect.Axis, error) {
	if axis, counts := civil.CountedAxis(columns, names, c.db.epochUnit, dateLiteral); counts {
		axis.TieAsRange = true
		return axis, nil
	}
	digits, instants := 0, false
	for _, column := range columns {
		if column.Kind != dialect.Timestamp {
			return dialect.Axis{}, civil.NoTime(column, "timestamp or timestamptz")
		}
		digits, instants = max(digits, column.Scale), instants || column.TypeName == "timestamptz"
	}
	names = slices.Clone(names)
	for i, column := range columns {
		if instants && column.TypeName == "timestamp" {
			names[i] += " AT TIME ZONE " + zoneLiteral(c.db.zone)
		}
	}
	// The server compares at full precision, so bounds need not lie on the column's ticks.
	grid := civil.Grid{Expression: civil.Coalesce(names), Tick: 1, Min: earliest, Max: math.MaxInt64,
		Literal: func(at int64) string { return timestampLiteral(at, c.db.Syntax().InstantSuffix) }} // A plain timestamp ignores the zone.
	compare := func(op dialect.Op, at int64) string {
		if at == math.MinInt64 {
			return grid.Expression + " " + string(op) + " '-infinity'"
		}
		return grid.Compare(op, at)
	}
	return dialect.Axis{Order: grid.Expression, Compare: compare, Instants: instants,
		Tick: time.Duration(civil.Tick(digits)) * time.Microsecond, Plain: len(names) == 1, TieAsRange: true}, nil
}

// zoneLiteral gives a fixed offset as an interval, since the server reads the sign of "+02:00" backwards.
func zoneLiteral(zone *time.Location) string {
	now := time.Now().In(zone)
	if start, end := now.ZoneBounds(); start.IsZero() && end.IsZero() {
		_, seconds := now.Zone()
		return fmt.Sprintf("INTERVAL '%d seconds'", seconds)
	}
	return quote(zone.String())
}
