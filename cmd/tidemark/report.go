package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// report prints a command's result, for programs or for people.
func report[T any](out io.Writer, asJSON bool, result T, text func() string) error {
	if !asJSON {
		_, err := io.WriteString(out, text())
		return withCode(exitFailed, err)
	}
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return withCode(exitFailed, encoder.Encode(result))
}

// section is a heading followed by labelled lines.
type section struct{ strings.Builder }

func (s *section) line(label, text string) {
	if text != "" {
		fmt.Fprintf(s, "  %-17s %s\n", label, strings.ReplaceAll(text, "\n", "\n"+strings.Repeat(" ", 20)))
	}
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }
