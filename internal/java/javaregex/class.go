package javaregex

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

type span struct{ low, high rune }

// set holds characters as ordered spans that neither overlap nor touch.
type set []span

// spans builds a set from pairs of first and last characters.
func spans(pairs string) set {
	var s set
	for pair := range slices.Chunk([]rune(pairs), 2) {
		s = append(s, span{pair[0], pair[1]})
	}
	return s.union(nil)
}

func tableSet(table *unicode.RangeTable) set {
	var s set
	add := func(low, high, stride rune) {
		if stride == 1 {
			s = append(s, span{low, high})
			return
		}
		for r := low; r <= high; r += stride {
			s = append(s, span{r, r})
		}
	}
	for _, r := range table.R16 {
		add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
	}
	for _, r := range table.R32 {
		add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
	}
	return s.union(nil)
}

func (s set) union(other set) set {
	all := slices.Concat(s, other)
	slices.SortFunc(all, func(a, b span) int { return cmp.Compare(a.low, b.low) })
	merged := all[:0]
	for _, next := range all {
		if last := len(merged) - 1; last >= 0 && next.low <= merged[last].high+1 {
			merged[last].high = max(merged[last].high, next.high)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}

func (s set) complement() set {
	var gaps set
	var low rune
	for _, next := range s {
		if next.low > low {
			gaps = append(gaps, span{low, next.low - 1})
		}
		low = next.high + 1
	}
	if low <= unicode.MaxRune {
		gaps = append(gaps, span{low, unicode.MaxRune})
	}
	return gaps
}

func (s set) intersection(other set) set {
	return s.complement().union(other.complement()).complement()
}

// String returns the set as a class for regexp2.
func (s set) String() string {
	if len(s) == 0 {
		return "(?!)"
	}
	text := []byte{'['}
	for _, next := range s {
		text = fmt.Appendf(text, `\x{%X}-\x{%X}`, next.low, next.high)
	}
	return string(text) + "]"
}

// fold adds the other cases of s under (?i), which covers only ASCII unless (?u) is on too.
func (p *parser) fold(s set) set {
	if !p.has('i') {
		return s
	}
	limit := rune(unicode.MaxASCII)
	if p.has('u') {
		limit = rune(unicode.CaseRanges[len(unicode.CaseRanges)-1].Hi)
	}
	var more set
	for _, next := range s {
		p.spend(int(max(min(next.high, limit)-next.low, 0)) / 4)
		for r := next.low; r <= min(next.high, limit); r++ {
			for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
				if other <= limit {
					more = append(more, span{other, other})
				}
			}
		}
	}
	return s.union(more)
}

// class reads what follows "[". Negation covers the whole class, and && binds least tightly.
func (p *parser) class() set {
	p.descend()
	negated := p.accept("^")
	result := p.members(true)
	for p.accept("&&") {
		result = result.intersection(p.members(false))
	}
	if !p.accept("]") {
		p.fail("a closing ] is missing")
	}
	if p.depth--; negated {
		return result.complement()
	}
	return result
}

// members reads up to "]" or "&&". At the start of a class, "]" is a member.
func (p *parser) members(start bool) set {
	var s set
	count := 0
	for ; p.peek() != end && (p.peek() != ']' || (start && count == 0)); count++ {
		if len(p.rest) > 1 && p.rest[0] == '&' && p.rest[1] == '&' {
			break
		}
		s = s.union(p.member())
		p.spend(2 * len(s))
	}
	if count == 0 && p.peek() != end {
		p.fail("&& with nothing on one side is not supported")
	}
	return s
}

func (p *parser) member() set {
	low := p.next()
	switch low {
	case '[':
		return p.class()
	case '\\':
		low = p.raw()
		if s, ok := p.namedSet(low); ok {
			return s
		}
		low = p.character(low)
	}
	high := low
	if p.peek() == '-' && len(p.rest) > 1 && p.rest[1] != ']' && p.rest[1] != '[' {
		p.next()
		if high = p.next(); high == '\\' {
			high = p.character(p.raw())
		}
		if high < low {
			p.fail("the range %c-%c runs backwards", low, high)
			return nil
		}
	}
	return p.fold(set{{low, high}})
}

// namedSet reads the rest of an escape that starts with r, if it stands for a set.
func (p *parser) namedSet(r rune) (s set, ok bool) {
	if !strings.ContainsRune("dDsSwWhHvVpP", r) {
		return nil, false
	}
	switch lower := unicode.ToLower(r); {
	case lower != 'p':
		s = shorthand(lower)
	case p.accept("{"):
		s = p.property(p.until('}'))
	default:
		s = p.property(string(p.raw()))
	}
	if unicode.IsUpper(r) {
		return s.complement(), true
	}
	return s, true
}

func shorthand(letter rune) set {
	return spans(map[rune]string{
		'd': "09", 's': "\t\r  ", 'w': "09AZaz__", 'v': "\n\r\u0085\u0085\u2028\u2029",
		'h': "\t\t  \u00A0\u00A0\u1680\u1680\u180E\u180E\u2000\u200A\u202F\u202F\u205F\u205F\u3000\u3000",
	}[letter])
}

func (p *parser) property(name string) set {
	posix := map[string]string{
		"Lower": "az", "Upper": "AZ", "ASCII": "\x00\x7F", "Alpha": "AZaz", "Digit": "09", "Alnum": "09AZaz",
		"Punct": "!/:@[`{~", "Graph": "!~", "Print": " ~", "Blank": "\t\t  ", "Cntrl": "\x00\x1F\x7F\x7F",
		"XDigit": "09AFaf", "Space": "\t\r  ",
	}
	if pairs, ok := posix[name]; ok {
		if p.has('i') && (name == "Lower" || name == "Upper") {
			pairs = posix["Alpha"]
		}
		return spans(pairs)
	}
	category, script := name, ""
	if rest, ok := strings.CutPrefix(name, "Is"); ok {
		category, script = rest, rest
	}
	switch key, value, _ := strings.Cut(name, "="); key {
	case "gc", "general_category":
		category = value
	case "sc", "script":
		script = value
	}
	if p.has('i') && (category == "Lu" || category == "Ll" || category == "Lt") {
		category = "LC"
	}
	if table := unicode.Categories[category]; table != nil {
		return tableSet(table)
	}
	for known, table := range unicode.Scripts {
		if strings.EqualFold(known, script) {
			return tableSet(table)
		}
	}
	p.fail(`\p{%s} is not supported; use a POSIX class such as \p{Alpha}, a category such as \p{Lu}, or a script such as \p{IsGreek}`, name)
	return nil
}
