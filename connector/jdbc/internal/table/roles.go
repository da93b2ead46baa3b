package table

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/conceal"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/sqltext"
	"github.com/tidemark/tidemark/internal/base/nearest"
	"github.com/tidemark/tidemark/internal/outlet/changes"
)

// roles finds the columns that settings name, while a table is being described.
type roles struct{ *Table }

// find returns the column that a user's name means. Letter case matters only if it has to, and the
// name may be quoted, qualified, or what the query calls the column before giving it an alias.
func (r roles) find(name string) (dialect.Column, error) {
	if c, ok := findColumn(r.Columns, name); ok {
		return c, nil
	}
	if parsed, err := sqltext.Names(name, r.Settings.Database.Syntax()); err == nil && len(parsed) == 1 {
		label, err := r.Settings.Query.Text.Label(parsed[0])
		if err != nil {
			return dialect.Column{}, err
		}
		if c, ok := findColumn(r.Columns, label); ok {
			return c, nil
		}
	}
	if r.Concealed.Treatments[name] == conceal.Excluded {
		return dialect.Column{}, fmt.Errorf("column %s of %s is in column.exclude.list, and so is not read", name, r.Name)
	}
	if hint := r.invisibleHint(name); hint != "" {
		return dialect.Column{}, unready("%s: %s", r.Name, hint)
	}
	names := namesOf(r.Columns)
	hint := cmp.Or(nearest.Hint(name, names), "; its columns are "+strings.Join(names[:min(len(names), 30)], ", "))
	return dialect.Column{}, unready("%s has no column %s%s", r.Name, name, hint)
}

func unready(format string, args ...any) error {
	return dialect.Mark(fmt.Errorf(format, args...), ErrUnready)
}

func findColumn(columns []dialect.Column, name string) (dialect.Column, bool) {
	var similar []dialect.Column
	for _, c := range columns {
		if c.Name == name {
			return c, true
		}
		if strings.EqualFold(norm.NFC.String(c.Name), norm.NFC.String(name)) {
			similar = append(similar, c)
		}
	}
	if len(similar) != 1 {
		return dialect.Column{}, false
	}
	return similar[0], true
}

func namesOf(columns []dialect.Column) (names []string) {
	for _, c := range columns {
		names = append(names, c.Name)
	}
	return names
}

func (r roles) findAll(key string, names []string) (columns []dialect.Column, err error) {
	for _, name := range names {
		c, err := r.find(name)
		if err != nil {
			return nil, settings.Blame(key, err)
		}
		columns = append(columns, c)
	}
	return columns, nil
}

// findFields returns the database's spelling of some columns, which must be in the records.
func (r roles) findFields(key string, names ...string) ([]string, error) {
	columns, err := r.findAll(key, names)
	if err != nil {
		return nil, err
	}
	return namesOf(columns), r.checkFields(key, namesOf(columns))
}

func (r roles) checkFields(key string, names []string) error {
	for _, name := range names {
		if r.Record.Schema.FieldIndex(name) < 0 {
			return settings.Blame(key, fmt.Errorf("column %s of %s has a type that is left out of records; set types=complete", name, r.Name))
		}
	}
	return nil
}

// findCursor is findAll for the columns of a cursor.
func (r roles) findCursor(key string, names []string) ([]dialect.Column, error) {
	columns, err := r.findAll(key, names)
	if concealed := r.Concealed.Treated(namesOf(columns), conceal.Masked, conceal.Hashed); len(concealed) > 0 {
		return nil, settings.Blame(key, fmt.Errorf("column %s of %s is %s, so it cannot be in the cursor, because offsets would reveal its values",
			concealed[0], r.Name, r.Concealed.Treatments[concealed[0]]))
	}
	return columns, err
}

// checkNullable applies validate.non.null to a cursor that is null where all of columns are.
func (r roles) checkNullable(key string, columns []dialect.Column) error {
	if !r.Settings.Cursor.RefusesNull || slices.ContainsFunc(columns, func(c dialect.Column) bool { return !r.Nullable(c) }) {
		return nil
	}
	return settings.Blame(key, unready("column %s of %s can be null, and such rows would never be found; make it NOT NULL, or accept that with validate.non.null=false", columns[0].Name, r.Name))
}

func (r roles) findID() error {
	if !r.Settings.Mode.UsesID() {
		return nil
	}
	names, key, err := r.Settings.Cursor.ID.For(r.Listed)
	switch {
	case err != nil:
		return err
	case len(names) == 0 && r.Shape.AutoIncrement == "":
		return settings.Blame(key, unready("is not set, and %s has no auto-increment column", r.Name))
	case len(names) == 0:
		names = []string{r.Shape.AutoIncrement}
	}
	columns, err := r.findCursor(key, names)
	if err != nil {
		return err
	}
	c := columns[0]
	if !c.IsInteger() {
		return settings.Blame(key, fmt.Errorf("column %s of %s is %s, and an incrementing column must hold integers; "+
			"use mode=timestamp if the table has a timestamp column, or else mode=bulk with bulk.emit=changes", c.Name, r.Name, c.TypeName))
	}
	r.Cursor.ID = c.Name
	return r.checkNullable(key, columns)
}

func (r roles) findTimes(axisOf AxisOf) error {
	if !r.Settings.Mode.UsesTime() {
		return nil
	}
	names, key, err := r.Settings.Cursor.Time.For(r.Listed)
	if err != nil {
		return err
	}
	columns, err := r.findCursor(key, names)
	if err != nil {
		return err
	}
	r.Cursor.Times = namesOf(columns)
	if r.Cursor.Axis, err = axisOf(columns, quote(r.Settings, r.Cursor.Times)); err != nil {
		return settings.Blame(key, fmt.Errorf("%s: %w", r.Name, err))
	}
	return r.checkNullable(key, columns)
}

func (r roles) findWindows() (err error) {
	w := r.Settings.Windows
	if w.Width == 0 {
		return nil
	}
	if r.Grouped, err = r.findOptional("windows.group.by", w.Grouped); err != nil {
		return err
	}
	if r.Summed, err = r.findOptional("windows.sum.column", w.Summed); err != nil || r.Summed == "" {
		return err
	}
	s := r.Record.Schema.Fields[r.Record.Schema.FieldIndex(r.Summed)].Schema
	isPlainNumber := s.Name == "" && connector.Int8 <= s.Type && s.Type <= connector.Float64
	if !isPlainNumber && s.Name != connector.DecimalName {
		return settings.Blame("windows.sum.column", fmt.Errorf("column %s of %s is not a number", r.Summed, r.Name))
	}
	return nil
}

func (r roles) findOptional(key, name string) (string, error) {
	if name == "" {
		return "", nil
	}
	names, err := r.findFields(key, name)
	if err != nil {
		return "", err
	}
	return names[0], nil
}

// findLedger checks that the table suits a ledger, if it is to have one.
func (r roles) findLedger() (err error) {
	s := r.Settings
	if !s.Ledger {
		return nil
	}
	// A guess at the key will do for finding late rows, but a wrong one would corrupt sums.
	guessed := !r.Key.Unique && len(s.Late.Key) == 0 && s.KeyMapping.Mapped(r.Listed) == nil
	if len(r.Key.Names) == 0 || guessed && s.Format != changes.Row {
		return settings.Blame("late.key", unready("%s has no primary key, and its rows cannot be tracked without a key; name the columns that tell them apart in late.key", r.Name))
	}
	if err := r.checkFields("late.key", r.Key.Names); err != nil {
		return err
	}
	r.findLosses()
	if s.Format == changes.Delta {
		if r.Measures, err = r.findFields("changes.measures", s.Measures...); err != nil {
			return err
		}
	}
	_, err = changes.Preview(r.Changes(), connector.Batch{Value: connector.NewVector(r.Record.Schema)})
	if _, isMeasure := errors.AsType[changes.MeasureError](err); isMeasure {
		err = fmt.Errorf("%w, so it cannot be one of changes.measures", err)
	}
	if err != nil {
		return settings.Blame("changes.format", fmt.Errorf("%s: %w", r.Name, err))
	}
	return nil
}

// findLosses notes the key's columns whose different values may be the same in records.
func (r roles) findLosses() {
	var remedies []string
	for _, c := range r.Key.Columns {
		inexact, remedy := r.Record.Loss(c.Name, c)
		// Not only those that lose something now, or a finer type would give each row another residue.
		if inexact {
			r.Key.Inexact = append(r.Key.Inexact, c.Name)
		}
		if remedy != "" {
			remedies = append(remedies, fmt.Sprintf("for column %s, %s", c.Name, remedy))
		}
	}
	r.Key.Lossless = strings.Join(remedies, "; ")
}
