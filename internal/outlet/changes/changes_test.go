package changes

import (
	"bytes"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/test/fixture"
)

func TestAStoredValueThatItsColumnCannotHoldIsAnError(t *testing.T) {
	row := fixture.Row()
	shape := Shape{Format: Versioned, Key: []string{"id"}}
	before, _ := New(shape, row)
	before.Describe(row.Value, 0)
	for name, changed := range map[string]*connector.Schema{"id": {Type: connector.Bytes}, "weight": {Type: connector.String}, "price": connector.Decimal(6, 1, true), "at": connector.Logical(connector.MicroTimestampName, false)} {
		schema := *row.Value.Schema()
		schema.Fields = slices.Clone(schema.Fields)
		schema.Fields[schema.FieldIndex(name)].Schema = changed
		after, _ := New(shape, connector.Batch{Value: connector.NewVector(&schema)})
		if _, err := after.restoreOld(before.row); err == nil || !strings.Contains(err.Error(), "column "+name) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestFloatDeltasAddUpExactly(t *testing.T) {
	values := []float64{0, 1, 0.1, 0.3, 1e-300, 1e17, -2.5, math.MaxFloat64, -math.MaxFloat64}
	for _, was := range values {
		for _, now := range values {
			v := connector.NewVector(&connector.Schema{Type: connector.Struct, Fields: []connector.Field{{Name: "x", Schema: &connector.Schema{Type: connector.Float64}}}})
			for _, x := range []float64{was, now} {
				v.Field(0).AppendFloat(x)
				v.EndRow()
			}
			c, _ := New(Shape{Format: Delta, Measures: []string{"x"}}, connector.Batch{Value: v})
			c.Describe(v, 0)
			if err := c.AddDeltas(v, 1, c.row); err != nil {
				t.Fatal(err)
			}
			sum, out := new(big.Rat).SetFloat64(was), c.Take("")
			for i := range out.Len {
				sum.Add(sum, new(big.Rat).SetFloat64(out.Value.Field(0).Float(i)))
			}
			if sum.Cmp(new(big.Rat).SetFloat64(now)) != 0 {
				t.Errorf("the deltas from %g do not add up to %g", was, now)
			}
		}
	}
}

func TestAStoredKeyIsFoundUnderItsNewType(t *testing.T) {
	rowOf := func(s *connector.Schema, add func(*connector.Vector)) connector.Batch {
		v := connector.NewVector(&connector.Schema{Type: connector.Struct, Fields: []connector.Field{{Name: "id", Schema: s}}})
		add(v.Field(0))
		v.EndRow()
		return connector.Batch{Len: 1, Value: v}
	}
	text := func(s string) connector.Batch {
		return rowOf(&connector.Schema{Type: connector.String}, func(v *connector.Vector) { v.AppendBytes([]byte(s)) })
	}
	number := rowOf(&connector.Schema{Type: connector.Int64}, func(v *connector.Vector) { v.AppendInt(7) })
	scaled := rowOf(connector.Decimal(5, 1, false), func(v *connector.Vector) { v.AppendBytes([]byte{70}) })
	for name, c := range map[string]struct {
		was, now connector.Batch
		refused  bool
	}{
		"number to text": {number, text("7"), false}, "text to number": {text("7"), number, false},
		"number to decimal": {number, scaled, false}, "another spelling": {text("007"), number, true},
	} {
		shape := Shape{Format: Versioned, Key: []string{"id"}}
		before, _ := New(shape, c.was)
		before.Describe(c.was.Value, 0)
		after, _ := New(shape, c.now)
		after.Describe(c.now.Value, 0)
		want := slices.Clone(after.identity)
		if got, err := after.IdentifyStored(before.row); (err != nil) != c.refused || err == nil && !bytes.Equal(got, want) {
			t.Errorf("%s: %x, %v; want %x", name, got, err, want)
		}
	}
}
