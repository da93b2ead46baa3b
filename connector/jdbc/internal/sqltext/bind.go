package sqltext

import (
	"errors"
	"net/url"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// Unbind returns a statement with each dialect.Parameter replaced by what take makes of it, in order.
func Unbind(sql string, syntax dialect.Syntax, take func(as dialect.Bound, value string) string) (string, error) {
	tokens, _ := tokenize(sql, syntax) // The server refuses what is not closed.
	var out strings.Builder
	copied := 0
	for i := 0; i < len(tokens); i++ {
		rest := tokens[i:]
		switch {
		case isParameter(rest):
			value, err := url.PathUnescape(rest[3].text)
			if err != nil {
				return "", err
			}
			out.WriteString(sql[copied : rest[0].end-1])
			out.WriteString(take(dialect.Bound(rest[2].text), value))
			copied, i = rest[4].end, i+4
		case rest[0].is("?") && strings.HasPrefix(sql[rest[0].end:], "?"):
			i++ // That is how a driver is given the operator.
		case rest[0].is("?"):
			return "", errors.New("a query cannot have ? parameters; leave that condition out, since the connector adds the cursor's condition itself")
		}
	}
	return out.String() + sql[copied:], nil
}

func isParameter(t []token) bool {
	return len(t) >= 5 && t[0].is("{") && t[1].is("?") && t[2].kind == word && t[3].kind == literal && t[4].is("}")
}

// Requote returns a statement with each name in the syntax's quotes replaced by what quote makes of it.
func Requote(sql string, syntax dialect.Syntax, quote func(name string) string) string {
	tokens, _ := tokenize(sql, syntax)
	var out strings.Builder
	copied := 0
	for _, t := range tokens {
		written := syntax.Name(t.text)
		if t.kind == quotedName && strings.HasSuffix(sql[:t.end], written) {
			out.WriteString(sql[copied:t.end-len(written)] + quote(t.text))
			copied = t.end
		}
	}
	return out.String() + sql[copied:]
}
