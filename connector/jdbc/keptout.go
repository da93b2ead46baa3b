package jdbc

import (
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
	// warnings is what would have stopped the table if it had a ledger.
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
	o.keptOut, o.keptOut.warnings = now, dangers
	// Where Java's offsets are kept to the letter, there is no state to put it in.
	hasState := o.l.ledger || o.l.mode != modeBulk && o.l.Int64("late.lookback.ms") > 0
	if hasState && (len(now.Hidden) > 0 || o.state.parts[frameKeptOut] != nil) {
		storePart(o.state, frameKeptOut, now)
	}
	return nil
}

func (k keptOut) has(name string) bool {
	return slices.ContainsFunc(k.Columns, func(c declared) bool { return c.Name == name })
}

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

// renamingDanger describes the new columns that may hold what was kept out: any, if a hidden column has
// vanished, and one that has the place and type of a hidden column whose name lives on.
func (o *output) renamingDanger(now keptOut, vanished []string) string {
	was := o.keptOut
	var exposed []string
	former := slices.Clone(vanished)
	for i, c := range now.Columns {
		if was.has(c.Name) || slices.Contains(now.Hidden, c.Name) {
			continue
		}
		displaces := i < len(was.Columns) && was.Columns[i].Type == c.Type &&
			slices.Contains(was.Hidden, was.Columns[i].Name) && slices.Contains(now.Hidden, was.Columns[i].Name)
		if displaces && !slices.Contains(former, was.Columns[i].Name) {
			former = append(former, was.Columns[i].Name)
		}
		if displaces || len(vanished) > 0 {
			exposed = append(exposed, c.Name)
		}
	}
	token := fmt.Sprintf("%08x", uint32(xxh3.HashString(fmt.Sprint(former, exposed))))
	if len(exposed) == 0 || slices.Contains(o.l.List("schema.change.accept"), token) {
		return ""
	}
	return fmt.Sprintf("column %s, which the transforms mask or leave out, may have been renamed to %s, which they let through; "+
		"add the new name to %s or, if its values may be sent, add %s to schema.change.accept",
		strings.Join(former, ", "), strings.Join(exposed, " or "), o.l.keyNaming(former[0]), token)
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

// keyNaming returns the setting of a transform that lists a column.
func (c *settings) keyNaming(column string) string {
	for _, key := range slices.Sorted(maps.Keys(c.transforms)) {
		lists := slices.ContainsFunc(strings.Split(c.transforms[key], ","), func(item string) bool { return strings.TrimSpace(item) == column })
		if lists && slices.Contains([]string{".fields", ".exclude", ".blacklist"}, path.Ext(key)) {
			return "transforms." + key
		}
	}
	return "the transform's fields"
}
