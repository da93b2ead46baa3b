package connector

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func show(v *Vector, row int) string {
	if v.IsNull(row) {
		return "null"
	}
	var parts []string
	switch v.Schema().Type {
	case Struct:
		for i := range v.Schema().Fields {
			parts = append(parts, show(v.Field(i), row))
		}
	case Array:
		for i, end := v.Span(row); i < end; i++ {
			parts = append(parts, show(v.Items(), i))
		}
	case String:
		return fmt.Sprintf("%q", v.Bytes(row))
	case Boolean:
		return fmt.Sprint(v.Bool(row))
	case Float64:
		return fmt.Sprint(v.Float(row))
	default:
		return fmt.Sprint(v.Int(row))
	}
	return fmt.Sprint(parts)
}

func rows(v *Vector) (shown []string) {
	for row := range v.Len() {
		shown = append(shown, show(v, row))
	}
	return shown
}

// appendAny adds a random row, and returns how it should be shown.
func appendAny(t *rapid.T, v *Vector) string {
	if rapid.IntRange(0, 5).Draw(t, "null") == 5 {
		v.AppendNull()
		return "null"
	}
	var parts []string
	switch n := rapid.IntRange(0, 3).Draw(t, "n"); v.Schema().Type {
	case Struct:
		for i := range v.Schema().Fields {
			parts = append(parts, appendAny(t, v.Field(i)))
		}
	case Array:
		for range n {
			parts = append(parts, appendAny(t, v.Items()))
		}
	case String:
		v.AppendBytes([]byte("abc"[n:]))
		return fmt.Sprintf("%q", "abc"[n:])
	case Boolean:
		v.AppendBool(n > 1)
		return fmt.Sprint(n > 1)
	case Float64:
		v.AppendFloat(float64(n) / 4)
		return fmt.Sprint(float64(n) / 4)
	default:
		v.AppendInt(int64(-n))
		return fmt.Sprint(-n)
	}
	v.EndRow()
	return fmt.Sprint(parts)
}

func nested() *Schema {
	item := &Schema{Type: Struct, Fields: []Field{{"s", &Schema{Type: String}}, {"b", &Schema{Type: Boolean}}}}
	return &Schema{Type: Struct, Fields: []Field{
		{"items", &Schema{Type: Array, Items: item}}, {"s", &Schema{Type: String}}, {"n", &Schema{Type: Int64}}, {"f", &Schema{Type: Float64}}}}
}

func TestAVectorBehavesAsAListOfRows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := NewVector(nested())
		var want []string
		t.Repeat(map[string]func(*rapid.T){
			"append": func(t *rapid.T) {
				for range 3 {
					want = append(want, appendAny(t, v))
				}
			},
			"abandon half a row and truncate": func(t *rapid.T) {
				appendAny(t, v.Field(0).Items())
				appendAny(t, v.Field(1))
				want = want[:rapid.IntRange(len(want)/2, len(want)).Draw(t, "rows")]
				v.Truncate(len(want))
			},
			"": func(t *rapid.T) {
				from := rapid.IntRange(0, len(want)).Draw(t, "from")
				to := rapid.IntRange(from, len(want)).Draw(t, "to")
				batch := Batch{Len: v.Len(), Key: v, Value: v, Headers: []Header{{"h", v}}}.Slice(from, v.Len()).Slice(0, to-from)
				for _, part := range []*Vector{batch.Key, batch.Value, batch.Headers[0].Values} {
					if got := rows(part); !slices.Equal(got, want[from:to]) || batch.Len != to-from {
						t.Fatalf("got %v, want %v", got, want[from:to])
					}
				}
			},
		})
	})
}

func TestAComposedVectorSharesItsFieldsAndCannotBeTruncated(t *testing.T) {
	text := &Schema{Type: String}
	pair := &Schema{Type: Struct, Fields: []Field{{"a", text}, {"b", text}}}
	v := NewVector(text)
	v.AppendBytes([]byte("x"))
	v.AppendNull()
	for want, like := range map[string]*Vector{`[["x" "x"] null]`: v, `[["x" "x"] [null null]]`: nil} {
		if got := fmt.Sprint(rows(Compose(pair, 2, like, []*Vector{v, v}))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	defer func() {
		if recover() == nil {
			t.Error("truncating shared storage did not panic")
		}
	}()
	v.As(&Schema{Type: Bytes}).Truncate(0)
}

func TestRefillingAVectorAllocatesNothing(t *testing.T) {
	v, value := NewVector(nested()), []byte("value")
	allocations := testing.AllocsPerRun(10, func() {
		v.Truncate(0)
		for range 100 {
			v.Field(0).EndRow()
			v.Field(1).AppendBytes(value)
			v.Field(2).AppendInt(1)
			v.Field(3).AppendNull()
			v.EndRow()
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
