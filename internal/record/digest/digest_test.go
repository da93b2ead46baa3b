package digest_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/internal/command/plugins"
	"github.com/tidemark/tidemark/internal/record/decimal"
	"github.com/tidemark/tidemark/internal/record/digest"
	"github.com/tidemark/tidemark/internal/registry"
	"github.com/tidemark/tidemark/internal/setup"
)

const smt = "org.apache.kafka.connect.transforms."

var formats = map[string]string{
	"avro":     "X.converter=io.confluent.connect.avro.AvroConverter X.converter.scrub.invalid.names=true",
	"envelope": "X.converter=JsonConverter",
	"json":     "X.converter=JsonConverter X.converter.schemas.enable=false",
	"numeric":  "X.converter=JsonConverter X.converter.schemas.enable=false X.converter.decimal.format=NUMERIC",
	"string":   "X.converter=StringConverter",
	"utf16":    "X.converter=StringConverter X.converter.converter.encoding=UTF-16",
}

func both(format string) string {
	return strings.ReplaceAll(formats[format], "X", "key") + " " + strings.ReplaceAll(formats[format], "X", "value")
}

// configure takes settings as words. Those of a transform may leave out "transforms.".
func configure(t testing.TB, words string) *setup.Connector {
	t.Helper()
	server := httptest.NewServer(registry.New())
	t.Cleanup(server.Close)
	w, _ := setup.NewWorker(map[string]string{"bootstrap.servers": "127.0.0.1:1"}, setup.Plugins(plugins.All(nil)))
	raw := map[string]string{"name": "c", "connector.class": "JdbcSourceConnector"}
	for word := range strings.FieldsSeq(words) {
		key, value, _ := strings.Cut(word, "=")
		if key[1] == '.' {
			if key = "transforms." + key; strings.HasSuffix(key, ".type") && !strings.HasSuffix(key, "target.type") {
				value = smt + value
				raw["transforms"] = strings.TrimPrefix(raw["transforms"]+","+word[:1], ",")
			}
		}
		raw[key] = value
	}
	for key, value := range maps.Clone(raw) {
		if strings.HasSuffix(value, "AvroConverter") {
			raw[key+".schema.registry.url"] = server.URL
		}
	}
	c, problems := w.Connector(raw, slog.New(slog.DiscardHandler))
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	return c
}

// cell is a column with its value: nil, int, float64 or string.
type cell struct {
	name   string
	schema *connector.Schema
	value  any
}

func of(t connector.Type) *connector.Schema { return &connector.Schema{Type: t, Optional: true} }

func row(keyColumns []string, cells ...cell) connector.Batch {
	schema, keys := &connector.Schema{Type: connector.Struct, Name: "t"}, &connector.Schema{Type: connector.Struct}
	for _, c := range cells {
		schema.Fields = append(schema.Fields, connector.Field{Name: c.name, Schema: c.schema})
	}
	batch := connector.Batch{Topic: "t", Len: 1, Value: connector.NewVector(schema)}
	for i, c := range cells {
		v := batch.Value.Field(i)
		switch value := c.value.(type) {
		case nil:
			v.AppendNull()
		case int:
			v.AppendInt(int64(value))
		case float64:
			v.AppendFloat(value)
		case []int:
			for _, n := range value {
				v.Items().AppendInt(int64(n))
			}
			v.EndRow()
		case string:
			data := []byte(value)
			if c.schema.Name == connector.DecimalName {
				data, _ = decimal.AppendUnscaled(nil, data, c.schema.Scale())
			}
			v.AppendBytes(data)
		}
	}
	batch.Value.EndRow()
	var fields []*connector.Vector
	for _, name := range keyColumns {
		i := schema.FieldIndex(name)
		keys.Fields, fields = append(keys.Fields, schema.Fields[i]), append(fields, batch.Value.Field(i))
	}
	if fields != nil {
		batch.Key = connector.Compose(keys, 1, batch.Value, fields)
	}
	return batch
}

// send returns the record of a row. Its schemas are registered under subjects of their own.
func send(t testing.TB, c *setup.Connector, batch connector.Batch) (key, value []byte) {
	t.Helper()
	chain, _ := c.NewChain()
	if err := chain.Apply(&batch); err != nil {
		t.Fatal(err)
	}
	write := func(with converter.Converter, v *connector.Vector) []byte {
		if v == nil {
			return nil
		}
		encoder, err := with.Plan(t.Context(), fmt.Sprintf("s%p", v), v.Schema())
		if err != nil {
			t.Fatal(err)
		}
		data, _, err := encoder.Append(nil, v, 0)
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	return write(c.Key, batch.Key), write(c.Value, batch.Value)
}

func plan(t testing.TB, c *setup.Connector, sample connector.Batch, keyColumns ...string) *digest.Plan {
	t.Helper()
	p, err := digest.NewPlan(t.Context(), c, sample.Slice(0, 0), keyColumns)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func record(t testing.TB, p *digest.Plan, key, value []byte) string {
	t.Helper()
	digested, err := p.Record(t.Context(), key, value)
	if err != nil {
		t.Fatalf("%q, %q: %v", key, value, err)
	}
	return fmt.Sprintf("%s %016x", digested.Identity, digested.Fingerprint)
}

func everyType() []cell {
	return []cell{
		{"id", of(connector.Int64), -50}, {"the name", of(connector.String), "é, \"😀\"\n"}, {"ok", of(connector.Boolean), 1},
		{"f", of(connector.Float32), float64(float32(0.1))}, {"d", of(connector.Float64), 2.5e-30},
		{"price", connector.Decimal(10, 3, true), "-0.050"}, {"big", connector.Decimal(40, 2, true), "123456789012345678901234567890.10"},
		{"raw", of(connector.Bytes), "\x00\xff"}, {"day", connector.Logical(connector.DateName, true), 18263},
		{"clock", connector.Logical(connector.TimeName, true), 3_601_000}, {"at", connector.Logical(connector.TimestampName, true), 1_600_000_000_120},
		{"micros", connector.Logical(connector.MicroTimestampName, true), 1_600_000_000_000_001}, {"none", of(connector.String), nil},
	}
}

// Ledgers hold these. If this test fails, their format needs a new version.
func TestDigestsArePinnedAndAlikeInEveryFormat(t *testing.T) {
	want, err := os.ReadFile("testdata/digests.txt")
	if err != nil {
		t.Fatal(err)
	}
	for format := range formats {
		c, got := configure(t, both(format)), ""
		for _, column := range everyType() {
			keyColumns := []string{column.name, "id"}
			if column.name == "id" {
				keyColumns = keyColumns[:1]
			}
			batch := row(keyColumns, everyType()...)
			p := plan(t, c, batch, keyColumns...)
			key, value := send(t, c, batch)
			line := record(t, p, key, value)
			if keyless := record(t, p, nil, value); keyless != line || !p.Keyed {
				t.Errorf("%s: %s without a key, %s with one; keyed: %v", format, keyless, line, p.Keyed)
			}
			if got, want := record(t, p, key, nil), line[:len(line)-16]+"0000000000000000"; got != want {
				t.Errorf("%s: the tombstone gives %s, want %s", format, got, want)
			}
			got += line + "\n"
		}
		if got += fmt.Sprintf("%x\n", plan(t, c, row(nil, everyType()[:3]...), "id").Fields); got != string(want) {
			t.Errorf("%s gives\n%s", format, got)
		}
	}
}

func TestWhatChangesAFingerprint(t *testing.T) {
	list := &connector.Schema{Type: connector.Array, Items: of(connector.Int64)}
	present := []cell{{"id", of(connector.Int64), 1}, {"a", of(connector.String), "x"}, {"b", of(connector.String), "y"}, {"c", of(connector.String), nil},
		{"n", of(connector.Float64), float64(float32(0.1))}, {"m", connector.Decimal(30, 22, true), "1.5"},
		{"at", connector.Logical(connector.MicroTimestampName, true), 7000}, {"l", list, []int{1, 2}}}
	with := func(changes ...cell) (cells []cell) {
		cells = append(cells, changes...)
		for _, c := range present {
			if !strings.Contains(fmt.Sprint(changes), "{"+c.name+" ") {
				cells = append(cells, c)
			}
		}
		return cells
	}
	text := of(connector.String)
	for _, format := range []string{"avro", "envelope"} {
		c := configure(t, both(format))
		p := plan(t, c, row(nil, present...), "id")
		digestOf := func(cells []cell) string {
			_, value := send(t, c, row(nil, cells...))
			return record(t, p, nil, value)
		}
		for name, cells := range map[string][]cell{
			"an added column": append(present[:3:3], present[4:]...), "a dropped column": with(cell{"old", list, []int{3}}),
			"int": with(cell{"id", of(connector.Int32), 1}), "float": with(cell{"n", of(connector.Float32), float64(float32(0.1))}),
			"scale": with(cell{"m", connector.Decimal(5, 2, true), "1.5"}), "millis": with(cell{"at", connector.Logical(connector.TimestampName, true), 7}),
		} {
			if digestOf(cells) != digestOf(present) {
				t.Errorf("%s: %s makes a difference", format, name)
			}
		}
		for name, cells := range map[string][]cell{
			"a swap": with(cell{"a", text, "y"}, cell{"b", text, "x"}), "empty for null": with(cell{"c", text, ""}), "case": with(cell{"a", text, "X"}),
			"a space": with(cell{"a", text, "x "}), "a moved letter": with(cell{"a", text, "xy"}, cell{"b", text, ""}),
			"tenfold": with(cell{"m", connector.Decimal(5, 2, true), "15"}), "order": with(cell{"l", list, []int{2, 1}}),
		} {
			if digestOf(cells) == digestOf(present) {
				t.Errorf("%s: %s makes no difference", format, name)
			}
		}
	}
}

func TestFollowsTheKeyThroughTransforms(t *testing.T) {
	const toKey = "a.type=ValueToKey a.fields=id "
	batch := row(nil, cell{"id", of(connector.Int64), 5}, cell{"n", of(connector.String), "7"}, cell{"day", of(connector.String), "02/01/2020"})
	for _, c := range []struct {
		settings string
		keyed    bool
		// problem is part of the error, and needsKey is set if the value cannot stand in for the key.
		problem  string
		needsKey bool
	}{
		{settings: "a.type=ReplaceField$Value a.renames=id:n,n:id"},
		{settings: "a.type=HoistField$Value a.field=row b.type=Flatten$Value"},
		{settings: "a.type=HoistField$Value a.field=row b.type=InsertField$Value b.topic.field=from value.converter=StringConverter"},
		{settings: "a.type=Cast$Value a.spec=n:int32,id:string b.type=TimestampConverter$Value b.field=day b.format=dd/MM/yyyy b.target.type=Date"},
		{settings: "a.type=ValueToKey a.fields=id,n"},
		{settings: "a.type=ValueToKey a.fields=n"},
		{settings: toKey + "key.converter=StringConverter", keyed: true},
		{settings: toKey + "b.type=ExtractField$Key b.field=id key.converter=LongConverter", keyed: true},
		{settings: toKey + "b.type=ExtractField$Key b.field=id c.type=Cast$Key c.spec=string", keyed: true},
		{settings: toKey + "b.type=MaskField$Value b.fields=id", keyed: true, needsKey: true},
		{settings: toKey + "b.type=ExtractField$Value b.field=n", keyed: true, needsKey: true},
		{settings: "a.type=Cast$Value a.spec=n:int32 b.type=MaskField$Value b.fields=id", problem: `transform "b" leaves the key (id)`},
		{settings: "a.type=ReplaceField$Value a.exclude=id", problem: `transform "a"`},
		{settings: "a.type=Cast$Value a.spec=id:boolean", problem: `transform "a"`},
		{settings: "a.type=Filter", problem: "drop all"},
	} {
		t.Run(c.settings, func(t *testing.T) {
			config := configure(t, both("avro")+" "+c.settings)
			p, err := digest.NewPlan(t.Context(), config, batch.Slice(0, 0), []string{"id"})
			if c.problem != "" || err != nil {
				if c.problem == "" || !errors.Is(err, digest.ErrNoKey) || !strings.Contains(err.Error(), c.problem) {
					t.Fatalf("got %v, want %q", err, c.problem)
				}
				return
			}
			key, value := send(t, config, batch)
			if got := record(t, p, key, value); !strings.HasPrefix(got, "5 ") || p.Keyed != c.keyed {
				t.Errorf("got %s, keyed %v", got, p.Keyed)
			}
			if _, err := p.Record(t.Context(), nil, value); errors.Is(err, digest.ErrUnreadable) != c.needsKey {
				t.Errorf("without its key: %v", err)
			}
		})
	}
}

func TestALateRowHasTheSameDigest(t *testing.T) {
	c := configure(t, both("json")+" a.type=InsertField$Value a.topic.field=from b.type=RegexRouter b.regex=(.*) b.replacement=x-$1")
	batch := row(nil, everyType()...)
	p := plan(t, c, batch, "id")
	_, timely := send(t, c, batch)
	batch.Topic += ".late"
	_, late := send(t, c, batch)
	if routed, err := p.Route("t.late"); p.Topic != "x-t" || routed != "x-t.late" || err != nil {
		t.Errorf("got %s, %s, %v", p.Topic, routed, err)
	}
	if bytes.Equal(timely, late) || record(t, p, nil, timely) != record(t, p, nil, late) {
		t.Errorf("%s against %s", timely, late)
	}
}

func TestDamagedRecordsAreUnreadable(t *testing.T) {
	cells := append(everyType(), cell{"l", &connector.Schema{Type: connector.Array, Items: of(connector.Int64)}, []int{1, 2}})
	for format := range formats {
		c, batch := configure(t, both(format)), row(nil, cells...)
		p := plan(t, c, batch, "id")
		_, value := send(t, c, batch)
		want := record(t, p, nil, value)
		for size := range len(value) {
			if _, err := p.Record(t.Context(), nil, value[:size]); !errors.Is(err, digest.ErrUnreadable) {
				t.Fatalf("%s cut to %d bytes: %v", format, size, err)
			}
		}
		rapid.Check(t, func(r *rapid.T) {
			damaged := bytes.Clone(value)
			for range rapid.IntRange(1, 4).Draw(r, "changes") {
				damaged[len(value)-rapid.IntRange(1, len(value)).Draw(r, "at")] = rapid.Byte().Draw(r, "byte")
			}
			if _, err := p.Record(t.Context(), nil, damaged); err != nil && !errors.Is(err, digest.ErrUnreadable) {
				r.Fatal(err)
			}
			if got := record(t, p, nil, value); got != want {
				r.Fatalf("the next record gives %s, want %s", got, want)
			}
		})
	}
}

func TestRecordDoesNotAllocate(t *testing.T) {
	for _, format := range []string{"avro", "envelope", "json", "numeric"} {
		c, batch := configure(t, both(format)), row([]string{"id"}, everyType()...)
		p := plan(t, c, batch, "id")
		key, value := send(t, c, batch)
		if n := testing.AllocsPerRun(100, func() { _, _ = p.Record(t.Context(), key, value) }); n > 0 {
			t.Errorf("%s: %v allocations", format, n)
		}
	}
}

func BenchmarkRecord(b *testing.B) {
	for _, format := range []string{"avro", "envelope", "json"} {
		b.Run(format, func(b *testing.B) {
			c, batch := configure(b, both(format)), row([]string{"id"}, everyType()...)
			p, ctx := plan(b, c, batch, "id"), b.Context()
			key, value := send(b, c, batch)
			for b.Loop() {
				_, _ = p.Record(ctx, key, value)
			}
		})
	}
}
