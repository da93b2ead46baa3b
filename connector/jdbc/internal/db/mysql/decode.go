package mysql

import (
	"bytes"
	"fmt"
	"math"
	"strconv"

	"github.com/tidemark/tidemark/connector/jdbc/internal/civil"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// decoder names a way to turn a value of the binary protocol into a cell.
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
	decodeTimeText
)

// reader says how a column is laid out in a row, and how it is decoded.
type reader struct {
	decoder decoder
	// width is 0 for a value that is preceded by its length.
	width    int
	unsigned bool
	// digits are those of a second's fraction.
	digits int
}

// firstDay is 0001-01-01, which zeroDateTimeBehavior=ROUND puts for a zero date.
const firstDay = -719162

// readValues fills the cells from the next row, through the driver's public API.
func (r *rows) readValues() error {
	if err := r.result.Next(r.values); err != nil {
		return err
	}
	for i, value := range r.values {
		cell := &r.cells[i]
		cell.State, cell.N, cell.B = dialect.Value, 0, nil
		switch v := value.(type) {
		case nil:
			cell.State = dialect.Null
		case int64:
			if r.readers[i].decoder == decodeInteger {
				cell.N = v
			} else {
				*cell = r.decodeNumber(i, v)
			}
		case uint64:
			*cell = r.decodeNumber(i, int64(v))
		case float32:
			cell.N = int64(math.Float64bits(float64(v)))
		case float64:
			cell.N = int64(math.Float64bits(v))
		case []byte:
			r.decodeText(i, v)
		default:
			return errDriver
		}
	}
	return nil
}

// decodeText reads a value that the driver gives as bytes. It prints dates, times and numbers beyond int64.
func (r *rows) decodeText(i int, text []byte) {
	switch cell, how := &r.cells[i], &r.readers[i]; how.decoder {
	case decodeBytes:
		cell.B = text
	case decodeDate, decodeTimestamp:
		var micros int64
		if how.decoder == decodeTimestamp {
			micros, _, _ = civil.CutClock(text[len("0000-00-00 "):])
		}
		r.decodeMoment(i, civil.Digits(text[:4]), civil.Digits(text[5:7]), civil.Digits(text[8:10]), micros)
	case decodeTime, decodeTimeText:
		text, negative := bytes.CutPrefix(text, []byte("-"))
		hours, rest, _ := bytes.Cut(text, []byte(":"))
		micros, _, _ := civil.CutClock(append([]byte("00:"), rest...)) // It takes no hour beyond 24.
		*cell = r.decodeTime(how, negative, civil.Digits(hours)*civil.Hour+micros)
	case decodeBit, decodeBitText:
		*cell = r.decodeNumber(i, int64(bigEndian(text)))
	default:
		n, _ := strconv.ParseUint(string(text), 10, 64)
		*cell = r.decodeNumber(i, int64(n))
	}
}

// decodeMoment fills its cell in place, since copying one costs more than decoding it.
func (r *rows) decodeMoment(i int, year, month, day, micros int64) {
	timed := r.readers[i].decoder == decodeTimestamp
	days, ok := civil.Days(year, month, day)
	switch zero := year == 0 && month == 0 && day == 0; {
	case ok && timed:
		r.cells[i].N = days*civil.Day + micros
	case ok:
		r.cells[i].N = days
	case zero && timed:
		r.cells[i] = r.zeroDate(i, firstDay*civil.Day)
	case zero:
		r.cells[i] = r.zeroDate(i, firstDay)
	case r.types.nullsBadDates:
		r.cells[i] = dialect.Cell{State: dialect.Null}
	default:
		text := fmt.Appendf(nil, "%04d-%02d-%02d", year, month, day)
		if timed {
			text = appendClock(append(text, ' '), micros, r.readers[i].digits)
		}
		settings := "zeroDateTimeBehavior=CONVERT_TO_NULL in the URL"
		if !r.types.complete {
			settings = "types=complete, and " + settings
		}
		r.cells[i] = dialect.Invalidf("%s is not a date; correct the row, read the column with CAST(... AS CHAR) in a view or query, "+
			"or send null instead by setting %s", text, settings)
	}
}

// decodeNumber takes the bits of an integer, which may be unsigned.
func (r *rows) decodeNumber(i int, n int64) dialect.Cell {
	switch how := &r.readers[i]; {
	case how.decoder == decodeIntegerText, how.decoder == decodeBitText:
		start := len(r.scratch)
		r.scratch = strconv.AppendUint(r.scratch, uint64(n), 10)
		return dialect.Cell{B: r.scratch[start:]}
	case how.decoder == decodeInteger && how.unsigned && n < 0:
		return dialect.Invalidf("%d does not fit int64; set types=complete", uint64(n))
	case how.decoder == decodeBit && n < 0:
		return dialect.Invalidf("%d does not fit int8; set types=complete", uint64(n))
	case how.decoder == decodeBoolean && n != 0:
		if n != 1 && r.types.complete {
			return dialect.Invalidf("%d is not a boolean; remove transformedBitIsBoolean from the URL", n)
		}
		n = 1
	case how.decoder == decodeYear:
		if n == 0 {
			return r.zeroDate(i, firstDay)
		}
		n, _ = civil.Days(n, 1, 1)
	}
	return dialect.Cell{N: n}
}

func (r *rows) decodeTime(how *reader, negative bool, micros int64) dialect.Cell {
	if how.decoder == decodeTime && !negative && micros < civil.Day {
		return dialect.Cell{N: micros}
	}
	start := len(r.scratch)
	if negative {
		r.scratch = append(r.scratch, '-')
	}
	if r.scratch = appendClock(r.scratch, micros, how.digits); how.decoder == decodeTime {
		return dialect.Invalidf("%s is not a time of day; set types=complete", r.scratch[start:])
	}
	return dialect.Cell{B: r.scratch[start:]}
}

// appendClock writes a length of time as the server does, with so many digits of a second's fraction.
func appendClock(dst []byte, micros int64, digits int) []byte {
	for i, n := range [...]int64{micros / civil.Hour, micros / civil.Minute % 60, micros / civil.Second % 60} {
		if i > 0 {
			dst = append(dst, ':')
		}
		if n < 10 {
			dst = append(dst, '0')
		}
		dst = strconv.AppendInt(dst, n, 10)
	}
	if digits == 0 {
		return dst
	}
	point := len(dst)
	dst = strconv.AppendInt(dst, civil.Second+micros%civil.Second, 10) // The leading 1 keeps the zeros.
	dst[point] = '.'
	return dst[:point+1+digits]
}

func bigEndian(b []byte) uint64 {
	var n uint64
	for _, c := range b {
		n = n<<8 | uint64(c)
	}
	return n
}

func (r *rows) zeroDate(i int, rounded int64) dialect.Cell {
	switch {
	case r.types.zeroDates == zeroRounded:
		return dialect.Cell{N: rounded}
	case r.types.zeroDates == zeroNull && r.columns[i].Optional:
		return dialect.Cell{State: dialect.Null}
	case r.types.complete:
		return dialect.Invalidf("0000-00-00 is not a date; remove zeroDateTimeBehavior from the URL")
	case r.columns[i].Optional:
		return dialect.Invalidf("0000-00-00 is not a date; set types=complete, or add zeroDateTimeBehavior=CONVERT_TO_NULL to the URL")
	}
	return dialect.Invalidf("0000-00-00 is not a date, and the column cannot be null; set types=complete")
}
