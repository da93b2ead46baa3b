package jdbc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/field"
	"github.com/tidemark/tidemark/connector/jdbc/internal/sqltext"
	"github.com/tidemark/tidemark/connector/jdbc/internal/zone"
	"github.com/tidemark/tidemark/internal/base/nearest"
)

// target is a table, a view or the query, and the names that follow from it.
type target struct {
	// table is zero for the query.
	table dialect.Table
	// name is for messages, and from is what follows FROM.
	name, from, topic, schemaName string
	// partitions holds where its offset is stored, and then where older Java releases stored it.
	partitions []connector.Partition
}

func (c *settings) queryTarget() target {
	return target{name: "query", from: "(" + c.query.SQL + ") " + c.database.Syntax().Name("q"),
		topic: c.String("topic.prefix"), partitions: []connector.Partition{{"query": "query"}}}
}

func (c *settings) tableTarget(table dialect.Table) target {
	syntax, named := c.database.Syntax(), table
	if syntax.FoldsToLower && c.String("quote.sql.identifiers") == "never" {
		named.Name = strings.ToLower(named.Name)
	}
	if !c.Bool("table.names.qualify") {
		named.Namespace = ""
	}
	t := target{table: table, name: table.String(), from: syntax.Table(table), topic: c.String("topic.prefix") + named.Name, schemaName: named.Name}
	if c.mode != modeBulk {
		t.partitions = append(t.partitions, connector.Partition{"protocol": "1", "table": named.String()})
		if table.Catalog != "" {
			t.partitions = append(t.partitions, connector.Partition{"protocol": "1", "table": table.Catalog + "." + named.String()})
		}
	}
	t.partitions = append(t.partitions, connector.Partition{"table": named.Name})
	return t
}

// layout is what the database says of a target, and the roles that its columns play.
type layout struct {
	*settings
	target
	zone    *zone.Zone
	columns []dialect.Column
	shape   dialect.Shape
	record  *field.Record

	// times and id name the cursor's columns, as the database spells them.
	times []string
	id    string
	axis  dialect.Axis
	// identity names the columns that tell rows apart, and messageKey those of the records' keys.
	identity, messageKey []string
	// unique is set if the identity is the primary key.
	unique bool
	// unnameable holds the columns that the transforms keep out, whose values must not name a row in a message.
	unnameable []string
	// inexact names the identity's columns whose kind of conversion can lose something. lossless is the
	// remedy if any of them does.
	inexact  []string
	lossless string
	// visibility is as of the last look, at lookedAt.
	visibility dialect.Visibility
	lookedAt   time.Time
	recheck    recheck
	// measures, summed and grouped name the columns of deltas and windows.
	measures        []string
	summed, grouped string
}

// errUnready is wrapped by describe's error for an absent key, or a column that is absent or can be null, as
// may be so between two steps of a migration.
var errUnready = errors.New("a column is not ready")

// describe asks the database about a target. It reports every setting that does not suit it.
func (c *settings) describe(ctx context.Context, conn dialect.Conn, t target) (l *layout, err error) {
	ctx, cancel := context.WithTimeout(ctx, shortCall)
	defer cancel()
	l = &layout{settings: c, target: t, zone: zone.New(c.location)}
	if l.columns, err = t.readColumns(ctx, conn); err == nil && c.queryKey == "" {
		l.shape, err = conn.Shape(ctx, t.table)
	}
	if err != nil {
		return nil, keyError{c.sourceKey(), c.mask(overdue(ctx, err))}
	}
	if l.record, err = field.Plan(t.schemaName, l.columns, c.fields, l.zone); err != nil {
		return nil, keyError{c.sourceKey(), err}
	}
	if err := errors.Join(l.findID(), l.findTimes(ctx, conn), l.findKeys()); err != nil {
		return nil, overdue(ctx, err)
	}
	if err := l.findFeatures(); err != nil {
		return nil, err
	}
	if err := l.lookAtVisibility(ctx, conn); err != nil {
		return nil, keyError{c.sourceKey(), err}
	}
	return l, nil
}

func (t target) readColumns(ctx context.Context, conn dialect.Conn) ([]dialect.Column, error) {
	return columnsOf(ctx, conn, "SELECT * FROM "+t.from+" LIMIT 0")
}

func columnsOf(ctx context.Context, conn dialect.Conn, sql string) ([]dialect.Column, error) {
	rows, err := conn.Query(ctx, sql)
	if err != nil {
		return nil, err
	}
	columns := slices.Clone(rows.Columns())
	return columns, each(rows, func([]dialect.Cell) error { return nil })
}

// mask keeps a masked query out of an error: databases quote the SQL that they refuse.
func (c *settings) mask(err error) error {
	if err == nil || c.queryKey != "query.masked" {
		return err
	}
	return dialect.Reword(err, "the database could not run the query; its answer may quote the SQL, so try it under the key query to see it")
}

// find returns the column that a user's name means. Letter case matters only if it has to, and the
// name may be quoted, qualified, or what the query calls the column before giving it an alias.
func (l *layout) find(name string) (dialect.Column, error) {
	if c, ok := findColumn(l.columns, name); ok {
		return c, nil
	}
	if parsed, err := sqltext.Names(name, l.database.Syntax()); err == nil && len(parsed) == 1 {
		label, err := l.query.Label(parsed[0])
		if err != nil {
			return dialect.Column{}, err
		}
		if c, ok := findColumn(l.columns, label); ok {
			return c, nil
		}
	}
	names := make([]string, len(l.columns))
	for i, c := range l.columns {
		names[i] = c.Name
	}
	hint := nearest.Hint(name, names)
	if hint == "" {
		hint = "; its columns are " + strings.Join(names[:min(len(names), 30)], ", ")
	}
	return dialect.Column{}, dialect.Mark(fmt.Errorf("%s has no column %s%s", l.name, name, hint), errUnready)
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

func (l *layout) findAll(key string, names []string) (columns []dialect.Column, spelled []string, err error) {
	for _, name := range names {
		c, err := l.find(name)
		if err != nil {
			return nil, nil, keyError{key, err}
		}
		columns, spelled = append(columns, c), append(spelled, c.Name)
	}
	return columns, spelled, nil
}

func (l *layout) nullable(c dialect.Column) bool {
	return c.Optional && !c.Relaxed && !slices.Contains(l.shape.PrimaryKey, c.Name)
}

// checkNullable applies validate.non.null to a cursor that is null where all of columns are.
func (l *layout) checkNullable(key string, columns []dialect.Column) error {
	if l.queryKey != "" || !l.Bool("validate.non.null") || slices.ContainsFunc(columns, func(c dialect.Column) bool { return !l.nullable(c) }) {
		return nil
	}
	err := fmt.Errorf("column %s of %s can be null, and such rows would never be found; make it NOT NULL, or accept that with validate.non.null=false", columns[0].Name, l.name)
	return keyError{key, dialect.Mark(err, errUnready)}
}

func (l *layout) findID() error {
	if !l.usesID() {
		return nil
	}
	names, key, err := l.columnsFor(l.target, l.idColumns, "incrementing.column.mapping", "incrementing.column.name")
	switch {
	case err != nil:
		return keyError{key, err}
	case len(names) > 1:
		names = []string{l.String(key)} // It is one name, with a comma in it.
	case len(names) == 0 && l.shape.AutoIncrement == "":
		return keyError{key, dialect.Mark(fmt.Errorf("is not set, and %s has no auto-increment column", l.name), errUnready)}
	case len(names) == 0:
		names = []string{l.shape.AutoIncrement}
	}
	columns, _, err := l.findAll(key, names)
	if err != nil {
		return err
	}
	c := columns[0]
	if !isInteger(c) {
		return keyError{key, fmt.Errorf("column %s of %s is %s, and an incrementing column must hold integers", c.Name, l.name, c.TypeName)}
	}
	l.id = c.Name
	return l.checkNullable(key, columns)
}

func isInteger(c dialect.Column) bool {
	return dialect.Int8 <= c.Kind && c.Kind <= dialect.Int64 || (c.Kind == dialect.Decimal || c.Kind == dialect.Numeric) && c.Scale == 0
}

func (l *layout) findTimes(ctx context.Context, conn dialect.Conn) error {
	if !l.usesTime() {
		return nil
	}
	names, key, err := l.columnsFor(l.target, l.timeColumns, "timestamp.columns.mapping", "timestamp.column.name")
	if err != nil {
		return keyError{key, err}
	}
	var columns []dialect.Column
	if columns, l.times, err = l.findAll(key, names); err != nil {
		return err
	}
	if l.axis, err = conn.Axis(ctx, l.from, columns, l.quoted(l.times)); err != nil {
		return keyError{key, fmt.Errorf("%s: %w", l.name, err)}
	}
	return l.checkNullable(key, columns)
}

func (l *layout) findKeys() (err error) {
	switch names := l.List("message.key"); {
	case slices.Equal(names, []string{"none"}):
	case !slices.Equal(names, []string{"primary"}):
		if _, l.messageKey, err = l.findAll("message.key", names); err != nil {
			return err
		}
	case len(l.shape.PrimaryKey) == 0:
		err := fmt.Errorf("%s has no primary key; list the key's columns in place of primary", l.name)
		return keyError{"message.key", dialect.Mark(err, errUnready)}
	default:
		l.messageKey = l.shape.PrimaryKey
	}
	for _, name := range l.messageKey {
		if l.record.Schema.FieldIndex(name) < 0 {
			return keyError{"message.key", fmt.Errorf("column %s of %s has a type that is left out of records; set types=complete", name, l.name)}
		}
	}
	// An invisible primary key is not among the columns.
	l.unique = len(l.shape.PrimaryKey) > 0 && !slices.ContainsFunc(l.shape.PrimaryKey, func(name string) bool { return columnIndex(l.columns, name) < 0 })
	plainID, hasID := findColumn(l.columns, "id")
	switch {
	case l.unique:
		l.identity = l.shape.PrimaryKey
	case l.Has("late.key"):
		_, l.identity, err = l.findAll("late.key", l.List("late.key"))
	case l.id != "":
		l.identity = append([]string{l.id}, slices.DeleteFunc(slices.Clone(l.messageKey), func(name string) bool { return name == l.id })...)
	case len(l.messageKey) > 0:
		l.identity = l.messageKey
	case hasID:
		l.identity = []string{plainID.Name}
	}
	return err
}

func columnIndex(columns []dialect.Column, name string) int {
	return slices.IndexFunc(columns, func(c dialect.Column) bool { return c.Name == name })
}

// paged reports whether an index gives the rows in the cursor's order.
func (l *layout) paged() bool {
	return slices.ContainsFunc(l.shape.Indexes, func(index []string) bool {
		switch {
		case l.mode == modeID:
			return index[0] == l.id
		case len(l.times) != 1 || !l.axis.Plain || index[0] != l.times[0]:
			return false
		case l.mode == modeTime:
			return true
		case len(index) > 1:
			return index[1] == l.id
		}
		// Every index ends in the primary key, or the planner sorts each timestamp's rows by itself.
		return slices.Equal(l.shape.PrimaryKey, []string{l.id})
	})
}

// keyed reports whether rows can be read in the order of their primary key, from a given one on.
func (l *layout) keyed() bool {
	return l.unique && !slices.ContainsFunc(l.identity, func(name string) bool {
		column, example := l.columns[columnIndex(l.columns, name)], "0"
		if column.Scale > 0 && (column.Kind == dialect.Decimal || column.Kind == dialect.Numeric) {
			example = "0.5" // SQLite can search only for whole ones.
		}
		_, ok := l.database.Literal(column, dialect.Cell{B: []byte(example)})
		return !ok
	})
}

// comparesContent reports whether late.changes applies. Without a key to go by, a view or query
// could hold a column such as NOW(), by which every row would look changed at every check.
func (l *layout) comparesContent() bool {
	return l.Bool("late.changes") && l.usesTime() && (l.unique || l.Has("late.key") || len(l.shape.Indexes) > 0)
}
