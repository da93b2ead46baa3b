package settings

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/java/javaregex"
	"github.com/tidemark/tidemark/internal/java/jdbcoffset"
)

// Cursor says which columns make up the cursor, and where it starts.
type Cursor struct {
	ID, Time Columns
	// Initial stands in for a stored offset, unless StartsNow is set: the database's clock then does.
	Initial   jdbcoffset.Offset
	StartsNow bool
	// Delay keeps a timestamp behind the clock.
	Delay time.Duration
	// HasUnit is set if an integer may be the timestamp.
	HasUnit bool
	// RefusesNull is set if a table whose cursor can be null is not read.
	RefusesNull bool
}

// Columns names the columns of a role: for all tables, by table, or both.
type Columns struct {
	nameKey, mappingKey string
	names               []string
	mappings            []mapping
}

// mapping gives the columns of the tables that match a pattern.
type mapping struct {
	tables  *javaregex.Regexp
	columns []string
}

// Given reports whether any column is named.
func (c Columns) Given() bool { return len(c.names)+len(c.mappings) > 0 }

// For returns the columns of a table, which is zero for a query, and the key that named them.
func (c Columns) For(table dialect.Table) (columns []string, key string, err error) {
	switch mapped := c.Mapped(table); {
	case mapped != nil:
		return mapped, c.mappingKey, nil
	case len(c.names) > 0 || len(c.mappings) == 0 || table == dialect.Table{}:
		return c.names, c.nameKey, nil
	}
	return nil, "", Blame(c.mappingKey, fmt.Errorf("no item matches %s", table))
}

// Mapped returns the columns of the first item that matches a table, or nil.
func (c Columns) Mapped(table dialect.Table) []string {
	for _, m := range c.mappings {
		if table != (dialect.Table{}) && m.tables.MatchWhole(table.String()) {
			return m.columns
		}
	}
	return nil
}

// Names returns the columns that are named for all tables.
func (c Columns) Names() []string { return c.names }

// CursorNames returns a table's cursor columns as they are configured. automatic stands in for an id that is not.
func (c *Connector) CursorNames(table dialect.Table, automatic string) (names []string) {
	if c.Mode.UsesTime() {
		names, _, _ = c.Cursor.Time.For(table) // Describing the table reports a mapping that lacks it.
	}
	if !c.Mode.UsesID() {
		return names
	}
	ids, _, _ := c.Cursor.ID.For(table)
	if len(ids) == 0 {
		ids = []string{automatic}
	}
	return slices.Concat(names, ids)
}

func (p *parser) cursor() {
	c := &p.c.Cursor
	c.ID = p.columns("incrementing.column.name", "incrementing.column.mapping")
	if len(c.ID.names) > 1 {
		c.ID.names = []string{p.String("incrementing.column.name")} // It is one name, with a comma in it.
	}
	c.Time = p.columns("timestamp.column.name", "timestamp.columns.mapping")
	c.Delay = p.Millis("timestamp.delay.interval.ms")
	c.HasUnit = p.Has("timestamp.column.unit")
	c.RefusesNull = p.Bool("validate.non.null") && !p.c.Query.Given()
	p.checkCursor()

	if p.Has("incrementing.initial") {
		c.Initial.ID = new(p.Int64("incrementing.initial"))
	}
	if !p.c.Mode.UsesTime() && !p.c.Auto {
		return
	}
	for _, key := range []string{"timestamp.initial.ms", "timestamp.initial"} {
		if p.Has(key) {
			c.Initial.Millis = new(p.Int64(key))
		}
	}
	c.StartsNow = p.Int64("timestamp.initial") == -1
}

func (p *parser) checkCursor() {
	c, isQuery := p.c, p.c.Query.Given()
	if c.Mode.UsesTime() && !p.Has("timestamp.column.name") && (isQuery || !p.Has("timestamp.columns.mapping")) {
		if c.Mode == ByTimeAndID && !c.Cursor.RefusesNull {
			c.Mode = ByID // Java leaves the timestamp out, and such connectors have offsets.
			p.Warnf("timestamp.column.name", "is not set, so the connector works as in incrementing mode, and sees no updates")
		} else {
			p.Errorf("timestamp.column.name", "is required in %s mode", c.Mode)
		}
	}
	if c.Mode.UsesID() && isQuery && !p.Has("incrementing.column.name") {
		p.Errorf("incrementing.column.name", "is required for a query in %s mode", c.Mode)
	}
	if id := p.String("incrementing.column.name"); c.Mode == ByTimeAndID && slices.Contains(c.Cursor.Time.names, id) {
		p.Errorf("incrementing.column.name", "%s is the timestamp column too; name an integer column here, and a timestamp column in timestamp.column.name", id)
	}
	if c.Mode.UsesTime() && c.Cursor.Delay < 0 {
		p.Warnf("timestamp.delay.interval.ms", "is negative, so one row dated in the future can carry the cursor past rows still to come; if it makes up for a time zone, set db.timezone, or the session's zone in the URL")
	}
}

func (p *parser) columns(nameKey, mappingKey string) Columns {
	return Columns{nameKey: nameKey, mappingKey: mappingKey, names: p.List(nameKey), mappings: p.mappings(mappingKey)}
}

func (p *parser) mappings(key string) (mappings []mapping) {
	var list javaregex.List
	for _, item := range p.List(key) {
		i := strings.LastIndexByte(item, ':')
		columns := strings.Split(strings.Trim(item[i+1:], "[] "), "|")
		for n := range columns {
			columns[n] = strings.TrimSpace(columns[n])
		}
		tables, err := list.Compile(strings.TrimSpace(item[:max(i, 0)]))
		switch {
		case i < 0 || slices.Contains(columns, "") || len(columns) > 1 && key == "incrementing.column.mapping":
			p.Errorf(key, "%q is not a regular expression, a colon and a column; several columns go in brackets, as in orders:[changed|added]", item)
		case err != nil:
			p.Errorf(key, "%v", err)
		default:
			mappings = append(mappings, mapping{tables, columns})
		}
	}
	return mappings
}
