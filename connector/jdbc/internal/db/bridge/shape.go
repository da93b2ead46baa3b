package bridge

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// index is one that covers every row.
type index struct {
	unique bool
	// columns may hold the text of an expression. ordered counts those by which the index can sort upwards.
	columns []string
	ordered int
}

// Shape has no keys where the driver, or the account, cannot list them. Java's connector needs none.
func (c *conn) Shape(ctx context.Context, t dialect.Table) (dialect.Shape, error) {
	columns, err := c.columnsOf(ctx, t)
	if err != nil {
		return dialect.Shape{}, err
	}
	if len(columns) == 0 {
		_, err = c.selected(ctx, t) // Either it is a synonym, or this says what is wrong.
		return dialect.Shape{}, err
	}
	mayPass := func(err error) bool { return connector.IsRetriable(err) || errors.Is(err, dialect.ErrNoTable) }
	primary, err := c.primaryKeyOf(ctx, t)
	if mayPass(err) {
		return dialect.Shape{}, err
	}
	listed, err := c.listIndexes(ctx, t)
	if mayPass(err) {
		return dialect.Shape{}, err
	}
	return shapeOf(columns, primary, c.db.indexesOf(listed)), nil
}

func shapeOf(columns []tableColumn, primary []string, indexes []index) (shape dialect.Shape) {
	notNull := map[string]bool{}
	for _, column := range columns {
		notNull[column.Name] = column.notNull
		if column.automatic && shape.AutoIncrement == "" {
			shape.AutoIncrement = column.Name
		}
	}
	isExpression := func(name string) bool {
		_, isColumn := notNull[name]
		return !isColumn
	}
	backsPrimary := func(x index) bool { return x.unique && dialect.SameColumns(x.columns, primary) }
	// A warehouse may declare a key that it does not enforce, and reading by that would skip the rows that share one.
	if slices.ContainsFunc(indexes, backsPrimary) {
		shape.AddKey(primary)
	}
	for _, x := range indexes {
		mayBeNull := slices.ContainsFunc(x.columns, func(name string) bool { return !notNull[name] })
		if x.unique && !mayBeNull && !backsPrimary(x) {
			shape.AddKey(x.columns)
		}
		leading := x.columns[:x.ordered]
		if at := slices.IndexFunc(leading, isExpression); at >= 0 {
			leading = leading[:at]
		}
		if len(leading) > 0 {
			shape.Indexes = append(shape.Indexes, leading)
		}
	}
	return shape
}

// byPosition sorts a listing by a column of numbers.
func byPosition(listed [][]string, at int) {
	position := func(row []string) int {
		n, _ := strconv.Atoi(row[at]) // Without numbers, the driver's order stays.
		return n
	}
	slices.SortStableFunc(listed, func(a, b []string) int { return cmp.Compare(position(a), position(b)) })
}

func (c *conn) primaryKeyOf(ctx context.Context, t dialect.Table) (key []string, err error) {
	const columnAt, positionAt = 3, 4
	listed, err := c.about(ctx, t, "primary key", positionAt+1, false)
	byPosition(listed, positionAt)
	for _, row := range listed {
		key = append(key, row[columnAt])
	}
	return key, err
}

// The columns of a listing of indexes.
const repeatsAt, indexAt, indexTypeAt, ordinalAt, indexedAt, directionAt, filterAt = 3, 5, 6, 7, 8, 9, 12

func (c *conn) listIndexes(ctx context.Context, t dialect.Table) ([][]string, error) {
	if c.db.vendor.indexes == "" {
		return c.about(ctx, t, "indexes", filterAt+1, false)
	}
	catalog := ""
	if t.Outer != "" {
		catalog = c.db.vendor.profile.syntax.Name(t.Outer) + "."
	}
	sql := strings.ReplaceAll(c.db.vendor.indexes, "CATALOG.", catalog)
	return c.fetch(ctx, filterAt+1, sql, cmp.Or(t.Namespace, c.db.defaultSchema), t.Name)
}

func (p profile) indexesOf(listed [][]string) (indexes []index) {
	const statistic, hashed = "0", "2"
	byPosition(listed, ordinalAt)
	rows, partial := map[string][][]string{}, map[string]bool{}
	for _, row := range listed {
		name := row[indexAt]
		partial[name] = partial[name] || strings.TrimSpace(row[filterAt]) != ""
		// A column that an index only carries has no position.
		if name != "" && row[indexTypeAt] != statistic && row[ordinalAt] != "0" {
			rows[name] = append(rows[name], row)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		if partial[name] {
			continue
		}
		first := rows[name][0]
		repeats, err := strconv.ParseBool(first[repeatsAt])
		x := index{unique: err == nil && !repeats}
		sorts := first[indexTypeAt] != hashed && (first[directionAt] != "D" || !p.oneWayIndexes)
		for _, row := range rows[name] {
			x.columns = append(x.columns, row[indexedAt])
			sorts = sorts && row[directionAt] == first[directionAt]
			if sorts {
				x.ordered++
			}
		}
		indexes = append(indexes, x)
	}
	return indexes
}
