package transform_test

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/transform"
)

func TestWhatNamesATopic(t *testing.T) {
	vector := func(s *connector.Schema, value any) *connector.Vector {
		v := connector.NewVector(s)
		add(v, value)
		return v
	}
	inner := record("", false, field("to", plain(connector.String)))
	batch := connector.Batch{Topic: "own", Len: 1, Key: vector(plain(connector.Int32), 7),
		Value:   vector(record("", false, field("in", inner), field("ok", plain(connector.Boolean))), row{row{"nested"}, true}),
		Headers: []connector.Header{{Name: "h", Values: vector(plain(connector.String), "first")}, {Name: "h", Values: vector(plain(connector.String), "last")}}}
	for chain, want := range map[string]string{
		"Key":            "7",
		"Header;field=h": "last",
		"Header;field=absent;skip.missing.or.null=true":    "own",
		"Value;field.format=JSON_PATH;field=$.in.to":       "nested",
		`Value;field.format=JSON_PATH;field=$["in"]['to']`: "nested",
		"Value;field=$.in.to":                              "there is no field",
		"Value;field=ok":                                   "cannot name a topic",
	} {
		settings, b := settingsOf(chain), batch
		settings["transforms.t0.type"] = strings.Replace(settings["transforms.t0.type"], javaPackage, "io.confluent.connect.transforms.ExtractTopic$", 1)
		c, problems := transform.NewChain(settings, transform.Builtin(), nil)
		if len(problems) > 0 {
			t.Fatalf("%s: %v", chain, problems)
		}
		if err := c.Apply(&b); err == nil && b.Topic != want || err != nil && !strings.Contains(err.Error(), " "+want) {
			t.Errorf("%s: got %q, %v; want %q", chain, b.Topic, err, want)
		}
	}
}
