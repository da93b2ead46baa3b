package sqltext

import (
	"slices"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// nested is a statement that reads the rows of a query.
type nested struct {
	// The statement is before + query + after.
	before, query, after string
}

// findNested splits a statement whose FROM is a query under one of the aliases that we give.
func findNested(sql string, syntax dialect.Syntax) (nested, bool) {
	t, err := Fragment(sql, syntax)
	from := t.outermost("FROM")
	if err != nil || from < 0 || from+1 == len(t.tokens) || !t.tokens[from+1].is("(") {
		return nested{}, false
	}
	open, end := from+1, t.closer(from+1)
	if end+1 == len(t.tokens) {
		return nested{}, false
	}
	alias := t.tokens[end+1]
	isOurs := alias.kind == quotedName && (alias.text == dialect.QueryAlias || alias.text == dialect.StatementAlias)
	start, stop := t.tokens[open].end, t.tokens[end].end-1
	return nested{sql[:start], sql[start:stop], sql[stop:]}, isOurs
}

// outermost returns the position of the first of some keywords outside all parentheses, or -1.
func (t Text) outermost(keywords ...string) int {
	depth := 0
	return slices.IndexFunc(t.tokens, func(k token) bool {
		depth += nesting(k)
		return depth == 0 && k.isAny(keywords...)
	})
}

// Innermost returns the user's query within a statement that reads its rows, or "".
func Innermost(sql string, syntax dialect.Syntax) (query string) {
	for n, ok := findNested(sql, syntax); ok; n, ok = findNested(query, syntax) {
		query = n.query
	}
	return query
}

// Hoist moves out of a statement's nested query what some databases allow only in the outermost one: a WITH at
// its start, and a hint or an isolation level at its end. In Transact-SQL it also drops an ORDER BY that limits nothing.
func Hoist(sql string, syntax dialect.Syntax) string {
	n, ok := findNested(sql, syntax)
	if !ok {
		return sql
	}
	t, err := Fragment(Hoist(n.query, syntax), syntax)
	if err != nil || len(t.tokens) == 0 {
		return sql
	}
	start, end := 0, len(t.SQL)
	if main := t.outermost("SELECT"); t.StartsWith("WITH") && main > 0 {
		start = t.tokens[main].end - len("SELECT")
	}
	if closing := t.closingClause(); closing > 0 {
		end = t.tokens[closing-1].end
	}
	stop := end
	if order := t.outermost("ORDER"); syntax.TransactSQL && order > 0 && t.outermost("TOP", "OFFSET", "FOR") < 0 {
		stop = t.tokens[order-1].end
	}
	if stop < start {
		return sql
	}
	return t.SQL[:start] + n.before + t.SQL[start:stop] + n.after + t.SQL[end:]
}

// closingClause returns where OPTION (...), FOR READ ONLY, OPTIMIZE FOR or WITH UR begins, or -1.
func (t Text) closingClause() int {
	depth := 0
	for i, k := range t.tokens[:len(t.tokens)-1] {
		depth += nesting(k)
		next := t.tokens[i+1]
		hints := k.is("OPTION") && next.is("(") || k.is("OPTIMIZE") && next.is("FOR")
		isolates := k.is("FOR") && next.isAny("READ", "FETCH") || k.is("WITH") && next.isAny("UR", "CS", "RS", "RR")
		if i > 0 && depth == 0 && (hints || isolates) {
			return i
		}
	}
	return -1
}

// Source returns the parts of the name after a statement's FROM, if they are all quoted as we quote a table's.
func Source(sql string, syntax dialect.Syntax) (parts []string) {
	t, _ := Fragment(sql, syntax) // A malformed statement has no tokens, and so no FROM.
	from := t.outermost("FROM")
	for i := from + 1; from >= 0 && i < len(t.tokens) && t.tokens[i].kind == quotedName; i += 2 {
		parts = append(parts, t.tokens[i].text)
		if i+1 == len(t.tokens) || !t.tokens[i+1].is(".") {
			return parts
		}
	}
	return nil
}
