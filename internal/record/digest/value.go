package digest

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/bits"
	"strconv"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/record/decimal"
)

// kind says how a value is held. The numbers enter fingerprints.
type kind uint8

const (
	absent kind = iota
	null
	// whole is any number that an int64 holds, whatever its type.
	whole
	// fraction is any other decimal: n, which ends in no zero, divided by ten to the power of scale.
	fraction
	// wide is a fraction whose digits, in b, are too many for n.
	wide
	float
	boolean
	// instant counts microseconds since the epoch, and clock those since midnight.
	instant
	clock
	text
	blob
	// list is an array, of which n is the hash.
	list
)

// value is the canonical form of a leaf: a wider type, or another format, gives the same one.
type value struct {
	kind  kind
	scale int32
	n     int64
	b     []byte
}

const (
	microsPerDay = 86_400_000_000
	// maxDecimalBytes holds PostgreSQL's widest numeric. Finding the digits takes quadratic time.
	maxDecimalBytes = 64 << 10
	// maxPlainScale is the largest scale written without an exponent.
	maxPlainScale = 40
)

// unit gives an integer a meaning in time. The zero unit gives it none.
type unit struct {
	kind   kind
	micros int64
}

func unitOf(name string) unit {
	switch name {
	case connector.DateName, "date":
		return unit{instant, microsPerDay}
	case connector.TimestampName, "timestamp-millis", "local-timestamp-millis":
		return unit{instant, 1000}
	case connector.MicroTimestampName, "timestamp-micros", "local-timestamp-micros":
		return unit{instant, 1}
	case connector.TimeName, "time-millis":
		return unit{clock, 1000}
	case connector.MicroTimeName, "time-micros":
		return unit{clock, 1}
	}
	return unit{}
}

func (u unit) of(n int64) value {
	if high, low := bits.Mul64(uint64(max(n, -n)), uint64(u.micros)); u.micros == 0 || high != 0 || low > math.MaxInt64 {
		return value{kind: whole, n: n}
	}
	return value{kind: u.kind, n: n * u.micros}
}

func ofBool(b bool) value {
	if b {
		return value{kind: boolean, n: 1}
	}
	return value{kind: boolean}
}

// ofFloat takes the two zeros as one, since not every database keeps them apart, and all NaNs.
func ofFloat(f float64) value {
	switch {
	case math.IsNaN(f):
		return value{kind: float, n: 0x7FF8 << 48}
	case f == math.Trunc(f) && math.Abs(f) < 1<<63:
		return value{kind: whole, n: int64(f)}
	}
	return value{kind: float, n: int64(math.Float64bits(f))}
}

func ofScaled(n int64, scale int) value {
	if n == 0 {
		return value{kind: whole}
	}
	for n%10 == 0 {
		n, scale = n/10, scale-1
	}
	product, left := n, -scale
	for ; left > 0 && product <= math.MaxInt64/10 && product >= math.MinInt64/10; left-- {
		product *= 10
	}
	if left == 0 {
		return value{kind: whole, n: product}
	}
	return value{kind: fraction, n: n, scale: int32(scale)}
}

// scratch holds the bytes of one record's values that are not in the record as they are.
type scratch []byte

func (s *scratch) ofDecimal(unscaled []byte, scale int) value {
	if n, ok := decimal.Int(unscaled); ok {
		return ofScaled(n, scale)
	}
	if len(unscaled) > maxDecimalBytes {
		return value{kind: blob, b: unscaled}
	}
	start := len(*s)
	*s = decimal.AppendDigits(*s, unscaled)
	return ofDigits((*s)[start:], scale)
}

// ofDigits takes an optional minus, and digits that do not begin with a zero.
func ofDigits(digits []byte, scale int) value {
	trimmed := bytes.TrimRight(digits, "0")
	scale -= len(digits) - len(trimmed)
	magnitude, negative := bytes.CutPrefix(trimmed, []byte("-"))
	var n uint64
	for _, c := range magnitude {
		n = n*10 + uint64(c-'0')
	}
	switch {
	case len(magnitude) > 19 || n > 1<<63 || n == 1<<63 && !negative:
		return value{kind: wide, b: trimmed, scale: int32(scale)}
	case negative:
		n = -n
	}
	return ofScaled(int64(n), scale)
}

// ofNumber reads a number as JSON and Java write it, exactly.
func (s *scratch) ofNumber(number []byte) (v value, ok bool) {
	start := len(*s)
	if len(number) > 0 && number[0] == '-' {
		*s, number = append(*s, '-'), number[1:]
	}
	first := len(*s)
	scale, point, digits := 0, false, false
	for i, c := range number {
		switch {
		case c-'0' <= 9:
			if digits = true; c != '0' || len(*s) > first {
				*s = append(*s, c)
			}
			if point {
				scale++
			}
		case c == '.' && !point:
			point = true
		case c|0x20 == 'e':
			exponent, err := strconv.ParseInt(string(number[i+1:]), 10, 30)
			return ofDigits((*s)[start:], scale-int(exponent)), digits && err == nil
		default:
			return value{}, false
		}
	}
	return ofDigits((*s)[start:], scale), digits
}

// hash binds a value to its path.
func (v *value) hash(path uint64) uint64 {
	seed := path + uint64(v.kind) + uint64(v.scale)<<8
	switch v.kind {
	case absent, null:
		return 0
	case text, blob, wide:
		return xxh3.HashSeed(v.b, seed)
	}
	return mix(seed, uint64(v.n))
}

func mix(seed, n uint64) uint64 {
	var b [16]byte
	binary.LittleEndian.PutUint64(b[:], seed)
	binary.LittleEndian.PutUint64(b[8:], n)
	return xxh3.Hash(b[:])
}

// appendText writes a value as part of an identity. A number and its text give the same.
func (v *value) appendText(dst []byte) []byte {
	switch v.kind {
	case whole:
		return strconv.AppendInt(dst, v.n, 10)
	case fraction:
		var room [20]byte
		return appendScaled(dst, strconv.AppendInt(room[:0], v.n, 10), int(v.scale))
	case wide:
		return appendScaled(dst, v.b, int(v.scale))
	case float:
		return strconv.AppendFloat(dst, math.Float64frombits(uint64(v.n)), 'g', -1, 64)
	case boolean:
		return strconv.AppendBool(dst, v.n != 0)
	case instant:
		if v.n%microsPerDay == 0 {
			return time.UnixMicro(v.n).UTC().AppendFormat(dst, time.DateOnly)
		}
		return time.UnixMicro(v.n).UTC().AppendFormat(dst, time.RFC3339Nano)
	case clock:
		if v.n < 0 || v.n >= microsPerDay {
			return strconv.AppendInt(dst, v.n, 10)
		}
		return time.UnixMicro(v.n).UTC().AppendFormat(dst, "15:04:05.999999")
	case text:
		return appendQuotedIfNeeded(dst, v.b)
	case blob:
		return hex.AppendEncode(append(dst, "0x"...), v.b)
	case list:
		return strconv.AppendUint(append(dst, "array#"...), uint64(v.n), 16)
	}
	return append(dst, "null"...)
}

func appendScaled(dst, digits []byte, scale int) []byte {
	if scale < -maxPlainScale || scale > maxPlainScale {
		return strconv.AppendInt(append(append(dst, digits...), 'e'), -int64(scale), 10)
	}
	const zeros = "0000000000000000000000000000000000000000"
	if digits[0] == '-' {
		dst, digits = append(dst, '-'), digits[1:]
	}
	switch point := len(digits) - scale; {
	case scale <= 0:
		return append(append(dst, digits...), zeros[:-scale]...)
	case point > 0:
		return append(append(append(dst, digits[:point]...), '.'), digits[point:]...)
	default:
		return append(append(append(dst, "0."...), zeros[:-point]...), digits...)
	}
}

// appendQuotedIfNeeded leaves bytes beyond ASCII alone: what is printable changes with Unicode's
// version, and an identity must not.
func appendQuotedIfNeeded(dst, s []byte) []byte {
	plain := len(s) > 0 && string(s) != "null"
	for _, c := range s {
		plain = plain && c > ' ' && c != ',' && c != '"' && c != '\\' && c != 0x7F
	}
	if plain {
		return append(dst, s...)
	}
	dst = append(dst, '"')
	for i, c := range s {
		switch {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c < ' ' || c == 0x7F:
			dst = hex.AppendEncode(append(dst, `\x`...), s[i:i+1])
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}
