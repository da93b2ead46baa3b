package mysql

import (
	"bytes"
	"database/sql/driver"
	"fmt"
	"math"
	"strconv"

	"github.com/tidemark/tidemark/connector/jdbc/internal/civil"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// decoder names a way to turn the driver's value into a cell.
type decoder uint8

const (
	decodeBytes decoder = iota
	decodeInteger
	decodeIntegerText
	decodeBoolean
	decodeBit
	decodeBitText
	decodeFloat
	decodeYear
	decodeDate
	decodeTimestamp
	decodeTime
)

// firstDay is 0001-01-01, which zeroDateTimeBehavior=ROUND puts for a zero date.
const firstDay = -719162

func invalid(format string, args ...any) dialect.Cell {
	return dialect.Cell{State: dialect.Invalid, B: fmt.Appendf(nil, format, args...)}
}

func (r *rows) decode(i int, value driver.Value) dialect.Cell {
	switch v := value.(type) {
	case nil:
		return dialect.Cell{State: dialect.Null}
	case int64:
		if r.decoders[i] == decodeInteger {
			return dialect.Cell{N: v}
		}
		return r.fromInteger(i, v)
	case []byte:
		if r.decoders[i] == decodeBytes {
			return dialect.Cell{B: v}
		}
		return r.fromBytes(i, v)
	case float64:
		return dialect.Cell{N: int64(math.Float64bits(v))}
	case float32:
		return dialect.Cell{N: int64(math.Float64bits(float64(v)))}
	}
	return invalid("the driver gave a %T, which cannot be read; cast the column in a query", value)
}

func (r *rows) fromInteger(i int, n int64) dialect.Cell {
	switch r.decoders[i] {
	case decodeBoolean:
		if n != 0 && n != 1 && r.types.complete {
			return invalid("%d is not a boolean; remove transformedBitIsBoolean from the URL", n)
		}
		if n != 0 {
			n = 1
		}
		return dialect.Cell{N: n}
	case decodeYear:
		if n == 0 {
			return r.zeroDate(i, firstDay)
		}
		days, _ := civil.Days(n, 1, 1)
		return dialect.Cell{N: days}
	default:
		return r.digits(uint64(n))
	}
}

func (r *rows) fromBytes(i int, b []byte) dialect.Cell {
	switch r.decoders[i] {
	case decodeDate:
		if days, _, ok := civil.CutDate(b); ok {
			return dialect.Cell{N: days}
		}
		return r.badDate(i, b, firstDay)
	case decodeTimestamp:
		if days, rest, ok := civil.CutDate(b); ok && len(rest) > 0 {
			if micros, _, ok := civil.CutClock(rest[1:]); ok {
				return dialect.Cell{N: days*civil.Day + micros}
			}
		}
		return r.badDate(i, b, firstDay*civil.Day)
	case decodeTime:
		if micros, _, ok := civil.CutClock(b); ok && micros < civil.Day {
			return dialect.Cell{N: micros}
		}
		return invalid("%s is not a time of day; set types=complete", b)
	case decodeBit:
		n := bigEndian(b)
		if n > math.MaxInt64 {
			return invalid("%d does not fit int8; set types=complete", n)
		}
		return dialect.Cell{N: int64(n)}
	case decodeBitText:
		return r.digits(bigEndian(b))
	case decodeInteger: // The driver gives digits for an unsigned value above the largest int64.
		return invalid("%s does not fit int64; set types=complete", b)
	default:
		return dialect.Cell{B: b}
	}
}

func (r *rows) digits(n uint64) dialect.Cell {
	start := len(r.scratch)
	r.scratch = strconv.AppendUint(r.scratch, n, 10)
	return dialect.Cell{B: r.scratch[start:]}
}

func bigEndian(b []byte) uint64 {
	var n uint64
	for _, c := range b {
		n = n<<8 | uint64(c)
	}
	return n
}

func (r *rows) badDate(i int, text []byte, rounded int64) dialect.Cell {
	if bytes.HasPrefix(text, []byte("0000-00-00")) {
		return r.zeroDate(i, rounded)
	}
	return invalid("%s is not a date; correct the row, or read the column with CAST(... AS CHAR) in a query", text)
}

func (r *rows) zeroDate(i int, rounded int64) dialect.Cell {
	switch {
	case r.types.zeroDates == zeroRounded:
		return dialect.Cell{N: rounded}
	case r.types.zeroDates == zeroNull && r.columns[i].Optional:
		return dialect.Cell{State: dialect.Null}
	case r.types.complete:
		return invalid("0000-00-00 is not a date; remove zeroDateTimeBehavior from the URL")
	case r.columns[i].Optional:
		return invalid("0000-00-00 is not a date; set types=complete, or add zeroDateTimeBehavior=CONVERT_TO_NULL to the URL")
	}
	return invalid("0000-00-00 is not a date, and the column cannot be null; set types=complete")
}
