package emit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/conceal"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/outlet"
)

// listed is how the column lists applied to a table when it was last read. It is stored.
type listed struct {
	// Signature is that of the lists, and Salt the mark of their salt.
	Signature  uint64                       `json:"signature"`
	Salt       string                       `json:"salt,omitempty"`
	Columns    lineup                       `json:"columns"`
	Treatments map[string]conceal.Treatment `json:"treatments,omitempty"`
	// Partial is set if some columns may have been hidden, so that a pattern could not be checked.
	Partial bool `json:"partial,omitempty"`
}

// ListsNews is what of a table has not been read under the column lists before.
type ListsNews struct {
	// Lists is set if they are others, or can only now be checked.
	Lists bool
	// Columns names those that the table has gained.
	Columns []string
}

// Exposure is the error for a column that may be a concealed one, and that the lists let through.
type Exposure struct {
	error
	// Unchecked is set if the patterns have yet to be checked against all of the table's columns.
	Unchecked bool
}

// listsChange is what has changed since then.
type listsChange struct {
	news ListsNews
	// widened is set if earlier records may show what the lists now conceal, or have other hashes.
	widened bool
	// unknown is set if the state had nothing to compare with.
	unknown bool
}

// followLists fails if a concealed column may have been renamed to one that the lists let through.
func followLists(t *table.Table, state *State) (change listsChange, err error) {
	lists := t.Settings.Lists
	if !lists.Given() {
		return change, nil
	}
	var was listed
	if err := Load(state, partLists, &was); err != nil {
		return change, err
	}
	now := listed{Signature: lists.Signature(), Salt: lists.SaltMark(), Treatments: t.Concealed.Treatments, Partial: t.Declaration.Partial}
	change.unknown = was.Columns == nil
	for _, c := range t.Declaration.Columns {
		now.Columns = append(now.Columns, declared{c.Name, c.Type})
		if !change.unknown && !was.Columns.has(c.Name) {
			change.news.Columns = append(change.news.Columns, c.Name)
		}
	}
	change.news.Lists = was.Signature != now.Signature || was.Partial && !now.Partial
	if err := cmp.Or(checkMove(t, was, now), checkRenamings(t, was, now)); err != nil {
		return change, Fatal{Exposure{err, change.news.Lists}}
	}
	Store(state, partLists, now)
	change.widened = now.widens(was, t)
	return change, nil
}

// RecallConcealing returns the columns that a table had by its state, or nil unless some were concealed.
func RecallConcealing(stored []byte) (columns []dialect.Declared) {
	var was listed
	state, err := readState(stored)
	if err != nil || Load(state, partLists, &was) != nil || len(was.Treatments) == 0 {
		return nil // The table's own feed reports a fault.
	}
	for _, c := range was.Columns {
		columns = append(columns, dialect.Declared{Name: c.Name, Type: c.Type})
	}
	return columns
}

// recallLists compares the lists with the ledger's copy, if the state had none.
func (e *Emitter) recallLists(copied json.RawMessage) (err error) {
	if !e.lists.unknown || copied == nil {
		return nil
	}
	Store(e.State, partLists, copied)
	e.lists, err = followLists(e.conn.Table, e.State)
	return err
}

func (l listed) widens(was listed, t *table.Table) bool {
	for name, treatment := range l.Treatments {
		wasSent := was.Columns == nil || was.Columns.has(name)
		rehashed := treatment == conceal.Hashed && l.Salt != was.Salt
		if wasSent && (was.Treatments[name] != treatment || rehashed) {
			return true
		}
	}
	// A column that is excluded as its grant is revoked is no longer to be seen.
	aimed := func(r conceal.Rule) bool { return r.MayApply(t.Name) }
	return t.Declaration.Partial && l.Signature != was.Signature && slices.ContainsFunc(t.Settings.Lists.Rules, aimed)
}

func checkRenamings(t *table.Table, was, now listed) error {
	before, after := was.Columns, now.Columns
	for _, name := range slices.Sorted(maps.Keys(was.Treatments)) {
		rule, err := t.Settings.Lists.RuleFor(t.Name, name)
		if err != nil {
			return err
		}
		if rule.Treatment == "" {
			continue // The user has let it through.
		}
		heirs := before.heirs(name, after, false)
		// Taking a neighbour's name looks just like being dropped, and is likely only if the two were named alike.
		for _, neighbour := range before.heirs(name, after, true) {
			if alike := strings.Contains(name, neighbour) || strings.Contains(neighbour, name); alike && !slices.Contains(heirs, neighbour) {
				heirs = append(heirs, neighbour)
			}
		}
		exposed := slices.DeleteFunc(heirs, func(heir string) bool { return now.Treatments[heir] != "" })
		token := outlet.TokenOf(fmt.Sprint(t.Name, name, exposed))
		if len(exposed) > 0 && !slices.Contains(t.Settings.AcceptedChanges, token) {
			return fmt.Errorf("column %s, which is %s, may have been renamed to %s, which would be sent as it is; "+
				"put the new name in %s or, if it is another column or its values may be sent, add %s to schema.change.accept",
				name, rule.Treatment, strings.Join(exposed, " or "), rule.Setting, token)
		}
	}
	return nil
}

// checkMove fails if unchanged lists no longer cover a column. An offset without a schema follows its table into another.
func checkMove(t *table.Table, was, now listed) error {
	if was.Signature != now.Signature {
		return nil
	}
	exposed := slices.DeleteFunc(slices.Sorted(maps.Keys(was.Treatments)), func(name string) bool {
		return !now.Columns.has(name) || now.Treatments[name] != ""
	})
	token := outlet.TokenOf(fmt.Sprint(t.Name, exposed))
	if len(exposed) == 0 || slices.Contains(t.Settings.AcceptedChanges, token) {
		return nil
	}
	return fmt.Errorf("column %s was %s, and no pattern covers it now that the table is %s; "+
		"make one cover it or, if its values may be sent, add %s to schema.change.accept", exposed[0], was.Treatments[exposed[0]], t.Name, token)
}
