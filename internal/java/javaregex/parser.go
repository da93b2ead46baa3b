package javaregex

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// end is what the parser reads past the last character, and after an error.
const end = -1

const (
	// maxDepth bounds the nesting of groups and classes, and so the parser's recursion.
	maxDepth = 100
	// maxSteps bounds a pattern's length with each repetition written out its least number of times. A match
	// keeps a note of every such step, even of one that takes no character.
	maxSteps = 200_000
	// maxNested bounds the steps that counts add within another repetition, which may take them for each character.
	maxNested = 2000
	// maxWork bounds the rewriting, in which one escape can stand for thousands of characters.
	maxWork = 8 << 20
	// plainAtom is the rewritten length of a single character, or more, which does not count as work.
	plainAtom = 32
)

// parser rewrites a Java pattern for regexp2. The first error empties rest, which ends every loop.
type parser struct {
	rest []rune
	err  error
	// flags holds the letters of the inline flags that are on.
	flags      string
	depth      int
	groups     int
	names      map[string]int
	referenced int
	// steps and work count towards maxSteps and maxWork.
	steps, work int64
	// counted is the part of steps that counts in braces have added.
	counted int64
}

// unquote replaces each \Q...\E with escaped characters.
func unquote(pattern string) []rune {
	var out strings.Builder
	for {
		at := strings.IndexByte(pattern, '\\')
		if at < 0 || at == len(pattern)-1 {
			return []rune(out.String() + pattern)
		}
		if pattern[at+1] != 'Q' {
			out.WriteString(pattern[:at+2])
			pattern = pattern[at+2:]
			continue
		}
		out.WriteString(pattern[:at])
		var quoted string
		quoted, pattern, _ = strings.Cut(pattern[at+2:], `\E`)
		for _, r := range quoted {
			fmt.Fprintf(&out, `\x{%X}`, r)
		}
	}
}

func isDigit(r rune) bool  { return r >= '0' && r <= '9' }
func isLetter(r rune) bool { return r|0x20 >= 'a' && r|0x20 <= 'z' }

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err, p.rest = fmt.Errorf(format, args...), nil
	}
}

func (p *parser) has(flag rune) bool { return strings.ContainsRune(p.flags, flag) }

// peek returns the next character that counts, skipping spaces and comments under (?x).
func (p *parser) peek() rune {
	for comment := false; len(p.rest) > 0; p.rest = p.rest[1:] {
		r := p.rest[0]
		comment = r == '#' || (comment && r != '\n' && r != '\r')
		if !p.has('x') || (!comment && !strings.ContainsRune(" \t\n\v\f\r", r)) {
			return r
		}
	}
	return end
}

func (p *parser) next() rune {
	p.peek()
	return p.raw()
}

// raw consumes one character, even a space under (?x).
func (p *parser) raw() rune {
	if len(p.rest) == 0 {
		return end
	}
	r := p.rest[0]
	p.rest = p.rest[1:]
	return r
}

func (p *parser) accept(text string) bool {
	if p.peek(); len(p.rest) < len(text) || string(p.rest[:len(text)]) != text {
		return false
	}
	p.rest = p.rest[len(text):]
	return true
}

// until consumes the text before closer, and closer.
func (p *parser) until(closer rune) string {
	at := slices.Index(p.rest, closer)
	if at < 0 {
		p.fail("a closing %c is missing", closer)
		return ""
	}
	text := string(p.rest[:at])
	p.rest = p.rest[at+1:]
	return text
}

func (p *parser) descend() {
	if p.depth++; p.depth > maxDepth {
		p.fail("nesting deeper than %d levels is not supported", maxDepth)
	}
}

func (p *parser) spend(work int) {
	if p.work += int64(work); p.work > maxWork {
		p.fail("it is too large once its classes are written out; use fewer classes such as \\p{L}")
	}
}

func (p *parser) pattern() string {
	out := p.alternatives()
	if p.peek() != end {
		p.fail(`a ) closes nothing; write \) for a literal one`)
	}
	if p.referenced > p.groups {
		p.fail(`\%d refers to a group that the pattern does not have`, p.referenced)
	}
	return out
}

func (p *parser) alternatives() string {
	var out strings.Builder
	for p.peek() != end && p.peek() != ')' {
		if p.accept("|") {
			out.WriteByte('|')
			continue
		}
		before, countedBefore := p.steps, p.counted
		p.steps++
		if atom := p.atom(); atom != "" {
			p.spend(max(len(atom)-plainAtom, 0))
			repeated, least := p.quantified(atom)
			out.WriteString(repeated)
			if repeated != atom && p.counted-countedBefore > maxNested {
				p.fail("it repeats a part that, with its own repetitions written out, is longer than the limit of %d; lower the counts in braces, or use * or +", maxNested)
			}
			added := (p.steps - before) * (max(least, 1) - 1)
			p.steps += added
			p.counted += added
		}
		if p.steps > maxSteps {
			p.steps = 0 // The groups around it would multiply it further.
			p.fail("with its repetitions written out it is longer than the limit of %d; lower the counts in braces, or use * or +", maxSteps)
		}
	}
	return out.String()
}

// atom returns text that a quantifier may follow, or "" for a change of flags.
func (p *parser) atom() string {
	switch r := p.next(); r {
	case '(':
		return p.group()
	case '[':
		return p.class().String()
	case '\\':
		return p.escape()
	case '.':
		if p.has('s') {
			return set{}.complement().String()
		}
		return p.lineEnds().complement().String()
	case '^':
		if p.has('m') {
			return `(?:(?:\A|(?<=` + p.lineEnds().String() + `)` + p.notWithinCRLF() + `)(?!\z))`
		}
		return `(?:\A)`
	case '$':
		if p.has('m') {
			return `(?:\z|(?=` + p.lineEnds().String() + `)` + p.notWithinCRLF() + `)`
		}
		return p.lastLineEnd()
	case '*', '+', '?', '{':
		p.fail(`%c has nothing to repeat; write .* for any text, or \%c for a literal one`, r, r)
		return ""
	default:
		return p.fold(set{{r, r}}).String()
	}
}

func (p *parser) lineEnds() set {
	if p.has('d') {
		return spans("\n\n")
	}
	return spans("\n\n\r\r\u0085\u0085\u2028\u2029")
}

func (p *parser) notWithinCRLF() string {
	if p.has('d') {
		return ""
	}
	return `(?!(?<=\r)\n)`
}

func (p *parser) lastLineEnd() string {
	if p.has('d') {
		return `(?=\n?\z)`
	}
	return `(?:(?=(?:\r\n|` + p.lineEnds().String() + `)?\z)` + p.notWithinCRLF() + `)`
}

// quantified adds any quantifier to an atom. least is the first number in its braces, or 0.
func (p *parser) quantified(atom string) (text string, least int64) {
	switch p.peek() {
	case '*', '+', '?':
		atom += string(p.next())
	case '{':
		p.next()
		text, least = p.counts()
		atom += text
	default:
		return atom, 0
	}
	switch {
	case p.accept("?"):
		return atom + "?", least
	case p.accept("+"):
		return "(?>" + atom + ")", least
	}
	return atom, least
}

func (p *parser) counts() (string, int64) {
	text := p.until('}')
	from, to, _ := strings.Cut(text, ",")
	least, err := strconv.ParseUint(from, 10, 31)
	most := least
	if err == nil && to != "" {
		most, err = strconv.ParseUint(to, 10, 31)
	}
	if err != nil || most < least {
		p.fail(`{%s} is not a repetition such as {2}, {2,} or {2,5}; write \{ for a literal brace`, text)
	}
	return "{" + text + "}", int64(least)
}

func (p *parser) group() string {
	outer, opener := p.flags, "("
	if p.accept("?") {
		if opener = p.specialGroup(); opener == "" {
			return ""
		}
	}
	if opener == "(" {
		p.groups++
	}
	p.descend()
	inner := p.alternatives()
	if !p.accept(")") {
		p.fail("a closing ) is missing")
	}
	p.flags = outer
	p.depth--
	return opener + inner + ")"
}

// specialGroup reads what follows "(?" and returns the group's opener, or "" if it only sets flags.
func (p *parser) specialGroup() string {
	for _, kind := range []string{"=", "!", ">", "<=", "<!"} {
		if p.accept(kind) {
			return "(?" + kind
		}
	}
	if p.accept("<") {
		// Names are kept from regexp2, which would number named groups after all the others.
		name := p.until('>')
		if name == "" || isDigit(rune(name[0])) || strings.ContainsFunc(name, func(r rune) bool { return !isLetter(r) && !isDigit(r) }) {
			p.fail("the group name %q must be a letter followed by letters and digits", name)
		} else if p.names[name] != 0 {
			p.fail("two groups are named %s", name)
		}
		p.names[name] = p.groups + 1
		return "("
	}
	for on := true; ; {
		switch r := p.next(); {
		case r == ')':
			return ""
		case r == ':':
			return "(?:"
		case r == '-' && on:
			on = false
		case r == 'U' || r == 'c':
			p.fail("the flag (?%c) is not supported", r)
		case !strings.ContainsRune("idmsux", r):
			p.fail("(? must be followed by flags, <name>, or one of : = ! > <= <!")
			return ""
		case on:
			p.flags += string(r)
		default:
			p.flags = strings.ReplaceAll(p.flags, string(r), "")
		}
	}
}

// escape reads what follows a backslash outside a class.
func (p *parser) escape() string {
	const word = `[\p{L}\p{Nd}_]`
	switch r := p.raw(); {
	case r == 'A' || r == 'G' || r == 'z':
		return `(?:\` + string(r) + `)`
	case r == 'Z':
		return p.lastLineEnd()
	case r == 'b' && p.accept("{g}"):
		p.fail(`\b{g} is not supported`)
		return ""
	case r == 'b':
		return `(?:(?<=` + word + `)(?!` + word + `)|(?<!` + word + `)(?=` + word + `))`
	case r == 'B':
		return `(?:(?<=` + word + `)(?=` + word + `)|(?<!` + word + `)(?!` + word + `))`
	case r == 'R':
		return `(?:\r\n|` + shorthand('v').String() + `)`
	case r == 'k' && p.accept("<"):
		name := p.until('>')
		if p.names[name] == 0 {
			p.fail("no earlier group is named %q", name)
		}
		return p.backReference(p.names[name])
	case r >= '1' && r <= '9':
		group := int(r - '0')
		for isDigit(p.peek()) && group*10+int(p.peek()-'0') <= p.groups {
			group = group*10 + int(p.next()-'0')
		}
		return p.backReference(group)
	default:
		if s, ok := p.namedSet(r); ok {
			return s.String()
		}
		r = p.character(r)
		return p.fold(set{{r, r}}).String()
	}
}

func (p *parser) backReference(group int) string {
	if p.referenced = max(p.referenced, group); p.has('i') {
		return fmt.Sprintf(`(?i:\k<%d>)`, group)
	}
	return fmt.Sprintf(`\k<%d>`, group)
}

// character reads the rest of an escape that starts with r and stands for one character.
func (p *parser) character(r rune) rune {
	if at := strings.IndexRune("tnrfae", r); at >= 0 {
		return rune("\t\n\r\f\a\x1B"[at])
	}
	switch {
	case r == end || (r == 'c' && len(p.rest) == 0):
		p.fail("it ends with an unfinished escape")
	case r == 'c':
		return p.raw() ^ 0x40
	case r == '0':
		return p.octal()
	case r == 'x' && p.accept("{"):
		return p.codePoint(p.until('}'))
	case r == 'x':
		return p.hex(2)
	case r == 'u':
		return p.utf16()
	case r == 'X' || r == 'N':
		p.fail(`\%c is not supported`, r)
	case isLetter(r) || isDigit(r):
		p.fail(`\%c has no meaning here`, r)
	default:
		return r
	}
	return 0
}

func (p *parser) octal() rune {
	var r rune
	digits := 0
	for ; digits < 3 && r < 0o40 && p.peek() >= '0' && p.peek() <= '7'; digits++ {
		r = r*8 + p.next() - '0'
	}
	if digits == 0 {
		p.fail(`\0 must be followed by octal digits`)
	}
	return r
}

func (p *parser) hex(digits int) rune {
	text := make([]rune, digits)
	for i := range text {
		text[i] = p.raw()
	}
	return p.codePoint(string(text))
}

func (p *parser) utf16() rune {
	r := p.hex(4)
	if before := p.rest; utf16.IsSurrogate(r) && p.accept(`\u`) {
		if pair := utf16.DecodeRune(r, p.hex(4)); pair != unicode.ReplacementChar || p.err != nil {
			return pair
		}
		p.rest = before
	}
	return r
}

func (p *parser) codePoint(text string) rune {
	n, err := strconv.ParseUint(text, 16, 21)
	if err != nil || n > unicode.MaxRune {
		p.fail("%q is not the hexadecimal code of a character", text)
		return 0
	}
	return rune(n)
}
