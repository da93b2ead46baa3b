package postgres

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/tidemark/tidemark/connector/jdbc/internal/civil"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// decoder names a way to turn the server's value into a cell.
type decoder uint8

const (
	// These read the text format.
	decodeText decoder = iota
	decodeNumeric
	decodeBits
	decodeHstore
	// These read the binary format.
	decodeBinary
	decodeInteger
	decodeOID
	decodeFloat
	decodeMoney
	decodeMoneyText
	decodeDate
	decodeTimestamp
	decodeInstant
	decodeZonedTime
)

// reader says how to read a column.
type reader struct {
	how decoder
	// delimiter is set for an array, whose items how then reads.
	delimiter byte
}

func (r reader) format() int16 {
	if r.how >= decodeBinary {
		return 1
	}
	return 0
}

// epochDays is 2000-01-01, from which the server counts.
const epochDays = 10957

// decoding holds what cells are decoded by, and the memory of one row's cells.
type decoding struct {
	complete   bool
	moneyScale int
	scratch    []byte
	items      []dialect.Cell
}

func malformed() dialect.Cell { return dialect.Invalidf("the server sent a malformed value") }

// decodePlain is a short cut through decode for the commonest values. It fills the cell in place, since
// copying one costs more than decoding it, and reports whether it did.
func decodePlain(cell *dialect.Cell, r reader, b []byte) bool {
	var n int64
	switch {
	case b == nil || r.delimiter != 0:
		return false
	case r.how == decodeText || r.how == decodeBinary:
	case len(b) == 8 && (r.how == decodeInteger || r.how == decodeFloat):
		n, b = int64(binary.BigEndian.Uint64(b)), nil
	case len(b) == 4 && r.how == decodeInteger:
		n, b = int64(int32(binary.BigEndian.Uint32(b))), nil
	default:
		return false
	}
	cell.State, cell.N, cell.B, cell.Items = dialect.Value, n, b, nil
	return true
}

// notDecimal is the cell of NaN or an infinity.
func (d *decoding) notDecimal(text []byte) dialect.Cell {
	if d.complete {
		return dialect.Invalidf("%s is not a decimal; cast the column to text or to plain numeric in a view or query", text)
	}
	return dialect.Invalidf("%s is not a decimal; cast the column to text in a view or query, or to plain numeric with types=complete", text)
}

func (d *decoding) decode(r reader, b []byte) dialect.Cell {
	switch {
	case b == nil:
		return dialect.Cell{State: dialect.Null}
	case r.delimiter != 0:
		return d.array(r, b)
	}
	switch r.how {
	case decodeText, decodeBinary:
		return dialect.Cell{B: b}
	case decodeNumeric:
		if len(b) == 0 || b[len(b)-1] > '9' {
			return d.notDecimal(b)
		}
		return dialect.Cell{B: b}
	case decodeBits:
		n, err := strconv.ParseInt(string(b), 2, 64)
		if err != nil {
			return dialect.Invalidf("a string of %d bits does not fit int8; set types=complete", len(b))
		}
		return dialect.Cell{N: n}
	case decodeHstore:
		return d.hstore(b)
	case decodeZonedTime:
		return zonedTime(b)
	}
	var n int64
	switch len(b) {
	case 1:
		n = int64(b[0])
	case 2:
		n = int64(int16(binary.BigEndian.Uint16(b)))
	case 4:
		n = int64(int32(binary.BigEndian.Uint32(b)))
	case 8:
		n = int64(binary.BigEndian.Uint64(b))
	default:
		return malformed()
	}
	return d.fixed(r.how, n, len(b))
}

// fixed interprets a value of fixed size.
func (d *decoding) fixed(how decoder, n int64, size int) dialect.Cell {
	switch how {
	case decodeOID:
		n = int64(uint32(n))
	case decodeFloat:
		if size == 4 {
			n = int64(math.Float64bits(float64(math.Float32frombits(uint32(n)))))
		}
	case decodeMoney:
		f, _ := strconv.ParseFloat(string(d.money(n)), 64)
		n = int64(math.Float64bits(f))
	case decodeMoneyText:
		return dialect.Cell{B: d.money(n)}
	case decodeDate:
		if n == math.MaxInt32 || n == math.MinInt32 {
			return d.infinite(dialect.Cell{N: n})
		}
		n += epochDays
	case decodeTimestamp, decodeInstant:
		cell := dialect.Cell{N: n}
		if how == decodeInstant {
			cell.State = dialect.Instant
		}
		if n == math.MaxInt64 || n == math.MinInt64 {
			return d.infinite(cell)
		}
		if n >= math.MaxInt64-epochDays*civil.Day {
			return dialect.Invalidf("a time after the year 294246 does not fit int64; cast the column to text in a view or query")
		}
		cell.N += epochDays * civil.Day
		return cell
	}
	return dialect.Cell{N: n}
}

func (d *decoding) infinite(extreme dialect.Cell) dialect.Cell {
	switch {
	case d.complete:
		return extreme
	case extreme.N < 0:
		return dialect.Invalidf("-infinity is not a date; set types=complete")
	}
	return dialect.Invalidf("infinity is not a date; set types=complete")
}

// money writes a count of the currency's smallest unit as a decimal.
func (d *decoding) money(n int64) []byte {
	start := len(d.scratch)
	d.scratch = strconv.AppendInt(d.scratch, n, 10)
	if d.moneyScale > 0 {
		digits := start
		if n < 0 {
			digits++
		}
		for len(d.scratch)-digits <= d.moneyScale {
			d.scratch = slices.Insert(d.scratch, digits, '0')
		}
		d.scratch = slices.Insert(d.scratch, len(d.scratch)-d.moneyScale, '.')
	}
	return d.scratch[start:]
}

func zonedTime(b []byte) dialect.Cell {
	if len(b) != 12 {
		return malformed()
	}
	secondsWest := int64(int32(binary.BigEndian.Uint32(b[8:])))
	n := int64(binary.BigEndian.Uint64(b)) + secondsWest*civil.Second
	if n != civil.Day { // Java lets 24:00:00 through.
		n -= civil.FloorDiv(n, civil.Day) * civil.Day
	}
	return dialect.Cell{State: dialect.Instant, N: n}
}

// checkText does what the server would, but for one value in place of a whole result.
func checkText(columns []dialect.Column, cells []dialect.Cell) {
	isBad := func(cell dialect.Cell) bool { return cell.State == dialect.Value && !utf8.Valid(cell.B) }
	for i, c := range columns {
		if c.Kind == dialect.Text && isBad(cells[i]) || c.Item == dialect.Text && slices.ContainsFunc(cells[i].Items, isBad) {
			cells[i] = dialect.Invalidf("the text is not UTF-8, which a database in SQL_ASCII allows; correct the row, or use convert() in a view or query")
		}
	}
}
