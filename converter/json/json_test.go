package json_test

import (
	stdjson "encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	vt "github.com/tidemark/tidemark/converter/internal/vectortest"
	"github.com/tidemark/tidemark/converter/json"
)

func plan(t testing.TB, settings map[string]string, s *connector.Schema) converter.Encoder {
	t.Helper()
	c, problems := json.Plugin().New(settings, converter.Value)
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	e, err := c.Plan(t.Context(), "topic", s)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func encode(t *testing.T, settings map[string]string, v *connector.Vector, row int) string {
	t.Helper()
	out, null, err := plan(t, settings, v.Schema()).Append([]byte("kept"), v, row)
	text, kept := strings.CutPrefix(string(out), "kept")
	if err != nil || null || !kept {
		t.Fatalf("Append = %q, %v, %v", out, null, err)
	}
	return text
}

func TestWritesWhatJavaWrote(t *testing.T) {
	for _, r := range vt.Reference(t) {
		if got, want := encode(t, r.Settings, r.Values, 0), `{"schema":`+r.JSONSchema+`,"payload":`+r.JSON+`}`; got != want {
			t.Errorf("%s:\n got %s\nwant %s", r.Case, got, want)
		}
	}
}

func TestStandardLibraryReadsBackEveryValue(t *testing.T) {
	vt.Property(t, func(s *connector.Schema, values []any) {
		for _, format := range []string{"base64", "numeric"} {
			for row, want := range values {
				text := encode(t, map[string]string{"decimal.format": format}, vt.Vector(s, values...), row)
				var envelope struct{ Payload stdjson.RawMessage }
				if err := stdjson.Unmarshal([]byte(text), &envelope); err != nil {
					t.Fatalf("%s: %v", text, err)
				}
				if diff := cmp.Diff(want, vt.FromJSON(t, s, envelope.Payload)); diff != "" {
					t.Errorf("%s:\n%s", text, diff)
				}
			}
		}
	})
}

func TestValuesWithoutAnEnvelope(t *testing.T) {
	for want, v := range map[string]*connector.Vector{
		`null`:                vt.Vector(vt.Optional(connector.Int32), nil),
		`{}`:                  vt.Vector(vt.Struct("empty"), []any{}),
		`["NaN","-Infinity"]`: vt.Vector(vt.ArrayOf(vt.Required(connector.Float32)), []any{math.NaN(), math.Inf(-1)}),
		`1E+3`:                vt.Vector(connector.Decimal(1, -3, false), []byte{1}),
		`{"a\"b":"<\n>"}`:     vt.Vector(vt.Struct("", `a"b`, vt.Required(connector.String)), []any{"<\n>"}),
	} {
		if got := encode(t, map[string]string{"schemas.enable": "false", "decimal.format": "NUMERIC"}, v, 0); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestRowErrorNamesTheFieldAndAddsNothing(t *testing.T) {
	s := vt.Struct("t", "row", vt.Struct("u", "at", connector.Logical(connector.TimeName, false)))
	v := vt.Vector(s, []any{[]any{nil}}, []any{[]any{-1}})
	for row, want := range []string{`field "row.at" is null`, `field "row.at" is a time outside`} {
		out, _, err := plan(t, nil, s).Append([]byte("kept"), v, row)
		if err == nil || !strings.Contains(err.Error(), want) || string(out) != "kept" {
			t.Errorf("Append = %q, %v; want an error with %q", out, err, want)
		}
	}
}

func TestReportsBadAndUnusedSettings(t *testing.T) {
	c, problems := json.Plugin().New(map[string]string{"decimal.format": "text", "schema.enable": "false"}, converter.Header)
	if c != nil || len(problems) != 2 || problems[0].Key != "decimal.format" || !strings.Contains(problems[1].Message, "did you mean schemas.enable") {
		t.Errorf("New = %v, %v", c, problems)
	}
}

func TestAllocatesNothingPerRow(t *testing.T) {
	for _, format := range []string{"BASE64", "NUMERIC"} {
		vt.CheckNoAllocations(t, plan(t, map[string]string{"decimal.format": format}, vt.Wide().Schema()), vt.Wide())
	}
}

func BenchmarkAppend(b *testing.B) {
	v := vt.Wide()
	e, buf := plan(b, map[string]string{"schemas.enable": "false"}, v.Schema()), []byte{}
	for b.Loop() {
		buf, _, _ = e.Append(buf[:0], v, 0)
	}
}
