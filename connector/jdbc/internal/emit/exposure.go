package emit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/outlet"
)

// Exposure is the error for a column that may be a concealed one, and that the lists let through.
type Exposure struct {
	error
	// Unchecked is set if the patterns have yet to be checked against all of the table's columns.
	Unchecked bool
}

func checkRenamings(t *table.Table, was, now listed) error {
	var names []string
	if was.Partial {
		// A grant need not follow its column, which then vanishes long before it is seen under its new name.
		for _, c := range was.Vanished {
			names = append(names, c.Name)
		}
	}
	for _, name := range append(names, slices.Sorted(maps.Keys(was.Treatments))...) {
		rule, err := t.Settings.Lists.RuleFor(t.Name, name)
		if err != nil {
			return err
		}
		if rule.Treatment == "" {
			continue // The user has let it through.
		}
		exposed := slices.DeleteFunc(was.Columns.likelyHeirs(name, now.Columns), func(heir string) bool { return now.Treatments[heir] != "" })
		token := outlet.TokenOf(fmt.Sprint(t.Name, name, exposed))
		if len(exposed) > 0 && !slices.Contains(t.Settings.AcceptedChanges, token) {
			return fmt.Errorf("column %s, which is %s, may have been renamed to %s, whose values would be sent unprotected; "+
				"put the new name in %s or, if it is another column or its values may be sent, add %s to schema.change.accept",
				name, rule.Treatment, strings.Join(exposed, " or "), rule.Setting, token)
		}
	}
	return nil
}

// checkMove fails if the lists would cover a column only under the table's former name. An offset without a
// schema follows its table into another.
func checkMove(t *table.Table, was, now listed) error {
	exposed := slices.DeleteFunc(slices.Sorted(maps.Keys(was.Treatments)), func(name string) bool {
		rule, _ := t.Settings.Lists.RuleFor(was.Table, name) // A pattern that is too slow to tell counts as a match.
		return rule.Treatment == "" || !now.Columns.has(name) || now.Treatments[name] != ""
	})
	token := outlet.TokenOf(fmt.Sprint(t.Name, exposed))
	if len(exposed) == 0 || slices.Contains(t.Settings.AcceptedChanges, token) {
		return nil
	}
	return fmt.Errorf("column %s was %s, and no pattern covers it now that the table is named %s; "+
		"make the lists cover %s or, if those values may be sent, add %s to schema.change.accept",
		exposed[0], was.Treatments[exposed[0]], t.Name, strings.Join(exposed, " and "), token)
}
