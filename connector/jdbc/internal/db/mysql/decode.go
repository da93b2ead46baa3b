package mysql

import (
	"encoding/binary"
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

// decodeRow fills the cells from a row's packet, and reports whether that was well-formed.
func (r *rows) decodeRow(packet []byte) bool {
	// A zero byte comes first, and then a bit for each null, of which the first two are unused.
	start := 1 + (len(r.cells)+2+7)/8
	if len(packet) < start {
		return false
	}
	nulls, rest := packet[1:start], packet[start:]
	r.scratch = r.scratch[:0]
	for i := range r.cells {
		cell, how := &r.cells[i], &r.readers[i]
		cell.State, cell.N, cell.B = dialect.Value, 0, nil
		if nulls[(i+2)/8]&(1<<((i+2)%8)) != 0 {
			cell.State = dialect.Null
			continue
		}
		size := uint64(how.width)
		if size == 0 {
			size, rest = cutLength(rest)
		}
		if size > uint64(len(rest)) {
			return false
		}
		value := rest[:size:size]
		switch rest = rest[size:]; how.decoder {
		case decodeBytes:
			cell.B = value
		case decodeInteger:
			if cell.N = integer(value, how.unsigned); cell.N < 0 && how.unsigned {
				*cell = dialect.Invalidf("%d does not fit int64; set types=complete", uint64(cell.N))
			}
		case decodeFloat:
			if cell.N = integer(value, true); size == 4 {
				cell.N = int64(math.Float64bits(float64(math.Float32frombits(uint32(cell.N)))))
			}
		case decodeDate, decodeTimestamp:
			r.decodeMoment(i, value)
		default:
			*cell = r.decodeOther(i, value)
		}
	}
	return len(rest) == 0
}

// cutLength reads the length before a value. A malformed one is longer than any packet.
func cutLength(b []byte) (uint64, []byte) {
	switch {
	case len(b) > 0 && b[0] < 0xfb:
		return uint64(b[0]), b[1:]
	case len(b) > 2 && b[0] == 0xfc:
		return uint64(binary.LittleEndian.Uint16(b[1:])), b[3:]
	case len(b) > 3 && b[0] == 0xfd:
		return uint64(binary.LittleEndian.Uint32(b) >> 8), b[4:]
	case len(b) > 8 && b[0] == 0xfe:
		return binary.LittleEndian.Uint64(b[1:]), b[9:]
	}
	return math.MaxUint64, nil
}

// integer reads 1, 2, 4 or 8 bytes.
func integer(b []byte, unsigned bool) int64 {
	var n uint64
	switch len(b) {
	case 8:
		return int64(binary.LittleEndian.Uint64(b))
	case 4:
		n = uint64(binary.LittleEndian.Uint32(b))
	case 2:
		n = uint64(binary.LittleEndian.Uint16(b))
	default:
		n = uint64(b[0])
	}
	if unsigned {
		return int64(n)
	}
	unused := 64 - 8*len(b)
	return int64(n<<unused) >> unused
}

// clock reads an hour, a minute, a second and four bytes of microseconds.
func clock(b []byte) int64 {
	return int64(b[0])*civil.Hour + int64(b[1])*civil.Minute + int64(b[2])*civil.Second + int64(binary.LittleEndian.Uint32(b[3:]))
}

// decodeMoment reads a year, a month, a day and a clock, of which the server leaves out trailing zeros.
func (r *rows) decodeMoment(i int, value []byte) {
	var b [11]byte
	copy(b[:], value)
	year, timed := int64(binary.LittleEndian.Uint16(b[:])), r.readers[i].decoder == decodeTimestamp
	days, ok := civil.Days(year, int64(b[2]), int64(b[3]))
	switch zero := year == 0 && b[2] == 0 && b[3] == 0; {
	case ok && timed:
		r.cells[i].N = days*civil.Day + clock(b[4:])
	case ok:
		r.cells[i].N = days
	case zero && timed:
		r.cells[i] = r.zeroDate(i, firstDay*civil.Day)
	case zero:
		r.cells[i] = r.zeroDate(i, firstDay)
	default:
		text := fmt.Appendf(nil, "%04d-%02d-%02d", year, b[2], b[3])
		if timed {
			text = appendClock(append(text, ' '), clock(b[4:]), r.readers[i].digits)
		}
		r.cells[i] = dialect.Invalidf("%s is not a date; correct the row, or read the column with CAST(... AS CHAR) in a query", text)
	}
}

func (r *rows) decodeOther(i int, value []byte) dialect.Cell {
	switch how := r.readers[i]; how.decoder {
	case decodeBoolean:
		n := integer(value, how.unsigned)
		if n != 0 && n != 1 && r.types.complete {
			return dialect.Invalidf("%d is not a boolean; remove transformedBitIsBoolean from the URL", n)
		}
		if n != 0 {
			n = 1
		}
		return dialect.Cell{N: n}
	case decodeYear:
		year := integer(value, true)
		if year == 0 {
			return r.zeroDate(i, firstDay)
		}
		days, _ := civil.Days(year, 1, 1)
		return dialect.Cell{N: days}
	case decodeTime, decodeTimeText:
		return r.decodeTime(how, value)
	case decodeBit:
		n := bigEndian(value)
		if n > math.MaxInt64 {
			return dialect.Invalidf("%d does not fit int8; set types=complete", n)
		}
		return dialect.Cell{N: int64(n)}
	case decodeBitText:
		return r.digits(bigEndian(value))
	default:
		return r.digits(uint64(integer(value, true)))
	}
}

// decodeTime reads a sign, four bytes of days and a clock, of which the server leaves out trailing zeros.
func (r *rows) decodeTime(how reader, value []byte) dialect.Cell {
	var b [12]byte
	copy(b[:], value)
	negative, micros := b[0] != 0, int64(binary.LittleEndian.Uint32(b[1:]))*civil.Day+clock(b[5:])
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
