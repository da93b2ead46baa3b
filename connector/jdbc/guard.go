package jdbc

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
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

	mu sync.Mutex
	// known holds the name of each table that the connector has had, in any of its tasks. Some offsets have no schema.
	known map[string]bool
}

// newGuard takes the partitions that have an offset.
func newGuard(c catalog, stored []connector.Partition) *guard {
	g := &guard{catalog: c, known: map[string]bool{}}
	for _, p := range stored {
		if name := p["table"]; name != "" {
			g.known[name] = true
		}
	}
	return g
}

func (g *guard) remember(names map[string]bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.Copy(g.known, names)
}

func (g *guard) knownNames() map[string]bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return maps.Clone(g.known)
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
		wasReadUnderThem := !news.Lists && errors.Is(err, errUnmatched)
		if err != nil && !wasReadUnderThem {
			return err
		}
		if e, found := findExposure(t, suspects, originals); found {
			return connector.Retriable(fmt.Errorf("%s, so it is not read for now; "+copyRemedy, e, e.token()))
		}
		return nil
	}
	err := checkSince(after)
	if recently := time.Now().Add(-g.catalog.Pace.Listing); err != nil && recently.After(after) {
		return checkSince(recently) // The cause may have passed.
	}
	return err
}

// look returns the tables that may have concealed columns, and does so beside errUnmatched too.
func (g *guard) look(ctx context.Context, conn dialect.Conn) (originals []original, err error) {
	c := g.catalog
	targets, err := c.listTargets(ctx, conn)
	if err != nil {
		return nil, err
	}
	declared, gone := map[string]dialect.Declaration{}, g.knownNames()
	for _, t := range targets {
		declaration, err := c.declare(ctx, conn, t)
		if query.IsUnreadable(err) {
			continue // That table says so itself, as does one whose plan fails.
		}
		if err != nil {
			return nil, err
		}
		declared[t.Name] = declaration
		delete(gone, t.Name)
		for _, p := range t.Partitions {
			delete(gone, p["table"])
		}
		plan, _ := c.Lists.Plan(t.Name, declaration.Columns)
		if o := (original{name: t.Name, Declaration: declaration, plan: plan}); o.mayConceal() {
			originals = append(originals, o)
		}
	}
	for _, name := range qualify(gone, targets) {
		originals = append(originals, original{name: name, gone: true})
	}
	problems, err := c.checkLists(targets, func(t table.Target) (dialect.Declaration, error) { return declared[t.Name], nil })
	if err == nil && problems.Err() != nil {
		err = connector.Retriable(fmt.Errorf("%w: %w", errUnmatched, problems.Err()))
	}
	return originals, err
}

// qualify sorts some names. One that lacks a schema is given each that the targets have.
func qualify(names map[string]bool, targets []table.Target) []string {
	qualified := map[string]bool{}
	for name := range names {
		if strings.Contains(name, ".") {
			qualified[name] = true
			continue
		}
		for _, t := range targets {
			qualified[dialect.Table{Namespace: t.Listed.Namespace, Name: name}.String()] = true
		}
	}
	return slices.Sorted(maps.Keys(qualified))
}
