// Package guard checks that a statement is a single query before a server sees it. Read-only
// transactions stop changes to tables; this stops what they let through, such as a statement that
// ends the transaction or writes a file.
package guard

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// Rules says how a session reads SQL.
type Rules struct {
	dialect.Syntax
	// ANSIQuotes is set where double quotes enclose a name, in which a backslash means nothing.
	ANSIQuotes bool
}

// Statement is a single query.
type Statement struct {
	// SQL is the text up to the last token, without a closing semicolon or comment.
	SQL    string
	tokens []string
}

var (
	number    = regexp.MustCompile(`^\d+(?:\.\d*)?(?:[eE][+-]?\d+)?`)
	dollarTag = regexp.MustCompile(`^\$(?:[A-Za-z_[:^ascii:]][\w[:^ascii:]]*)?\$`)
	// versioned is a comment that MySQL or MariaDB runs or skips, depending on its version.
	versioned = regexp.MustCompile(`^/\*M?!`)
	// plainVersioned cannot hide or expose anything either way.
	plainVersioned = regexp.MustCompile(`^/\*M?!\d*[\w\s,()]*\*/`)
)

// Check reads sql, and refuses it unless it is one query.
func Check(sql string, rules Rules) (Statement, error) {
	if strings.ContainsRune(sql, 0) {
		return Statement{}, errors.New("the statement holds a NUL character")
	}
	var s Statement
	ended := false
	for at := 0; at < len(sql); {
		rest := sql[at:]
		if rules.HashComments && rest[0] == '/' && versioned.MatchString(rest) {
			if !plainVersioned.MatchString(rest) {
				return Statement{}, errors.New("a /*! comment may hold only keywords; write its content as plain SQL")
			}
			at += strings.IndexByte(rest, '!') + 1
			continue
		}
		if n := rules.blank(rest); n > 0 {
			at += n
			continue
		}
		token := rest[:rules.token(rest)]
		at += len(token)
		switch {
		case token == ";":
			ended = true
		case ended:
			return Statement{}, errors.New("only one statement can be run; remove what follows the semicolon")
		default:
			s.SQL, s.tokens = sql[:at], append(s.tokens, token)
		}
	}
	first := slices.IndexFunc(s.tokens, func(t string) bool { return t != "(" })
	if first < 0 || !isAny(s.tokens[first], []string{"SELECT", "WITH", "VALUES", "TABLE"}) {
		return Statement{}, errors.New("only a query can be run: the statement must begin with SELECT or WITH")
	}
	if s.Has("INTO") && rules.HashComments {
		return Statement{}, errors.New("a query cannot write: remove its INTO clause")
	}
	return s, nil
}

// Has reports whether the statement uses one of the keywords.
func (s Statement) Has(keywords ...string) bool {
	for i, token := range s.tokens {
		qualified := i >= 2 && s.tokens[i-1] == "." && isName(s.tokens[i-2])
		if !qualified && isAny(token, keywords) {
			return true
		}
	}
	return false
}

// Names returns the statement's words and quoted names, unquoted and in lower case.
func (s Statement) Names() []string {
	var names []string
	for _, token := range s.tokens {
		if quote := token[:1]; len(token) >= 2 && strings.Contains("\"`[", quote) {
			names = append(names, strings.ToLower(strings.ReplaceAll(token[1:len(token)-1], quote+quote, quote)))
		} else if isLetter(token[0]) {
			names = append(names, strings.ToLower(token))
		}
	}
	return names
}

func isAny(token string, words []string) bool {
	return slices.ContainsFunc(words, func(w string) bool { return strings.EqualFold(w, token) })
}

func isName(token string) bool { return token[0] == '`' || token[0] == '"' || isLetter(token[0]) }

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 || c == '_' || c >= 0x80 }

// blank returns the length of the white space or comment that text starts with.
func (r Rules) blank(text string) int {
	dashes := strings.HasPrefix(text, "--") && (!r.HashComments || len(text) == 2 || text[2] <= ' ' || text[2] == 0x7f)
	switch {
	case text[0] <= ' ':
		return 1
	case dashes && r.DollarQuotes:
		return strings.IndexAny(text+"\n", "\r\n")
	case dashes, r.HashComments && text[0] == '#':
		return through(text, 1, "\n")
	case !strings.HasPrefix(text, "/*"):
		return 0
	case !r.DollarQuotes:
		return through(text, 2, "*/")
	}
	depth := 0
	for i := 0; i+1 < len(text); i++ {
		switch text[i : i+2] {
		case "/*":
			depth, i = depth+1, i+1
		case "*/":
			if depth, i = depth-1, i+1; depth == 0 {
				return i + 1
			}
		}
	}
	return len(text)
}

// token returns the length of the token that text starts with.
func (r Rules) token(text string) int {
	switch c := text[0]; {
	case c == '\'':
		return quoted(text, r.BackslashEscapes)
	case c == '"':
		return quoted(text, r.BackslashEscapes && !r.ANSIQuotes)
	case c == '`' && !r.DollarQuotes:
		return quoted(text, false)
	case c == '[' && r.BracketNames:
		return through(text, 1, "]")
	case c == '$' && r.DollarQuotes:
		if tag := dollarTag.FindString(text); tag != "" {
			return through(text, len(tag), tag)
		}
	case c|0x20 == 'e' && r.DollarQuotes && strings.HasPrefix(text[1:], "'"):
		return 1 + quoted(text[1:], true)
	case strings.HasPrefix(text, `\N`): // A keyword may follow this spelling of NULL with no space.
		return 2
	case c-'0' <= 9:
		return len(number.FindString(text))
	case isLetter(c):
		n := 1
		for n < len(text) && (isLetter(text[n]) || text[n]-'0' <= 9 || text[n] == '$') {
			n++
		}
		return n
	}
	return 1
}

// through returns the length of text up to and including the first end at or after from.
func through(text string, from int, end string) int {
	if i := strings.Index(text[from:], end); i >= 0 {
		return from + i + len(end)
	}
	return len(text)
}

func quoted(text string, backslashes bool) int {
	for i := 1; i < len(text); i++ {
		switch {
		case text[i] == '\\' && backslashes:
			i++
		case text[i] != text[0]:
		case i+1 < len(text) && text[i+1] == text[0]:
			i++
		default:
			return i + 1
		}
	}
	return len(text)
}
