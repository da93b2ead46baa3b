package avro_test

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"io"
	"maps"
	"math/big"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/linkedin/goavro/v2"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/converter/avro"
	vt "github.com/tidemark/tidemark/converter/internal/vectortest"
	"github.com/tidemark/tidemark/internal/registry"
)

type settings = map[string]string

// site is the address of a registry.
type site string

func serve(t testing.TB, h http.Handler) site {
	t.Helper()
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return site(server.URL)
}

func (s site) converter(t testing.TB, part converter.Part, more settings) converter.Converter {
	t.Helper()
	all := settings{"schema.registry.url": string(s)}
	maps.Copy(all, more)
	c, problems := avro.Plugin().New(all, part)
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	return c
}

func (s site) call(t testing.TB, method, path, body string) string {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, string(s)+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("Content-Type", "application/vnd.schemaregistry.v1+json")
	answer, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	if err != nil || answer.StatusCode != http.StatusOK {
		t.Fatalf("%s %s: %s, %v", method, path, text, err)
	}
	return strings.TrimSpace(string(text))
}

func (s site) register(t testing.TB, subject, text string) {
	t.Helper()
	s.call(t, http.MethodPost, "/subjects/"+subject+"/versions", `{"schema":`+strconv.Quote(text)+`}`)
}

// schemaOf returns the text that a record's header refers to.
func (s site) schemaOf(t *testing.T, record []byte) string {
	t.Helper()
	var answer struct{ Schema string }
	text := s.call(t, http.MethodGet, "/schemas/ids/"+strconv.Itoa(int(binary.BigEndian.Uint32(record[1:]))), "")
	if err := json.Unmarshal([]byte(text), &answer); err != nil || record[0] != 0 {
		t.Fatalf("record %x: %v", record, err)
	}
	return answer.Schema
}

// read decodes a record with another library.
func (s site) read(t *testing.T, record []byte) any {
	t.Helper()
	codec, err := goavro.NewCodec(s.schemaOf(t, record))
	if err != nil {
		t.Fatal(err)
	}
	value, rest, err := codec.NativeFromBinary(record[5:])
	if err != nil || len(rest) > 0 {
		t.Fatalf("record %x: %v, with %d bytes left", record, err, len(rest))
	}
	return value
}

func plan(t testing.TB, c converter.Converter, topic string, s *connector.Schema) converter.Encoder {
	t.Helper()
	e, err := c.Plan(t.Context(), topic, s)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func encode(t *testing.T, c converter.Converter, topic string, v *connector.Vector, row int) []byte {
	t.Helper()
	out, null, err := plan(t, c, topic, v.Schema()).Append([]byte("kept"), v, row)
	if err != nil || null || !strings.HasPrefix(string(out), "kept") {
		t.Fatalf("Append = %q, %v, %v", out, null, err)
	}
	return out[len("kept"):]
}

// wantPermanent checks that err is not retriable and says all the phrases.
func wantPermanent(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || connector.IsRetriable(err) || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v\nwant a permanent error with %q", err, phrase)
		}
	}
}

func TestWritesWhatJavaWrote(t *testing.T) {
	s := serve(t, registry.New())
	s.call(t, http.MethodPut, "/config", `{"compatibility":"NONE"}`)
	converters := map[string]converter.Converter{}
	for _, r := range vt.Reference(t) {
		name := r.Case + string(r.Part)
		if converters[name] == nil {
			converters[name] = s.converter(t, r.Part, r.Settings)
		}
		c := converters[name]
		if r.AvroSchema == "" {
			_, err := c.Plan(t.Context(), "t", r.Values.Schema())
			wantPermanent(t, err, `"t-value"`, "scrub.invalid.names")
			continue
		}
		record := encode(t, c, "t", r.Values, 0)
		if got := s.schemaOf(t, record); got != r.AvroSchema {
			t.Errorf("%s:\n got %s\nwant %s", r.Case, got, r.AvroSchema)
		}
		if got := hex.EncodeToString(record[5:]); got != r.Avro {
			t.Errorf("%s:\n got %s\nwant %s", r.Case, got, r.Avro)
		}
	}
}

func TestAnotherLibraryReadsBackEveryValue(t *testing.T) {
	vt.Property(t, func(schema *connector.Schema, values []any) {
		if schema.Type == connector.Bytes {
			return // These have no length, which only the wire format allows.
		}
		s := serve(t, registry.New())
		v := vt.Vector(schema, values...)
		derived := s.converter(t, converter.Value, nil)
		chosen := s.converter(t, converter.Value, settings{"auto.register.schemas": "false", "use.latest.version": "true"})
		for row, want := range values {
			record := encode(t, derived, "t", v, row)
			if diff := cmp.Diff(want, fromGoavro(schema, s.read(t, record)), cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("%s:\n%s", s.schemaOf(t, record), diff)
			}
			if again := encode(t, chosen, "t", v, row); string(again) != string(record) {
				t.Errorf("%s: filled by name, %x became %x", s.schemaOf(t, record), record, again)
			}
		}
	})
}

func fromGoavro(s *connector.Schema, value any) any {
	if union, ok := value.(map[string]any); ok && s.Optional {
		for _, value = range union {
			break
		}
	}
	var members []any
	switch value := value.(type) {
	case int32:
		return int64(value)
	case float32:
		return float64(value)
	case *big.Rat:
		return vt.Unscaled(value, s.Scale())
	case []any:
		for _, item := range value {
			members = append(members, fromGoavro(s.Items, item))
		}
	case map[string]any:
		for _, f := range s.Fields {
			members = append(members, fromGoavro(f.Schema, value[f.Name]))
		}
	default:
		return value
	}
	return members
}

func TestSchemasBeyondTheReference(t *testing.T) {
	point := vt.Struct("geo.point", "x", vt.Required(connector.Int32))
	const pointText = `{"type":"record","name":"point","namespace":"geo","fields":[{"name":"x","type":"int"}]}`
	for want, v := range map[string]*connector.Vector{
		`{"type":"long","logicalType":"timestamp-micros"}`:                  vt.Vector(connector.Logical(connector.MicroTimestampName, false), 1),
		`["null",{"type":"long","logicalType":"time-micros"}]`:              vt.Vector(connector.Logical(connector.MicroTimeName, true), 1),
		`{"type":"bytes","scale":2,"precision":64,"logicalType":"decimal"}`: vt.Vector(connector.Decimal(-1, 2, false), []byte{1}),
		`{"type":"array","items":["null","int"]}`:                           vt.Vector(vt.ArrayOf(vt.Optional(connector.Int8)), []any{}),
		`{"type":"record","name":"line","fields":[{"name":"a","type":` + pointText + `},{"name":"b","type":"geo.point"}]}`: vt.Vector(
			vt.Struct("line", "a", point, "b", point), []any{[]any{1}, []any{2}}),
		`{"type":"record","name":"ConnectDefault","namespace":"io.confluent.connect.avro","fields":[{"name":"a","type":` +
			`{"type":"record","name":"ConnectDefault2","fields":[]}}]}`: vt.Vector(vt.Struct("", "a", vt.Struct("")), []any{[]any{}}),
	} {
		s := serve(t, registry.New())
		if got := s.schemaOf(t, encode(t, s.converter(t, converter.Key, settings{"connect.meta.data": "false"}), "t", v, 0)); got != want {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
}

func TestRefusesNamesThatAvroCannotHave(t *testing.T) {
	c := serve(t, registry.New()).converter(t, converter.Value, settings{"scrub.invalid.names": "true"})
	number := vt.Required(connector.Int32)
	for want, s := range map[string]*connector.Schema{
		`"a b" and "a-b" would both be named "a_b"`: vt.Struct("t", "a b", number, "a-b", number),
		`cannot be named "string"`:                  vt.Struct("string"),
		`two different structs are named "t"`:       vt.Struct("t", "a", vt.Struct("t")),
		`empty name`:                                vt.Struct("t", "", number),
	} {
		_, err := c.Plan(t.Context(), "t", s)
		wantPermanent(t, err, want)
	}
}

func TestBytesAloneHaveNoLength(t *testing.T) {
	c := serve(t, registry.New()).converter(t, converter.Key, nil)
	long := strings.Repeat("x", 200)
	if got := encode(t, c, "a", vt.Vector(vt.Required(connector.Bytes), long), 0)[5:]; string(got) != long {
		t.Errorf("required: got %q", got)
	}
	if got := encode(t, c, "b", vt.Vector(vt.Optional(connector.Bytes), "x"), 0)[5:]; string(got) != "\x02\x02x" {
		t.Errorf("optional: got %q", got)
	}
}

func TestNullStaysNullAndARowErrorNamesTheField(t *testing.T) {
	schema := vt.Struct("t", "row", vt.Struct("u", "at", connector.Logical(connector.TimeName, false)))
	v := vt.Vector(schema, []any{[]any{nil}}, []any{[]any{-1}}, nil)
	e := plan(t, serve(t, registry.New()).converter(t, converter.Value, nil), "t", schema)
	for row, want := range []string{`field "row.at" is null`, `field "row.at" is a time outside`} {
		out, _, err := e.Append([]byte("kept"), v, row)
		if wantPermanent(t, err, want); string(out) != "kept" {
			t.Errorf("a failed row left %q", out)
		}
	}
	if out, null, err := e.Append(nil, v, 2); len(out) > 0 || !null || err != nil {
		t.Errorf("Append of null = %q, %v, %v", out, null, err)
	}
}

func TestAllocatesNothingPerRow(t *testing.T) {
	vt.CheckNoAllocations(t, plan(t, serve(t, registry.New()).converter(t, converter.Value, nil), "t", vt.Wide().Schema()), vt.Wide())
}

func BenchmarkAppend(b *testing.B) {
	v := vt.Wide()
	e, buf := plan(b, serve(b, registry.New()).converter(b, converter.Value, nil), "t", v.Schema()), []byte{}
	for b.Loop() {
		buf, _, _ = e.Append(buf[:0], v, 0)
	}
}
