package emit

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/outlet/changes"
)

// keptOut remembers which columns the transforms mask or leave out. They know a column by its name and pass
// over a name that none has, so renaming it would publish its values. It is stored.
type keptOut struct {
	Columns lineup `json:"columns"`
	// Hidden may also name columns that have gone, until one appears that could be their successor.
	Hidden []string `json:"hidden"`
}

// masks keeps a change of columns from publishing what the transforms keep out.
type masks struct {
	conn   *query.Conn
	stream outlet.Transforms
	state  *State
	// known is as of the last columns that were safe, and memo is the ledger's copy of it.
	known keptOut
	memo  []byte
	// warnings says where a column may show all the same.
	warnings []string
}

// guard is asked before any row is read under a buffer's new columns. With a ledger, a sweep would send every
// row's value at once, and so the table stops.
func (m *masks) guard(b *Buffer) error {
	t, s := m.conn.Table, m.conn.Table.Settings
	if !s.Transformed {
		return nil
	}
	sample, err := changes.Preview(t.Changes(), b.Batch(0, 0))
	if err != nil {
		return err
	}
	hidden, err := m.stream.Hidden(sample)
	if err != nil {
		return nil //nolint:nilerr // The transforms drop the rows, or fail on them and say why then.
	}
	m.conn.Unnameable = hidden.Wholly
	now := keptOut{Columns: declare(b.columns), Hidden: slices.Clone(hidden.FromValue)}
	vanished := m.stillHidden(sample, slices.DeleteFunc(slices.Clone(m.known.Hidden), now.Columns.has))
	if !slices.ContainsFunc(now.Columns, func(c declared) bool { return !m.known.Columns.has(c.Name) }) {
		now.Hidden = append(now.Hidden, vanished...)
	}
	var dangers []string
	if danger := m.renamingDanger(now, vanished); danger != "" {
		dangers, now = append(dangers, danger), m.known
	}
	if danger := m.routingDanger(sample, hidden.FromValue); danger != "" {
		dangers = append(dangers, danger)
	}
	if len(dangers) > 0 && s.Ledger {
		return errors.New(strings.Join(dangers, "; and "))
	}
	for _, name := range []string{t.Grouped, t.Summed} {
		if slices.Contains(hidden.Wholly, name) {
			dangers = append(dangers, fmt.Sprintf("column %s is kept out of the records, but the markers of windows show it, since transforms do not apply to markers", name))
		}
	}
	// Where Java's offsets are kept to the letter, there is no state to put it in.
	hasState := s.Ledger || s.Mode != settings.Bulk && s.Late.Lookback > 0
	if !hasState {
		dangers = append(dangers, m.absentees(sample, now)...)
	}
	m.known, m.warnings = now, dangers
	if hasState && (len(now.Hidden) > 0 || m.state.Has(partKeptOut)) {
		Store(m.state, partKeptOut, now)
	}
	m.memo = m.state.parts[partKeptOut]
	return nil
}

// recall asks again once the ledger is open. That remembers the columns even where the table's state
// has gone, as after a reset of the offsets or a change of mode.
func (m *masks) recall(memo []byte, b *Buffer) error {
	if !m.conn.Table.Settings.Transformed {
		return nil
	}
	m.memo = memo
	if len(memo) > 0 {
		m.known = keptOut{}
		if err := json.Unmarshal(memo, &m.known); err != nil {
			return fmt.Errorf("the ledger's record of the masked columns is damaged: %w", err)
		}
	}
	return m.guard(b)
}

// stillHidden returns those of some former columns that the transforms would keep out if they came back.
func (m *masks) stillHidden(sample connector.Batch, names []string) []string {
	if len(names) == 0 {
		return nil
	}
	schema := *sample.Value.Schema()
	schema.Fields = slices.Clone(schema.Fields)
	for _, name := range names {
		schema.Fields = append(schema.Fields, connector.Field{Name: name, Schema: &connector.Schema{Type: connector.String, Optional: true}})
	}
	sample.Value = connector.NewVector(&schema)
	hidden, err := m.stream.Hidden(sample)
	if err != nil {
		return names
	}
	return slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(hidden.FromValue, name) })
}

// absentees describes the columns that the transforms would keep out, and that the table has not had since it
// started. Without state, that is all that shows of an earlier renaming.
func (m *masks) absentees(sample connector.Batch, now keptOut) (warnings []string) {
	listed := m.conn.Table.Settings.ListedByTransforms()
	unseen := slices.DeleteFunc(slices.Sorted(maps.Keys(listed)), func(name string) bool {
		return now.Columns.has(name) || slices.Contains(now.Hidden, name)
	})
	for _, name := range m.stillHidden(sample, unseen) {
		warnings = append(warnings, fmt.Sprintf("the table has no column %s for the transforms to mask or leave out; "+
			"if the column has been renamed, add the new name to %s", name, listed[name]))
	}
	return warnings
}

// renamingDanger describes the columns that may now hold what was kept out.
func (m *masks) renamingDanger(now keptOut, vanished []string) string {
	s := m.conn.Table.Settings
	listedBy := s.ListedByTransforms()
	var former, exposed []string
	for _, name := range m.known.Hidden {
		gone := slices.Contains(vanished, name)
		if !gone && !slices.Contains(now.Hidden, name) {
			continue // The user has let it through.
		}
		listed := listedBy[name] != ""
		heirs := slices.DeleteFunc(m.known.Columns.heirs(name, now.Columns, listed), func(heir string) bool { return slices.Contains(now.Hidden, heir) })
		if len(heirs) > 0 {
			former, exposed = append(former, name), append(exposed, heirs...)
		}
	}
	exposed = slices.Compact(slices.Sorted(slices.Values(exposed)))
	token := outlet.TokenOf(fmt.Sprint(former, exposed))
	if len(exposed) == 0 || slices.Contains(s.AcceptedChanges, token) {
		return ""
	}
	return fmt.Sprintf("column %s, which the transforms mask or leave out, may have been renamed to %s, which they let through; "+
		"add the new name to %s or, if it was only dropped or its values may be sent, add %s to schema.change.accept",
		strings.Join(former, ", "), strings.Join(exposed, " or "), cmp.Or(listedBy[former[0]], "the transform's fields"), token)
}

// routingDanger describes the columns that are kept out of the table's topic, and not of that of its late rows.
func (m *masks) routingDanger(sample connector.Batch, hidden []string) string {
	if s := m.conn.Table.Settings; s.Late.Policy != settings.Route || s.Mode == settings.Bulk {
		return ""
	}
	sample.Topic += outlet.LateSuffix
	hiddenThere, err := m.stream.Hidden(sample)
	exposed := slices.DeleteFunc(slices.Clone(hidden), func(name string) bool { return slices.Contains(hiddenThere.FromValue, name) })
	if err != nil || len(exposed) == 0 {
		return ""
	}
	return fmt.Sprintf("the transforms mask or leave out column %s, but not for the late rows that go to %s; make their predicate match that topic too",
		strings.Join(exposed, ", "), sample.Topic)
}
