package jdbc

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/conceal"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/outlet"
)

// original is a table with concealed columns. A detached partition, or the old half of a swap, has the same
// values under a name that the patterns may not cover.
type original struct {
	name    string
	columns []dialect.Declared
	plan    conceal.Plan
}

func (c catalog) originals(ctx context.Context, conn dialect.Conn) (originals []original, err error) {
	targets, err := c.listTargets(ctx, conn)
	if err != nil {
		return nil, err
	}
	for _, t := range targets {
		declaration, err := query.New(c.Connector, conn, nil).Declaration(ctx, t)
		if err != nil && !errors.Is(err, dialect.ErrNoTable) && !errors.Is(err, dialect.ErrDenied) {
			return nil, err
		}
		// A table whose plan fails says so itself.
		if plan, _ := c.Lists.Plan(t.Name, declaration.Columns); len(plan.Treatments) > 0 {
			originals = append(originals, original{t.Name, declaration.Columns, plan})
		}
	}
	return originals, nil
}

// exposure is a table's columns that are concealed in an original which it looks like a copy of.
type exposure struct {
	table   string
	of      original
	columns []string
}

func (e exposure) String() string {
	return fmt.Sprintf("%s looks like a copy of %s, whose column %s is %s", e.table, e.of.name, e.columns[0], e.of.plan.Treatments[e.columns[0]])
}

func (e exposure) token() string { return outlet.TokenOf(fmt.Sprint(e.table, e.columns)) }

// findExposure returns the first that the user has not accepted. A copy has most of its original's columns, or no others.
func findExposure(t *table.Table, originals []original) (exposure, bool) {
	names := map[string]bool{}
	for _, c := range t.Declaration.Columns {
		names[c.Name] = true
	}
	for _, o := range originals {
		shared := slices.DeleteFunc(slices.Clone(o.columns), func(c dialect.Declared) bool { return !names[c.Name] })
		if 2*len(shared) <= len(o.columns) && len(shared) < len(names) {
			continue
		}
		e := exposure{table: t.Name, of: o}
		e.columns = slices.DeleteFunc(slices.Sorted(maps.Keys(o.plan.Treatments)), func(name string) bool {
			return !names[name] || t.Concealed.Treatments[name] != ""
		})
		if len(e.columns) > 0 && !slices.Contains(t.Settings.AcceptedChanges, e.token()) {
			return e, true
		}
	}
	return exposure{}, false
}

const copyRemedy = "make the column lists cover it, leave it out with table.exclude.list or, if its values may be sent, add %s to schema.change.accept"

// checkCopy fails if a table that has come lately has an exposure.
func checkCopy(t *table.Table, originals []original) error {
	if e, found := findExposure(t, originals); found {
		return connector.Retriable(fmt.Errorf("the new table %s, so it is not read for now; "+copyRemedy, e, e.token()))
	}
	return nil
}

// warnOfCopies has a warning for each of some tables that has an exposure, such as a view or an heir of another.
func warnOfCopies(tables []*table.Table) (warnings config.Problems) {
	var originals []original
	for _, t := range tables {
		if len(t.Concealed.Treatments) > 0 {
			originals = append(originals, original{t.Name, t.Declaration.Columns, t.Concealed})
		}
	}
	for _, t := range tables {
		if e, found := findExposure(t, originals); found {
			warnings.Warnf("", "%s; "+copyRemedy, e, e.token())
		}
	}
	return warnings
}
