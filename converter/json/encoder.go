package json

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/java/javatext"
)

// op is the way in which a step writes its value.
type op uint8

const (
	opInteger op = iota
	opString
	opBoolean
	opFloat
	opBytes
	opDecimal
	opTime
	opStruct
	opArray
)

const (
	// self, as a step's field, selects the vector that the step is given instead of a field of it.
	self = -1

	millisPerDay = 86_400_000
)

// step writes one value.
type step struct {
	op       op
	optional bool
	field    int
	// prefix is the text before the value, such as `,"name":`.
	prefix      []byte
	bits, scale int
	// steps holds the fields of a struct, or the one step for the items of an array.
	steps []step
	// path names the field in errors. It is empty at the top.
	path string
}

func (c jsonConverter) step(s *connector.Schema, field int, path string) step {
	st := step{optional: s.Optional, field: field, path: path}
	switch s.Type {
	case connector.Boolean:
		st.op = opBoolean
	case connector.Int8, connector.Int16, connector.Int32, connector.Int64:
		if s.Name == connector.TimeName {
			st.op = opTime
		}
	case connector.Float32:
		st.op, st.bits = opFloat, 32
	case connector.Float64:
		st.op, st.bits = opFloat, 64
	case connector.String:
		st.op = opString
	case connector.Bytes:
		if st.op = opBytes; s.Name == connector.DecimalName && c.numeric {
			st.op, st.scale = opDecimal, s.Scale()
		}
	case connector.Array:
		st.op, st.steps = opArray, []step{c.step(s.Items, self, path+"[]")}
	case connector.Struct:
		st.op = opStruct
		for i, f := range s.Fields {
			member := c.step(f.Schema, i, strings.TrimPrefix(path+"."+f.Name, "."))
			member.prefix = append(quote(separate(nil, i), f.Name), ':')
			st.steps = append(st.steps, member)
		}
	}
	return st
}

type encoder struct {
	steps  []step
	suffix string
}

// Append never reports null: as in Java, a null that has a schema is written as JSON's null.
func (e *encoder) Append(dst []byte, values *connector.Vector, row int) ([]byte, bool, error) {
	out, err := appendSteps(dst, e.steps, values, row)
	if err != nil {
		return dst, false, err
	}
	return append(out, e.suffix...), false, nil
}

func appendSteps(dst []byte, steps []step, parent *connector.Vector, row int) (_ []byte, err error) {
	for i := range steps {
		s := &steps[i]
		v := parent
		if s.field != self {
			v = parent.Field(s.field)
		}
		dst = append(dst, s.prefix...)
		if v.IsNull(row) {
			if !s.optional {
				return nil, s.fail("is null, but its schema is not optional")
			}
			dst = append(dst, "null"...)
			continue
		}
		switch s.op {
		case opInteger:
			dst = strconv.AppendInt(dst, v.Int(row), 10)
		case opString:
			dst = javatext.AppendJSONString(dst, v.Bytes(row))
		case opBoolean:
			dst = strconv.AppendBool(dst, v.Bool(row))
		case opFloat:
			dst = appendFloat(dst, v.Float(row), s.bits)
		case opBytes:
			dst = append(base64.StdEncoding.AppendEncode(append(dst, '"'), v.Bytes(row)), '"')
		case opDecimal:
			dst = javatext.AppendDecimal(dst, v.Bytes(row), s.scale)
		case opTime:
			dst, err = s.appendTime(dst, v.Int(row))
		case opStruct:
			dst, err = appendSteps(append(dst, '{'), s.steps, v, row)
			dst = append(dst, '}')
		case opArray:
			dst, err = s.appendArray(dst, v, row)
		}
		if err != nil {
			return nil, err
		}
	}
	return dst, nil
}

func (s *step) fail(reason string) error {
	if s.path == "" {
		return fmt.Errorf("the value %s", reason)
	}
	return fmt.Errorf("field %q %s", s.path, reason)
}

func (s *step) appendTime(dst []byte, millis int64) ([]byte, error) {
	if millis < 0 || millis > millisPerDay {
		return nil, s.fail("is a time outside 00:00 to 24:00, which its schema cannot hold")
	}
	return strconv.AppendInt(dst, millis, 10), nil
}

func (s *step) appendArray(dst []byte, v *connector.Vector, row int) (_ []byte, err error) {
	dst = append(dst, '[')
	from, to := v.Span(row)
	for item := from; item < to; item++ {
		if dst, err = appendSteps(separate(dst, item-from), s.steps, v.Items(), item); err != nil {
			return nil, err
		}
	}
	return append(dst, ']'), nil
}

// appendFloat quotes the values that JSON has no number for.
func appendFloat(dst []byte, f float64, bits int) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return append(javatext.AppendFloat(append(dst, '"'), f, bits), '"')
	}
	return javatext.AppendFloat(dst, f, bits)
}
