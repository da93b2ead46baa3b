package jdbc

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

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

// checkCopy fails if a table has most of an original's columns, and would send one that is concealed there.
func checkCopy(t *table.Table, originals []original) error {
	names := map[string]bool{}
	for _, c := range t.Declaration.Columns {
		names[c.Name] = true
	}
	for _, o := range originals {
		lacking := slices.DeleteFunc(slices.Clone(o.columns), func(c dialect.Declared) bool { return names[c.Name] })
		if 2*len(lacking) >= len(o.columns) {
			continue
		}
		exposed := slices.DeleteFunc(slices.Sorted(maps.Keys(o.plan.Treatments)), func(name string) bool {
			return !names[name] || t.Concealed.Treatments[name] != ""
		})
		token := outlet.TokenOf(fmt.Sprint(t.Name, exposed))
		if len(exposed) > 0 && !slices.Contains(t.Settings.AcceptedChanges, token) {
			return connector.Retriable(fmt.Errorf("the table is new and looks like a copy of %s, whose column %s is %s, so it is not read for now; "+
				"make the column lists cover it, leave it out with table.exclude.list or, if its values may be sent, add %s to schema.change.accept",
				o.name, exposed[0], o.plan.Treatments[exposed[0]], token))
		}
	}
	return nil
}
