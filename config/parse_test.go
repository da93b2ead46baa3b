package config

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func messages(problems Problems) (lines []string) {
	for _, p := range problems {
		lines = append(lines, p.String())
	}
	return lines
}

func TestPropertiesAreReadAsJavaReadsThem(t *testing.T) {
	for text, want := range map[string]map[string]string{
		"a=1\nb:2\nc 3\n d = 4 \ne":                {"a": "1", "b": "2", "c": "3", "d": "4 ", "e": ""},
		"# no\n! no\na=x#y!z\na2==":                {"a": "x#y!z", "a2": "="},
		"a=1\na=2":                                 {"a": "2"},
		"q=select \\\r\n   1\r\nr=2\r\n":           {"q": "select 1", "r": "2"},
		"q=select \\\r   1\rr=2\r":                 {"q": "select 1", "r": "2"},
		"# ends in \\\na=1":                        {"a": "1"},
		"a=end\\":                                  {"a": "end"},
		`a\:b\ c=\t\\\d\u00e9\ud83d\ude00\\ud83d`:  {"a:b c": "\t\\dé😀\\ud83d"},
		"a=${b}\nb=${file:/x:y}":                   {"a": "${b}", "b": "${file:/x:y}"},
		"\ufeffa=é":                                {"a": "é"},
		"a=\xe9\x80":                               {"a": "é€"},
		"\ufeffa=\xe9":                             {"a": "é"},
		"\xff\xfea\x00=\x00\x00\x00":               {"a": "\x00"},
		`a=\\ud83d\\\uD83D\uDE00`:                  {"a": "\\ud83d\\😀"},
		"\xff\xfea\x00=\x00\xe9\x00\r\x00\n\x00":   {"a": "é"},
		"\xfe\xff\x00a\x00=\x00\xe9\x00\r\x00\x0a": {"a": "é"},
	} {
		got, err := ParseProperties([]byte(text))
		if err != nil {
			t.Errorf("%q: %v", text, err)
		}
		same(t, text, got, want)
	}
}

func TestConnectorsAreReadInEveryForm(t *testing.T) {
	settings := map[string]string{"name": "a", "n": "1.50", "b": "true"}
	for text, want := range map[string]Connector{
		`{"name":"a","n":1.50,"b":true}`:                             {Name: "a", Settings: settings},
		`{"name":" a ","config":{"name":"a","n":"1.50","b":"true"}}`: {Name: "a", Settings: settings},
		`{"config":{"name":"a","n":1.50,"b":true},"tasks":[]}`:       {Name: "a", Settings: settings},
		"name=a\nn=1.50\nb=true":                                     {Name: "a", Settings: settings},
		`{"config":{"c":"1","c":"2"},"initial_state":"paused"}`:      {Settings: map[string]string{"c": "2"}, InitialState: "PAUSED"},
	} {
		got, err := ParseConnector([]byte(text))
		if err != nil {
			t.Errorf("%s: %v", text, err)
		}
		same(t, text, got, want)
	}
}

func TestMalformedConnectorsAreExplained(t *testing.T) {
	for text, want := range map[string]string{
		"{\r\n\"é\": 1 2}":                   "line 2, column 8",
		"{\"a\": 1,\n}":                      "line 2, column 1: remove the comma",
		`{"a": "1"`:                          "line 1",
		`{"a":1} {"a":2}`:                    "line 1, column 9",
		`{"a": null}`:                        "a: is null",
		`{"a": "\d+"}`:                       "write a backslash twice",
		"{\"a\": \"select\n1\"}":             "line 1, column 14: a string is not closed",
		`{“a”: 1}`:                           "column 2: use plain double quotation marks in place of “",
		"// ours\n{\"connector.class\": 1}":  "line 1, column 1: JSON has no comments",
		"curl -d '{\"connector.class\": 1}'": "before the opening {",
		`[{"a":1}]`:                          "one JSON object",
		`{"config":"x"}`:                     `"config" must be a JSON object`,
		`{"config":{},"tasks.max":1}`:        "move it inside",
		`{"config":{},"query":"select 1"}`:   "move it inside",
		`{"config":{},"mode":"bulk"}`:        "move it inside",
		`{"name":"a","config":{"name":"b"}}`: `named "a", but "b"`,
		`{"config":{},"initial_state":"on"}`: "initial_state",
		`{"table.whitelist":["a"]}`:          "table.whitelist: must be a string",
		"a\x00=\x001\x00":                    "UTF-16",
		`path=C:\users`:                      "not a valid properties file",
	} {
		if _, err := ParseConnector([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestNullInAPatchRemovesAKey(t *testing.T) {
	set, remove, err := ParsePatch([]byte(`{"a": null, "b": 2}`))
	same(t, "error", err, nil)
	same(t, "set", set, map[string]string{"b": "2"})
	same(t, "removed", remove, []string{"a"})
}

func TestVariablesAreSpelledAsInConfluentsImage(t *testing.T) {
	got := FromEnvironment([]string{"CONNECT_GROUP_ID=a=b", "CONNECT_A__B___C=", "CONNECT_=x", "PATH=/bin"})
	same(t, "settings", got, map[string]string{"group.id": "a=b", "a_b-c": ""})
}

func TestKeysTrimConvertAndReportEveryProblem(t *testing.T) {
	keys := Keys{
		{Name: "mode", Type: String, Required: true, Choices: []string{"bulk", "timestamp"}},
		{Name: "rows", Type: Int, Default: "10", Check: AtLeast(1)},
		{Name: "wait.ms", Type: Long},
		{Name: "strict", Type: Boolean, Default: "true"},
		{Name: "tables", Type: List},
		{Name: "pin", Type: Password, Check: func(string) error { return errors.New("is too short") }},
		{Name: "extra.*"},
	}
	v, problems := keys.Parse(map[string]string{"mode": " BULK ", "rows": "", "wait.ms": "9223372036854775807", "strict": "False", "tables": " a, ,b ,"})
	same(t, "problems", problems, nil)
	same(t, "values", []any{v.String("mode"), v.Int("rows"), v.Has("rows"), v.Bool("strict"), v.List("tables")}, []any{"bulk", 10, false, false, []string{"a", "b"}})
	if wait := v.Millis("wait.ms"); wait < 50*365*24*time.Hour || 2*wait < 0 {
		t.Errorf("the largest long became %v", wait)
	}

	v, problems = keys.Parse(map[string]string{"rows": "2147483648", "wait.ms": "5s", "strict": "yes", "pin": "1234"})
	same(t, "problems", messages(problems), []string{
		"mode: is required; use one of bulk, timestamp",
		`rows: "2147483648": must be a whole number of at most 32 bits`,
		`wait.ms: "5s": must be a whole number of at most 64 bits`,
		`strict: "yes": must be true or false`,
		"pin: is too short",
	})
	same(t, "the value of a wrong key", v.Int("rows"), 10)

	_, problems = keys.Parse(map[string]string{"mode": "'bulk'", "tables": `"a"`})
	same(t, "problems", messages(problems), []string{`mode: "'bulk'": the quotation marks have become part of the value; remove them`})

	unused := keys.Unused(map[string]string{"mode": "", "extra.x": "", "tabels": "", "zzz": ""})
	same(t, "warnings", messages(unused), []string{"tabels: is not a known key and has no effect; did you mean tables?", "zzz: is not a known key and has no effect"})
	same(t, "error", unused.Err(), nil)
}
