package mysql

import (
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/jdbcurl"
)

// zeroDates says what 0000-00-00 becomes.
type zeroDates uint8

const (
	zeroInvalid zeroDates = iota
	zeroNull
	zeroRounded
)

// types holds the settings that decide a column's kind and cells.
type types struct {
	mariaDB, complete                       bool
	tinyIsBit, bitIsBoolean, yearIsDateType bool
	zeroDates                               zeroDates
	// nullsBadDates is set if one such as 1975-00-00 becomes null too.
	nullsBadDates bool
}

func readTypes(p *jdbcurl.Properties, mariaDB, complete bool) types {
	t := types{mariaDB: mariaDB, complete: complete,
		tinyIsBit: p.Bool("tinyInt1isBit"), bitIsBoolean: p.Bool("transformedBitIsBoolean"), yearIsDateType: p.Bool("yearIsDateType")}
	switch p.String("zeroDateTimeBehavior") {
	case "CONVERT_TO_NULL", "convertToNull":
		t.zeroDates, t.nullsBadDates = zeroNull, complete
	case "ROUND":
		t.zeroDates = zeroRounded
	case "":
		if mariaDB || complete {
			t.zeroDates = zeroNull
		}
	}
	return t
}

// field is what the server says of a result's column.
type field struct {
	name, typeName           string
	length, precision, scale int
	nullable                 bool
}

// widths holds the bytes of the types whose values all take the same in the binary protocol.
var widths = map[string]int{"TINYINT": 1, "SMALLINT": 2, "YEAR": 2, "MEDIUMINT": 4, "INT": 4, "FLOAT": 4, "BIGINT": 8, "DOUBLE": 8}

// plan gives a field its column, and the way to read its values.
func (t types) plan(f field) (dialect.Column, reader) {
	base, unsigned := strings.CutPrefix(f.typeName, "UNSIGNED ")
	c := dialect.Column{Name: f.name, TypeName: base, Optional: f.nullable}
	if unsigned {
		c.TypeName += " UNSIGNED"
	}
	how := decodeBytes
	switch base {
	case "TINYINT", "SMALLINT", "MEDIUMINT", "INT", "BIGINT":
		c.Kind, how = t.planInteger(base, unsigned, f.length)
	case "BIT":
		c.Kind, how = t.planBit(f.length)
	case "FLOAT":
		c.Kind, how = dialect.Float32, decodeFloat
	case "DOUBLE":
		c.Kind, how = dialect.Float64, decodeFloat
	case "DECIMAL":
		c.Kind, c.Precision, c.Scale = dialect.Decimal, f.precision, f.scale
	case "YEAR":
		c.Kind, how = dialect.Int32, decodeInteger
		if t.yearIsDateType {
			c.Kind, how = dialect.Date, decodeYear
		}
	case "DATE":
		c.Kind, how = dialect.Date, decodeDate
	case "DATETIME", "TIMESTAMP":
		c.Kind, c.Scale, how = dialect.Timestamp, min(f.scale, 6), decodeTimestamp
	case "TIME":
		c.Kind, how = dialect.Text, decodeTimeText
		if !t.complete {
			c.Kind, c.Scale, how = dialect.Time, min(f.scale, 6), decodeTime
		}
	case "BINARY", "VARBINARY", "TINYBLOB", "BLOB", "MEDIUMBLOB", "LONGBLOB", "GEOMETRY", "VECTOR":
		c.Kind = dialect.Bytes
	case "NULL":
		if t.complete {
			c.Kind = dialect.Text
		}
	default:
		c.Kind = dialect.Text
	}
	if how == decodeIntegerText || how == decodeBitText {
		c.Precision = 20
	}
	if t.complete && t.zeroDates == zeroNull && (c.Kind == dialect.Date || c.Kind == dialect.Timestamp) {
		c.Optional, c.Relaxed = true, !f.nullable
	}
	return c, reader{decoder: how, width: widths[base], unsigned: unsigned, digits: min(f.scale, 6)}
}

func (t types) planInteger(base string, unsigned bool, length int) (dialect.Kind, decoder) {
	kind := dialect.Int32
	switch base {
	case "TINYINT":
		kind = dialect.Int8
		// MariaDB's driver takes an unsigned TINYINT(1) for a bit too.
		isBit := length == 1 && t.tinyIsBit && (!unsigned || t.mariaDB)
		if isBit && t.bitIsBoolean {
			return dialect.Boolean, decodeBoolean
		}
		if isBit && !t.complete {
			return dialect.Int8, decodeInteger
		}
	case "SMALLINT":
		kind = dialect.Int16
	case "BIGINT":
		if unsigned && t.complete {
			return dialect.Decimal, decodeIntegerText
		}
		return dialect.Int64, decodeInteger
	}
	if unsigned {
		kind++ // The next wider one.
	}
	return kind, decodeInteger
}

func (t types) planBit(width int) (dialect.Kind, decoder) {
	switch {
	case t.mariaDB && width > 1:
		return dialect.Bytes, decodeBytes
	case t.mariaDB && t.bitIsBoolean:
		return dialect.Boolean, decodeBit
	case !t.complete || width < 8:
		return dialect.Int8, decodeBit
	case width < 16:
		return dialect.Int16, decodeBit
	case width < 32:
		return dialect.Int32, decodeBit
	case width < 64:
		return dialect.Int64, decodeBit
	}
	return dialect.Decimal, decodeBitText
}
