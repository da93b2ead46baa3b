package jdbc

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector/jdbc/internal/conceal"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/outlet"
)

// original is a table with concealed columns. A detached partition, or the old half of a swap, has the same
// values under a name that the patterns may not cover.
type original struct {
	name string
	dialect.Declaration
	plan conceal.Plan
	// lost holds the listed columns that it no longer has.
	lost map[string]conceal.Treatment
	// gone is set if it may have been renamed, or moved to another schema. Its columns may then be unknown.
	gone bool
}

// treatments returns those of the listed ones among some columns of a table.
func treatments(lists conceal.Lists, table string, columns []dialect.Declared) map[string]conceal.Treatment {
	listed := map[string]conceal.Treatment{}
	for _, c := range columns {
		if rule, _ := lists.RuleFor(table, c.Name); rule.Treatment != "" { // A pattern that is too slow to tell counts as a match.
			listed[c.Name] = rule.Treatment
		}
	}
	return listed
}

// mayConceal reports whether the lists can have kept a column of the table out.
func (o original) mayConceal() bool { return len(o.plan.Treatments)+len(o.lost) > 0 || o.Partial }

func indexOf(columns []dialect.Declared, name string) int {
	return slices.IndexFunc(columns, func(c dialect.Declared) bool { return c.Name == name })
}

// treatment returns that of a column, and whether the table has it. One that the catalog does not show is
// known only by a pattern that would cover it.
func (o original) treatment(lists conceal.Lists, column string) (_ conceal.Treatment, has bool) {
	if indexOf(o.Columns, column) >= 0 {
		return o.plan.Treatments[column], true
	}
	if treatment := o.lost[column]; treatment != "" {
		return treatment, true
	}
	if !o.Partial && !o.gone {
		return "", false
	}
	rule, _ := lists.RuleFor(o.name, column) // A pattern that is too slow to tell counts as a match.
	if o.Partial && rule.Treatment != conceal.Excluded {
		return "", false // Any other needs the right to the column.
	}
	return rule.Treatment, rule.Treatment != ""
}

// renamedIn returns the new names of its concealed columns, if some columns are mostly its own and have an
// unknown one in the place of a concealed one.
func (o original) renamedIn(columns []dialect.Declared) map[string]conceal.Treatment {
	// A table that is still there has more look-alikes than copies, so more must agree.
	const manyColumns = 3
	unlisted := slices.DeleteFunc(slices.Clone(o.Columns), func(c dialect.Declared) bool { return o.plan.Treatments[c.Name] != "" })
	kept := len(slices.DeleteFunc(slices.Clone(unlisted), func(c dialect.Declared) bool { return indexOf(columns, c.Name) < 0 }))
	if kept < len(unlisted) && 2*kept <= len(unlisted) {
		return nil
	}
	renamed := map[string]conceal.Treatment{}
	place := 0
	for _, was := range o.Columns {
		if i := indexOf(columns, was.Name); i >= 0 {
			place = i + 1
			continue
		}
		if place == len(columns) || indexOf(o.Columns, columns[place].Name) >= 0 {
			continue // It has been dropped.
		}
		heir := columns[place]
		place++
		namedAfter := strings.Contains(strings.ToLower(heir.Name), strings.ToLower(was.Name))
		sameOtherwise := heir.Type == was.Type && kept == len(unlisted) && kept >= manyColumns
		if treatment := o.plan.Treatments[was.Name]; treatment != "" && (o.gone || namedAfter || sameOtherwise) {
			renamed[heir.Name] = treatment
		}
	}
	return renamed
}

// exposure is a table's columns that are concealed in an original which it looks like a copy of.
type exposure struct {
	table    string
	original original
	// columns is sorted, and treatment is what the first gets in the original.
	columns   []string
	treatment conceal.Treatment
}

func (e exposure) String() string {
	if e.original.gone {
		return fmt.Sprintf("%s may be the former %s, and its column %s may be one that was %s there", e.table, e.original.name, e.columns[0], e.treatment)
	}
	return fmt.Sprintf("%s looks like a copy of %s, whose column %s is %s", e.table, e.original.name, e.columns[0], e.treatment)
}

func (e exposure) token() string { return outlet.TokenOf(fmt.Sprint(e.table, e.columns)) }

// exposedBy returns what some of a table's columns show of the original's concealed ones. A copy has most of its
// original's columns, or no others.
func (o original) exposedBy(t *table.Table, suspects []string) (_ exposure, found bool) {
	shared, exposed := 0, map[string]conceal.Treatment{}
	for _, c := range t.Declaration.Columns {
		treatment, has := o.treatment(t.Settings.Lists, c.Name)
		if has {
			shared++
		}
		if treatment != "" && t.Concealed.Treatments[c.Name] == "" && slices.Contains(suspects, c.Name) {
			exposed[c.Name] = treatment
		}
	}
	isCopy := 2*shared > len(o.Columns) || shared == len(t.Declaration.Columns)
	for name, treatment := range o.renamedIn(t.Declaration.Columns) {
		if t.Concealed.Treatments[name] == "" && slices.Contains(suspects, name) {
			exposed[name], isCopy = treatment, true
		}
	}
	if !isCopy || len(exposed) == 0 {
		return exposure{}, false
	}
	columns := slices.Sorted(maps.Keys(exposed))
	return exposure{t.Name, o, columns, exposed[columns[0]]}, true
}

// findExposure returns the first that the user has not accepted.
func findExposure(t *table.Table, suspects []string, originals []original) (exposure, bool) {
	for _, o := range originals {
		if o.name == t.Name {
			continue // Its own state tells what has become of its columns.
		}
		if e, found := o.exposedBy(t, suspects); found && !slices.Contains(t.Settings.AcceptedChanges, e.token()) {
			return e, true
		}
	}
	return exposure{}, false
}

func (e exposure) remedy(tables settings.Tables) string {
	return fmt.Sprintf("make the column lists cover it, %s or, if its values may be sent, add %s to schema.change.accept", tables.LeaveOut(), e.token())
}

// warnOfCopies has a warning for each of some tables that has an exposure, such as a view or an heir of another.
func warnOfCopies(tables []*table.Table) (warnings config.Problems) {
	var originals []original
	for _, t := range tables {
		if o := (original{name: t.Name, Declaration: t.Declaration, plan: t.Concealed}); o.mayConceal() {
			originals = append(originals, o)
		}
	}
	for _, t := range tables {
		if e, found := findExposure(t, t.Concealed.Selected, originals); found {
			warnings.Warnf("", "%s; %s", e, e.remedy(t.Settings.Tables))
		}
	}
	return warnings
}
