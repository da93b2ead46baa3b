package sqltext

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// Text is SQL that can be enclosed in parentheses or followed by more: it is balanced, and ends in
// neither a semicolon nor a comment.
type Text struct {
	SQL    string
	tokens []token
	// foreign is set if a limit may also be written as TOP or FIRST, or with ROWNUM.
	foreign bool
}

// Fragment checks part of a statement.
func Fragment(sql string, syntax dialect.Syntax) (Text, error) {
	tokens, err := tokenize(sql, syntax)
	if err != nil {
		return Text{}, err
	}
	tokens = trimSemicolons(tokens)
	depth := 0
	for _, t := range tokens {
		if depth += nesting(t); depth < 0 {
			return Text{}, errors.New("a closing parenthesis has no opening one")
		}
		if t.is(";") {
			return Text{}, errors.New("there is more than one statement")
		}
	}
	if depth > 0 {
		return Text{}, errors.New("a parenthesis is not closed")
	}
	if len(tokens) == 0 {
		return Text{}, nil
	}
	return Text{sql[:tokens[len(tokens)-1].end], tokens, syntax.Foreign}, nil
}

func trimSemicolons(tokens []token) []token {
	for len(tokens) > 0 && tokens[len(tokens)-1].is(";") {
		tokens = tokens[:len(tokens)-1]
	}
	return tokens
}

func nesting(t token) int {
	switch {
	case t.is("("):
		return 1
	case t.is(")"):
		return -1
	}
	return 0
}

// Query checks a whole statement, which must be one that reads.
func Query(sql string, syntax dialect.Syntax) (Text, error) {
	text, err := Fragment(sql, syntax)
	if err == nil && !text.StartsWith("SELECT", "WITH", "VALUES", "TABLE", "(") {
		err = errors.New("it must start with SELECT or WITH, since a connector only reads")
	}
	if err == nil && syntax.Foreign {
		_, err = Guard(sql, syntax)
	}
	return text, err
}

// StartsWith reports whether the first token is one of some keywords.
func (t Text) StartsWith(keywords ...string) bool {
	return len(t.tokens) > 0 && slices.ContainsFunc(keywords, t.tokens[0].is)
}

// FiltersByClock reports whether a condition refers to the present time.
func (t Text) FiltersByClock() bool {
	clocks := []string{"NOW", "CURRENT_DATE", "CURRENT_TIMESTAMP", "CURDATE", "SYSDATE", "LOCALTIMESTAMP", "UTC_DATE",
		"UTC_TIMESTAMP", "UNIX_TIMESTAMP", "CLOCK_TIMESTAMP", "STATEMENT_TIMESTAMP", "TRANSACTION_TIMESTAMP",
		"SYSTIMESTAMP", "GETDATE", "GETUTCDATE", "SYSDATETIME", "SYSUTCDATETIME"}
	where := slices.IndexFunc(t.tokens, func(k token) bool { return k.is("WHERE") || k.is("ON") || k.is("HAVING") })
	return where >= 0 && slices.ContainsFunc(t.tokens[where:], func(k token) bool {
		return slices.ContainsFunc(clocks, k.is) || k.kind == literal && strings.EqualFold(k.text, "now")
	})
}

// Names splits a list of dotted names, each part quoted or not: `a`.`b`,c.
func Names(list string, syntax dialect.Syntax) ([][]string, error) {
	syntax.DollarQuotes = false // The list never reaches the server, so backticks may quote a name in any database.
	tokens, err := tokenize(list, syntax)
	if err != nil || len(tokens) == 0 {
		return nil, err
	}
	var names [][]string
	for _, item := range split(tokens) {
		parts, ok := dotted(item)
		if !ok {
			return nil, fmt.Errorf("%s is not a list of names", list)
		}
		names = append(names, parts)
	}
	return names, nil
}

// split divides tokens at the commas outside parentheses.
func split(tokens []token) (items [][]token) {
	depth, start := 0, 0
	for i, t := range tokens {
		if depth += nesting(t); depth == 0 && t.is(",") {
			items, start = append(items, tokens[start:i]), i+1
		}
	}
	return append(items, tokens[start:])
}

func dotted(tokens []token) (parts []string, ok bool) {
	for i, t := range tokens {
		if i%2 == 0 && !t.isName() || i%2 == 1 && !t.is(".") {
			return nil, false
		}
		if i%2 == 0 {
			parts = append(parts, t.text)
		}
	}
	return parts, len(tokens)%2 == 1
}

// Label returns the label under which the query returns a column that is named as it would be inside
// the query: "o.id" is "order_id" in SELECT o.id AS order_id. It fails if the label would be that of
// another table's column.
func (t Text) Label(column []string) (string, error) {
	last := column[len(column)-1]
	var other []string
	for _, item := range t.selected() {
		expression, label := item, item[len(item)-1]
		if _, plain := dotted(item); !plain {
			if expression = item[:len(item)-1]; len(expression) > 0 && expression[len(expression)-1].is("AS") {
				expression = expression[:len(expression)-1]
			}
		}
		parts, ok := dotted(expression)
		if !ok || !label.isName() {
			continue
		}
		shared := min(len(parts), len(column))
		if slices.EqualFunc(parts[len(parts)-shared:], column[len(column)-shared:], strings.EqualFold) {
			return label.text, nil
		}
		if strings.EqualFold(label.text, last) {
			other = parts
		}
	}
	if other != nil && len(column) > 1 {
		return "", fmt.Errorf("the query returns %s, not %s; select that too, under an alias", strings.Join(other, "."), strings.Join(column, "."))
	}
	return last, nil
}

// selected returns the items of the outermost select list.
func (t Text) selected() [][]token {
	depth, start, end := 0, -1, len(t.tokens)
	for i, k := range t.tokens {
		if depth += nesting(k); depth > 0 {
			continue
		}
		closesDistinctOn := k.is(")") && start >= 0 && start < len(t.tokens) && t.tokens[start].is("ON")
		if start < 0 && k.is("SELECT") || i == start && (k.is("DISTINCT") || k.is("ALL")) || closesDistinctOn {
			start = t.leadingLimitEnd(i + 1)
		} else if start >= 0 && k.is("FROM") && !t.tokens[i-1].is("DISTINCT") {
			end = i
			break
		}
	}
	if start < 0 || start > end {
		return nil
	}
	return slices.DeleteFunc(split(t.tokens[start:end]), func(item []token) bool { return len(item) == 0 })
}
