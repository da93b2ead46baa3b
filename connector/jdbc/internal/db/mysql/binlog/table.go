package binlog

import "fmt"

// The types of columns.
const (
	typeTiny, typeShort, typeLong, typeFloat, typeDouble, typeNull, typeTimestamp, typeLongLong = 1, 2, 3, 4, 5, 6, 7, 8
	typeInt24, typeDate, typeTime, typeDatetime, typeYear, typeNewDate, typeVarchar, typeBit    = 9, 10, 11, 12, 13, 14, 15, 16
	typeTimestamp2, typeDatetime2, typeTime2, typeCompressedBlob, typeCompressedVarchar         = 17, 18, 19, 140, 141
	typeVector, typeJSON, typeDecimal, typeEnum, typeSet, typeBlob                              = 242, 245, 246, 247, 248, 252
	typeVarString, typeString, typeGeometry                                                     = 253, 254, 255
)

// Table is what a Map event says of the table whose rows follow.
type Table struct {
	Schema, Name string
	// Layout differs between tables whose rows are written differently.
	Layout string
	// Err is set if its rows cannot be walked.
	Err error

	columns []column
	// documents counts those of JSON.
	documents int
	// before and after are reused from row to row.
	before, after Image
}

// column says how a value is written: in width bytes, or after a length of prefix bytes.
type column struct {
	kind             uint8
	width, prefix    int
	precision, scale int
}

// TableID returns the number by which a Map event, and the rows that follow it, name their table.
func (e Event) TableID() uint64 { return littleEndian(e.Body[:min(len(e.Body), 6)]) }

// Table reads a Map event.
func (e Event) Table() (*Table, error) {
	f := fields{data: e.Body}
	f.take(8)
	t := &Table{Schema: f.name(), Name: f.name()}
	kinds := f.take(f.packed())
	details := fields{data: f.take(f.packed())}
	t.Layout = string(kinds) + string(details.data)
	for _, kind := range kinds {
		c, known := readColumn(kind, &details)
		if !known || details.failed {
			t.Err = fmt.Errorf("the log has a column of the unknown type %d", kind)
			break
		}
		if kind == typeJSON {
			t.documents++
		}
		t.columns = append(t.columns, c)
	}
	return t, f.err()
}

// Width returns how many columns it has.
func (t *Table) Width() int { return len(t.columns) }

func readColumn(kind uint8, details *fields) (c column, known bool) {
	c.kind = kind
	switch kind {
	case typeNull:
	case typeTiny, typeYear:
		c.width = 1
	case typeShort:
		c.width = 2
	case typeInt24, typeDate, typeNewDate, typeTime:
		c.width = 3
	case typeLong, typeTimestamp:
		c.width = 4
	case typeLongLong, typeDatetime:
		c.width = 8
	case typeFloat, typeDouble:
		c.width = details.number(1)
	case typeTime2, typeTimestamp2, typeDatetime2:
		c.scale = details.number(1)
		c.width = map[uint8]int{typeTime2: 3, typeTimestamp2: 4, typeDatetime2: 5}[kind] + (c.scale+1)/2
	case typeDecimal:
		c.precision, c.scale = details.number(1), details.number(1)
		c.width = decimalBytes(max(c.precision-c.scale, 0)) + decimalBytes(c.scale)
	case typeBit:
		bits, bytes := details.number(1), details.number(1)
		c.width = bytes + (bits+7)/8
	case typeVarchar, typeVarString, typeCompressedVarchar:
		c.prefix = prefixFor(details.number(2))
	case typeBlob, typeCompressedBlob, typeGeometry, typeJSON, typeVector:
		c.prefix = details.number(1)
	case typeString, typeEnum, typeSet:
		// The first byte is the true type, but for two bits that hold the top of the length, inverted.
		const lengthBits = 0x30
		first, length := details.number(1), details.number(1)
		length |= (first&lengthBits ^ lengthBits) << 4
		if c.kind = uint8(first | lengthBits); c.kind == typeString {
			c.prefix = prefixFor(length)
		} else {
			c.width = length
		}
	default:
		return c, false
	}
	return c, true
}

func prefixFor(longest int) int {
	if longest < 256 {
		return 1
	}
	return 2
}

// decimalBytes returns what some digits take. Each nine take four bytes.
func decimalBytes(digits int) int { return digits/9*4 + [...]int{0, 1, 1, 2, 2, 3, 3, 4, 4}[digits%9] }
