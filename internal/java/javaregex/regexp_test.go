package javaregex

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/tidemark/tidemark/internal/test/javatest"
)

var matchCases = []struct{ pattern, match, mismatch string }{
	{`db-.*`, "db-orders", "xdb-orders"}, {`a|ab`, "ab", "abc"}, {`.*`, "", "a\rb"}, {`(?s).+`, "a\nb", ""},
	{`(?!tmp_).*(?<!_old)`, "orders", "orders_old"}, {`(\w+)_\1`, "ab_ab", "ab_ac"}, {`(?<x>a)(b)\k<x>\2`, "abab", "abba"},
	{`(a)\11`, "aa1", "aa"}, {`\Qa.b[\E+`, "a.b[[", "axb["}, {`[\Q^]\E]\Q*`, "]*", "a*"}, {`\\Q.`, `\Qx`, "."},
	{`a*+b|a++a`, "aab", "aaa"}, {`(?:ab){1,2}+(?>c|cd)`, "ababc", "abcd"}, {`\p{Alpha}\p{Punct}\P{Digit}`, "a_x", "é_x"},
	{`\p{L}\p{IsGreek}\pN\p{gc=Lu}\p{sc=Latin}`, "éβ1Éa", "éb1Éa"}, {`\w\d\s`, "_1\v", "é1 "}, {`\h\v\R`, "\u00A0\n\r\n", "\n\n\n"},
	{`[a-z&&[^aeiou]]+`, "xyz", "xaz"}, {`[^a[bc]]`, "d", "b"}, {`[]a-]+`, "]-a", "b"}, {`[\w-.]+`, "a-b.c", "a/b"},
	{`[[:alpha:]]`, ":", "b"}, {`(?i)ORDERS_[a-c]é`, "orders_Bé", "orders_BÉ"}, {`(?iu)é`, "É", "e"}, {`(a(?i)b)c`, "aBc", "aBC"},
	{`(?i)[^a](?-i:b)(c)\1`, "xbcC", "Abcc"}, {"(?x) a b # note\n [c d] \\ ", "abd ", "ab  "}, {`^a$\n?`, "a\n", "a\n\n"},
	{`(?m)a$\r\n^b\Z`, "a\r\nb", "a\nb"}, {`(?d).\z`, "\r", "\n"}, {`\Aa\b.\Bb?`, "a-", "ab"},
	{`\x41\x{1F600}\u00e9\uD83D\uDE00\0101\cA\t\e\_`, "A😀é😀A\x01\t\x1B_", "A"}, {`a}]`, "a}]", "a"}, {`a{2,}?`, "aaa", "a"},
}

var replaceCases = []struct{ pattern, replacement, text, want string }{
	{`db-(.*)`, `$1_v1`, "db-orders", "orders_v1"}, {`(a)`, `$10\$\\\é`, "bab", `ba0$\éb`}, {`.*`, `x.$0`, "é😀", "x.é😀"},
	{`(?<db>\w+)\.(\w+)`, `$2.${db}.$1`, "a.b", "b.a.a"}, {`(x)?(.*?)`, `[$1$2]`, "ab", "[]ab"}, {`z`, `y`, "a", "a"},
	{`(a)(b)(c)(d)(e)(f)(g)(h)(i)(j)`, `$10$11`, "abcdefghij", "ja1"},
}

// invalid holds what Java refuses too, with a part of our message.
var invalid = map[string]string{
	`*`: "write .*", `a**`: "nothing to repeat", `(a`: ") is missing", `a)`: "closes nothing", `[a`: "] is missing", `[]`: "] is missing",
	`[z-a]`: "backwards", `a{2,1}`: "not a repetition", `a{,2}`: "not a repetition", `${x}`: "not a repetition", `a\`: "unfinished",
	`\y`: `\y`, `(?P<n>a)`: "(? must be followed", `(?<a_b>a)`: "group name", `(?<n>a)(?<n>b)`: "two groups", `\k<n>`: "no earlier group",
	`\xZZ`: "hexadecimal", `\08`: "octal", `[\b]`: `\b`, `(?#c)`: "(? must be followed", `\p{Nope}`: "Nope", `(?`: "(? must be followed",
}

func mustCompile(t *testing.T, pattern string) *Regexp {
	t.Helper()
	r, err := Compile(pattern)
	if err != nil {
		t.Fatalf("%s: %v", pattern, err)
	}
	return r
}

// answer gives our result in the form that Regex.java prints.
func answer(pattern, replacement, text string) string {
	r, err := Compile(pattern)
	if err != nil {
		return "error"
	}
	with, err := r.Replacement(replacement)
	if err == nil {
		if replaced, err := r.ReplaceFirst(text, with); err == nil {
			return fmt.Sprintf("%v %x", r.MatchWhole(text), replaced)
		}
	}
	return "error"
}

func TestPatternsHaveJavasMeaning(t *testing.T) {
	for _, c := range matchCases {
		if r := mustCompile(t, c.pattern); !r.MatchWhole(c.match) || r.MatchWhole(c.mismatch) {
			t.Errorf("%s should match %q and not %q", r, c.match, c.mismatch)
		}
	}
}

func TestReplacementsHaveJavasMeaning(t *testing.T) {
	for _, c := range replaceCases {
		if got := answer(c.pattern, c.replacement, c.text); !strings.HasSuffix(got, fmt.Sprintf(" %x", c.want)) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
	for _, bad := range []string{`$`, `$x`, `$2`, `${1}`, `${n`, `${topic}`, `a\`} {
		if _, err := mustCompile(t, `(?<n>a)`).Replacement(bad); err == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}

func TestRefusalsNameTheConstruct(t *testing.T) {
	unsupported := map[string]string{
		`\X`: `\X is not supported`, `\N{DIGIT ONE}`: `\N is not supported`, `(?U)\w`: "(?U) is not supported", `\b{g}`: `\b{g}`,
		`\p{InGreek}`: "InGreek", `\p{javaLowerCase}`: "javaLowerCase", `(a)\2`: `\2`, `[a&&]`: "&&", strings.Repeat("(", 200): "nesting",
	}
	for _, cases := range []map[string]string{invalid, unsupported} {
		for pattern, want := range cases {
			if _, err := Compile(pattern); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", pattern, err, want)
			}
		}
	}
}

func TestRunawayMatchIsStopped(t *testing.T) {
	r := mustCompile(t, `(a+)+b`)
	r.whole.MatchTimeout = time.Millisecond
	if _, err := r.Match(strings.Repeat("a", 80)); err == nil || !strings.Contains(err.Error(), "nested repetition") {
		t.Errorf("got %v", err)
	}
}

func TestResultsEqualTheJVMs(t *testing.T) {
	var cases [][3]string
	for _, c := range matchCases {
		cases = append(cases, [3]string{c.pattern, "<$0>", c.match}, [3]string{c.pattern, "<$0>", c.mismatch})
	}
	for _, c := range replaceCases {
		cases = append(cases, [3]string{c.pattern, c.replacement, c.text})
	}
	for pattern := range invalid {
		cases = append(cases, [3]string{pattern, "", ""})
	}
	random := rand.New(rand.NewPCG(5, 6))
	pick := func(words string) string { all := strings.Split(words, " "); return all[random.IntN(len(all))] }
	for range 3000 {
		pattern, text := pick("   (?i) (?m) (?s) (?md)"), ""
		for range 1 + random.IntN(4) {
			pattern += pick(`a b B . \w \W \s [ab] [^a] [a-c&&[^b]] \p{Upper} (a|ab) (?:b|\n) (?>a|ab) \Q.\E`) + pick("    * + ? *? +? *+ ?+ {2} {1,2}+") +
				pick(`          ^ $ \b \B \Z | (?=a) (?<!b)`)
		}
		for range random.IntN(6) {
			text += pick("a a b b A B c . _ \n \r")
		}
		cases = append(cases, [3]string{pattern, "<$0>", text})
	}
	questions := make([]string, len(cases))
	for i, c := range cases {
		questions[i] = fmt.Sprintf("%x,%x,%x", c[0], c[1], c[2])
	}
	for i, want := range javatest.Run(t, "testdata/Regex.java", questions) {
		if got := answer(cases[i][0], cases[i][1], cases[i][2]); got != want {
			t.Errorf("%q: got %s, want %s", cases[i], got, want)
		}
	}
}

func FuzzCompile(f *testing.F) {
	for _, c := range matchCases {
		f.Add(c.pattern)
	}
	for pattern := range invalid {
		f.Add(pattern)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if r, err := Compile(text); (r == nil) == (err == nil) {
			t.Fatalf("got %v, %v", r, err)
		}
		if utf8.ValidString(text) && !strings.Contains(text, `\E`) && !mustCompile(t, `\Q`+text+`\E`).MatchWhole(text) {
			t.Errorf("%q, quoted, does not match itself", text)
		}
	})
}
