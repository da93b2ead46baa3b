package decode

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/tidemark/tidemark/internal/registry/avroschema"
)

// Output may be expansion times the input, plus minOutput. Some values, such as null, take no input,
// but each makes output, so this limit also bounds the time that a record can take.
const (
	expansion = 256
	minOutput = 1 << 20
	maxOutput = 256 << 20
)

// renderer turns Avro into JSON.
type renderer struct {
	Reader
	out   []byte
	limit int
}

func render(schema *avroschema.Type, data []byte) ([]byte, error) {
	if schema.Kind == avroschema.Bytes {
		return appendBinary(nil, schema, data), nil // The wire format leaves out the length here.
	}
	limit := min(minOutput+expansion*len(data), maxOutput)
	r := renderer{Reader: NewReader(data, limit), limit: limit}
	r.value(schema, 0)
	return r.out, r.Finish()
}

func (r *renderer) value(t *avroschema.Type, depth int) {
	if len(r.out) > r.limit {
		r.fail(fmt.Errorf("it expands to more than %d bytes", r.limit))
	}
	if !r.descend(depth) {
		return
	}
	switch t.Kind {
	case avroschema.Union:
		if at, ok := r.Choice(t); ok {
			r.value(t.Branches[at], depth+1)
		}
	case avroschema.Record:
		r.record(t, depth+1)
	case avroschema.Array:
		r.collection(t, "[]", depth+1)
	case avroschema.Map:
		r.collection(t, "{}", depth+1)
	case avroschema.Boolean:
		b := r.Byte()
		if b > 1 {
			r.fail(errors.New("a boolean is neither 0 nor 1"))
		}
		r.out = strconv.AppendBool(r.out, b == 1)
	case avroschema.Int, avroschema.Long:
		n := r.Long()
		if t.Kind == avroschema.Int && n != int64(int32(n)) {
			r.fail(errors.New("an int has more than 32 bits"))
		}
		r.out = appendInteger(r.out, t, n)
	case avroschema.Float:
		r.out = appendFloat(r.out, r.Float(), 32)
	case avroschema.Double:
		r.out = appendFloat(r.out, r.Double(), 64)
	case avroschema.String:
		r.out = appendString(r.out, r.Bytes(t))
	case avroschema.Bytes, avroschema.Fixed:
		r.out = appendBinary(r.out, t, r.Bytes(t))
	case avroschema.Enum:
		if at, ok := r.Choice(t); ok {
			r.out = appendString(r.out, []byte(t.Symbols[at]))
		}
	default:
		r.out = append(r.out, "null"...)
	}
}

func (r *renderer) record(t *avroschema.Type, depth int) {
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

// collection renders an array or a map.
func (r *renderer) collection(t *avroschema.Type, brackets string, depth int) {
	r.out = append(r.out, brackets[0])
	start := len(r.out)
	r.Items(func() {
		if len(r.out) > start {
			r.out = append(r.out, ',')
		}
		if t.Kind == avroschema.Map {
			r.out = append(appendString(r.out, r.Bytes(t)), ':')
		}
		r.value(t.Items, depth)
	})
	r.out = append(r.out, brackets[1])
}
