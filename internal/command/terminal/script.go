package terminal

import (
	"strings"
	"unicode"
)

// Script holds statements and comments for an administrator to run. In JSON it is its exact text.
type Script []string

// Exact returns the script as a database must get it.
func (s Script) Exact() string {
	if len(s) == 0 {
		return ""
	}
	return strings.Join(s, "\n") + "\n"
}

// MarshalText implements encoding.TextMarshaler.
func (s Script) MarshalText() ([]byte, error) { return []byte(s.Exact()), nil }

// Printable comments out the statements that a terminal would obey. Escaped, they would name other objects.
func (s Script) Printable() string {
	isControl := func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }
	var out strings.Builder
	for _, line := range s {
		switch {
		case !strings.ContainsFunc(line, isControl):
		case strings.HasPrefix(line, "--"):
			line = Escape(line)
		default:
			line = "-- Left out, since a name has a control character; --json has the exact statement: " + Escape(line)
		}
		out.WriteString(line + "\n")
	}
	return out.String()
}
