package jdbc

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/ledger"
)

// keptOut remembers which columns the transforms mask or leave out. They know a column by its name and pass
// over a name that none has, so renaming it would publish its values. It is stored.
type keptOut struct {
	Columns []declared `json:"columns"`
	// Hidden may also name columns that have gone, until one appears that could be their successor.
	Hidden []string `json:"hidden"`
	// warnings is where a column may show all the same. With a ledger, most of that stops the table.
	warnings []string
}

// guardKeptOut is asked before any row is read under new columns. With a ledger, a sweep would send every
// row's value at once, and so the table stops.
func (o *output) guardKeptOut(columns []dialect.Column, sample connector.Batch) error {
	sample, err := ledger.Preview(o.l.ledgerShape(), sample)
	if err != nil {
		return err
	}
	hidden, err := o.stream.KeptOut(sample)
	if err != nil {
		return nil //nolint:nilerr // The transforms drop the rows, or fail on them and say why then.
	}
	o.l.unnameable = hidden.Wholly
	now := keptOut{Columns: declare(columns), Hidden: slices.Clone(hidden.FromValue)}
	vanished := o.stillHidden(sample, slices.DeleteFunc(slices.Clone(o.keptOut.Hidden), now.has))
	if !slices.ContainsFunc(now.Columns, func(c declared) bool { return !o.keptOut.has(c.Name) }) {
		now.Hidden = append(now.Hidden, vanished...)
	}
	var dangers []string
	if danger := o.renamingDanger(now, vanished); danger != "" {
		dangers, now = append(dangers, danger), o.keptOut
	}
	if danger := o.routingDanger(sample, hidden.FromValue); danger != "" {
		dangers = append(dangers, danger)
	}
	if len(dangers) > 0 && o.l.ledger {
		return errors.New(strings.Join(dangers, "; and "))
	}
	for _, name := range []string{o.l.grouped, o.l.summed} {
		if slices.Contains(hidden.Wholly, name) {
			dangers = append(dangers, fmt.Sprintf("column %s is kept out of the records, but the markers of windows show it, since transforms do not apply to them", name))
		}
	}
	o.keptOut, o.keptOut.warnings = now, dangers
	// Where Java's offsets are kept to the letter, there is no state to put it in.
	hasState := o.l.ledger || o.l.mode != modeBulk && o.l.Int64("late.lookback.ms") > 0
	if hasState && (len(now.Hidden) > 0 || o.state.parts[frameKeptOut] != nil) {
		storePart(o.state, frameKeptOut, now)
	}
	if o.book == nil {
		return nil
	}
	return o.book.SetMemo(o.state.parts[frameKeptOut])
}

// guardByLedger asks again once the ledger is open. That remembers the columns even where the table's state
// has gone, as after a reset of the offsets or a change of mode.
func (o *output) guardByLedger(b *buffer) error {
	if !o.l.transformed {
		return o.book.SetMemo(nil)
	}
	memo, err := o.book.Memo()
	if err != nil {
		return err
	}
	if len(memo) > 0 {
		o.keptOut = keptOut{}
		if err := json.Unmarshal(memo, &o.keptOut); err != nil {
			return fmt.Errorf("the ledger's note of the masked columns is damaged: %w", err)
		}
	}
	return o.guardKeptOut(b.columns, b.sample())
}

func (k keptOut) index(name string) int {
	return slices.IndexFunc(k.Columns, func(c declared) bool { return c.Name == name })
}

func (k keptOut) has(name string) bool { return k.index(name) >= 0 }

// stillHidden returns those of some former columns that the transforms would keep out if they came back.
func (o *output) stillHidden(sample connector.Batch, names []string) []string {
	if len(names) == 0 {
		return nil
	}
	schema := *sample.Value.Schema()
	schema.Fields = slices.Clone(schema.Fields)
	for _, name := range names {
		schema.Fields = append(schema.Fields, connector.Field{Name: name, Schema: &connector.Schema{Type: connector.String, Optional: true}})
	}
	sample.Value = connector.NewVector(&schema)
	hidden, err := o.stream.KeptOut(sample)
	if err != nil {
		return names
	}
	return slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(hidden.FromValue, name) })
}

// renamingDanger describes the columns that may now hold what was kept out.
func (o *output) renamingDanger(now keptOut, vanished []string) string {
	var former, exposed []string
	for _, name := range o.keptOut.Hidden {
		gone := slices.Contains(vanished, name)
		if !gone && !slices.Contains(now.Hidden, name) {
			continue // The user has let it through.
		}
		listed := o.l.keyNaming(name) != ""
		heirs := slices.DeleteFunc(o.keptOut.heirs(name, now, listed), func(heir string) bool { return slices.Contains(now.Hidden, heir) })
		if len(heirs) > 0 {
			former, exposed = append(former, name), append(exposed, heirs...)
		}
	}
	exposed = slices.Compact(slices.Sorted(slices.Values(exposed)))
	token := fmt.Sprintf("%08x", uint32(xxh3.HashString(fmt.Sprint(former, exposed))))
	if len(exposed) == 0 || slices.Contains(o.l.List("schema.change.accept"), token) {
		return ""
	}
	return fmt.Sprintf("column %s, which the transforms mask or leave out, may have been renamed to %s, which they let through; "+
		"add the new name to %s or, if it was only dropped or its values may be sent, add %s to schema.change.accept",
		strings.Join(former, ", "), strings.Join(exposed, " or "), cmp.Or(o.l.keyNaming(former[0]), "the transform's fields"), token)
}

// heirs returns the present columns that a former one may have been renamed to. A renamed column keeps its
// type and its place, but may take the name of another. With strict set, even a neighbour counts: dropping
// that one and taking its name looks just like being dropped.
func (k keptOut) heirs(name string, now keptOut, strict bool) (heirs []string) {
	gone, place := !now.has(name), k.index(name)
	// A new name in its very place is the plain explanation.
	replaced := place >= 0 && place < len(now.Columns) && !k.has(now.Columns[place].Name) && now.Columns[place].Type == k.Columns[place].Type
	survivors := slices.DeleteFunc(slices.Clone(k.Columns), func(c declared) bool { return !now.has(c.Name) })
	for i, c := range now.Columns {
		sameType := place >= 0 && k.Columns[place].Type == c.Type
		was := k.index(c.Name)
		if was < 0 {
			if gone || sameType && i == place {
				heirs = append(heirs, c.Name)
			}
			continue
		}
		moved := survivors[0].Name != c.Name
		survivors = survivors[1:]
		neighbour := gone && strict && !replaced && (was == place-1 || was == place+1)
		if sameType && (moved || neighbour) {
			heirs = append(heirs, c.Name)
		}
	}
	return heirs
}

// routingDanger describes the columns that are kept out of the table's topic, and not of that of its late rows.
func (o *output) routingDanger(sample connector.Batch, hidden []string) string {
	if o.l.String("late.policy") != "route" || o.l.mode == modeBulk {
		return ""
	}
	sample.Topic += lateSuffix
	hiddenThere, err := o.stream.KeptOut(sample)
	exposed := slices.DeleteFunc(slices.Clone(hidden), func(name string) bool { return slices.Contains(hiddenThere.FromValue, name) })
	if err != nil || len(exposed) == 0 {
		return ""
	}
	return fmt.Sprintf("the transforms mask or leave out column %s, but not for the late rows that go to %s; make their predicate match that topic too",
		strings.Join(exposed, ", "), sample.Topic)
}

// keyNaming returns the setting of a transform that lists a column, or "".
func (c *settings) keyNaming(column string) string {
	for _, key := range slices.Sorted(maps.Keys(c.transforms)) {
		lists := slices.ContainsFunc(strings.Split(c.transforms[key], ","), func(item string) bool { return strings.TrimSpace(item) == column })
		if lists && slices.Contains([]string{".fields", ".exclude", ".blacklist"}, path.Ext(key)) {
			return "transforms." + key
		}
	}
	return ""
}
