package sqltext

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// Unescape does to a user's SQL what Java's driver would. It also reports whether a ? stands alone as an operator,
// which that driver would take for a parameter.
func Unescape(sql string, syntax dialect.Syntax) (plain string, loneMark bool, _ error) {
	tokens, err := tokenize(sql, syntax)
	for i := range tokens {
		if syntax.Foreign && isParameter(tokens[i:]) {
			return "", false, errors.New("a query cannot have parameters; write the value itself")
		}
	}
	if !syntax.DriverEscapes || err != nil {
		return sql, false, nil //nolint:nilerr // Whatever reads it next reports that.
	}
	u := unescaper{sql: sql, tokens: tokens}
	for i := 0; i < len(tokens); i++ {
		switch t := tokens[i]; {
		case t.is("?") && u.touches(i, "?"):
			i++
			u.replace(tokens[i], "")
		case t.is("?") && u.isParameter(i):
			return "", false, errors.New("a query cannot have ? parameters; leave that condition out, since the connector adds the cursor's condition itself, and put a LIMIT in query.suffix")
		case t.is("?"):
			loneMark = true
		case t.is("{") && i+2 < len(tokens):
			if err := u.open(i); err != nil {
				return "", false, err
			}
		case t.is("}"):
			u.replace(t, " ")
		}
	}
	return u.out.String() + sql[u.copied:], loneMark, nil
}

type unescaper struct {
	sql    string
	tokens []token
	// out holds what sql[:copied] has become.
	out    strings.Builder
	copied int
}

// replace takes a word or a symbol.
func (u *unescaper) replace(t token, text string) {
	u.out.WriteString(u.sql[u.copied:t.end-len(t.text)] + text)
	u.copied = t.end
}

// touches reports whether one of some characters comes straight after a token.
func (u *unescaper) touches(i int, characters string) bool {
	return strings.IndexAny(u.sql[u.tokens[i].end:], characters) == 0
}

// isParameter reports whether a ? stands where only a value can.
func (u *unescaper) isParameter(i int) bool {
	before := i == 0 || u.tokens[i-1].isAny("=", "<", ">", "(", ",", "LIMIT", "OFFSET", "BETWEEN", "AND", "LIKE")
	return before && !u.touches(i, "-|")
}

// open rewrites the start of an escape.
func (u *unescaper) open(i int) error {
	kind, first := u.tokens[i+1], u.tokens[i+2]
	keywords := map[string]string{"ts": "TIMESTAMP", "d": "DATE", "t": "TIME", "escape": "ESCAPE", "oj": "", "fn": ""}
	keyword, known := keywords[strings.ToLower(kind.text)]
	if !known || kind.kind != word {
		return errors.New("of JDBC's escapes, only {ts}, {d}, {t}, {escape}, {oj} and {fn} are known")
	}
	u.replace(u.tokens[i], " ")
	u.replace(kind, keyword)
	if !kind.is("fn") {
		return nil
	}
	// The driver gives others a meaning that PostgreSQL's function of their name lacks.
	functions := map[string]string{"ucase": "upper", "lcase": "lower", "ifnull": "coalesce", "now": "now", "abs": "abs",
		"floor": "floor", "ceiling": "ceiling", "round": "round", "mod": "mod", "sign": "sign", "sqrt": "sqrt"}
	name, known := functions[strings.ToLower(first.text)]
	if !known || first.kind != word {
		return fmt.Errorf("{fn %s} is not supported; write PostgreSQL's own function in its place", first.text)
	}
	u.replace(first, name)
	return nil
}
