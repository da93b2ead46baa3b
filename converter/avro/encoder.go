package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/tidemark/tidemark/connector"
)

// op is the way in which a step writes its value.
type op uint8

const (
	opLong op = iota // Avro writes an int like a long.
	opBytes
	opBoolean
	opFloat
	opDouble
	opTime
	opRecord
	opArray
	// opConvert runs a conversion to a type that the user chose.
	opConvert
	// opConstant writes the default of a field that no column fills.
	opConstant
)

const (
	// self, as a step's field, selects the vector that the step is given instead of a field of it.
	self = -1
	// none, as a branch, means that there is no such branch of a union.
	none = -1

	millisPerDay = 86_400_000
	// javaNaN differs from Go's NaN in its lowest bit.
	javaNaN = 0x7FF8000000000000
)

var errNull = errors.New("is null, but its schema is not optional")

// step writes one value.
type step struct {
	op    op
	field int
	// branch and nullBranch are the positions of the value and of null in a union.
	branch, nullBranch int64
	// steps holds the fields of a record, or the one step for the items of an array.
	steps    []step
	convert  conversion
	constant []byte
	// path names the field in errors. It is empty at the top.
	path string
}

// conversion appends a row that is not null, or says why the target type cannot hold it.
type conversion func(dst []byte, v *connector.Vector, row int) ([]byte, error)

// derivedStep plans for the schema that style.text derives.
func derivedStep(s *connector.Schema, field int, path string) step {
	st := step{field: field, branch: none, nullBranch: none, path: path}
	if s.Optional {
		st.nullBranch, st.branch = 0, 1
	}
	switch s.Type {
	case connector.Boolean:
		st.op = opBoolean
	case connector.Int8, connector.Int16, connector.Int32, connector.Int64:
		if s.Name == connector.TimeName {
			st.op = opTime
		}
	case connector.Float32:
		st.op = opFloat
	case connector.Float64:
		st.op = opDouble
	case connector.String, connector.Bytes:
		st.op = opBytes
	case connector.Array:
		st.op, st.steps = opArray, []step{derivedStep(s.Items, self, path+"[]")}
	case connector.Struct:
		st.op = opRecord
		for i, f := range s.Fields {
			st.steps = append(st.steps, derivedStep(f.Schema, i, join(path, f.Name)))
		}
	}
	return st
}

func join(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}

func describe(path string) string {
	if path == "" {
		return "the value"
	}
	return fmt.Sprintf("field %q", path)
}

// encoder appends to the caller's buffer itself: hamba's Writer has a buffer of its own, which
// would cost a copy of every record.
type encoder struct {
	header [5]byte
	steps  []step
	// raw marks a schema that is just bytes, which the wire format writes without a length.
	raw bool
}

func newEncoder(id int, root step, raw bool) *encoder {
	e := &encoder{steps: []step{root}, raw: raw}
	binary.BigEndian.PutUint32(e.header[1:], uint32(id))
	if root.op == opRecord && root.branch == none {
		e.steps = root.steps
	}
	return e
}

func (e *encoder) Append(dst []byte, values *connector.Vector, row int) ([]byte, bool, error) {
	if values.IsNull(row) {
		return dst, true, nil
	}
	out, err := appendSteps(append(dst, e.header[:]...), e.steps, values, row)
	if err != nil {
		return dst, false, err
	}
	if e.raw {
		body := out[len(dst)+len(e.header):]
		_, n := binary.Varint(body)
		copy(body, body[n:])
		out = out[:len(out)-n]
	}
	return out, false, nil
}

func appendSteps(dst []byte, steps []step, parent *connector.Vector, row int) ([]byte, error) {
	for i := range steps {
		s := &steps[i]
		v := parent
		if s.field != self {
			v = parent.Field(s.field)
		}
		if v.IsNull(row) {
			if s.nullBranch == none {
				return nil, s.fail(errNull)
			}
			dst = binary.AppendVarint(dst, s.nullBranch)
			continue
		}
		if s.branch != none {
			dst = binary.AppendVarint(dst, s.branch)
		}
		var err error
		switch s.op {
		case opLong:
			dst = binary.AppendVarint(dst, v.Int(row))
		case opBytes:
			dst = appendBytes(dst, v.Bytes(row))
		case opBoolean:
			dst = append(dst, byte(v.Int(row)))
		case opFloat:
			dst = appendFloat(dst, float32(v.Float(row)))
		case opDouble:
			dst = appendDouble(dst, v.Float(row))
		case opTime:
			dst, err = s.appendTime(dst, v.Int(row))
		case opRecord:
			dst, err = appendSteps(dst, s.steps, v, row)
		case opArray:
			dst, err = s.appendArray(dst, v, row)
		case opConvert:
			if dst, err = s.convert(dst, v, row); err != nil {
				err = s.fail(err)
			}
		case opConstant:
			dst = append(dst, s.constant...)
		}
		if err != nil {
			return nil, err
		}
	}
	return dst, nil
}

func (s *step) fail(err error) error { return fmt.Errorf("%s %w", describe(s.path), err) }

func (s *step) appendTime(dst []byte, millis int64) ([]byte, error) {
	if millis < 0 || millis > millisPerDay {
		return nil, s.fail(errors.New("is a time outside 00:00 to 24:00, which its schema cannot hold"))
	}
	return binary.AppendVarint(dst, millis), nil
}

func (s *step) appendArray(dst []byte, v *connector.Vector, row int) (_ []byte, err error) {
	from, to := v.Span(row)
	if from < to {
		dst = binary.AppendVarint(dst, int64(to-from))
	}
	for item := from; item < to; item++ {
		if dst, err = appendSteps(dst, s.steps, v.Items(), item); err != nil {
			return nil, err
		}
	}
	return append(dst, 0), nil
}

func appendBytes(dst, b []byte) []byte {
	return append(binary.AppendVarint(dst, int64(len(b))), b...)
}

func appendFloat(dst []byte, f float32) []byte {
	return binary.LittleEndian.AppendUint32(dst, math.Float32bits(f))
}

func appendDouble(dst []byte, f float64) []byte {
	if math.IsNaN(f) {
		return binary.LittleEndian.AppendUint64(dst, javaNaN)
	}
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f))
}
