package decode

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/tidemark/tidemark/internal/registry/avroschema"
)

const (
	maxDepth = 200
	// Output may be this many times the input, plus minOutput. Some values, such as null, take no
	// input, but each makes output, so this limit also bounds the time that a record can take.
	expansion = 256
	minOutput = 1 << 20
	maxOutput = 256 << 20
)

var errShort = errors.New("it ends too early")

// reader turns Avro into JSON. After the first error it reads only zeros.
type reader struct {
	in, out []byte
	limit   int
	err     error
}

func render(schema *avroschema.Type, data []byte) ([]byte, error) {
	if schema.Kind == avroschema.Bytes {
		return appendBinary(nil, schema, data), nil // The wire format leaves out the length here.
	}
	r := reader{in: data, limit: min(minOutput+expansion*len(data), maxOutput)}
	if r.value(schema, 0); r.err == nil && len(r.in) > 0 {
		r.err = fmt.Errorf("%d bytes are left over", len(r.in))
	}
	return r.out, r.err
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.in, r.err = nil, err
	}
}

func (r *reader) long() int64 {
	n, size := binary.Varint(r.in)
	switch {
	case size == 0:
		r.fail(errShort)
	case size < 0:
		r.fail(errors.New("a number is too long"))
	default:
		r.in = r.in[size:]
	}
	return n
}

// take returns nil if there are not that many bytes.
func (r *reader) take(n int64) []byte {
	if n < 0 || n > int64(len(r.in)) {
		r.fail(fmt.Errorf("it has a length of %d where %d bytes remain", n, len(r.in)))
		return nil
	}
	taken := r.in[:n]
	r.in = r.in[n:]
	return taken
}

// index reads a position among count choices.
func (r *reader) index(count int, of *avroschema.Type) (int, bool) {
	n := r.long()
	if n < 0 || n >= int64(count) {
		r.fail(fmt.Errorf("%s has no choice %d", of, n))
	}
	return int(n), r.err == nil
}

func (r *reader) value(t *avroschema.Type, depth int) {
	switch {
	case depth > maxDepth:
		r.fail(fmt.Errorf("it nests more than %d levels deep", maxDepth))
	case len(r.out) > r.limit:
		r.fail(fmt.Errorf("it expands to more than %d bytes", r.limit))
	case t.Kind == avroschema.Union:
		if at, ok := r.index(len(t.Branches), t); ok {
			r.value(t.Branches[at], depth+1)
		}
	case t.Kind == avroschema.Record:
		r.record(t, depth+1)
	case t.Kind == avroschema.Array:
		r.blocks(t, "[]", depth+1)
	case t.Kind == avroschema.Map:
		r.blocks(t, "{}", depth+1)
	default:
		r.scalar(t)
	}
}

func (r *reader) scalar(t *avroschema.Type) {
	switch t.Kind {
	case avroschema.Boolean:
		if b := r.take(1); r.err == nil && b[0] <= 1 {
			r.out = fmt.Append(r.out, b[0] == 1)
		} else {
			r.fail(errors.New("a boolean is neither 0 nor 1"))
		}
	case avroschema.Int, avroschema.Long:
		n := r.long()
		if t.Kind == avroschema.Int && n != int64(int32(n)) {
			r.fail(errors.New("an int has more than 32 bits"))
		}
		r.out = appendInteger(r.out, t, n)
	case avroschema.Float:
		if b := r.take(4); r.err == nil {
			r.out = appendFloat(r.out, float64(math.Float32frombits(binary.LittleEndian.Uint32(b))), 32)
		}
	case avroschema.Double:
		if b := r.take(8); r.err == nil {
			r.out = appendFloat(r.out, math.Float64frombits(binary.LittleEndian.Uint64(b)), 64)
		}
	case avroschema.String:
		r.out = appendString(r.out, r.take(r.long()))
	case avroschema.Bytes:
		r.out = appendBinary(r.out, t, r.take(r.long()))
	case avroschema.Fixed:
		r.out = appendBinary(r.out, t, r.take(int64(t.Size)))
	case avroschema.Enum:
		if at, ok := r.index(len(t.Symbols), t); ok {
			r.out = appendString(r.out, []byte(t.Symbols[at]))
		}
	default:
		r.out = append(r.out, "null"...)
	}
}

func (r *reader) record(t *avroschema.Type, depth int) {
	r.out = append(r.out, '{')
	for i := 0; i < len(t.Fields) && r.err == nil; i++ {
		if i > 0 {
			r.out = append(r.out, ',')
		}
		r.out = append(appendString(r.out, []byte(t.Fields[i].Name)), ':')
		r.value(t.Fields[i].Type, depth)
	}
	r.out = append(r.out, '}')
}

// blocks reads an array or a map. A count is never used to size anything.
func (r *reader) blocks(t *avroschema.Type, brackets string, depth int) {
	r.out = append(r.out, brackets[0])
	start := len(r.out)
	for count := r.long(); count != 0; count = r.long() {
		left := uint64(count)
		if count < 0 {
			left = -left
			r.long() // The block's size in bytes, which only serves to skip it.
		}
		for ; left > 0 && r.err == nil; left-- {
			if len(r.out) > start {
				r.out = append(r.out, ',')
			}
			if t.Kind == avroschema.Map {
				r.out = append(appendString(r.out, r.take(r.long())), ':')
			}
			r.value(t.Items, depth)
		}
	}
	r.out = append(r.out, brackets[1])
}
