// Package sqltext reads just enough of a user's SQL to wrap it safely, and to refuse what is not a query.
package sqltext

import (
	"errors"
	"regexp"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

type kind uint8

const (
	// blank is white space or a comment.
	blank kind = iota
	// word is a keyword, a bare name or digits. A name may begin with digits, so they do not end a word.
	word
	quotedName
	literal
	symbol
	// versioned is a /*! comment, which MySQL and MariaDB run or skip depending on their version.
	versioned
)

// token is a piece of SQL.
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

var (
	number           = regexp.MustCompile(`^\d+(?:\.\d*)?(?:[eE][+-]?\d+)?`)
	alternativeStart = regexp.MustCompile(`^(?i:n?q)'(\S)`)
	dollarTag        = regexp.MustCompile(`^\$(?:[A-Za-z_[:^ascii:]][\w[:^ascii:]]*)?\$`)
)

func isWordByte(c byte) bool {
	return c == '_' || c == '$' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

// tokenize returns all tokens but the blank ones. A quotation or comment that is not closed runs to the
// end of the text, and the error says so.
func tokenize(sql string, syntax dialect.Syntax) (tokens []token, err error) {
	for at := 0; at < len(sql); {
		var t token
		t, err = next(sql[at:], syntax)
		t.end += at
		at = t.end
		if t.kind != blank {
			tokens = append(tokens, t)
		}
	}
	return tokens, err
}

// next returns the token that s starts with.
func next(s string, syntax dialect.Syntax) (token, error) {
	switch c := s[0]; {
	case c <= ' ':
		return token{end: 1}, nil
	case startsLineComment(s, syntax):
		line, _, _ := strings.Cut(s, "\n")
		if syntax.DollarQuotes || syntax.Foreign {
			line, _, _ = strings.Cut(line, "\r")
		}
		return token{end: len(line)}, nil
	case strings.HasPrefix(s, "/*"):
		return blockComment(s, syntax)
	case c == '\'', c == '"' && syntax.Quote == '`':
		return quoted(s, literal, c, syntax.BackslashEscapes)
	case c == '"', c == '`' && !syntax.DollarQuotes:
		return quoted(s, quotedName, c, false)
	case c == '[' && syntax.BracketNames:
		return bracketed(s, syntax)
	case syntax.AlternativeQuotes && (c|0x20 == 'q' || c|0x20 == 'n') && alternativeStart.MatchString(s):
		return alternativeQuoted(s)
	case c|0x20 == 'e' && syntax.DollarQuotes && strings.HasPrefix(s[1:], "'"):
		t, err := quoted(s[1:], literal, '\'', true)
		t.end++
		return t, err
	case c == '$' && syntax.DollarQuotes && dollarTag.MatchString(s):
		return dollarQuoted(s)
	case strings.HasPrefix(s, `\N`): // A keyword may follow this spelling of NULL with no space.
		return token{symbol, s[:2], 2}, nil
	case !isWordByte(c):
		return token{symbol, s[:1], 1}, nil
	}
	n := 1
	for n < len(s) && isWordByte(s[n]) {
		n++
	}
	// Split at its point, 1.e0 would end in what looks like a name.
	if strings.HasPrefix(s[n:], ".") {
		if digits := number.FindString(s); strings.Contains(digits, ".") && strings.ContainsAny(digits, "eE") {
			n = len(digits)
		}
	}
	return token{word, s[:n], n}, nil
}

func startsLineComment(s string, syntax dialect.Syntax) bool {
	rest, dashes := strings.CutPrefix(s, "--")
	if !syntax.HashComments {
		return dashes
	}
	return s[0] == '#' || dashes && (rest == "" || rest[0] <= ' ' || rest[0] == 0x7f)
}

func blockComment(s string, syntax dialect.Syntax) (token, error) {
	k := blank
	if syntax.HashComments && (strings.HasPrefix(s, "/*!") || strings.HasPrefix(s, "/*M!")) {
		k = versioned
	}
	for i, depth := 2, 1; i+1 < len(s); i++ {
		switch pair := s[i : i+2]; {
		case pair == "*/" && depth == 1:
			return token{k, s[:i+2], i + 2}, nil
		case pair == "*/":
			i, depth = i+1, depth-1
		case pair == "/*" && (syntax.DollarQuotes || syntax.TransactSQL):
			i, depth = i+1, depth+1
		}
	}
	return token{k, s, len(s)}, errors.New("a comment is not closed")
}

func dollarQuoted(s string) (token, error) {
	tag := dollarTag.FindString(s)
	_, after, closed := strings.Cut(s[len(tag):], tag)
	t := token{kind: literal, end: len(s) - len(after)}
	if !closed {
		return t, errors.New("a dollar-quoted string is not closed")
	}
	return t, nil
}

// bracketed reads a [name]. Only Transact-SQL can double the bracket that would end it.
func bracketed(s string, syntax dialect.Syntax) (token, error) {
	if name, _, closed := strings.Cut(s[1:], "]"); closed && !syntax.TransactSQL {
		return token{quotedName, name, len(name) + 2}, nil
	}
	return quoted(s, quotedName, ']', false)
}

func alternativeQuoted(s string) (token, error) {
	start := alternativeStart.FindStringSubmatch(s)
	end := strings.NewReplacer("[", "]", "(", ")", "{", "}", "<", ">").Replace(start[1]) + "'"
	text, after, closed := strings.Cut(s[len(start[0]):], end)
	t := token{literal, text, len(s) - len(after)}
	if !closed {
		return t, errors.New("a q'...' string is not closed")
	}
	return t, nil
}

func quoted(s string, k kind, closer byte, backslashes bool) (token, error) {
	for i := 1; i < len(s); i++ {
		switch {
		case s[i] == '\\' && backslashes:
			i++
		case s[i] != closer:
		case i+1 < len(s) && s[i+1] == closer:
			i++
		default:
			mark := s[i : i+1]
			return token{k, strings.ReplaceAll(s[1:i], mark+mark, mark), i + 1}, nil
		}
	}
	return token{kind: literal, end: len(s)}, errors.New("a quotation mark " + s[:1] + " is not closed")
}
