package jdbc

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
)

// errUnmatched is wrapped by the error for a pattern of the column lists that matches no column.
var errUnmatched = errors.New("the table is not read for now")

// guard holds back a task's tables while the column lists may let through what they are meant to conceal.
// Its errors may pass, as when a table is between two renames.
type guard struct {
	catalog   catalog
	originals lookup[[]original]
	known     acquaintance
}

// check goes by a look at all of the connector's tables that began after a given time. latecomer is set if the
// table has come since the connector began to read.
func (g *guard) check(ctx context.Context, conn dialect.Conn, t *table.Table, news emit.ListsNews, latecomer bool, after time.Time) error {
	suspects := news.Columns
	if latecomer && news.Lists {
		suspects = t.Concealed.Selected
	}
	checkSince := func(after time.Time) error {
		originals, err := g.originals.since(after, func() ([]original, error) { return g.look(ctx, conn) })
		// This comes first, since the remedy for an unmatched pattern would let the values through.
		if e, found := findExposure(t, suspects, originals); found {
			return connector.Retriable(fmt.Errorf("%s, so it is not read for now; %s", e, e.remedy(t.Settings.Tables)))
		}
		if wasReadUnderThem := !news.Lists && errors.Is(err, errUnmatched); wasReadUnderThem {
			return nil
		}
		return err
	}
	err := checkSince(after)
	if recently := time.Now().Add(-g.originals.life(g.catalog.Pace.Listing)); err != nil && recently.After(after) {
		return checkSince(recently) // The cause may have passed.
	}
	return err
}

// meet looks at the tables when a listing has shown new ones, which another task may be the one to read. It will
// have to know their columns if they are renamed. A fault is left to the next check.
func (g *guard) meet(ctx context.Context, conn dialect.Conn) {
	_, _ = g.originals.since(time.Now(), func() ([]original, error) { return g.look(ctx, conn) })
}

// look returns the tables that may have concealed columns, and does so beside errUnmatched too.
func (g *guard) look(ctx context.Context, conn dialect.Conn) (originals []original, err error) {
	c := g.catalog
	targets, err := c.listTargets(ctx, conn)
	if err != nil {
		return nil, err
	}
	declared := map[string]dialect.Declaration{}
	var present []table.Target
	for _, t := range targets {
		declaration, err := c.declare(ctx, conn, t)
		if query.IsUnreadable(err) {
			continue // That table says so itself, as does one whose plan fails.
		}
		if err != nil {
			return nil, err
		}
		declared[t.Name] = declaration
		present = append(present, t)
		o := original{name: t.Name, Declaration: declaration, lost: treatments(c.Lists, t.Name, g.known.lostBy(t, declaration.Columns))}
		o.plan, _ = c.Lists.Plan(t.Name, declaration.Columns)
		if o.mayConceal() {
			originals = append(originals, o)
			g.known.noteColumns(t.Name, declaration.Columns)
		}
	}
	gone := g.known.without(present)
	for _, name := range slices.Sorted(maps.Keys(gone)) {
		plan, _ := c.Lists.Plan(name, gone[name])
		originals = append(originals, original{name: name, Declaration: dialect.Declaration{Columns: gone[name]}, plan: plan, gone: true})
	}
	problems, err := c.checkLists(targets, func(t table.Target) (dialect.Declaration, error) { return declared[t.Name], nil })
	if err == nil && problems.Err() != nil {
		err = connector.Retriable(fmt.Errorf("%w: %w", errUnmatched, problems.Err()))
	}
	return originals, err
}
