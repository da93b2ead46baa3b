// Package vectortest makes schemas and vectors for the tests of converters.
//
// A value is nil, a bool, an int64, a float64, a string, a []byte, or a []any of the items of an
// array or the fields of a struct.
package vectortest

import (
	"math"
	"math/big"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/internal/record/decimal"
)

// Required returns the schema of a plain type.
func Required(t connector.Type) *connector.Schema { return &connector.Schema{Type: t} }

// Optional returns the schema of a plain type that may be null.
func Optional(t connector.Type) *connector.Schema { return &connector.Schema{Type: t, Optional: true} }

// ArrayOf returns the schema of a required array.
func ArrayOf(items *connector.Schema) *connector.Schema {
	return &connector.Schema{Type: connector.Array, Items: items}
}

// Struct returns the schema of a required struct, from names and schemas in turn.
func Struct(name string, fields ...any) *connector.Schema {
	s := &connector.Schema{Type: connector.Struct, Name: name}
	for i := 0; i < len(fields); i += 2 {
		s.Fields = append(s.Fields, connector.Field{Name: fields[i].(string), Schema: fields[i+1].(*connector.Schema)})
	}
	return s
}

// Vector returns a vector of values.
func Vector(s *connector.Schema, values ...any) *connector.Vector {
	v := connector.NewVector(s)
	for _, value := range values {
		add(v, value)
	}
	return v
}

func add(v *connector.Vector, value any) {
	switch value := value.(type) {
	case nil:
		v.AppendNull()
	case bool:
		v.AppendBool(value)
	case int:
		v.AppendInt(int64(value))
	case int64:
		v.AppendInt(value)
	case float64:
		v.AppendFloat(value)
	case string:
		v.AppendBytes([]byte(value))
	case []byte:
		v.AppendBytes(value)
	case []any:
		for i, member := range value {
			if v.Schema().Type == connector.Array {
				add(v.Items(), member)
			} else {
				add(v.Field(i), member)
			}
		}
		v.EndRow()
	}
}

// Wide returns a row with every type in it.
func Wide() *connector.Vector {
	return Vector(Struct("wide",
		"id", Required(connector.Int64), "tiny", Optional(connector.Int8), "ok", Required(connector.Boolean),
		"name", Optional(connector.String), "none", Optional(connector.String), "blob", Required(connector.Bytes),
		"ratio", Required(connector.Float32), "score", Required(connector.Float64), "price", connector.Decimal(10, 2, true),
		"day", connector.Logical(connector.DateName, false), "clock", connector.Logical(connector.TimeName, false),
		"at", connector.Logical(connector.TimestampName, false), "tags", ArrayOf(Optional(connector.String)),
		"inner", Struct("inner", "n", Required(connector.Int32)),
	), []any{1234567, -3, true, `Zoë "Z" \ 😀`, nil, []byte{0, 255, 7}, 0.25, 1234.5678, []byte{4, 210},
		18263, 3723004, 1577934245678, []any{"a", nil}, []any{7}})
}

// CheckNoAllocations fails the test if encoding the first row allocates.
func CheckNoAllocations(t *testing.T, e converter.Encoder, v *connector.Vector) {
	t.Helper()
	buf := make([]byte, 0, 8192)
	if n := testing.AllocsPerRun(100, func() {
		if _, _, err := e.Append(buf, v, 0); err != nil {
			t.Fatal(err)
		}
	}); n != 0 {
		t.Errorf("%v allocations per row, want none", n)
	}
}

// Property runs a check on 200 inputs that are the same in every run.
func Property(t *testing.T, check func(s *connector.Schema, values []any)) {
	t.Helper()
	type input struct {
		schema *connector.Schema
		values []any
	}
	inputs := rapid.Custom(func(t *rapid.T) input {
		var structs int
		s := drawSchema(t, 3, &structs)
		s.Optional = false
		return input{s, []any{drawValue(t, s), drawValue(t, s), drawValue(t, s)}}
	})
	for seed := 0; seed < 200 && !t.Failed(); seed++ {
		in := inputs.Example(seed)
		check(in.schema, in.values)
	}
}

func drawSchema(t *rapid.T, depth int, structs *int) *connector.Schema {
	optional := rapid.Bool().Draw(t, "optional")
	switch kind := rapid.IntRange(0, 5).Draw(t, "kind"); {
	case depth > 0 && (kind == 0 || (depth == 3 && kind < 4)):
		*structs++
		s := &connector.Schema{Type: connector.Struct, Optional: optional, Name: "t.s" + strconv.Itoa(*structs)}
		for i := range rapid.IntRange(1, 8).Draw(t, "fields") {
			s.Fields = append(s.Fields, connector.Field{Name: "f" + strconv.Itoa(i), Schema: drawSchema(t, depth-1, structs)})
		}
		return s
	case depth > 0 && kind == 1:
		return &connector.Schema{Type: connector.Array, Optional: optional, Items: drawSchema(t, depth-1, structs)}
	case kind == 2:
		return connector.Decimal(40, rapid.IntRange(0, 12).Draw(t, "scale"), optional)
	}
	return &connector.Schema{Type: connector.Type(rapid.Uint8Range(uint8(connector.Boolean), uint8(connector.Bytes)).Draw(t, "type")), Optional: optional}
}

func drawValue(t *rapid.T, s *connector.Schema) any {
	if s.Optional && rapid.IntRange(0, 3).Draw(t, "null") == 3 {
		return nil
	}
	members := []any{}
	switch s.Type {
	case connector.Boolean:
		return rapid.Bool().Draw(t, "bool")
	case connector.Float32:
		return float64(rapid.Float32().Draw(t, "float"))
	case connector.Float64:
		return rapid.Float64().Draw(t, "double")
	case connector.String:
		return rapid.String().Draw(t, "string")
	case connector.Bytes:
		if s.Name == connector.DecimalName {
			unscaled, _ := decimal.AppendUnscaled(nil, []byte(rapid.StringMatching(`-?[0-9]{1,40}`).Draw(t, "digits")), 0)
			return unscaled
		}
		return append([]byte{}, rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")...)
	case connector.Array:
		for range rapid.IntRange(0, 4).Draw(t, "items") {
			members = append(members, drawValue(t, s.Items))
		}
	case connector.Struct:
		for _, f := range s.Fields {
			members = append(members, drawValue(t, f.Schema))
		}
	default:
		most := int64(math.MaxInt64) >> (64 - 8<<(s.Type-connector.Int8))
		return rapid.Int64Range(-most-1, most).Draw(t, "integer")
	}
	return members
}

// Unscaled returns a number times ten to the power of scale, in shortest two's complement.
func Unscaled(number *big.Rat, scale int) []byte {
	n := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	n.Mul(n, number.Num()).Quo(n, number.Denom())
	if n.Sign() >= 0 {
		return n.FillBytes(make([]byte, n.BitLen()/8+1))
	}
	b := n.Not(n).FillBytes(make([]byte, n.BitLen()/8+1))
	for i := range b {
		b[i] = ^b[i]
	}
	return b
}
