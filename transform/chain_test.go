package transform_test

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"weak"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/transform"
)

// wantProblems checks that there is one problem for each of want, which is "key: part of the
// message". A leading "?" marks a warning.
func wantProblems(t *testing.T, settings map[string]string, want ...string) {
	t.Helper()
	chain, problems := transform.NewChain(settings, transform.Builtin(), transform.BuiltinPredicates())
	if len(problems) != len(want) || (chain == nil) != (problems.Err() != nil) {
		t.Errorf("%v: got chain %v and %q, want %q", settings, chain, problems, want)
		return
	}
	for i, p := range problems {
		text, warning := strings.CutPrefix(want[i], "?")
		if key, part, _ := strings.Cut(text, ": "); p.Key != key || p.Warning != warning || !strings.Contains(p.Message, part) {
			t.Errorf("got %q (warning: %v), want %q", p, p.Warning, want[i])
		}
	}
}

func TestFaultySettingsAreReportedUnderTheirKeys(t *testing.T) {
	for chain, want := range map[string]string{
		"Cast;spec=a:int8":                                      "type: must end in $Key or $Value",
		"ValueToKeys":                                           "type: did you mean ValueToKey?",
		"Cast$Value":                                            "spec: is required",
		"Cast$Value;spec=,":                                     "spec: at least one",
		"Cast$Value;spec=a:int":                                 `spec: cannot cast to "int"`,
		"Cast$Value;spec=a:bytes":                               `spec: cannot cast to "bytes"`,
		"Cast$Value;spec=int8,a:int8":                           "spec: must stand alone",
		"ValueToKey;fields=,":                                   "fields: at least one",
		"ReplaceField$Key;renames=a":                            "renames: old:new",
		"InsertField$Value":                                     "type: needs topic.field",
		"InsertField$Value;static.field=a":                      "static.value: is required",
		"InsertField$Value;offset.field=a":                      "offset.field: no Kafka offset",
		"InsertField$Value;partition.field=a!":                  "partition.field: cannot be required",
		"InsertHeader;header=h":                                 "value.literal: is required",
		"SetSchemaMetadata$Value":                               "schema.name: is required",
		"SetSchemaMetadata$Value;schema.version=0":              "schema.version: at least 1",
		"HeaderFrom$Key;fields=a,b;headers=a;operation=copy":    "headers: has 1 for 2",
		"TimestampConverter$Value;target.type=string":           "format: is required",
		"TimestampConverter$Value;target.type=unix;format=ddTH": "format: write 'T'",
		"RegexRouter;regex=(a;replacement=b":                    "regex: ) is missing",
		"RegexRouter;regex=a;replacement=$1":                    "replacement: refers to group 1",
		pathsV2 + "`a.b":                                        "field: backtick is not closed",
		"Filter;negate=true":                                    "negate: nothing to negate",
		"Filter;predicate=p":                                    "predicate: not listed in predicates",
	} {
		wantProblems(t, settingsOf(chain), "transforms.t0."+want)
	}
}

func TestEveryProblemIsReportedAtOnce(t *testing.T) {
	wantProblems(t, map[string]string{
		"transforms": "a, b, a, c, d, e", "predicates": "p,idle",
		"transforms.a.type": "io.confluent.connect.transforms.Drop$Value", "transforms.a.field": "x",
		"transforms.b.type": "com.example.Custom", "transforms.b.predicate": "p",
		"transforms.d.type": "ValueToKey", "transforms.d.field": "id",
		"transforms.e.type": "ReplaceField$Value", "transforms.e.exclude": "x", "transforms.e.blacklist": "y",
		"transforms.unlisted.type": "Filter",
		"predicates.p.type":        "TopicNameMatches", "predicates.p.pattern": `\X`, "predicates.idle.type": "RecordIsTombstone",
	},
		`predicates.p.pattern: \X is not supported`, `transforms: "a" twice`, `?transforms.unlisted.type: does not list "unlisted"`,
		"transforms.a.type: io.confluent.connect.transforms.Drop$Value is Confluent's", "transforms.b.type: com.example.Custom is not available",
		"transforms.c.type: is required", "?transforms.d.field: did you mean fields?", "transforms.d.fields: is required",
		"?transforms.e.blacklist: exclude is set too", `?predicates: "idle" has no effect`)
}

func TestAliasesAndShortClassNamesAreAccepted(t *testing.T) {
	wantProblems(t, nil)
	wantProblems(t, map[string]string{
		"transforms": "a,a.b", "transforms.a.type": " " + javaPackage + "Filter ", "transforms.a.plugin.version": "4.1.0",
		"transforms.a.b.type": "Cast$Key", "transforms.a.b.spec": "string", "transforms.a.b.replace.null.with.default": "false",
	})
}

func TestRowsThatDifferGiveErrMixedAndAnUnchangedBatch(t *testing.T) {
	for _, e := range []example{
		{input: stamped, chain: "TimestampRouter"},
		{input: nested, chain: "Flatten$Value"},
		{input: nested, chain: "Filter;if=RecordIsTombstone"},
	} {
		b := e.input()
		err := newChain(t, "RegexRouter;regex=.*;replacement=moved | "+e.chain).Apply(&b)
		if !errors.Is(err, transform.ErrMixed) || !strings.Contains(err.Error(), `transform "t1"`) || b.Topic != "db-orders" {
			t.Errorf("%s: got %v and the topic %s", e.chain, err, b.Topic)
		}
	}
}

func apply(t testing.TB, c *transform.Chain, b connector.Batch) connector.Batch {
	t.Helper()
	if err := c.Apply(&b); err != nil {
		t.Fatal(err)
	}
	return b
}

func TestOutputSchemasLastAsLongAsTheInputs(t *testing.T) {
	for _, e := range likeJava {
		c, inputs := newChain(t, e.chain), [2]connector.Batch{e.input().Slice(0, 1), e.input().Slice(0, 1)}
		var seen [2]string
		for round := range 4 {
			b := inputs[round%2].Slice(0, 1)
			if c.Apply(&b) != nil {
				break
			}
			var pointers string
			for _, h := range append(b.Headers, connector.Header{Values: b.Key}, connector.Header{Values: b.Value}) {
				if h.Values != nil {
					pointers += fmt.Sprintf("%p ", h.Values.Schema())
				}
			}
			if round >= 2 && seen[round%2] != pointers {
				t.Errorf("%s made a new schema for the same input", e.chain)
			}
			seen[round%2] = pointers
		}
	}
}

func TestOldSchemasAreForgotten(t *testing.T) {
	c := newChain(t, "Cast$Value;spec=id:string")
	first := weak.Make(apply(t, c, orders()).Value.Schema())
	for range 100 {
		apply(t, c, orders())
	}
	if runtime.GC(); first.Value() != nil {
		t.Error("the first schema is still held")
	}
	runtime.KeepAlive(c)
}

func TestRearrangingCopiesNoData(t *testing.T) {
	in := orders()
	out := apply(t, newChain(t, "ValueToKey;fields=who | ReplaceField$Value;renames=who:w | HoistField$Value;field=r | Flatten$Value"+
		" | SetSchemaMetadata$Value;schema.name=n | HeaderFrom$Value;fields=r.w;headers=h;operation=copy | ExtractField$Value;field=r.w"), in)
	for _, v := range []*connector.Vector{out.Key.Field(0), out.Headers[0].Values, out.Value} {
		if &v.Bytes(0)[0] != &in.Value.Field(1).Bytes(0)[0] {
			t.Error("the text was copied")
		}
	}
}

// repeated returns a batch of n rows that all equal one row of b.
func repeated(b connector.Batch, at, n int) connector.Batch {
	var clone func(out, in *connector.Vector, row int)
	clone = func(out, in *connector.Vector, row int) {
		switch kind := in.Schema().Type; {
		case in.IsNull(row):
			out.AppendNull()
		case kind == connector.Struct || kind == connector.Array:
			for i := range in.Schema().Fields {
				clone(out.Field(i), in.Field(i), row)
			}
			out.EndRow()
		case kind == connector.String || kind == connector.Bytes:
			out.AppendBytes(in.Bytes(row))
		default:
			out.AppendInt(in.Int(row))
		}
	}
	out := connector.Batch{Topic: b.Topic, Len: n, Value: connector.NewVector(b.Value.Schema())}
	for range n {
		if clone(out.Value, b.Value, at); b.Timestamps != nil {
			out.Timestamps = append(out.Timestamps, b.Timestamps[at])
		}
	}
	return out
}

func TestNothingIsAllocatedPerRow(t *testing.T) {
	measured := 0
	check := func(chain string, b connector.Batch, row int) {
		c, one, many := newChain(t, chain), repeated(b, row, 1), repeated(b, row, 200)
		if probe := many; c.Apply(&probe) != nil {
			return
		}
		measured++
		few := testing.AllocsPerRun(3, func() { apply(t, c, one) })
		if n := testing.AllocsPerRun(3, func() { apply(t, c, many) }); n > few+2 {
			t.Errorf("%s on %s: %v allocations for one row, %v for 200", chain, brief(b, row), few, n)
		}
	}
	for _, e := range likeJava {
		if b := e.input(); b.Value != nil {
			check(e.chain, b, 0)
		}
	}
	for _, chain := range conversions() {
		for _, b := range samples() {
			check(chain, b, b.Len-1)
		}
	}
	if measured < 200 {
		t.Errorf("only %d chains ran", measured)
	}
}

type upperTopic struct{}

func (upperTopic) Apply(b *connector.Batch) error {
	b.Topic = strings.ToUpper(b.Topic)
	return nil
}

func ExampleNewChain() {
	plugins := append(transform.Builtin(), transform.Plugin{
		Class: "com.example.UpperTopic",
		New:   func(config.Values) (transform.Transform, error) { return upperTopic{}, nil },
	})
	chain, problems := transform.NewChain(map[string]string{
		"transforms":                   "route,upper",
		"transforms.route.type":        "org.apache.kafka.connect.transforms.RegexRouter",
		"transforms.route.regex":       "db-(.*)",
		"transforms.route.replacement": "shop.$1",
		"transforms.upper.type":        "UpperTopic",
	}, plugins, transform.BuiltinPredicates())
	if err := problems.Err(); err != nil {
		fmt.Println(err)
		return
	}
	b := connector.Batch{Topic: "db-orders", Len: 1}
	err := chain.Apply(&b)
	fmt.Println(b.Topic, err)
	// Output: SHOP.ORDERS <nil>
}
