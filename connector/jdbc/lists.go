package jdbc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/conceal"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/base/nearest"
)

// checkLists has an error for each pattern of the column lists that matches no column of some targets. Such
// a pattern is likely misspelt, and its column about to be sent.
func (c catalog) checkLists(targets []table.Target, declare func(table.Target) (dialect.Declaration, error)) (problems config.Problems, err error) {
	unmatched := slices.Clone(c.Lists.Rules)
	var columns, partial []string
	for _, t := range targets {
		if len(unmatched) == 0 {
			break
		}
		declaration, err := declare(t)
		if errors.Is(err, dialect.ErrNoTable) || errors.Is(err, dialect.ErrDenied) {
			continue // That table says so itself.
		}
		unmatched = slices.DeleteFunc(unmatched, func(r conceal.Rule) bool {
			applies, slow := r.Applies(t.Name, declaration.Columns)
			err = errors.Join(err, slow)
			return applies
		})
		if err != nil {
			return nil, err
		}
		for _, column := range declaration.Columns {
			columns = append(columns, t.Name+"."+column.Name)
		}
		if declaration.Partial {
			partial = append(partial, t.Name)
		}
	}
	for _, r := range unmatched {
		if i := slices.IndexFunc(partial, r.MayApply); i >= 0 {
			problems.Warnf(r.Setting, "%s matches no column that the account can see, and is taken to mean one of %s that it has no right to", r.Pattern, partial[i])
			continue
		}
		hint := nearest.Hint(strings.ReplaceAll(r.Pattern.String(), `\`, ""), columns)
		problems.Errorf(r.Setting, "%s matches no column; a pattern must match a whole name, as in schema.table.column, and one whose column is gone must be removed%s", r.Pattern, hint)
	}
	return problems, nil
}

// requireLists is checkLists for a running task. The error may pass, as when a table is between two renames.
func (c catalog) requireLists(ctx context.Context, conn dialect.Conn) error {
	targets, err := c.listTargets(ctx, conn)
	if err != nil {
		return err
	}
	described := query.New(c.Connector, conn, nil)
	problems, err := c.checkLists(targets, func(t table.Target) (dialect.Declaration, error) { return described.Declaration(ctx, t) })
	if err != nil || problems.Err() == nil {
		return err
	}
	return connector.Retriable(fmt.Errorf("the table is not read for now: %w", problems.Err()))
}
