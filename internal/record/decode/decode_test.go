package decode

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"math/big"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/linkedin/goavro/v2"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/registry"
	"github.com/tidemark/tidemark/internal/registry/avroschema"
)

const everything = `{"type":"record","name":"r","fields":[
	{"name":"z","type":["null","string"]},{"name":"none","type":["long","null"]},{"name":"ok","type":"boolean"},
	{"name":"f","type":"float"},{"name":"d","type":{"type":"array","items":"double"}},{"name":"b","type":"bytes"},
	{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":30,"scale":3}},
	{"name":"day","type":{"type":"int","logicalType":"date"}},
	{"name":"clock","type":{"type":"long","logicalType":"time-micros"}},
	{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}},
	{"name":"e","type":{"type":"enum","name":"e","symbols":["A","B"]}},
	{"name":"m","type":{"type":"map","values":"int"}},{"name":"x","type":{"type":"fixed","name":"x","size":2}}]}`

const linkedList = `{"type":"record","name":"n","fields":[{"name":"next","type":["null","n"]}]}`

func encodeEverything(t testing.TB) []byte {
	t.Helper()
	codec, err := goavro.NewCodec(everything)
	if err != nil {
		t.Fatal(err)
	}
	data, err := codec.BinaryFromNative(nil, map[string]any{
		"z": goavro.Union("string", "é\"\x1b"), "none": nil, "ok": true, "f": float32(0.1), "d": []any{1e300, math.NaN(), 25e5},
		"b": []byte{255}, "price": big.NewRat(-1, 20), "day": time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC),
		"clock": time.Hour + time.Microsecond, "at": time.UnixMilli(-1), "e": "B", "m": map[string]any{"k": 1}, "x": []byte{1, 2},
	})
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// decoder returns a decoder whose registry holds the schemas, with ids from 1.
func decoder(t *testing.T, schemas ...string) (*Decoder, *httptest.Server) {
	t.Helper()
	r := registry.New()
	for i, text := range schemas {
		body := strings.NewReader(`{"schema":` + strconv.Quote(text) + `}`)
		r.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/subjects/s"+strconv.Itoa(i)+"/versions", body))
	}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	d, err := New(map[string]string{"schema.registry.url": server.URL})
	if err != nil {
		t.Fatal(err)
	}
	return d, server
}

func framed(body []byte) []byte { return append([]byte{0, 0, 0, 0, 1}, body...) }

func TestRendersAvro(t *testing.T) {
	for _, c := range []struct{ schema, data, want string }{
		{everything, string(encodeEverything(t)), `{"z":"é\"\u001b","none":null,"ok":true,"f":0.1,"d":[1e+300,"NaN",2500000],"b":"/w==",` +
			`"price":-0.050,"day":"2020-01-02","clock":"01:00:00.000001","at":"1969-12-31T23:59:59.999Z","e":"B","m":{"k":1},"x":"AQI="}`},
		{`"bytes"`, "raw", `"cmF3"`},
		{`{"type":"array","items":"int"}`, "\x03\x04\x02\x04\x02\x06\x00", `[1,2,3]`},
		{`["null",{"type":"bytes","logicalType":"decimal","precision":0,"scale":3}]`, "\x02\x04\x04\xe2", `1.25`},
		{`{"type":"bytes","logicalType":"decimal","precision":1,"scale":2000000000}`, "\x07", `7e-2000000000`},
		{`{"type":"int","logicalType":"time-millis"}`, "\x01", `-1`},
	} {
		d, _ := decoder(t, c.schema)
		if got, err := d.JSON(t.Context(), framed([]byte(c.data))); err != nil || string(got) != c.want {
			t.Errorf("got %s, %v\nwant %s", got, err, c.want)
		}
	}
}

func TestRendersOtherData(t *testing.T) {
	withRegistry, _ := decoder(t)
	without, err := New(nil)
	if err != nil {
		t.Fatal(err)
	}
	for want, data := range map[string][]byte{
		`null`: nil, `""`: {}, `{"b": 1,"a":2}`: []byte(`{"b": 1,"a":2}`), `"Struct{é=1}\n"`: []byte("Struct{é=1}\n"),
		`"/w=="`: {255}, `"AAAAAAAAAAE="`: {0, 0, 0, 0, 0, 0, 0, 1}, `"AAAAAAEC"`: framed([]byte{2}),
	} {
		for _, d := range []*Decoder{withRegistry, without} {
			if got, err := d.JSON(t.Context(), data); err != nil || string(got) != want {
				t.Errorf("%q: got %s, %v; want %s", data, got, err, want)
			}
		}
	}
}

func TestRefusesDamagedAvro(t *testing.T) {
	huge := string(binary.AppendVarint(nil, math.MaxInt64))
	for _, c := range []struct{ schema, data, want string }{
		{`"string"`, huge, "length"},
		{`"string"`, "\x01", "length"},
		{`"long"`, "\x80", "ends too early"},
		{`"int"`, "\x02\x02", "left over"},
		{`"int"`, huge, "32 bits"},
		{`"boolean"`, "\x02", "boolean"},
		{`["null","int"]`, "\x04", "no choice 2"},
		{`{"type":"array","items":"null"}`, huge, "expands"},
		{`{"type":"map","values":"int"}`, huge, "ends too early"},
		{linkedList, strings.Repeat("\x02", 1000), "nests"},
	} {
		d, _ := decoder(t, c.schema)
		if _, err := d.JSON(t.Context(), framed([]byte(c.data))); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.schema, err, c.want)
		}
	}
}

func TestNeedsTheRegistryOnlyForANewSchema(t *testing.T) {
	d, server := decoder(t, `"int"`)
	for range 2 {
		if got, err := d.JSON(t.Context(), framed([]byte{2})); err != nil || string(got) != "1" {
			t.Fatalf("got %s, %v", got, err)
		}
		server.Close()
	}
	if _, err := d.JSON(t.Context(), []byte{0, 0, 0, 0, 2, 2}); !connector.IsRetriable(err) {
		t.Errorf("got %v, want an outage", err)
	}
}

func FuzzRender(f *testing.F) {
	f.Add(everything, encodeEverything(f))
	f.Add(linkedList, []byte{2, 2, 0})
	f.Add(`{"type":"array","items":{"type":"map","values":"null"}}`, []byte{1, 8, 2, 2, 'k', 0, 0})
	f.Add(`{"type":"bytes","logicalType":"decimal","precision":2,"scale":-1}`, []byte{0})
	f.Fuzz(func(t *testing.T, text string, data []byte) {
		schema, err := avroschema.Parse(text)
		if err != nil {
			return
		}
		if out, err := render(schema.Root, data); err == nil && !json.Valid(out) {
			t.Errorf("not JSON: %s", out)
		}
	})
}
