package sqltext

import (
	"slices"
	"strconv"
	"strings"
)

// Cut says what a query's own LIMIT, FETCH FIRST or OFFSET does to an incremental feed, whose
// conditions apply to the rows that the query has let through.
type Cut int

// The cuts, from the mildest.
const (
	// Uncut is for a query without such a clause, or with one that only picks a value for each row.
	Uncut Cut = iota
	// Chooses is for a clause that may be meant to choose rows, such as the ten largest.
	Chooses
	// Ends is for a clause that keeps the first rows, so that later ones never show.
	Ends
)

// block is a query or a subquery that has a limiting clause.
type block struct {
	// tokens[from:to] is that clause, and order the first term of the ORDER BY.
	from, to int
	order    []token
	// outermost is set if the block's rows are the result.
	outermost bool
	// limited is set if the clause has a count, single if that is 1, and skips if it has an offset.
	limited, single, skips bool
}

// Unlimit returns the query without a LIMIT that can only be meant as the size of a batch: one that
// ends the query, has no offset, and follows no order but that of a cursor column. It reports whether
// there was one.
func (t Text) Unlimit(cursor []string) (Text, bool) {
	for _, b := range t.blocks() {
		if !b.outermost || !b.limited || b.skips || b.order != nil && !t.ascendsBy(b.order, cursor) {
			continue
		}
		return t.without(b), true
	}
	return t, false
}

// WithoutLimits returns the SQL without its limiting clauses, or "" if it has none. A subquery that is
// limited to one row looks a value up, and keeps its clause.
func (t Text) WithoutLimits() (sql string) {
	// From the last clause to the first, so that the positions of those to come stay true.
	for _, b := range slices.Backward(t.blocks()) {
		if looksUp := b.single && !b.outermost; !looksUp && (b.limited || b.skips) {
			t = t.without(b)
			sql = t.SQL
		}
	}
	return sql
}

// without returns the text without a block's limiting clause.
func (t Text) without(b block) Text {
	start, end := t.tokens[b.from-1].end, t.tokens[b.to-1].end
	rest := slices.Clone(t.tokens[b.to:])
	for i := range rest {
		rest[i].end -= end - start
	}
	return Text{t.SQL[:start] + t.SQL[end:], slices.Concat(t.tokens[:b.from], rest), t.foreign}
}

// Cut returns the worst that the query's limiting clauses do.
func (t Text) Cut(cursor []string) (cut Cut) {
	for _, b := range t.blocks() {
		keepsFirst := b.order == nil || t.ascendsBy(b.order, cursor)
		switch {
		case b.single && !b.outermost && b.order == nil: // It reads a table of one row.
		case b.limited && keepsFirst && (b.outermost || !b.single):
			cut = Ends
		case b.limited || b.skips:
			cut = max(cut, Chooses)
		}
	}
	if t.foreign && slices.ContainsFunc(t.tokens, func(k token) bool { return k.is("ROWNUM") }) {
		cut = max(cut, Chooses)
	}
	return cut
}

// ascendsBy reports whether a term of an ORDER BY is one of some columns, in rising order.
func (t Text) ascendsBy(term []token, columns []string) bool {
	if n := len(term); n > 2 && term[n-2].is("NULLS") {
		term = term[:n-2]
	}
	if n := len(term); n > 1 && term[n-1].is("ASC") {
		term = term[:n-1]
	}
	parts, ok := dotted(t.byPosition(term))
	if !ok {
		return false
	}
	label, err := t.Label(parts)
	return err == nil && slices.ContainsFunc(columns, func(column string) bool {
		wanted, err := t.Label(strings.Split(strings.NewReplacer("`", "", `"`, "").Replace(column), "."))
		return err == nil && strings.EqualFold(wanted, label)
	})
}

// byPosition turns the 2 of ORDER BY 2 into the label of that item.
func (t Text) byPosition(term []token) []token {
	items := t.selected()
	if len(term) != 1 || term[0].kind != word {
		return term
	}
	if n, err := strconv.Atoi(term[0].text); err == nil && 1 <= n && n <= len(items) {
		return items[n-1][len(items[n-1])-1:]
	}
	return term
}

// blocks lists the limited blocks that give the query its rows.
func (t Text) blocks() []block {
	blocks := t.findBlocks(0, len(t.tokens), true)
	slices.SortFunc(blocks, func(a, b block) int { return a.from - b.from })
	return blocks
}

// findBlocks searches tokens[from:to].
func (t Text) findBlocks(from, to int, outermost bool) (blocks []block) {
	own := block{from: -1, to: to, outermost: outermost}
	var leading []block
	inFrom, combined := false, false
	for i := from; i < to && own.from < 0; i++ {
		switch k := t.tokens[i]; {
		case k.is("("):
			end := t.closer(i)
			if i == from || givesRows(t.tokens[i-1], inFrom) {
				blocks = append(blocks, t.findBlocks(i+1, end, outermost && t.wraps(from, i, end, to))...)
			}
			i = end
		case k.is("FROM") || k.is("JOIN"):
			inFrom = true
		case k.is("SELECT"):
			inFrom, leading = false, append(leading, t.leadingLimit(i)...)
		case k.isAny("UNION", "EXCEPT", "INTERSECT", "MINUS"):
			combined = true
		case k.isAny("WHERE", "GROUP", "HAVING", "WINDOW"):
			inFrom = false
		case k.is("ORDER") && i+2 < to:
			inFrom, own.order = false, t.tokens[i+2:to]
		case i > from && t.beginsLimit(i, to):
			own.from = i
		}
	}
	for _, b := range leading {
		b.outermost = outermost && !combined
		if own.order != nil && !combined {
			b.order = split(own.order)[0]
		}
		blocks = append(blocks, b)
	}
	if own.from < 0 {
		return blocks
	}
	if own.order != nil {
		own.order = split(own.order[:max(len(own.order)-(to-own.from), 0)])[0]
	}
	own.readClause(t.tokens[own.from:to])
	return append(blocks, own)
}

// givesRows reports whether the parentheses after a token hold a table, rather than a value. A lateral
// subquery, like a value, is limited anew for each row.
func givesRows(before token, inFrom bool) bool {
	return before.isAny("FROM", "JOIN", "AS", "MATERIALIZED", "IN", "UNION", "EXCEPT", "INTERSECT", "ALL", "DISTINCT") ||
		inFrom && before.is(",")
}

// wraps reports whether tokens[from:to] does nothing but pass on the rows of the parentheses at open:end.
func (t Text) wraps(from, open, end, to int) bool {
	before, after := t.tokens[from:open], t.tokens[end+1:to]
	if len(before) == 0 {
		return len(after) == 0
	}
	if len(after) == 2 && after[0].is("AS") {
		after = after[1:]
	}
	selectsAll := len(before) == 3 && before[0].is("SELECT") && before[1].is("*") && before[2].is("FROM")
	return selectsAll && len(after) <= 1
}

// closer returns the index of the parenthesis that closes the one at open.
func (t Text) closer(open int) int {
	for i, depth := open, 0; ; i++ {
		if depth += nesting(t.tokens[i]); depth == 0 {
			return i
		}
	}
}

// beginsLimit reports whether a limiting clause begins at a token. The words can be names too.
func (t Text) beginsLimit(i, to int) bool {
	if i+1 == to || t.tokens[i-1].is(".") || t.tokens[i-1].is("AS") {
		return false
	}
	switch k, next := t.tokens[i], t.tokens[i+1]; {
	case k.is("FETCH"):
		return next.isAny("FIRST", "NEXT")
	case k.is("OFFSET"):
		return isNumber(next) || next.is("(")
	case k.is("ROWS"): // Firebird's.
		return t.foreign && isNumber(next)
	default:
		return k.is("LIMIT")
	}
}

// readClause reads LIMIT n, LIMIT m, n, OFFSET m and FETCH FIRST n ROWS, in any order.
func (b *block) readClause(clause []token) {
	for i := 0; i+1 < len(clause); i++ {
		count := clause[i+1]
		switch k := clause[i]; {
		case k.is("OFFSET"):
			b.skips = b.skips || !count.is("0")
			continue
		case k.is("LIMIT") && i+3 < len(clause) && clause[i+2].is(","):
			b.skips, count = b.skips || !count.is("0"), clause[i+3]
		case k.is("ROWS") && i == 0:
			b.skips = len(clause) > 2 // ROWS m TO n
		case !k.isAny("LIMIT", "FIRST", "NEXT"):
			continue
		}
		// MySQL's way to say "no limit" is a number of 19 or 20 digits, and SQLite's a negative one.
		const endless = 19
		b.limited = !count.isAny("ALL", "NULL", "-") && len(count.text) < endless
		b.single = count.isAny("1", "ROW", "ROWS")
	}
}

func isNumber(t token) bool { return t.kind == word && '0' <= t.text[0] && t.text[0] <= '9' }

func (t token) isAny(texts ...string) bool { return slices.ContainsFunc(texts, t.is) }
