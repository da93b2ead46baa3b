package main

import (
	"encoding/json"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/tidemark/tidemark/internal/command/terminal"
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

func (s *section) line(label, text string) { s.WriteString(terminal.Labelled(label, text)) }

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }
