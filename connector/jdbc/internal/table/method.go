package table

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/conceal"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
)

// updateName matches the usual names of a column that records a row's last change, once they are in lower
// case and without underscores.
var updateName = regexp.MustCompile(`^(.*(updated?|modified|modify|modification)|(last|date|time)?changed?|mtime)(at|on|date|time|stamp|ts|dt|gmt|utc)*$`)

// Choose picks the method of a mirror's table. One that was remembered stands while the table suits it, unless
// the settings name another, since a new method reads the table from its beginning.
func Choose(s *settings.Connector, target Target, found Found, remembered settings.Method) (settings.Method, error) {
	found.sentKey = remembered.Sent.Key
	c := chooser{s, target, found}
	m, err := c.choose(remembered)
	m.Sent = settings.Sent{Keyless: m.Keyless || remembered.Sent.Keyless, Integers: c.integers(remembered.Sent)}
	if c.hasPrimaryKey() {
		m.Sent.Key = c.primaryAsSent()
	}
	return m, err
}

// integers returns the columns to send as such. One that has been widened to BIGINT UNSIGNED, which otherwise
// is a decimal, stays among them: Avro has no way from an integer to a decimal.
func (c chooser) integers(before settings.Sent) (names []string) {
	const unsignedDigits = 20
	for _, column := range c.Read {
		isDecimal := column.Kind == dialect.Decimal || column.Kind == dialect.Numeric
		widened := 0 < column.Precision && column.Precision <= unsignedDigits && slices.Contains(before.Integers, column.Name)
		if column.IsInteger() && (!isDecimal || widened) {
			names = append(names, column.Name)
		}
	}
	return names
}

func (c chooser) choose(remembered settings.Method) (settings.Method, error) {
	if !c.hasKey() {
		if remembered.Mode != "" && !remembered.Keyless {
			return remembered, c.keyLoss()
		}
		return settings.Method{Mode: settings.Bulk, Keyless: true, Why: c.whyKeyless()}, nil
	}
	if given, ok := c.given(); ok {
		return given, nil
	}
	if c.suits(remembered) {
		return remembered, nil
	}
	return c.best(), nil
}

type chooser struct {
	settings *settings.Connector
	target   Target
	Found
}

// spelled returns some columns as the table spells them, or nil if it lacks one.
func (c chooser) spelled(names []string) (found []string) {
	for _, name := range names {
		column, ok := findColumn(c.Read, name)
		if !ok {
			return nil
		}
		found = append(found, column.Name)
	}
	return found
}

func (c chooser) hasKey() bool {
	s := c.settings
	named := c.spelled(s.Late.Key) != nil || c.spelled(s.MessageKey) != nil
	return c.hasPrimaryKey() || named || s.KeyMapping.Mapped(c.target.Listed) != nil
}

// concealedKey says what the column lists do to the primary key, if they spoil it.
func (c chooser) concealedKey() string {
	hidden := c.Concealed.Treated(c.primary(), conceal.Excluded, conceal.Masked)
	if len(hidden) == 0 {
		return ""
	}
	return fmt.Sprintf("column %s of its key is %s", hidden[0], c.Concealed.Treatments[hidden[0]])
}

func (c chooser) whyKeyless() string {
	if c.settings.Database.Syntax().Foreign {
		return cmp.Or(c.concealedKey(), "its driver shows no key that is known to be enforced; message.key.mapping can name one")
	}
	return cmp.Or(c.concealedKey(), "it has no primary key, and no unique index on NOT NULL columns")
}

// keyLoss is the error for a table that can no longer be sent to its compacted topic.
func (c chooser) keyLoss() error {
	if why := c.concealedKey(); why != "" {
		return settings.Blame("column.hash.list", unready("%s has been sent with a key, and now %s; put that column in column.hash.list instead. "+
			"The keys of its earlier records hold the values until the topic is deleted", c.target.Name, why))
	}
	return settings.Blame("message.key.mapping", unready("%s had a key and now has none that can be used, though its records have keys; "+
		"give it a primary key, or name the columns that tell its rows apart in message.key.mapping", c.target.Name))
}

// given returns the method that the settings ask for. A name for all tables counts for those that it suits.
func (c chooser) given() (m settings.Method, ok bool) {
	of := func(role settings.Columns, isOfType func(dialect.Column) bool) []string {
		if mapped := role.Mapped(c.target.Listed); mapped != nil {
			return mapped
		}
		return slices.DeleteFunc(slices.Clone(role.Names()), func(name string) bool { return !c.canBeCursor(name, isOfType) })
	}
	times, ids := of(c.settings.Cursor.Time, c.mayHoldTimes), of(c.settings.Cursor.ID, dialect.Column.IsInteger)
	m.Why = "the settings name that cursor"
	switch {
	case len(times) > 0 && len(ids) > 0:
		m.Mode, m.Times, m.ID = settings.ByTimeAndID, times, ids[0]
	case len(times) > 0:
		m.Mode, m.Times = settings.ByTime, times
	case len(ids) > 0:
		m.Mode, m.ID = settings.ByID, ids[0]
	}
	return m, m.Mode != ""
}

func (c chooser) suits(m settings.Method) bool {
	lacksTime := slices.ContainsFunc(m.Times, func(name string) bool { return !c.canBeCursor(name, isTimestamp) })
	lacksID := m.Mode.UsesID() && !c.canBeCursor(m.ID, dialect.Column.IsInteger)
	return m.Mode != "" && !m.Keyless && !lacksTime && !lacksID
}

func isTimestamp(c dialect.Column) bool { return c.Kind == dialect.Timestamp && !c.Inexact }

func (c chooser) mayHoldTimes(column dialect.Column) bool {
	return isTimestamp(column) || c.settings.Database.Syntax().Typeless
}

func (c chooser) canBeCursor(name string, isOfType func(dialect.Column) bool) bool {
	column, found := findColumn(c.Read, name)
	return found && isOfType(column) && c.Concealed.Treatments[column.Name] == ""
}

func (c chooser) indexed(name string) bool {
	return slices.ContainsFunc(c.Shape.Indexes, func(index []string) bool { return index[0] == name })
}

// updateTimes returns the timestamps that the database maintains, and the others that are named as if someone did.
func (c chooser) updateTimes() (maintained, named []string) {
	for _, column := range c.Declaration.Columns {
		switch plain := strings.ToLower(strings.ReplaceAll(column.Name, "_", "")); {
		case !c.canBeCursor(column.Name, isTimestamp):
		case column.Maintained:
			maintained = append(maintained, column.Name)
		case updateName.MatchString(plain):
			named = append(named, column.Name)
		}
	}
	return maintained, named
}

func (c chooser) best() settings.Method {
	maintained, named := c.updateTimes()
	named = slices.DeleteFunc(named, func(name string) bool { return !c.indexed(name) })
	byTime := func(column, why string) settings.Method {
		return settings.Method{Mode: settings.ByTime, Times: []string{column}, Why: why}
	}
	switch id := c.Shape.AutoIncrement; {
	case len(maintained) > 0:
		first := max(slices.IndexFunc(maintained, c.indexed), 0)
		return byTime(maintained[first], "the database sets it at each update")
	case len(named) > 0:
		return byTime(named[0], "it is named like a time of change, and has an index")
	case c.canBeCursor(id, dialect.Column.IsInteger) && c.indexed(id):
		return settings.Method{Mode: settings.ByID, ID: id, Why: "the database numbers its rows, and no timestamp is known to follow updates"}
	}
	return settings.Method{Mode: settings.Bulk, Why: "it has no rising id, and no timestamp is known to follow updates"}
}
