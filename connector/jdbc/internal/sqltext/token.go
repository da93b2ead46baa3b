// Package sqltext reads just enough of a user's SQL to wrap it safely.
package sqltext

import (
	"errors"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

type kind uint8

const (
	word kind = iota
	quotedName
	literal
	symbol
)

// token is a piece of SQL other than white space or a comment.
type token struct {
	kind kind
	// text is without the quotes of a name. end is the offset after the token.
	text string
	end  int
}

func (t token) is(text string) bool {
	return (t.kind == word || t.kind == symbol) && strings.EqualFold(t.text, text)
}

func (t token) isName() bool { return t.kind == word || t.kind == quotedName }

func isWordByte(c byte) bool {
	return c == '_' || c == '$' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

func tokenize(sql string, syntax dialect.Syntax) ([]token, error) {
	var tokens []token
	for i := 0; i < len(sql); {
		rest := sql[i:]
		n, err := skip(rest, syntax)
		if err != nil {
			return nil, err
		}
		if n == 0 {
			var t token
			if t, n, err = next(rest, syntax); err != nil {
				return nil, err
			}
			t.end = i + n
			tokens = append(tokens, t)
		} else if syntax.HashComments && (strings.HasPrefix(rest, "/*!") || strings.HasPrefix(rest, "/*M!")) {
			// The server runs such a comment, so dropping it from the end would change the query.
			tokens = append(tokens, token{kind: literal, end: i + n})
		}
		i += n
	}
	return tokens, nil
}

// skip returns the length of the white space or comment that s starts with.
func skip(s string, syntax dialect.Syntax) (int, error) {
	switch dashes := strings.HasPrefix(s, "--"); {
	case s[0] <= ' ':
		return 1, nil
	case dashes && (!syntax.HashComments || len(s) == 2 || s[2] <= ' '), s[0] == '#' && syntax.HashComments:
		line, _, _ := strings.Cut(s, "\n")
		if syntax.DollarQuotes {
			line, _, _ = strings.Cut(line, "\r")
		}
		return len(line), nil
	case !strings.HasPrefix(s, "/*"):
		return 0, nil
	}
	for i, depth := 2, 1; i+1 < len(s); i++ {
		switch s[i : i+2] {
		case "*/":
			if i, depth = i+1, depth-1; depth == 0 {
				return i + 1, nil
			}
		case "/*":
			if syntax.DollarQuotes {
				i, depth = i+1, depth+1
			}
		}
	}
	return 0, errors.New("a comment is not closed")
}

// next returns the token that s starts with, and its length.
func next(s string, syntax dialect.Syntax) (token, int, error) {
	switch c := s[0]; {
	case c == '\'', c == '"' && syntax.Quote != '"':
		return quoted(s, literal, c, syntax.BackslashEscapes)
	case c == '"', c == '`':
		return quoted(s, quotedName, c, false)
	case c == '[' && syntax.BracketNames:
		return quoted(s, quotedName, ']', false)
	case syntax.DollarQuotes && c|0x20 == 'e' && strings.HasPrefix(s[1:], "'"):
		t, n, err := quoted(s[1:], literal, '\'', true)
		return t, n + 1, err
	case !isWordByte(c):
		return token{kind: symbol, text: s[:1]}, 1, nil
	}
	n := 1
	for n < len(s) && isWordByte(s[n]) {
		if n++; syntax.DollarQuotes && s[0] == '$' && s[n-1] == '$' {
			length := strings.Index(s[n:], s[:n])
			if length < 0 {
				return token{}, 0, errors.New("a dollar-quoted string is not closed")
			}
			return token{kind: literal}, 2*n + length, nil
		}
	}
	return token{kind: word, text: s[:n]}, n, nil
}

func quoted(s string, k kind, closer byte, backslashes bool) (token, int, error) {
	var text strings.Builder
	for i := 1; i < len(s); i++ {
		switch {
		case s[i] == '\\' && backslashes:
			i++
			continue
		case s[i] != closer:
		case closer != ']' && i+1 < len(s) && s[i+1] == closer:
			i++
		default:
			return token{kind: k, text: text.String()}, i + 1, nil
		}
		text.WriteByte(s[i])
	}
	return token{}, 0, errors.New("a quotation mark " + s[:1] + " is not closed")
}
