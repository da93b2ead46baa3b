// Package logkey is the form in which a log names a row.
package logkey

import (
	"strconv"
	"unicode/utf8"

	"github.com/tidemark/tidemark/connector/jdbc/internal/civil"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/base/wire"
)

// Append adds a value to a key. Binary values are given as they are, and others as UTF-8 text
// that a SELECT would spell the same. A timestamp is in ISO form, with +00 after it if it is an instant.
// Keys of whole numbers from 0 up then sort as those do.
func Append(key, value []byte) []byte { return wire.AppendBytes(key, value) }

// Split appends the values of a key.
func Split(values [][]byte, key []byte) [][]byte {
	for r := (wire.Reader{Data: key}); r.More(); {
		values = append(values, r.Bytes())
	}
	return values
}

// Parse returns the cell that a SELECT gives for one of those values, or false if it is none of the column.
func Parse(column dialect.Column, value []byte) (dialect.Cell, bool) {
	switch column.Kind {
	case dialect.Boolean:
		if string(value) == "t" {
			return dialect.Cell{N: 1}, true
		}
		return dialect.Cell{}, string(value) == "f"
	case dialect.Int8, dialect.Int16, dialect.Int32, dialect.Int64:
		n, err := strconv.ParseInt(string(value), 10, 64)
		return dialect.Cell{N: n}, err == nil
	case dialect.Decimal, dialect.Numeric, dialect.Text:
		return dialect.Cell{B: value}, utf8.Valid(value)
	case dialect.Bytes:
		return dialect.Cell{B: value}, true
	case dialect.Date:
		days, rest, ok := civil.CutDate(value)
		return dialect.Cell{N: days}, ok && len(rest) == 0
	case dialect.Timestamp:
		return parseTimestamp(value)
	}
	return dialect.Cell{}, false
}

func parseTimestamp(value []byte) (dialect.Cell, bool) {
	days, rest, ok := civil.CutDate(value)
	if !ok || len(rest) == 0 {
		return dialect.Cell{}, false
	}
	micros, zone, ok := civil.CutClock(rest[1:])
	cell := dialect.Cell{N: days*civil.Day + micros}
	if string(zone) == "+00" {
		cell.State, zone = dialect.Instant, nil
	}
	return cell, ok && len(zone) == 0
}
