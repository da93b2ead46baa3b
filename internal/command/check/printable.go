package check

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// escaped spells out the control characters of a text. A database's names may hold any, and a terminal obeys them.
func escaped(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// printf writes its arguments as escaped text.
func printf(out *strings.Builder, format string, args ...any) {
	for i, arg := range args {
		args[i] = escaped(fmt.Sprint(arg))
	}
	fmt.Fprintf(out, format, args...)
}

// printableSQL returns a script less the statements that have control characters. Escaped, they would name other objects.
func printableSQL(script []string) string {
	var out strings.Builder
	for _, line := range script {
		if strings.ContainsFunc(line, unicode.IsControl) && !strings.HasPrefix(line, "--") {
			line = "-- Left out, since a name has a control character; --json has the exact statement: " + line
		}
		printf(&out, "%s\n", line)
	}
	return out.String()
}
