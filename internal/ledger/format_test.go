package ledger

import (
	"bytes"
	"errors"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/java/javatext"
	"github.com/tidemark/tidemark/internal/test/fixture"
)

func sampleRow() connector.Batch {
	optional := func(t connector.Type) *connector.Schema { return &connector.Schema{Type: t, Optional: true} }
	v := connector.NewVector(&connector.Schema{Type: connector.Struct, Fields: []connector.Field{
		{Name: "id", Schema: &connector.Schema{Type: connector.Int32}}, {Name: "code", Schema: optional(connector.String)},
		{Name: "at", Schema: connector.Logical(connector.TimestampName, false)}, {Name: "price", Schema: connector.Decimal(6, 2, true)},
		{Name: "weight", Schema: optional(connector.Float64)}, {Name: "none", Schema: optional(connector.Bytes)},
		{Name: "tags", Schema: &connector.Schema{Type: connector.Array, Items: optional(connector.Boolean)}},
	}})
	v.Field(0).AppendInt(-7)
	v.Field(1).AppendBytes([]byte("é"))
	v.Field(2).AppendInt(1_700_000_000_000)
	v.Field(3).AppendBytes([]byte{0xfb, 0x2e})
	v.Field(4).AppendFloat(0.5)
	v.Field(5).AppendNull()
	v.Field(6).Items().AppendBool(true)
	v.Field(6).Items().AppendNull()
	v.Field(6).EndRow()
	v.EndRow()
	return connector.Batch{Len: 1, Value: v}
}

func TestEveryVersionIsStillRead(t *testing.T) {
	row := sampleRow()
	c, err := newChanges(Shape{Format: Delta, Key: []string{"id", "code"}, Measures: []string{"price"}, Cursor: []string{"at"}}, row)
	if err != nil {
		t.Fatal(err)
	}
	entry := Entry{Fingerprint: c.describe(row.Value, 0), Swept: true, Version: 300, Source: "-7", Key: []byte{0, 1}, Row: c.row}
	h := head{at: time.UnixMilli(1_700_000_000_123), forgets: true, entries: 3, fields: []uint64{1, 1 << 63}}
	s := shelf{prefix: prefixOf(StreamID(`["c",{"query":"query"}]`), "orders", "topic-id", Shape{Format: Delta, Key: []string{"id", "code"}})}
	key := slices.Clone(s.keyOf(kindEntry, c.identity))
	first := fixture.Stored(t, "v1.txt")
	if got, err := decodeEntry(first["entry"]); err != nil || !reflect.DeepEqual(got, entry) {
		t.Errorf("the entry of version 1 reads as %+v, %v", got, err)
	}
	if got, err := decodeHead(first["head"]); err != nil || !reflect.DeepEqual(got, h) || !bytes.Equal(first["key"], key) {
		t.Errorf("the head of version 1 reads as %+v, %v, and the key is now %x", got, err, key)
	}

	entry.Spelling, entry.Residue, entry.Former = 0xabcdef01, 1<<63|1, [][]byte{{0, 2}, {3}}
	h.filter, h.steady, h.holds, h.held, h.heldOf = FilterOf("policy"), 7, 3, 5, 9
	lossy := Book{options: Options{Shape: Shape{Format: Delta, Lossless: "set something"}}}
	stored := fixture.Pinned(t, "v2.txt", map[string][]byte{"entry": entry.append(nil), "head": h.append(nil), "key": key,
		"memo-key": (&shelf{prefix: memoPrefix("public.orders")}).keyOf(kindMemo, nil), "lossy-key": s.keyOf(kindEntry, lossy.withResidue(c.identity, entry.Residue))})

	if got, err := decodeEntry(stored["entry"]); err != nil || !reflect.DeepEqual(got, entry) {
		t.Errorf("the entry reads as %+v, %v", got, err)
	}
	if got, err := decodeHead(stored["head"]); err != nil || !reflect.DeepEqual(got, h) {
		t.Errorf("the head reads as %+v, %v", got, err)
	}
	old, err := c.restoreOld(entry.Row)
	if got, want := javatext.AppendValue(nil, old, 0), javatext.AppendValue(nil, row.Value, 0); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the row reads as %s, %v; want %s", got, err, want)
	}
	for cut := range len(stored["entry"]) {
		if _, err := decodeEntry(stored["entry"][:cut]); !errors.Is(err, errDamaged) {
			t.Errorf("%d bytes of an entry give %v", cut, err)
		}
	}
	if _, err := decodeEntry(append([]byte{version + 1}, stored["entry"][1:]...)); err == nil || !strings.Contains(err.Error(), "later release") {
		t.Errorf("a later version gives %v", err)
	}
}

func TestAStoredValueThatItsColumnCannotHoldIsAnError(t *testing.T) {
	row := sampleRow()
	shape := Shape{Format: Versioned, Key: []string{"id"}}
	before, _ := newChanges(shape, row)
	before.describe(row.Value, 0)
	for name, changed := range map[string]*connector.Schema{"id": {Type: connector.Bytes}, "weight": {Type: connector.String}, "price": connector.Decimal(6, 1, true), "at": connector.Logical(connector.MicroTimestampName, false)} {
		schema := *row.Value.Schema()
		schema.Fields = slices.Clone(schema.Fields)
		schema.Fields[schema.FieldIndex(name)].Schema = changed
		after, _ := newChanges(shape, connector.Batch{Value: connector.NewVector(&schema)})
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
			c, _ := newChanges(Shape{Format: Delta, Measures: []string{"x"}}, connector.Batch{Value: v})
			c.describe(v, 0)
			if err := c.addDeltas(v, 1, c.row); err != nil {
				t.Fatal(err)
			}
			sum, out := new(big.Rat).SetFloat64(was), c.take("")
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
		before, _ := newChanges(shape, c.was)
		before.describe(c.was.Value, 0)
		after, _ := newChanges(shape, c.now)
		after.describe(c.now.Value, 0)
		want := slices.Clone(after.identity)
		if got, err := after.identifyStored(before.row); (err != nil) != c.refused || err == nil && !bytes.Equal(got, want) {
			t.Errorf("%s: %x, %v; want %x", name, got, err, want)
		}
	}
}
