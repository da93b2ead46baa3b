package sqlite

import (
	"bytes"
	"database/sql/driver"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidemark/tidemark/connector/jdbc/internal/civil"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// decode fits a stored value to its column's kind, if that loses nothing.
func (r *rows) decode(column *dialect.Column, value driver.Value) dialect.Cell {
	if value == nil {
		return dialect.Cell{State: dialect.Null}
	}
	var cell dialect.Cell
	var ok bool
	want := "a number"
	switch column.Kind {
	case dialect.Text, dialect.Bytes:
		return r.bytes(value, column.Kind == dialect.Text)
	case dialect.Boolean:
		cell, ok = r.boolean(value)
		want = "a boolean"
	case dialect.Float32, dialect.Float64:
		cell, ok = float(value)
	case dialect.Decimal, dialect.Numeric:
		cell, ok = r.decimal(value, column.Scale)
	case dialect.Date, dialect.Timestamp:
		cell, ok = r.moment(value, column.Kind)
		want = "a time in one of SQLite's formats"
	default:
		cell.N, ok = value.(int64)
		want = "an integer"
	}
	if !ok {
		return dialect.Invalidf("%s is not %s; correct the row, or CAST the column in a view or query", show(value), want)
	}
	return cell
}

func show(value driver.Value) string {
	switch v := value.(type) {
	case string:
		return fmt.Sprintf("%.40q", v)
	case []byte:
		return "a blob"
	}
	return fmt.Sprint(value)
}

func (r *rows) bytes(value driver.Value, asText bool) dialect.Cell {
	start := len(r.scratch)
	switch v := value.(type) {
	case string:
		r.scratch = append(r.scratch, v...)
	case []byte:
		r.scratch = append(r.scratch, v...)
	case int64:
		r.scratch = strconv.AppendInt(r.scratch, v, 10)
	case float64:
		r.scratch = strconv.AppendFloat(r.scratch, v, 'f', -1, 64)
	}
	b := r.scratch[start:]
	switch {
	case !asText || utf8.Valid(b):
		return dialect.Cell{B: b}
	case r.conn.db.complete:
		return dialect.Invalidf("the text is not UTF-8; CAST the column to BLOB in a view or query")
	}
	return dialect.Cell{B: []byte(string(bytes.Runes(b)))} // As Java does, with U+FFFD for each bad byte.
}

func (r *rows) boolean(value driver.Value) (dialect.Cell, bool) {
	switch v := value.(type) {
	case int64:
		if v == 0 {
			return dialect.Cell{}, true
		}
		return dialect.Cell{N: 1}, v == 1 || !r.conn.db.complete
	case string:
		truth, err := strconv.ParseBool(strings.ToLower(v))
		if truth {
			return dialect.Cell{N: 1}, true
		}
		return dialect.Cell{}, err == nil
	}
	return dialect.Cell{}, false
}

func float(value driver.Value) (dialect.Cell, bool) {
	f, ok := value.(float64)
	if n, isInteger := value.(int64); isInteger {
		f, ok = float64(n), -1<<53 <= n && n <= 1<<53
	}
	return dialect.Cell{N: int64(math.Float64bits(f))}, ok
}

func (r *rows) decimal(value driver.Value, scale int) (dialect.Cell, bool) {
	switch v := value.(type) {
	case int64:
		return r.bytes(value, false), true
	case float64:
		cell := r.bytes(value, false)
		// Binary noise, as in 0.1 + 0.2, lies beyond the 15 digits that SQLite keeps of a decimal.
		if _, fraction, _ := bytes.Cut(cell.B, []byte(".")); scale > 0 && len(fraction) > scale {
			rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'e', 14, 64), 64)
			cell = r.bytes(rounded, false)
		}
		return cell, !math.IsInf(v, 0)
	}
	return dialect.Cell{}, false
}

func (r *rows) moment(value driver.Value, kind dialect.Kind) (dialect.Cell, bool) {
	start := len(r.scratch)
	r.scratch = appendStored(r.scratch, value)
	stored := r.scratch[start:]
	m, ok := r.conn.db.times.readStored(stored)
	if kind == dialect.Date {
		return dialect.Cell{N: civil.FloorDiv(m.micros, civil.Day), B: stored}, ok
	}
	return dialect.Cell{State: m.state(), N: m.micros, B: stored}, ok
}
