// Package table describes one table, view or query: its columns, the roles that they play, the statements
// that read it, and what can be promised of it. A description does no I/O and never changes.
package table

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector/jdbc/internal/conceal"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/field"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/zone"
	"github.com/tidemark/tidemark/internal/outlet/changes"
)

var (
	// ErrReshaped means that what was planned for a table no longer holds.
	ErrReshaped = errors.New("the table has changed, and is being described again")
	// ErrUnready is wrapped by the error for an absent key, or a column that is absent or can be null, as may
	// be so between two steps of a migration.
	ErrUnready = errors.New("a column is not ready")
)

// Found is what the database says of a target.
type Found struct {
	// Read holds the columns that are selected, as the database gives them.
	Read  []dialect.Column
	Shape dialect.Shape
	// Declaration is zero unless it is to be followed. Concealed is planned from it.
	Declaration dialect.Declaration
	Concealed   conceal.Plan
	// sentKey is the key that a mirror has sent the table with, if any.
	sentKey []string
	// revealed names the invisible columns that are read.
	revealed []string
}

// primary returns the Shape's primary key, unless a mirror has begun with another of its keys.
func (f Found) primary() []string { return f.Shape.Key(f.sentKey) }

// Table is a target as it was found, and the roles that its columns play.
type Table struct {
	Target
	Found
	Settings *settings.Connector
	// Columns is Read as it is once it has been concealed.
	Columns []dialect.Column
	Record  *field.Record
	Cursor  Cursor
	Key     Key
	Access
	// MessageKey names the columns of the records' keys.
	MessageKey []string
	// Measures, Summed and Grouped name the columns of deltas and windows.
	Measures        []string
	Summed, Grouped string
}

// AxisOf is dialect.Conn.Axis for one target.
type AxisOf func(columns []dialect.Column, names []string) (dialect.Axis, error)

// New describes a target. It reports every setting that does not suit it.
func New(s *settings.Connector, target Target, found Found, axisOf AxisOf) (_ *Table, err error) {
	found.sentKey = s.Method.Sent.Key
	t := &Table{Target: target, Found: found, Settings: s, Columns: found.Concealed.Columns(found.Read)}
	t.Cursor = Cursor{Zone: zone.New(s.Location), settings: s}
	if t.Record, err = t.PlanRecord(t.Columns); err != nil {
		return nil, s.Tables.Blame(err)
	}
	r := roles{t}
	if err := errors.Join(r.findID(), r.findTimes(axisOf), r.findKeys()); err != nil {
		return nil, err
	}
	t.Record, _ = t.PlanRecord(t.Columns) // Only the keys are new, and decide which fields are optional.
	if err := r.findWindows(); err != nil {
		return nil, err
	}
	if err := r.findLedger(); err != nil {
		return nil, err
	}
	t.Access = accessOf(t)
	return t, nil
}

// PlanRecord works out the record of a result of the table.
func (t *Table) PlanRecord(columns []dialect.Column) (*field.Record, error) {
	options, sent := t.Settings.Fields, t.Settings.Method.Sent
	options.Integers = sent.Integers
	if options.Optional {
		columns = slices.Clone(columns)
		for i, c := range columns {
			inKey := slices.Contains(t.MessageKey, c.Name) || slices.Contains(t.Key.Names, c.Name)
			columns[i].Optional = c.Optional || !inKey || sent.Keyless
		}
	}
	return field.Plan(t.SchemaName, columns, options, t.Cursor.Zone)
}

// WithShape returns the table under a newer shape, or ErrReshaped if its key, or an index that matters, has changed.
func (t *Table) WithShape(shape dialect.Shape) (*Table, error) {
	shape = shape.Revealing(t.revealed)
	if !slices.Equal(shape.Key(t.sentKey), t.primary()) {
		return nil, fmt.Errorf("%w: the primary key is another", ErrReshaped)
	}
	now := *t
	now.Shape = shape
	switch access := accessOf(&now); {
	case access.KeyInDoubt != t.KeyInDoubt:
		return nil, fmt.Errorf("%w: its key has to be paged by in another way", ErrReshaped)
	case access != t.Access:
		return nil, fmt.Errorf("%w: an index on the cursor has come or gone", ErrReshaped)
	}
	return &now, nil
}

// Copy returns one for another goroutine, which may read rows by it but must plan its own records.
func (t *Table) Copy() *Table {
	other := *t
	other.Cursor.Zone = zone.New(t.Settings.Location)
	return &other
}

// MayVaryAs reports whether a statement's columns differ from the table's in a way that need not mean a
// change. MySQL gives an expression one type where no row is asked for, and another where the plan has a
// temporary table.
func (t *Table) MayVaryAs(columns []dialect.Column) bool {
	sameName := func(a, b dialect.Column) bool {
		inWindows := a.Name == t.Summed || a.Name == t.Grouped
		return a.Name == b.Name && (!inWindows || a.Kind == b.Kind)
	}
	return len(t.Shape.Indexes) == 0 && !slices.Equal(columns, t.Columns) && slices.EqualFunc(columns, t.Columns, sameName)
}

// Column returns a column that the table is known to have.
func (t *Table) Column(name string) dialect.Column { return t.Columns[IndexOf(t.Columns, name)] }

// IndexOf returns the position of a column, or -1.
func IndexOf(columns []dialect.Column, name string) int {
	return slices.IndexFunc(columns, func(c dialect.Column) bool { return c.Name == name })
}

// CountsTime reports whether the timestamp is an integer under timestamp.column.unit.
func (t *Table) CountsTime() bool {
	return t.Settings.Cursor.HasUnit && len(t.Cursor.Times) > 0 && t.Column(t.Cursor.Times[0]).IsInteger()
}

// Nullable reports whether a column can hold a null.
func (t *Table) Nullable(c dialect.Column) bool {
	return c.Optional && !c.Relaxed && !slices.Contains(t.Shape.PrimaryKey, c.Name)
}

// PollsReachAll reports whether polls from the beginning come to every row. Null and zero dates are no cursor.
func (t *Table) PollsReachAll() bool {
	required := func(name string) bool { return !t.Column(name).Optional }
	return t.Settings.Mode == settings.ByID || slices.ContainsFunc(t.Cursor.Times, required)
}

// Marks reports whether the table's passes or windows are closed by markers.
func (t *Table) Marks() bool {
	return t.Settings.Atomic || t.Settings.Method.Keyless || t.Settings.Windows.Width > 0
}

// Naming returns the columns by which messages name a row.
func (t *Table) Naming() []string {
	switch {
	case len(t.Key.Names) > 0:
		return t.Key.Names
	case len(t.Cursor.Times) > 0:
		return t.Cursor.Times
	}
	return []string{t.Columns[0].Name}
}

// Changes says what the table's records are made of.
func (t *Table) Changes() changes.Shape {
	return changes.Shape{Format: t.Settings.Format, Key: t.Key.Names, Unique: t.Key.Unique, Lossless: t.Key.Lossless, Measures: t.Measures, Cursor: t.Cursor.names(),
		Concealed: t.Concealed.Treated(t.Concealed.Selected, conceal.Masked, conceal.Hashed)}
}

// PollConfig describes the table to a poller.
func (t *Table) PollConfig() poll.Config {
	s, cursor := t.Settings, t.Cursor
	c := poll.Config{
		Mode:  map[settings.Mode]poll.Mode{settings.ByID: poll.ByID, settings.ByTime: poll.ByTime, settings.ByTimeAndID: poll.ByTimeAndID}[s.Mode],
		Paged: t.Paged, Keyed: t.PagesByKey, Suffixed: s.Query.Suffix.SQL != "", Unique: t.Key.Unique,
		SortsTies: t.SortsTies || t.MixesTies, MixesTies: t.MixesTies, BatchRows: s.Pace.BatchRows, Lookback: s.Late.Lookback,
		Changes: t.ComparesContent, DropLate: s.Late.Policy == settings.Drop,
		Delay: s.Cursor.Delay, Tick: cursor.Axis.Tick,
		Earlier: cursor.Zone.Earlier, Now: time.Now, Limits: poll.DefaultLimits(),
	}
	c.Tracks, c.Origin = s.Load.Connections, cursor.Initial().Cursor
	if t.Keyed {
		c.IDIsKey, c.KeyInDoubt = t.idIsKey(), t.KeyInDoubt
		c.KeyOrder, c.Spelling, c.Numbers = t.LoadsByKey() && s.Mode.UsesTime(), t.Key.Spelling(), t.Key.numbers()
	}
	if cursor.Axis.Instants {
		c.Earlier = func(instant int64, d time.Duration) int64 { return instant - d.Microseconds() }
	}
	// A SQLite column can change between wall times and instants, which in UTC are the same numbers.
	instants := cursor.Axis.Instants || s.Location == time.UTC
	c.Signature = xxh3.HashString(fmt.Sprintf("%s %q %q %q %t %t %t %s", s.Mode, cursor.Times, cursor.ID, t.Key.Names, c.Unique, c.Changes, instants, s.Location))
	return c
}
