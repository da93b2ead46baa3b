package decode

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/tidemark/tidemark/internal/registry/avroschema"
)

const (
	// frameBytes is the length of the zero byte and the schema id that start a framed record.
	frameBytes = 5
	maxDepth   = 200
)

// Unframe splits a record in the registry's wire format into its schema's id and its Avro.
func Unframe(data []byte) (id int, body []byte, ok bool) {
	if len(data) < frameBytes || data[0] != 0 {
		return 0, nil, false
	}
	return int(int32(binary.BigEndian.Uint32(data[1:]))), data[frameBytes:], true
}

// Reader reads Avro's binary encoding in bounded time and stack, and sizes nothing by what it reads.
// After the first error it gives only zeros, so a caller need only check Finish.
type Reader struct {
	in  []byte
	err error
	// budget counts down items and skipped values, some of which take no input.
	budget int
}

// NewReader returns a reader that fails after a number of array items, map entries and skipped values.
func NewReader(data []byte, budget int) Reader { return Reader{in: data, budget: budget} }

// Finish returns the first error, which may be that not all of the data was read.
func (r *Reader) Finish() error {
	if len(r.in) > 0 {
		r.fail(fmt.Errorf("%d bytes are left over", len(r.in)))
	}
	return r.err
}

func (r *Reader) fail(err error) {
	if r.err == nil {
		r.in, r.err = nil, err
	}
}

// spend takes one value from the budget, and reports whether it may be read.
func (r *Reader) spend() bool {
	r.budget--
	if r.budget < 0 {
		r.fail(errors.New("it has too many values"))
	}
	return r.err == nil
}

// descend reports whether a value may be read at some depth of nesting.
func (r *Reader) descend(depth int) bool {
	if depth > maxDepth {
		r.fail(fmt.Errorf("it nests more than %d levels deep", maxDepth))
	}
	return r.err == nil
}

// Long reads an int or a long.
func (r *Reader) Long() int64 {
	zigzag, size := binary.Uvarint(r.in) // Unlike Varint it is inlined, and digests call this for most values.
	switch {
	case size == 0:
		r.fail(errors.New("it ends too early"))
	case size < 0:
		r.fail(errors.New("a number is too long"))
	default:
		r.in = r.in[size:]
	}
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// take returns nil if there are not that many bytes.
func (r *Reader) take(n int64) []byte {
	if n < 0 || n > int64(len(r.in)) {
		r.fail(fmt.Errorf("it has a length of %d where %d bytes remain", n, len(r.in)))
		return nil
	}
	taken := r.in[:n]
	r.in = r.in[n:]
	return taken
}

// Byte reads the byte of a boolean.
func (r *Reader) Byte() byte {
	if b := r.take(1); b != nil {
		return b[0]
	}
	return 0
}

// Float reads a float.
func (r *Reader) Float() float64 {
	if b := r.take(4); b != nil {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(b)))
	}
	return 0
}

// Double reads a double.
func (r *Reader) Double() float64 {
	if b := r.take(8); b != nil {
		return math.Float64frombits(binary.LittleEndian.Uint64(b))
	}
	return 0
}

// Bytes reads a string, bytes, a fixed, or the key of a map. The result is part of the data.
func (r *Reader) Bytes(t *avroschema.Type) []byte {
	if t.Kind == avroschema.Fixed {
		return r.take(int64(t.Size))
	}
	return r.take(r.Long())
}

// Choice reads the position of a union's branch or an enum's symbol.
func (r *Reader) Choice(t *avroschema.Type) (at int, ok bool) {
	n := r.Long()
	if n < 0 || n >= int64(max(len(t.Branches), len(t.Symbols))) {
		r.fail(fmt.Errorf("%s has no choice %d", t, n))
	}
	return int(n), r.err == nil
}

// Items calls read for each item of an array or entry of a map.
func (r *Reader) Items(read func()) {
	for count := r.Long(); count != 0; count = r.Long() {
		left := uint64(count)
		if count < 0 {
			left = -left
			r.Long() // The block's size in bytes, which only serves to skip it.
		}
		for ; left > 0 && r.spend(); left-- {
			read()
		}
	}
}

// Skip passes over a value that lies at some depth of nesting.
func (r *Reader) Skip(t *avroschema.Type, depth int) {
	if !r.descend(depth) || !r.spend() {
		return
	}
	switch t.Kind {
	case avroschema.Boolean:
		r.Byte()
	case avroschema.Int, avroschema.Long, avroschema.Enum:
		r.Long()
	case avroschema.Float:
		r.Float()
	case avroschema.Double:
		r.Double()
	case avroschema.String, avroschema.Bytes, avroschema.Fixed:
		r.Bytes(t)
	case avroschema.Union:
		if at, ok := r.Choice(t); ok {
			r.Skip(t.Branches[at], depth+1)
		}
	case avroschema.Record:
		for _, f := range t.Fields {
			r.Skip(f.Type, depth+1)
		}
	case avroschema.Array, avroschema.Map:
		r.Items(func() {
			if t.Kind == avroschema.Map {
				r.Bytes(t)
			}
			r.Skip(t.Items, depth+1)
		})
	}
}
