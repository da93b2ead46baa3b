package javaregex

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

func TestAPatternThatWouldTakeMuchMemoryIsRefused(t *testing.T) {
	for _, pattern := range []string{
		`(|x){2000000000}y`, `(|x){2000000000,}?y`, `(?=x){2000000000}`, `(?:(|x){90000}.)*y`, `(((|x){2000}){2000}){2000}y`, strings.Repeat(`(|x){50000}`, 100),
		strings.Repeat("(", 90) + "x" + strings.Repeat("){2000000000}", 90),
		strings.Repeat(`\p{L}`, 100_000), "(?iu)[" + strings.Repeat(`\p{L}`, 100_000) + "]", "[" + strings.Repeat(`\p{L}`, 100_000) + "]",
	} {
		if _, err := Compile(pattern); err == nil || !strings.Contains(err.Error(), "written out") {
			t.Errorf("%.40s: got %v", pattern, err)
		}
	}
}

func TestWhatIsWithinTheLimitsTakesLittleMemory(t *testing.T) {
	var tables []string
	for i := range 5000 {
		tables = append(tables, fmt.Sprintf(`shop\.orders_%04d`, i))
	}
	if !mustCompile(t, strings.Join(tables, "|")).MatchWhole("shop.orders_4999") {
		t.Error("a long list of names does not match")
	}
	for _, pattern := range []string{`(|x){90000}y`, `(|x){1,2000000000}y`, `(|x){1,2000000000}?y`, `(x*?){0,2000000000}?y`, `((|x){2,}?)*y`, `(?:(?=(x*))){0,2000000000}y`} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		matched := mustCompile(t, pattern).MatchWhole("xxxx")
		runtime.ReadMemStats(&after)
		if taken := after.TotalAlloc - before.TotalAlloc; matched || taken > 64<<20 {
			t.Errorf("%s: matched %t, and took %d bytes", pattern, matched, taken)
		}
	}
}

func TestThePatternsOfAListShareTheLimit(t *testing.T) {
	var names, classes List
	for i := range 2000 {
		if _, err := names.Compile(fmt.Sprintf(`shop\.orders_%d.*`, i)); err != nil {
			t.Fatal(err)
		}
	}
	// A pattern that is refused for another reason has still been worked on.
	_, _ = classes.Compile(strings.Repeat(`\p{L}`, 700) + ")")
	if _, err := classes.Compile(strings.Repeat(`\p{L}`, 700)); !strings.Contains(fmt.Sprint(err), "too large") {
		t.Errorf("got %v", err)
	}
}
