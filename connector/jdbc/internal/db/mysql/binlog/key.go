package binlog

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// Spelling writes the values of a key column as a SELECT gives them. The log does not say whether a number has a
// sign, or what a string's bytes mean, so it is made from the catalog.
type Spelling struct {
	// kinds holds the types that the log may give such a column.
	kinds []uint8
	write func(dst []byte, c *column, value []byte) []byte
}

var declaredType = regexp.MustCompile(`^(\w+)(?:\((\d+))?`)

// SpellingOf returns that of a column with some type and collation, or false if no key of it can be named.
func SpellingOf(declared, collation string) (Spelling, bool) {
	parts := declaredType.FindStringSubmatch(strings.ToLower(declared))
	if parts == nil || strings.Contains(declared, "/*") {
		return Spelling{}, false
	}
	texts := []uint8{typeString, typeVarchar, typeVarString}
	switch parts[1] {
	case "tinyint", "smallint", "mediumint", "int", "bigint":
		integers := []uint8{typeTiny, typeShort, typeInt24, typeLong, typeLongLong}
		if strings.Contains(declared, "unsigned") {
			return Spelling{integers, writeUnsigned}, true
		}
		return Spelling{integers, writeSigned}, true
	case "decimal":
		return Spelling{[]uint8{typeDecimal}, writeDecimal}, !strings.Contains(declared, "zerofill")
	case "char", "varchar":
		charset, _, _ := strings.Cut(collation, "_")
		write := textWriter(charset)
		return Spelling{texts, write}, write != nil
	case "varbinary":
		return Spelling{texts, padded(0)}, true
	case "binary":
		length, _ := strconv.Atoi(parts[2])
		return Spelling{texts, padded(length)}, true
	case "uuid":
		return Spelling{texts, writeUUID}, true
	case "date":
		return Spelling{[]uint8{typeDate, typeNewDate}, writeDate}, true
	case "datetime":
		return Spelling{[]uint8{typeDatetime2}, writeDatetime}, true
	}
	return Spelling{}, false
}

// Append adds a value of one of a table's columns. It reports false if that is not of the type that the catalog gave.
func (s Spelling) Append(dst []byte, t *Table, column int, value []byte) ([]byte, bool) {
	c := &t.columns[column]
	if value == nil || !slices.Contains(s.kinds, c.kind) {
		return dst, false
	}
	return s.write(dst, c, value), true
}

func writeUnsigned(dst []byte, _ *column, value []byte) []byte {
	return strconv.AppendUint(dst, littleEndian(value), 10)
}

func writeSigned(dst []byte, _ *column, value []byte) []byte {
	unused := 64 - 8*len(value)
	return strconv.AppendInt(dst, int64(littleEndian(value)<<unused)>>unused, 10)
}

// writeDecimal reads groups of up to nine digits, counted from the point. The first bit is set unless the number
// is negative, and all of a negative one is inverted.
func writeDecimal(dst []byte, c *column, value []byte) []byte {
	f := fields{data: slices.Clone(value)}
	if len(value) == 0 {
		return dst
	}
	f.data[0] ^= 0x80
	if f.data[0]&0x80 != 0 {
		dst = append(dst, '-')
		for i := range f.data {
			f.data[i] ^= 0xff
		}
	}
	group := func(text []byte, digits int) []byte {
		return fmt.Appendf(text, "%0*d", digits, bigEndian(f.take(decimalBytes(digits))))
	}
	var whole []byte
	for left := c.precision - c.scale; left > 0; {
		digits := (left-1)%9 + 1
		whole, left = group(whole, digits), left-digits
	}
	if whole = bytes.TrimLeft(whole, "0"); len(whole) == 0 {
		whole = []byte("0")
	}
	if dst = append(dst, whole...); c.scale > 0 {
		dst = append(dst, '.')
	}
	for left := c.scale; left > 0; left -= 9 {
		dst = group(dst, min(left, 9))
	}
	return dst
}

// padded gives back the zeros that the log takes from the end of a binary value of fixed length.
func padded(length int) func([]byte, *column, []byte) []byte {
	return func(dst []byte, _ *column, value []byte) []byte {
		return append(append(dst, value...), make([]byte, max(length-len(value), 0))...)
	}
}

func writeUUID(dst []byte, _ *column, value []byte) []byte {
	var b [16]byte
	copy(b[:], value)
	return fmt.Appendf(dst, "%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

func writeDate(dst []byte, _ *column, value []byte) []byte {
	n := littleEndian(value)
	return fmt.Appendf(dst, "%04d-%02d-%02d", n>>9, n>>5&15, n&31)
}

func writeDatetime(dst []byte, _ *column, value []byte) []byte {
	n, micros := bigEndian(value[:5]), bigEndian(value[5:])
	for range 8 - len(value) {
		micros *= 100
	}
	months := n >> 22 & (1<<17 - 1)
	return fmt.Appendf(dst, "%04d-%02d-%02d %02d:%02d:%02d.%06d", months/13, months%13, n>>17&31, n>>12&31, n>>6&63, n&63, micros)
}

// textWriter returns nil for a character set that another reader might convert differently from the server.
func textWriter(charset string) func([]byte, *column, []byte) []byte {
	switch charset {
	case "utf8mb4", "utf8mb3", "utf8", "ascii":
		return padded(0)
	case "latin1":
		return writeLatin1
	case "utf16", "ucs2":
		return decoded(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM))
	case "utf16le":
		return decoded(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM))
	case "utf32":
		return decoded(utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM))
	}
	return nil
}

func decoded(from encoding.Encoding) func([]byte, *column, []byte) []byte {
	return func(dst []byte, _ *column, value []byte) []byte {
		text, _ := from.NewDecoder().Bytes(value) // These decoders replace what is wrong.
		return append(dst, text...)
	}
}

// writeLatin1 reads Windows-1252, in which the server takes the five unassigned bytes for control characters.
func writeLatin1(dst []byte, _ *column, value []byte) []byte {
	for _, b := range value {
		r := charmap.Windows1252.DecodeByte(b)
		if r == utf8.RuneError {
			r = rune(b)
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst
}
