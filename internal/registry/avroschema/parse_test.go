package avroschema_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tidemark/tidemark/internal/registry/avroschema"
)

func record(fields string) string { return `{"type":"record","name":"r","fields":[` + fields + `]}` }

func parse(t *testing.T, text string, references ...string) *avroschema.Schema {
	t.Helper()
	s, err := avroschema.Parse(text, references...)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return s
}

func TestReadsWhatJavaAccepts(t *testing.T) {
	root := parse(t, `{"type":"record","name":"größe","namespace":"my-shop.é","fields":[
		{"name":"名前","aliases":["naïve"],"type":["string","null"],"default":null},
		{"name":"_0x_61","type":"long","default":9223372036854775807},
		{"name":"n","type":{"type":"bytes","logicalType":"decimal","scale":127,"precision":0}},
		{"name":"e","type":{"type":"enum","name":"e","symbols":["été","a"]},"default":"été"},
		{"name":"money","type":"x.money"},
		{"name":"next","type":["null","größe"]}]}`,
		`{"type":"fixed","name":"x.money","size":8,"logicalType":"decimal","precision":9,"scale":2}`).Root
	got := []string{root.Name}
	for _, f := range root.Fields {
		got = append(got, f.Name+strings.Join(f.Aliases, "")+"|"+f.Type.String()+strings.Join(f.Type.Symbols, "")+"|"+f.Default)
	}
	want := []string{"my-shop.é.größe", "名前naïve|optional string|null", "_0x_61|long|9223372036854775807", "n|decimal(0,127)|",
		`e|enum my-shop.é.eétéa|"été"`, "money|decimal(9,2)|", "next|optional record my-shop.é.größe|"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if root.Fields[0].Type.NullBranch() != 1 || root.Fields[5].Type.Required() != root {
		t.Error("a union lost its order, or the record its recursion")
	}
}

func TestRefusesInvalidSchemas(t *testing.T) {
	parse(t, record("")) // Its name must not be known afterwards.
	for _, text := range []string{
		``, `int`, `null`, `"r"`, `["int","int"]`, `{"type":"fixed","name":"f","size":-1}`,
		record(`{"name":"a b","type":"int"}`), record(`{"name":"😀","type":"int"}`),
		record(`{"name":"a","type":"int","default":"x"}`), record(`{"name":"a","type":"r","default":{}}`),
		strings.Repeat(`{"type":"array","items":`, 200) + `"int"` + strings.Repeat("}", 200),
	} {
		if _, err := avroschema.Parse(text); err == nil {
			t.Errorf("accepted %s", text)
		}
	}
}

func TestDifferencesNameOldAndNewTypes(t *testing.T) {
	nested := func(t string) string {
		return `{"name":"in","type":["null",{"type":"record","name":"i","fields":[{"name":"x","type":"` + t + `"}]}]}`
	}
	was := parse(t, record(`{"name":"é","type":"long"},{"name":"old","type":"int"},`+nested("int")))
	now := parse(t, record(`{"name":"é","type":["null","string"]},{"name":"new","type":"int"},`+nested("float")))
	want := []string{`field "é" was long and is now optional string`, `field "new" (int) is new and has no default`,
		`field "in.x" was int and is now float`, `field "old" (int) is gone`}
	if diff := cmp.Diff(want, avroschema.Differences(was.Root, now.Root)); diff != "" {
		t.Error(diff)
	}
	if err := was.CanRead(parse(t, record(""))); err == nil || !strings.Contains(err.Error(), "é") {
		t.Errorf("CanRead = %v, want an error that names the field", err)
	}
}
