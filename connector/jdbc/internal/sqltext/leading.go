package sqltext

// leadingLimit returns the block of a limit that follows the SELECT at a token, if one does.
func (t Text) leadingLimit(selectAt int) []block {
	from := selectAt + 1
	if from < len(t.tokens) && t.tokens[from].isAny("DISTINCT", "ALL") {
		from++
	}
	b := block{from: from, to: t.leadingLimitEnd(from)}
	if b.to == from {
		return nil
	}
	for _, k := range t.tokens[from:b.to] {
		switch {
		case k.isAny("TOP", "FIRST"):
			b.limited = true
		case k.is("SKIP"):
			b.skips = true
		case k.is("PERCENT"): // It keeps either all rows, or a share that grows with the table.
			b.limited, b.skips = false, !t.tokens[from+1].is("100")
		}
	}
	count := t.tokens[from+1]
	if count.is("(") {
		count = t.tokens[from+2]
	}
	b.single = b.limited && count.is("1")
	return []block{b}
}

// leadingLimitEnd returns where a select list begins, given where TOP n or Firebird's FIRST n SKIP m may.
func (t Text) leadingLimitEnd(at int) int {
	for t.foreign && at+2 < len(t.tokens) {
		switch k, next := t.tokens[at], t.tokens[at+1]; {
		case k.isAny("TOP", "FIRST", "SKIP") && isNumber(next), k.is("WITH") && next.is("TIES"):
			at += 2
		case k.is("TOP") && next.is("("):
			at = t.closer(at+1) + 1
		case k.is("PERCENT") && (isNumber(t.tokens[at-1]) || t.tokens[at-1].is(")")):
			at++
		default:
			return at
		}
	}
	return at
}
