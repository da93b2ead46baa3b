package jdbc

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
)

// mends gathers the statements that would silence the warnings and errors of an examination.
type mends struct {
	reading, activity, indexes []string
	counters                   []dialect.Grant
	log                        []dialect.LogNeed
}

// addTable takes a table that has been previewed. It adds only what the table's warnings ask for.
func (m *mends) addTable(ctx context.Context, c *query.Conn, conn dialect.Conn, warnings []string) error {
	asksFor := func(statement string) bool {
		return slices.ContainsFunc(warnings, func(w string) bool { return strings.HasSuffix(w, statement) })
	}
	for _, grant := range c.Clock.Sight.Grants {
		if asksFor(grant) && !slices.Contains(m.activity, grant) {
			m.activity = append(m.activity, grant)
		}
	}
	if grant := c.IDs.Last.Grant; grant != nil && asksFor(grant.String()) {
		m.counters = append(m.counters, *grant)
	}
	columns := c.Table.MissingIndex()
	adviser, advises := conn.(dialect.Adviser)
	if columns == nil || !advises {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, query.ShortCall)
	defer cancel()
	statements, err := adviser.CreateIndex(ctx, c.Table.Listed, columns...)
	m.indexes = append(m.indexes, statements...)
	return err
}

// addDenied takes the tables that the account may not read.
func (m *mends) addDenied(ctx context.Context, conn dialect.Conn, denied []dialect.Table) error {
	adviser, advises := conn.(dialect.Adviser)
	if !advises {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, query.ShortCall)
	defer cancel()
	reading, err := adviser.GrantReading(ctx, denied, denied)
	m.reading = reading.Narrow
	return err
}

func (m *mends) script() []string {
	var lines sqlLines
	lines.add(m.reading, "To read the tables that are refused. Until then they cannot be checked, so run check again afterwards.")
	lines.add(m.activity, forActivity)
	lines.add(m.grantCounters(), forCounters)
	lines.add(m.indexes, forPolls)
	for _, need := range m.log {
		lines.add(need.SQL, need.Why)
	}
	return lines
}

// grantCounters makes one statement of them all, since they differ only in their objects. Names with control
// characters get a second, which a report for a terminal leaves out.
func (m *mends) grantCounters() (statements []string) {
	var plain, unprintable []string
	for _, grant := range m.counters {
		for _, object := range grant.Objects {
			if strings.ContainsFunc(object, unicode.IsControl) {
				unprintable = append(unprintable, object)
			} else {
				plain = append(plain, object)
			}
		}
	}
	for _, objects := range [][]string{plain, unprintable} {
		if len(objects) == 0 {
			continue
		}
		slices.Sort(objects)
		all := m.counters[0]
		all.Objects = slices.Compact(objects)
		statements = append(statements, all.String())
	}
	return statements
}

// quoted returns the statements as messages have them.
func (m *mends) quoted() []string {
	statements := slices.Clone(m.activity)
	for _, grant := range m.counters {
		statements = append(statements, grant.String())
	}
	for _, need := range m.log {
		statements = append(statements, need.SQL...)
	}
	return statements
}
