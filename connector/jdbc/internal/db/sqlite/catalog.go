package sqlite

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

const listTables = `SELECT name, upper(type), sql FROM sqlite_master
WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY type, name`

// Tables ignores the catalog and schema, as Java's driver does.
func (c *conn) Tables(ctx context.Context, scope dialect.Scope) (tables []dialect.Table, err error) {
	err = c.read(ctx, func() error {
		return c.handle.each(ctx, listTables, func(r row) {
			if slices.Contains(scope.Types, r.text(1)) {
				tables = append(tables, dialect.Table{Name: r.text(0)})
			}
		})
	})
	return tables, err
}

// tableColumn is a column as its table declares it.
type tableColumn struct {
	table, name, declared string
	notNull               bool
	// keyPosition counts from 1 within the primary key.
	keyPosition int64
}

func (h handle) columnsOf(ctx context.Context, table string) (columns []tableColumn, err error) {
	err = h.each(ctx, `SELECT name, type, "notnull", pk FROM pragma_table_xinfo(?) WHERE hidden <> 1`, func(r row) {
		columns = append(columns, tableColumn{table, r.text(0), r.text(1), r.int(2) != 0, r.int(3)})
	}, table)
	return columns, err
}

type index struct {
	name            string
	unique, primary bool
	// columns has "" for an expression, and leading counts those by which the index can sort.
	columns    []string
	leading    int
	descending int64
}

func (h handle) indexesOf(ctx context.Context, table string) (indexes []index, err error) {
	err = h.each(ctx, `SELECT l.name, l."unique", l.origin, x.name, x."desc", x.coll
FROM pragma_index_list(?) l, pragma_index_xinfo(l.name) x WHERE NOT l.partial AND x."key"
ORDER BY l.origin <> 'pk', l.name, x.seqno`, func(r row) {
		if len(indexes) == 0 || indexes[len(indexes)-1].name != r.text(0) {
			indexes = append(indexes, index{name: r.text(0), unique: r.int(1) != 0, primary: r.text(2) == "pk", descending: r.int(4)})
		}
		x := &indexes[len(indexes)-1]
		// A column's own collation cannot be seen. That of a constraint is taken to be it.
		ownCollation := r.text(2) != "c" || strings.EqualFold(r.text(5), "BINARY")
		if x.leading == len(x.columns) && r.text(3) != "" && r.int(4) == x.descending && ownCollation {
			x.leading++
		}
		x.columns = append(x.columns, r.text(3))
	}, table)
	return indexes, err
}

func (c *conn) Shape(ctx context.Context, table dialect.Table) (dialect.Shape, error) {
	var columns []tableColumn
	var indexes []index
	err := c.read(ctx, func() (err error) {
		if columns, err = c.handle.columnsOf(ctx, table.Name); err != nil {
			return err
		}
		if len(columns) == 0 {
			return fmt.Errorf("%w: %s", dialect.ErrNoTable, table.Name)
		}
		indexes, err = c.handle.indexesOf(ctx, table.Name)
		return err
	})
	if err != nil {
		return dialect.Shape{}, err
	}
	var shape dialect.Shape
	key := slices.IndexFunc(columns, func(c tableColumn) bool { return c.keyPosition == 1 })
	// Only a key that is the rowid has no index of its own.
	if key >= 0 && (len(indexes) == 0 || !indexes[0].primary) {
		name := columns[key].name
		shape = dialect.Shape{PrimaryKey: []string{name}, Indexes: [][]string{{name}}, AutoIncrement: name}
	}
	nullable := func(name string) bool {
		return !slices.ContainsFunc(columns, func(c tableColumn) bool { return c.name == name && c.notNull })
	}
	for _, x := range indexes {
		if x.primary || x.unique && !slices.ContainsFunc(x.columns, nullable) {
			shape.AddKey(x.columns)
		}
		if x.leading > 0 {
			shape.Indexes = append(shape.Indexes, slices.Clone(x.columns[:x.leading]))
		}
	}
	return shape, nil
}

func (c *conn) Declaration(ctx context.Context, table dialect.Table) (d dialect.Declaration, err error) {
	var columns []tableColumn
	err = c.read(ctx, func() (err error) {
		columns, err = c.handle.columnsOf(ctx, table.Name)
		return err
	})
	if err == nil && len(columns) == 0 {
		err = fmt.Errorf("%w: %s", dialect.ErrNoTable, table.Name)
	}
	for _, column := range columns {
		d.Columns = append(d.Columns, dialect.Declared{Name: column.name, Type: column.declared})
	}
	return d, err
}
