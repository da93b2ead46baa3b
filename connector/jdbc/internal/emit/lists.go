package emit

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/tidemark/tidemark/connector/jdbc/internal/conceal"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
)

// listed is how the column lists applied to a table when it was last read. It is stored.
type listed struct {
	Table string `json:"table,omitempty"`
	// Signature is that of the lists, and Salt the mark of their salt.
	Signature  uint64                       `json:"signature"`
	Salt       string                       `json:"salt,omitempty"`
	Columns    lineup                       `json:"columns"`
	Treatments map[string]conceal.Treatment `json:"treatments,omitempty"`
	// Vanished holds the columns that were concealed, are no longer to be seen, and are still listed.
	Vanished lineup `json:"vanished,omitempty"`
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
	now := listed{Table: t.Name, Signature: lists.Signature(), Salt: lists.SaltMark(), Treatments: t.Concealed.Treatments, Partial: t.Declaration.Partial}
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
	now.Vanished = was.vanishedFrom(now.Columns, t)
	Store(state, partLists, now)
	change.widened = now.widens(was, t)
	return change, nil
}

// vanishedFrom returns the concealed columns that some present ones lack.
func (l listed) vanishedFrom(present lineup, t *table.Table) lineup {
	concealed := slices.DeleteFunc(slices.Clone(l.Columns), func(c declared) bool { return l.Treatments[c.Name] == "" })
	return slices.DeleteFunc(slices.Concat(l.Vanished, concealed), func(c declared) bool {
		rule, _ := t.Settings.Lists.RuleFor(t.Name, c.Name) // A pattern that is too slow to tell counts as a match.
		return present.has(c.Name) || rule.Treatment == ""
	})
}

// RecallConcealing returns, by a table's state, the columns that it last had and the concealed ones that it
// had lost. Both are nil unless some were concealed.
func RecallConcealing(stored []byte) (columns, lost []dialect.Declared) {
	var was listed
	if Peek(stored, partLists, &was) != nil || len(was.Treatments)+len(was.Vanished) == 0 {
		return nil, nil // The table's own feed reports a fault.
	}
	return was.Columns.asDeclared(), was.Vanished.asDeclared()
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
