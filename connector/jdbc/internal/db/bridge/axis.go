package bridge

import (
	"context"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/civil"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// sqlServer2016 is the major version from which a DATETIME is compared by its true value.
const sqlServer2016 = 13

func (c *conn) Axis(_ context.Context, _ string, columns []dialect.Column, names []string) (dialect.Axis, error) {
	db := c.db
	axis, counts := civil.CountedAxis(columns, names, db.epochUnit, dateParameter)
	if !counts {
		finest, err := finestOf(columns, c.session.MajorVersion)
		if err != nil {
			return dialect.Axis{}, err
		}
		axis = db.timeAxis(finest, names)
	}
	axis.WholeOrder = !db.sortsTies
	return axis, nil
}

// finestOf returns the one with the longest fraction, of columns that must all be timestamps of one sort.
func finestOf(columns []dialect.Column, version int) (dialect.Column, error) {
	finest := columns[0]
	for _, c := range columns {
		switch {
		case c.Kind == dialect.Omitted:
			return c, fmt.Errorf("column %q is %s, which is left out of records; if it holds timestamps, set types=complete", c.Name, c.TypeName)
		case c.Kind != dialect.Timestamp:
			return c, civil.NoTime(c, "timestamps")
		case c.Inexact && version >= sqlServer2016:
			return c, fmt.Errorf("column %q is a DATETIME, which counts in 1/300 s; from SQL Server 2016 on, its values do not compare equal to the values that the driver reads, "+
				"so rows would repeat or be missed; change it to DATETIME2, or cast it to DATETIME2(3) in a query or a view", c.Name)
		case (c.Bound == dialect.BoundInstant) != (finest.Bound == dialect.BoundInstant):
			return c, fmt.Errorf("of the columns %q and %q, only one has a time zone; cast them to one type in a query or a view", finest.Name, c.Name)
		case c.Scale > finest.Scale:
			finest = c
		}
	}
	return finest, nil
}

func (db *database) timeAxis(column dialect.Column, names []string) dialect.Axis {
	grid := civil.Grid{Expression: civil.Coalesce(names), Tick: civil.Tick(column.Scale), Min: db.earliest, Max: civil.Year9999,
		Literal: func(at int64) string { return timeParameter(column.Bound, at, 0) }}
	axis := dialect.Axis{Order: grid.Expression, Compare: grid.Compare, Instants: column.Bound == dialect.BoundInstant,
		Tick: time.Duration(grid.Tick) * time.Microsecond, Plain: len(names) == 1, Finer: column.Scale > 6}
	if axis.Finer {
		axis.Compare = finer(grid)
	}
	if !db.rangeIsKnown {
		axis.Compare = unbounded(grid, axis.Compare)
	}
	// Either kind of value would lie beyond the bound that is written for it, and so come again at every poll.
	axis.Stamp = func(cell dialect.Cell) (dialect.Cell, bool) {
		switch {
		case cell.State == dialect.Invalid:
		case cell.N < grid.Min || cell.N > grid.Max:
			return dialect.Invalidf("its year is outside the range that a cursor can hold; correct it, or leave the row out in a query or a view"), true
		case !axis.Finer && (cell.Nanos != 0 || cell.N%grid.Tick != 0):
			return dialect.Invalidf("its fraction is longer than the %d digits that the driver declares; cast it to a timestamp of a stated precision in a query or a view", column.Scale), true
		}
		return cell, true
	}
	return axis
}

// unbounded leaves out a bound that only stands for "any time", since the column's type may have a narrower range.
func unbounded(grid civil.Grid, compare func(dialect.Op, int64) string) func(dialect.Op, int64) string {
	return func(op dialect.Op, at int64) string {
		upwards := op == dialect.Greater || op == dialect.AtLeast
		switch {
		case grid.Min <= at && at <= grid.Max:
			return compare(op, at)
		case op != dialect.Equal && upwards == (at < grid.Min):
			return grid.Expression + " IS NOT NULL"
		}
		return "1 = 0"
	}
}

// finer returns the comparison of a column whose values count as their whole microsecond. Only bounds at the
// start of a microsecond are sent, which any precision holds exactly.
func finer(grid civil.Grid) func(dialect.Op, int64) string {
	from := func(at int64) string { return grid.Compare(dialect.AtLeast, at) }
	before := func(at int64) string { return grid.Compare(dialect.Less, at) }
	return func(op dialect.Op, at int64) string {
		switch hasNext := at < grid.Max; {
		case op == dialect.Greater && !hasNext, op == dialect.AtLeast && at > grid.Max, op == dialect.Equal && at > grid.Max:
			return "1 = 0"
		case op == dialect.AtMost && !hasNext, op == dialect.Less && at > grid.Max:
			return grid.Expression + " IS NOT NULL"
		case op == dialect.Greater:
			return from(at + 1)
		case op == dialect.AtMost:
			return before(at + 1)
		case op == dialect.Equal && hasNext:
			return "(" + from(at) + " AND " + before(at+1) + ")"
		case op == dialect.Less:
			return before(at)
		}
		return from(at)
	}
}
