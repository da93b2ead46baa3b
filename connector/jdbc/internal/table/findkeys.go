package table

import (
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/connector/jdbc/internal/conceal"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
)

// hasPrimaryKey reports whether the table has one, and all of its columns are read and can be told apart.
// An invisible one is not among the columns.
func (f Found) hasPrimaryKey() bool {
	key := f.primary()
	unread := slices.ContainsFunc(key, func(name string) bool { return IndexOf(f.Read, name) < 0 })
	return len(key) > 0 && !unread && len(f.Concealed.Treated(key, conceal.Masked)) == 0
}

// primaryAsSent keeps the order of a key's fields when its index gets another. A registry would accept the
// change, and every row would have two keys.
func (f Found) primaryAsSent() []string {
	if dialect.SameColumns(f.primary(), f.sentKey) {
		return f.sentKey
	}
	return f.primary()
}

func (r roles) findKeys() (err error) {
	mapped := r.Settings.KeyMapping.Mapped(r.Listed)
	if r.MessageKey, err = r.findMessageKey(mapped); err != nil {
		return err
	}
	// A tombstone stands for all rows of its record's key, so the ledger must go by that.
	isPrimary := dialect.SameColumns(r.MessageKey, r.primary())
	byMapping := mapped != nil && !isPrimary && (r.Settings.Deletes || !r.hasPrimaryKey())
	unique := r.hasPrimaryKey() && !byMapping
	names := r.keyNames(unique)
	if byMapping {
		names = r.MessageKey
	}
	columns, err := r.findAll("late.key", names)
	if err != nil {
		return err
	}
	names = namesOf(columns)
	secret := len(r.Concealed.Treated(names, conceal.Hashed)) > 0
	r.Key = Key{Names: names, Columns: columns, Unique: unique, Secret: secret, settings: r.Settings}
	isRowID := slices.Equal(names, []string{r.Shape.AutoIncrement})
	r.Key.untyped = r.Settings.Database.Syntax().Typeless && !isRowID
	for _, c := range r.Declaration.Columns {
		if slices.Contains(names, c.Name) {
			r.Key.labels += c.Labels
		}
	}
	return r.checkUnmasked(slices.Concat(r.MessageKey, names))
}

func (r roles) findMessageKey(mapped []string) ([]string, error) {
	s, primary := r.Settings, r.primaryAsSent()
	switch {
	case mapped != nil:
		return r.findFields("message.key.mapping", mapped...)
	case !s.KeyByPrimary:
		return r.findFields("message.key", s.MessageKey...)
	case s.Auto && !r.hasPrimaryKey():
		return r.findFields("late.key", s.Late.Key...)
	case len(primary) == 0 && len(r.Shape.Invisible.Keys) > 0:
		return nil, settings.Blame("message.key", unready("the key of %s cannot be used: %s", r.Name, r.invisibleHint(r.Shape.Invisible.Keys[0]...)))
	case len(primary) == 0:
		return nil, settings.Blame("message.key", unready("%s has no primary key; list the key's columns instead of setting message.key=primary", r.Name))
	case len(r.Concealed.Treated(primary, conceal.Excluded)) > 0:
		return r.findFields("message.key", primary...) // That says which is excluded.
	}
	return primary, r.checkFields("message.key", primary)
}

func (r roles) checkUnmasked(key []string) error {
	masked := r.Concealed.Treated(key, conceal.Masked)
	if len(masked) == 0 {
		return nil
	}
	return settings.Blame("column.mask.list", fmt.Errorf("column %s of %s is in the key, and blank keys would all be the same; put it in column.hash.list instead", masked[0], r.Name))
}

// keyNames returns the best columns to tell rows apart by.
func (r roles) keyNames(unique bool) []string {
	switch id := r.Cursor.ID; {
	case unique:
		return r.primary()
	case len(r.Settings.Late.Key) > 0:
		return r.Settings.Late.Key
	case id != "":
		others := slices.DeleteFunc(slices.Clone(r.MessageKey), func(name string) bool { return name == id })
		return append([]string{id}, others...)
	case len(r.MessageKey) > 0, r.Settings.Method.Keyless:
		return r.MessageKey
	}
	if plain, found := findColumn(r.Columns, "id"); found && r.Concealed.Treatments[plain.Name] != conceal.Masked {
		return []string{plain.Name}
	}
	return nil
}
