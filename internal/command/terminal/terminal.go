// Package terminal lays out the commands' text for people. A database's names may hold any character, and a
// terminal obeys some of them, so whatever passes through here is escaped.
package terminal

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Escape spells out whatever a terminal would obey, or would not show.
func Escape(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, text[0])
		case unicode.IsPrint(r):
			out.WriteRune(r)
		default:
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
		text = text[size:]
	}
	return out.String()
}

// EscapeLines is Escape for a text whose line breaks are meant.
func EscapeLines(text string) string { return strings.Join(lines(text), "\n") }

// lines takes a tab or a carriage return for layout, as they are in SQL and in Java's traces.
func lines(text string) (escaped []string) {
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		line = strings.ReplaceAll(line, "\t", " ")
		escaped = append(escaped, Escape(line))
	}
	return escaped
}

// Labelled returns the lines of a text, indented beside a label. An empty text has none.
func Labelled(label, text string) string {
	var out strings.Builder
	for _, line := range lines(text) {
		fmt.Fprintf(&out, "  %-17s %s\n", Escape(label), line)
		label = ""
	}
	return out.String()
}

// Few names up to three things, and counts the rest.
func Few(names []string) string {
	const most = 3
	listed := Escape(strings.Join(names[:min(len(names), most)], ", "))
	if len(names) <= most {
		return listed
	}
	return fmt.Sprintf("%s and %d more", listed, len(names)-most)
}
