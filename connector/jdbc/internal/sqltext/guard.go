package sqltext

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// Statement is a single query.
type Statement struct {
	// SQL is the text up to the last token, without a closing semicolon or comment.
	SQL    string
	tokens []token
}

// plainVersioned matches a versioned comment that hides and exposes nothing, whether it is run or skipped.
var plainVersioned = regexp.MustCompile(`^/\*M?!([\w\s,()]*)\*/`)

// Guard refuses sql unless it is one query, as a session of this syntax reads it. Read-only transactions
// stop changes to tables; Guard stops what they let through, such as a statement that ends the
// transaction or writes a file.
func Guard(sql string, syntax dialect.Syntax) (Statement, error) {
	if strings.ContainsRune(sql, 0) {
		return Statement{}, errors.New("the statement holds a NUL character")
	}
	tokens, _ := tokenize(sql, syntax) // SQLite accepts a comment that is not closed, and servers refuse the rest.
	var s Statement
	for _, t := range trimSemicolons(tokens) {
		switch {
		case t.is(";"):
			return Statement{}, errors.New("only one statement can be run; remove what follows the semicolon")
		case t.kind != versioned:
			s.tokens = append(s.tokens, t)
		case plainVersioned.MatchString(t.text):
			content, _ := tokenize(plainVersioned.FindStringSubmatch(t.text)[1], syntax)
			s.tokens = append(s.tokens, content...)
		default:
			return Statement{}, errors.New("a /*! comment may hold only keywords; write its content as plain SQL")
		}
		s.SQL = sql[:t.end]
	}
	first := slices.IndexFunc(s.tokens, func(t token) bool { return !t.is("(") })
	if first < 0 || !s.tokens[first].isAny("SELECT", "WITH", "VALUES", "TABLE") {
		return Statement{}, errors.New("only a query can be run: the statement must begin with SELECT or WITH")
	}
	if syntax.HashComments && s.Has("INTO") {
		return Statement{}, errors.New("a query cannot write: remove its INTO clause")
	}
	if syntax.Foreign {
		return s, s.guardForeign(sql, syntax)
	}
	return s, nil
}

// Has reports whether the statement uses one of the keywords.
func (s Statement) Has(keywords ...string) bool {
	for i, t := range s.tokens {
		qualified := i >= 2 && s.tokens[i-2].name() != "" && s.tokens[i-1].is(".") && !isNumber(t)
		t.text = t.name()
		if !qualified && t.isAny(keywords...) {
			return true
		}
	}
	return false
}

// Names returns the statement's words and quoted names, unquoted and in lower case.
func (s Statement) Names() (names []string) {
	for _, t := range s.tokens {
		if t.kind == quotedName || t.name() != "" {
			names = append(names, strings.ToLower(t.name()))
		}
	}
	return names
}

// name returns the name or keyword in a token, if any. One may follow a number with no space: 1e0INTO.
func (t token) name() string {
	switch {
	case isNumber(t) && strings.Trim(t.text, "0123456789") == "": // Long lists of keys are spared the pattern.
		return ""
	case isNumber(t):
		return t.text[len(number.FindString(t.text)):]
	case t.isName():
		return t.text
	}
	return ""
}
