// Package jaas reads the value of sasl.jaas.config: one login module with its options.
package jaas

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Module is a login module.
type Module struct {
	Class   string
	Options map[string]string
}

// Parse reads `class flag name="value" ...;`. An error gives a position and quotes nothing, since a
// misplaced quote can put a password anywhere.
func Parse(text string) (Module, error) {
	s := scanner{text: text, rest: text}
	m := Module{Class: s.word(), Options: map[string]string{}}
	if m.Class == "" {
		return Module{}, s.expected("the class of a login module")
	}
	if s.take("{") {
		return Module{}, errors.New("this is a section of a JAAS file; give only what stands between its braces")
	}
	atFlag := s
	if !slices.Contains([]string{"required", "requisite", "sufficient", "optional"}, strings.ToLower(s.word())) {
		return Module{}, atFlag.expected(`"required" after the class`)
	}
	for !s.take(";") {
		if s.rest == "" {
			return Module{}, errors.New("must end with a semicolon; in a properties file, end each line but the last with a backslash")
		}
		name := s.word()
		if name == "" || !s.take("=") {
			return Module{}, s.expected(`an option written name="value"`)
		}
		value, err := s.value()
		if err != nil {
			return Module{}, err
		}
		m.Options[name] = value
	}
	if s.skip(); s.rest != "" {
		return Module{}, s.expected("one login module, and nothing after its semicolon,")
	}
	return m, nil
}

type scanner struct{ text, rest string }

func (s *scanner) expected(what string) error {
	s.skip()
	return fmt.Errorf("expected %s at character %d", what, utf8.RuneCountInString(s.text[:len(s.text)-len(s.rest)])+1)
}

// skip passes over white space and comments.
func (s *scanner) skip() {
	for {
		s.rest = strings.TrimLeftFunc(s.rest, isSpace)
		switch {
		case len(s.rest) > 1 && s.rest[0] == '\\' && isSpace(rune(s.rest[1])):
			s.rest = s.rest[1:] // A line's end in a variable, which an image would write into a properties file.
		case strings.HasPrefix(s.rest, "/*"):
			_, s.rest, _ = strings.Cut(s.rest[2:], "*/")
		case strings.HasPrefix(s.rest, "//"):
			_, s.rest, _ = strings.Cut(s.rest, "\n")
		default:
			return
		}
	}
}

func isSpace(r rune) bool { return r <= ' ' }

func (s *scanner) take(symbol string) (found bool) {
	s.skip()
	s.rest, found = strings.CutPrefix(s.rest, symbol)
	return found
}

func (s *scanner) takeWhile(wanted func(rune) bool) string {
	s.skip()
	start := s.rest
	s.rest = strings.TrimLeftFunc(s.rest, wanted)
	return start[:len(start)-len(s.rest)]
}

func (s *scanner) word() string {
	return s.takeWhile(func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("._-$", r) })
}

func (s *scanner) value() (string, error) {
	for _, quote := range []string{`"`, "'"} {
		if s.take(quote) {
			return s.quoted(quote[0])
		}
	}
	value := s.takeWhile(func(r rune) bool { return !isSpace(r) && !strings.ContainsRune(`;="'“”‘’`, r) })
	if value == "" {
		return "", s.expected("a value in straight quotes")
	}
	return value, nil
}

func (s *scanner) quoted(quote byte) (string, error) {
	var value []byte
	for text := s.rest; text != "" && text[0] != '\n' && text[0] != '\r'; {
		c := text[0]
		text = text[1:]
		switch {
		case c == quote:
			s.rest = text
			return string(value), nil
		case c == '\\' && text != "":
			value, text = unescape(value, text)
		default:
			value = append(value, c)
		}
	}
	return "", s.expected("a closing quote for the value that starts")
}

// unescape reads what follows a backslash as Java's StreamTokenizer does.
func unescape(value []byte, text string) ([]byte, string) {
	code, digits := rune(0), 0
	for digits < min(3, len(text)) && text[digits] >= '0' && text[digits] <= '7' && code < 0o40 {
		code = code<<3 | rune(text[digits]-'0')
		digits++
	}
	if digits > 0 {
		return utf8.AppendRune(value, code), text[digits:]
	}
	if i := strings.IndexByte("abfnrtv", text[0]); i >= 0 {
		return append(value, "\a\b\f\n\r\t\v"[i]), text[1:]
	}
	return append(value, text[0]), text[1:]
}
