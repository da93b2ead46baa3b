package terminal

import (
	"encoding/json"
	"testing"
)

func TestTextIsLaidOutAndEscaped(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{Escape("größe 'a'"), "größe 'a'"},
		{Escape("a\x1b[2J\n\u202e\xff"), `a\x1b[2J\n\u202e\xff`},
		{EscapeLines("a\x1b\r\n\tb"), "a\\x1b\n b"},
		{Script{"GRANT SELECT ON \"a\u3000b\" TO r;"}.Printable(), "GRANT SELECT ON \"a\u3000b\" TO r;\n"},
		{Labelled("error", ""), ""},
		{Labelled("a\a", "b\rc\nd\n"), "  a\\a               b\\rc\n                    d\n"},
		{Few([]string{"a", "b\n", "c"}), `a, b\n, c`},
		{Few([]string{"a", "b", "c", "d", "e"}), "a, b, c and 2 more"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func TestAScriptIsExactInJSONAndHarmlessOnATerminal(t *testing.T) {
	script := Script{"-- For a\nb", "GRANT SELECT ON \"a\nb\" TO r;", "GRANT SELECT ON c TO r;"}
	encoded, err := json.Marshal([]Script{script, nil})
	if want := `["-- For a\nb\nGRANT SELECT ON \"a\nb\" TO r;\nGRANT SELECT ON c TO r;\n",""]`; err != nil || string(encoded) != want {
		t.Errorf("got %s and %v, want %s", encoded, err, want)
	}
	want := `-- For a\nb
-- Left out, since a name has a control character; --json has the exact statement: GRANT SELECT ON "a\nb" TO r;
GRANT SELECT ON c TO r;
`
	if got := script.Printable(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
