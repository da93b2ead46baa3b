package primitive_test

import (
	"encoding/hex"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	vt "github.com/tidemark/tidemark/converter/internal/vectortest"
	"github.com/tidemark/tidemark/converter/json"
	"github.com/tidemark/tidemark/converter/primitive"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func plugin(t *testing.T, name string) converter.Plugin {
	t.Helper()
	for _, p := range append(primitive.Plugins(), json.Plugin()) {
		if config.NamesClass(name, p.Class, "Converter") {
			return p
		}
	}
	t.Fatalf("no converter %s", name)
	return converter.Plugin{}
}

func plan(t *testing.T, name, charset string, s *connector.Schema) (converter.Encoder, error) {
	t.Helper()
	c, problems := plugin(t, name).New(map[string]string{"converter.encoding": charset}, converter.Header)
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	return c.Plan(t.Context(), "topic", s)
}

// encode returns the first row, "null", or the text of the error.
func encode(t *testing.T, name, charset string, v *connector.Vector) (out string, ok bool) {
	t.Helper()
	e, err := plan(t, name, charset, v.Schema())
	if err != nil {
		return err.Error(), false
	}
	data, null, err := e.Append([]byte("kept"), v, 0)
	switch {
	case err != nil:
		return err.Error(), false
	case null:
		return "null", false
	}
	return string(data[len("kept"):]), true
}

type example struct {
	class, charset string
	values         *connector.Vector
}

func examples() []example {
	text := vt.Vector(vt.Required(connector.String), "Zoë")
	all := []example{{"Json", "UTF-8", vt.Wide()}, {"SimpleHeader", "UTF-8", vt.Wide()}, {"String", "UTF-16", vt.Vector(text.Schema(), "")}}
	for _, charset := range []string{"utf8", "UTF-16", "UTF-16LE", "UTF-16BE", "ISO8859_1", "latin1", "Cp1252"} {
		all = append(all, example{"String", charset, text})
	}
	scalars := []*connector.Vector{vt.Vector(vt.Required(connector.Int16), -2), vt.Vector(vt.Required(connector.Int32), -70000)}
	for i := range vt.Wide().Schema().Fields {
		scalars = append(scalars, vt.Wide().Field(i))
	}
	for _, v := range scalars {
		for _, class := range []string{"SimpleHeader", "ByteArray", "Boolean", "Short", "Integer", "Long", "Float", "Double"} {
			// Java looks at the type only when a value comes.
			if class == "SimpleHeader" || !v.IsNull(0) {
				all = append(all, example{class, "UTF-8", v})
			}
		}
	}
	return all
}

func TestWritesWhatKafkasOwnClassesWrite(t *testing.T) {
	all := examples()
	var input strings.Builder
	for _, e := range all {
		envelope, _ := encode(t, "Json", "", e.values)
		fmt.Fprintf(&input, "%s %s %x\n", plugin(t, e.class).Class, e.charset, envelope)
	}
	java := exec.CommandContext(t.Context(), "java", "-XX:TieredStopAtLevel=1", "-Duser.timezone=UTC", "-cp", testrig.KafkaClasspath(t), "testdata/Convert.java")
	java.Stdin = strings.NewReader(input.String())
	output, err := java.CombinedOutput()
	answers := regexp.MustCompile(`(?m)^=(\w*)$`).FindAllStringSubmatch(string(output), -1)
	if err != nil || len(answers) != len(all) {
		t.Fatalf("java: %v\n%s", err, output)
	}
	for i, e := range all {
		got, ok := encode(t, e.class, e.charset, e.values)
		switch {
		case ok:
			got = hex.EncodeToString([]byte(got))
		case got != "null":
			got = "error"
		}
		if got != answers[i][1] {
			t.Errorf("%s in %s of %+v:\n got %s\nwant %s", e.class, e.charset, e.values.Schema(), got, answers[i][1])
		}
	}
}

func TestStringKeysAreThoseJavaWrote(t *testing.T) {
	compared := 0
	for _, r := range vt.Reference(t) {
		if r.String == "" {
			continue
		}
		compared++
		if got, _ := encode(t, "String", "", r.Values); got != r.String {
			t.Errorf("%s: got %s, want %s", r.Case, got, r.String)
		}
	}
	if compared == 0 {
		t.Error("the reference has no keys")
	}
}

func TestHeaderKeepsTheDateOfAnInstantBefore1970(t *testing.T) {
	got, _ := encode(t, "SimpleHeader", "", vt.Vector(connector.Logical(connector.TimestampName, false), -1))
	if want := "1969-12-31T23:59:59.999Z"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestErrorsNameTheRemedy(t *testing.T) {
	for want, e := range map[string]example{
		"ExtractField":                    {"Long", "", vt.Wide()},
		"Cast transform (spec=int64)":     {"Long", "", vt.Vector(vt.Required(connector.Int32), 1)},
		"is decimal; use StringConverter": {"ByteArray", "", vt.Vector(connector.Decimal(3, 1, false), []byte{1})},
		"set converter.encoding to UTF-8": {"String", "ascii", vt.Vector(vt.Required(connector.String), "é")},
	} {
		if got, ok := encode(t, e.class, e.charset, e.values); ok || !strings.Contains(got, want) {
			t.Errorf("got %q, want an error with %q", got, want)
		}
	}
}

func TestRefusesAnUnknownCharacterSet(t *testing.T) {
	for _, name := range []string{"UTF-9", "UTF-7"} {
		if c, problems := plugin(t, "String").New(map[string]string{"converter.encoding": name}, converter.Key); c != nil || problems.Err() == nil {
			t.Errorf("%s: New = %v, %v", name, c, problems)
		}
	}
}

func TestAllocatesNothingPerRow(t *testing.T) {
	for _, e := range append(examples(), example{"String", "UTF-8", vt.Wide()}) {
		if encoder, err := plan(t, e.class, e.charset, e.values.Schema()); err == nil {
			vt.CheckNoAllocations(t, encoder, e.values)
		}
	}
}
