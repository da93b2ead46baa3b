package jdbc

import (
	"errors"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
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
		if query.IsUnreadable(err) {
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
			problems.Warnf(r.Setting, "%s matches no column that the account can see, and is assumed to mean a column of %s that the account may not read", r.Pattern, partial[i])
			continue
		}
		hint := nearest.Hint(strings.ReplaceAll(r.Pattern.String(), `\`, ""), columns)
		problems.Errorf(r.Setting, "%s matches no column; a pattern must match a whole name, as in schema.table.column, and a pattern whose column is gone must be removed%s", r.Pattern, hint)
	}
	return problems, nil
}
