// Package javaregex runs regular expressions written for java.util.regex.
//
// A pattern is rewritten for regexp2, whose own dialect is .NET's. Every class, anchor and flag is
// spelled out in the rewriting, because the dialects give most of them slightly different meanings.
package javaregex

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dlclark/regexp2"
	"github.com/dlclark/regexp2/syntax"
)

// timeout bounds one match, since backtracking can take exponential time.
const timeout = time.Second

// Regexp is a compiled pattern. It is safe for concurrent use.
type Regexp struct {
	pattern         string
	whole, anywhere *regexp2.Regexp
	groups          int
	names           map[string]int
}

// Compile parses a pattern. A construct that cannot be honoured is an error that names it.
func Compile(pattern string) (*Regexp, error) { return new(List).Compile(pattern) }

// List compiles the patterns of one setting, which share the limit on their size. The zero value is ready.
type List struct{ work int64 }

// Compile is the package's Compile, for one more pattern of the list.
func (l *List) Compile(pattern string) (*Regexp, error) {
	p := parser{rest: unquote(pattern), names: map[string]int{}, work: l.work}
	if p.spend(0); p.err != nil {
		return nil, errors.New("the patterns before this one are too large already")
	}
	rewritten := p.pattern()
	l.work = p.work
	if p.err != nil {
		return nil, fmt.Errorf("not a usable regular expression: %w", p.err)
	}
	r := &Regexp{pattern: pattern, groups: p.groups, names: p.names}
	var err error
	if r.anywhere, err = regexp2.Compile(rewritten, regexp2.None); err == nil {
		r.whole, err = regexp2.Compile(`\A(?:`+rewritten+`)\z`, regexp2.None)
	}
	if refusal, ok := errors.AsType[*syntax.Error](err); ok {
		refusal.Expr = pattern // The user never saw the rewritten one.
	}
	if err != nil {
		return nil, err
	}
	r.whole.MatchTimeout, r.anywhere.MatchTimeout = timeout, timeout
	return r, nil
}

// String returns the pattern as it was given.
func (r *Regexp) String() string { return r.pattern }

// Match reports whether all of s matches. It fails if that takes too long to decide.
func (r *Regexp) Match(s string) (bool, error) {
	matched, err := r.whole.MatchString(s)
	if err != nil {
		return false, r.tooSlow(s)
	}
	return matched, nil
}

// MatchWhole is Match with a time-out counted as no match.
func (r *Regexp) MatchWhole(s string) bool {
	matched, err := r.Match(s)
	return matched && err == nil
}

func (r *Regexp) tooSlow(s string) error {
	return fmt.Errorf("matching %q against %s took more than %v; remove nested repetition from the pattern", s, r.pattern, timeout)
}

// Replacement is a parsed replacement text, tied to the Regexp that parsed it.
type Replacement []piece

// piece is literal text, or a group if group is not negative.
type piece struct {
	text  string
	group int
}

// Replacement parses Java's replacement syntax: $1, ${name}, and backslash before a literal.
func (r *Regexp) Replacement(text string) (Replacement, error) {
	var pieces Replacement
	for text != "" {
		next := piece{group: -1}
		switch at := strings.IndexAny(text, `\$`); {
		case at < 0:
			next.text, text = text, ""
		case at > 0:
			next.text, text = text[:at], text[at:]
		case text == `\`:
			return nil, errors.New(`ends with a lone backslash; write \\ for a literal one`)
		case text[0] == '\\':
			next.text, text = text[1:2], text[2:]
		default:
			var err error
			if next.group, text, err = r.reference(text[1:]); err != nil {
				return nil, err
			}
		}
		pieces = append(pieces, next)
	}
	return pieces, nil
}

// reference reads what follows a dollar sign. Digits count for as long as they name a group.
func (r *Regexp) reference(text string) (group int, rest string, err error) {
	if inner, braced := strings.CutPrefix(text, "{"); braced {
		name, rest, closed := strings.Cut(inner, "}")
		if group, known := r.names[name]; known && closed {
			return group, rest, nil
		}
		return 0, "", fmt.Errorf("the pattern has no group named %q; write $1 for a numbered group, ${name} for (?<name>...)", name)
	}
	if text == "" || !isDigit(rune(text[0])) {
		return 0, "", errors.New(`$ must be followed by a group number or {name}; write \$ for a literal one`)
	}
	if group = int(text[0] - '0'); group > r.groups {
		return 0, "", fmt.Errorf("refers to group %d, but the pattern has %d", group, r.groups)
	}
	for text = text[1:]; text != "" && isDigit(rune(text[0])) && group*10+int(text[0]-'0') <= r.groups; text = text[1:] {
		group = group*10 + int(text[0]-'0')
	}
	return group, text, nil
}

// ReplaceFirst replaces the leftmost match in s, if there is one.
func (r *Regexp) ReplaceFirst(s string, with Replacement) (string, error) {
	runes := []rune(s)
	m, err := r.anywhere.FindRunesMatch(runes)
	if err != nil {
		return "", r.tooSlow(s)
	}
	if m == nil {
		return s, nil
	}
	var out strings.Builder
	out.WriteString(string(runes[:m.Index]))
	for _, p := range with {
		if out.WriteString(p.text); p.group >= 0 {
			out.WriteString(m.GroupByNumber(p.group).String())
		}
	}
	out.WriteString(string(runes[m.Index+m.Length:]))
	return out.String(), nil
}
