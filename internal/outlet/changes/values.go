package changes

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/base/wire"
	"github.com/tidemark/tidemark/internal/record/decimal"
)

// A stored row is its fields that are not null, each as four bytes of its name's hash and a value. A
// value is a tag, one byte of its logical name's hash, and what the tag calls for. Fields are found by
// name, so a row outlives changes of its table.
const (
	tagNull    = 'n'
	tagInteger = 'i' // varint
	tagFloat   = 'f' // eight bytes
	tagBytes   = 'b' // length, bytes
	tagDecimal = 'd' // scale, length, unscaled bytes
	tagArray   = 'a' // length in bytes, values
	tagResidue = 'x' // eight bytes, only at the end of an identity
)

// column is a field, with what is stored beside its values.
type column struct {
	connector.Field
	hash  [4]byte
	inKey bool
}

func columnsOf(schema *connector.Schema) []column {
	columns := make([]column, len(schema.Fields))
	for i, f := range schema.Fields {
		columns[i].Field = f
		binary.BigEndian.PutUint32(columns[i].hash[:], uint32(xxh3.HashString(f.Name)))
	}
	return columns
}

func tagOf(s *connector.Schema) (tag, logical byte) {
	switch {
	case s.Name == connector.DecimalName:
		return tagDecimal, 0
	case s.Type == connector.Float32 || s.Type == connector.Float64:
		return tagFloat, 0
	case s.Type == connector.String || s.Type == connector.Bytes:
		return tagBytes, byte(s.Type)
	case s.Type == connector.Array:
		return tagArray, 0
	case s.Name != "":
		return tagInteger, byte(xxh3.HashString(s.Name)) | 1
	}
	return tagInteger, 0
}

func appendField(dst []byte, c *column, v *connector.Vector, row int) []byte {
	if v.IsNull(row) {
		return dst
	}
	return appendValue(append(dst, c.hash[:]...), v, row)
}

func appendValue(dst []byte, v *connector.Vector, row int) []byte {
	if v.IsNull(row) {
		return append(dst, tagNull, 0)
	}
	tag, logical := tagOf(v.Schema())
	switch dst = append(dst, tag, logical); tag {
	case tagInteger:
		return binary.AppendVarint(dst, v.Int(row))
	case tagFloat:
		return binary.BigEndian.AppendUint64(dst, math.Float64bits(v.Float(row)))
	case tagDecimal:
		return wire.AppendBytes(binary.AppendVarint(dst, int64(v.Schema().Scale())), v.Bytes(row))
	case tagBytes:
		return wire.AppendBytes(dst, v.Bytes(row))
	}
	var items []byte
	for from, to := v.Span(row); from < to; from++ {
		items = appendValue(items, v.Items(), from)
	}
	return wire.AppendBytes(dst, items)
}

// value is a stored value.
type value struct {
	tag, logical byte
	n            int64
	b            []byte
}

func readValue(r *wire.Reader) (v value) {
	switch v.tag, v.logical = r.Byte(), r.Byte(); v.tag {
	case tagNull:
	case tagInteger:
		v.n = r.Signed()
	case tagFloat:
		v.n = int64(r.Fixed())
	case tagDecimal:
		v.n, v.b = r.Signed(), r.Bytes()
	case tagBytes, tagArray:
		v.b = r.Bytes()
	default:
		r.Failed = true
	}
	return v
}

// restore appends a stored row to a struct vector. A field that the row lacks, or that is not wanted, is null.
func restore(into *connector.Vector, columns []column, stored []byte, wanted func(column) bool) error {
	rows := into.Len()
	r := wire.Reader{Data: stored}
	for r.More() {
		hash, v := [4]byte(r.Take(4)), readValue(&r)
		i := slices.IndexFunc(columns, func(c column) bool { return c.hash == hash })
		if i < 0 || !wanted(columns[i]) || into.Field(i).Len() > rows || r.Failed {
			continue
		}
		if columns[i].inKey {
			v = v.respelled(columns[i].Schema)
		}
		if !v.appendTo(into.Field(i)) {
			return fmt.Errorf("column %s has changed its type, and cannot hold the value that was last sent; undo the change, or start again on a new topic", columns[i].Name)
		}
	}
	if r.Failed {
		return ErrDamaged
	}
	for i := range columns {
		if into.Field(i).Len() == rows {
			into.Field(i).AppendNull()
		}
	}
	into.EndRow()
	return nil
}

// respelled turns a whole number into its text, or the reverse, if a key column's new type calls for that.
func (v value) respelled(s *connector.Schema) value {
	tag, logical := tagOf(s)
	wantsInteger := tag == tagInteger && logical == 0 && s.Type != connector.Boolean
	isText := v.tag == tagBytes && v.logical == byte(connector.String)
	switch {
	case v.tag == tagInteger && v.logical == 0 && s.Type == connector.String:
		return value{tag: tag, logical: logical, b: strconv.AppendInt(nil, v.n, 10)}
	case isText && wantsInteger:
		// Only a number's one spelling will do, or two keys could become one.
		if n, err := strconv.ParseInt(string(v.b), 10, 64); err == nil && strconv.FormatInt(n, 10) == string(v.b) {
			return value{tag: tagInteger, n: n}
		}
	}
	return v
}

// appendTo reports false if the vector's type cannot hold the value exactly.
func (v value) appendTo(into *connector.Vector) bool {
	tag, logical := tagOf(into.Schema())
	if v.tag == tagInteger && v.logical == 0 && tag == tagDecimal {
		v = value{tag: tagDecimal, b: decimal.AppendInt(nil, v.n)}
	}
	switch {
	case v.tag == tagNull:
		into.AppendNull()
	case v.tag != tag || v.logical != logical:
		return false
	case tag == tagInteger:
		bits := map[connector.Type]int{connector.Boolean: 2, connector.Int8: 8, connector.Int16: 16, connector.Int32: 32, connector.Int64: 64}[into.Schema().Type]
		into.AppendInt(v.n)
		return v.n<<(64-bits)>>(64-bits) == v.n
	case tag == tagFloat:
		f := math.Float64frombits(uint64(v.n))
		into.AppendFloat(f)
		return into.Schema().Type == connector.Float64 || float64(float32(f)) == f || math.IsNaN(f)
	case tag == tagDecimal && int(v.n) != into.Schema().Scale():
		rescaled, exact := decimal.Rescale(v.b, int(v.n), into.Schema().Scale())
		into.AppendBytes(rescaled)
		return exact
	case tag == tagArray:
		for r := (wire.Reader{Data: v.b}); r.More(); {
			if !readValue(&r).appendTo(into.Items()) {
				return false
			}
		}
		into.EndRow()
	default:
		into.AppendBytes(v.b)
	}
	return true
}

// copyValue appends a row of one vector to another of the same layout.
func copyValue(into, from *connector.Vector, row int) {
	switch t := from.Schema().Type; {
	case from.IsNull(row):
		into.AppendNull()
	case t == connector.String || t == connector.Bytes:
		into.AppendBytes(from.Bytes(row))
	case t == connector.Array:
		for i, end := from.Span(row); i < end; i++ {
			copyValue(into.Items(), from.Items(), i)
		}
		into.EndRow()
	default:
		into.AppendInt(from.Int(row)) // A float's bits too.
	}
}
