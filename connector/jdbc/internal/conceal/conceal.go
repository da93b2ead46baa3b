// Package conceal keeps the values of some columns out of all that is sent, stored or shown. An excluded
// column is not selected. A masked or hashed one is changed as it comes from the driver, so nothing further
// on has its values.
package conceal

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/zeebo/xxh3"
	"golang.org/x/text/unicode/norm"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/java/javaregex"
)

// Treatment is what becomes of a column. Its text is stored.
type Treatment string

// The treatments. Any other column is sent as it is.
const (
	Excluded Treatment = "excluded"
	Masked   Treatment = "masked"
	Hashed   Treatment = "hashed"
)

// Rule gives a treatment to the columns whose qualified names match a pattern. Setting is the one that lists it.
type Rule struct {
	Setting   string
	Pattern   *javaregex.Regexp
	Treatment Treatment
}

// matches tries both spellings of an accent, since editors differ in them.
func (r Rule) matches(table, column string) (bool, error) {
	name := table + "." + column
	for _, spelling := range slices.Compact([]string{name, norm.NFC.String(name), norm.NFD.String(name)}) {
		if ok, err := r.Pattern.Match(spelling); ok || err != nil {
			return ok, err
		}
	}
	return false, nil
}

// Applies reports whether the rule matches one of some columns of a table.
func (r Rule) Applies(table string, columns []dialect.Declared) (bool, error) {
	for _, c := range columns {
		if ok, err := r.matches(table, c.Name); ok || err != nil {
			return ok, err
		}
	}
	return false, nil
}

var word = regexp.MustCompile(`[\pL\pN_$]+`)

// MayApply reports whether the rule could be meant for a column of a table that the account cannot see.
func (r Rule) MayApply(table string) bool {
	return r.Treatment == Excluded && slices.ContainsFunc(word.FindAllString(r.Pattern.String(), -1), func(column string) bool {
		ok, _ := r.matches(table, column) // Applies has reported a pattern that is too slow.
		return ok
	})
}

// Lists is a connector's rules, of which the first that matches a column counts.
type Lists struct {
	Rules []Rule
	// Salt is the key of the hashes.
	Salt string
}

// Given reports whether there is any rule.
func (l Lists) Given() bool { return len(l.Rules) > 0 }

// Signature changes with the rules.
func (l Lists) Signature() (sum uint64) {
	for _, r := range l.Rules {
		sum += xxh3.HashString(r.Setting + "=" + r.Pattern.String())
	}
	return sum
}

// SaltMark changes with the salt, and tells no more of it than any hashed value does.
func (l Lists) SaltMark() string {
	if l.Salt == "" {
		return ""
	}
	return string(newHasher(l.Salt).appendHash(nil, []byte("tidemark"))[:16])
}

// RuleFor returns the rule of a column, which is zero if it has none.
func (l Lists) RuleFor(table, column string) (Rule, error) {
	for _, r := range l.Rules {
		if ok, err := r.matches(table, column); err != nil {
			return r, fmt.Errorf("%s: %w", r.Setting, err)
		} else if ok {
			return r, nil
		}
	}
	return Rule{}, nil
}

// Plan is the lists as they apply to one table. The zero Plan conceals nothing.
type Plan struct {
	// Treatments holds those of the columns that have one, and Selected the columns that are read.
	Treatments map[string]Treatment
	Selected   []string
	salt       string
}

// ErrAllExcluded is wrapped by the error for a table of which the lists leave no column.
var ErrAllExcluded = errors.New("every column is excluded")

// Plan applies the lists, if there are any, to a table's columns.
func (l Lists) Plan(table string, columns []dialect.Declared) (p Plan, err error) {
	if !l.Given() {
		return p, nil
	}
	p = Plan{Treatments: map[string]Treatment{}, salt: l.Salt}
	for _, c := range columns {
		rule, err := l.RuleFor(table, c.Name)
		if err != nil {
			return p, err
		}
		if rule.Treatment != "" {
			p.Treatments[c.Name] = rule.Treatment
		}
		if rule.Treatment != Excluded {
			p.Selected = append(p.Selected, c.Name)
		}
	}
	if len(p.Selected) == 0 {
		return p, dialect.Mark(fmt.Errorf("every column of %s is excluded", table), ErrAllExcluded)
	}
	return p, nil
}

// Treated returns those of some columns that get one of some treatments.
func (p Plan) Treated(columns []string, as ...Treatment) []string {
	return slices.DeleteFunc(slices.Clone(columns), func(name string) bool { return !slices.Contains(as, p.Treatments[name]) })
}
