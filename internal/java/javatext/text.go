// Package javatext prints values as Java does, where that text ends up in records.
package javatext

import (
	"encoding/hex"
	"strconv"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/record/decimal"
)

// AppendDecimal appends a decimal as BigDecimal.toString prints it: with an exponent if the scale
// is negative or the first digit lies more than six places after the point.
func AppendDecimal(dst, unscaled []byte, scale int) []byte {
	var room [192]byte
	digits := decimal.AppendDigits(room[:0], unscaled)
	if digits[0] == '-' {
		dst, digits = append(dst, '-'), digits[1:]
	}
	whole := len(digits) - scale
	switch {
	case scale == 0:
		return append(dst, digits...)
	case scale > 0 && whole > 0:
		return appendFraction(append(dst, digits[:whole]...), digits[whole:])
	case scale > 0 && whole >= -5:
		return append(append(dst, "0.00000"[:2-whole]...), digits...)
	}
	if dst = append(dst, digits[0]); len(digits) > 1 {
		dst = appendFraction(dst, digits[1:])
	}
	if dst = append(dst, 'E'); whole > 0 {
		dst = append(dst, '+')
	}
	return strconv.AppendInt(dst, int64(whole-1), 10)
}

// AppendValue appends the toString of a row's value. Dates and times print as those of java.sql do
// on a JVM in UTC. Bytes print in hexadecimal, where Java prints an object's identity.
func AppendValue(dst []byte, v *connector.Vector, row int) []byte {
	if v.IsNull(row) {
		return append(dst, "null"...)
	}
	switch schema := v.Schema(); schema.Type {
	case connector.Boolean:
		return strconv.AppendBool(dst, v.Bool(row))
	case connector.Float32:
		return AppendFloat(dst, v.Float(row), 32)
	case connector.Float64:
		return AppendFloat(dst, v.Float(row), 64)
	case connector.String:
		return append(dst, v.Bytes(row)...)
	case connector.Bytes:
		if schema.Name == connector.DecimalName {
			return AppendDecimal(dst, v.Bytes(row), schema.Scale())
		}
		return hex.AppendEncode(dst, v.Bytes(row))
	case connector.Array:
		return appendArray(dst, v, row)
	case connector.Struct:
		return appendStruct(dst, v, row)
	default:
		return appendInteger(dst, schema.Name, v.Int(row))
	}
}

func appendArray(dst []byte, v *connector.Vector, row int) []byte {
	dst = append(dst, '[')
	from, to := v.Span(row)
	for i := from; i < to; i++ {
		if i > from {
			dst = append(dst, ", "...)
		}
		dst = AppendValue(dst, v.Items(), i)
	}
	return append(dst, ']')
}

func appendStruct(dst []byte, v *connector.Vector, row int) []byte {
	dst = append(dst, "Struct{"...)
	start := len(dst)
	for i, f := range v.Schema().Fields {
		if v.Field(i).IsNull(row) {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = AppendValue(append(append(dst, f.Name...), '='), v.Field(i), row)
	}
	return append(dst, '}')
}

func appendInteger(dst []byte, name string, n int64) []byte {
	switch name {
	case connector.DateName:
		return time.Unix(n*86400, 0).UTC().AppendFormat(dst, time.DateOnly)
	case connector.TimeName:
		return time.UnixMilli(n).UTC().AppendFormat(dst, time.TimeOnly)
	case connector.MicroTimeName:
		return time.UnixMicro(n).UTC().AppendFormat(dst, time.TimeOnly)
	case connector.TimestampName:
		return appendTimestamp(dst, time.UnixMilli(n))
	case connector.MicroTimestampName:
		return appendTimestamp(dst, time.UnixMicro(n))
	}
	return strconv.AppendInt(dst, n, 10)
}

func appendTimestamp(dst []byte, t time.Time) []byte {
	if dst = t.UTC().AppendFormat(dst, "2006-01-02 15:04:05.999999"); t.Nanosecond() == 0 {
		dst = append(dst, ".0"...)
	}
	return dst
}

// AppendJSONString appends s in quotes, escaped as Jackson escapes it: quotes, backslashes, control
// characters and characters beyond the Basic Multilingual Plane. A byte that is not UTF-8 becomes U+FFFD.
func AppendJSONString(dst, s []byte) []byte {
	dst = append(dst, '"')
	start := 0
	for i := 0; i < len(s); {
		r, size := rune(s[i]), 1
		if r >= ' ' && r < utf8.RuneSelf && r != '"' && r != '\\' {
			i++
			continue
		}
		if r >= utf8.RuneSelf {
			if r, size = utf8.DecodeRune(s[i:]); size == 2 || size == 3 {
				i += size
				continue
			}
		}
		dst = appendEscaped(append(dst, s[start:i]...), r)
		i += size
		start = i
	}
	return append(append(dst, s[start:]...), '"')
}

func appendEscaped(dst []byte, r rune) []byte {
	switch {
	case r == '"' || r == '\\':
		return append(dst, '\\', byte(r))
	case r >= '\b' && r <= '\r' && r != '\v':
		return append(dst, '\\', "btn fr"[r-'\b'])
	case r == utf8.RuneError:
		return utf8.AppendRune(dst, r)
	case r > 0xFFFF:
		high, low := utf16.EncodeRune(r)
		return appendEscaped(appendEscaped(dst, high), low)
	}
	const digits = "0123456789ABCDEF"
	return append(dst, '\\', 'u', digits[r>>12], digits[r>>8&15], digits[r>>4&15], digits[r&15])
}
