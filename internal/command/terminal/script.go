package terminal

import "strings"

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

// Printable comments out the statements that would have to be escaped, since they would then name other objects.
func (s Script) Printable() string {
	var out strings.Builder
	for _, line := range s {
		escaped := Escape(line)
		if escaped != line && !strings.HasPrefix(line, "--") {
			out.WriteString("-- Left out, since a name has a character that cannot be shown; --json has the exact statement: ")
		}
		out.WriteString(escaped + "\n")
	}
	return out.String()
}
