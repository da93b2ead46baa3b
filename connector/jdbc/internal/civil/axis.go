package civil

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// CountedAxis returns the axis of columns that all count since 1970: dates, or integers of some unit. It reports
// false for any others. dateLiteral takes days.
func CountedAxis(columns []dialect.Column, names []string, unit time.Duration, dateLiteral func(days int64) string) (dialect.Axis, bool) {
	all := func(is func(dialect.Column) bool) bool {
		return !slices.ContainsFunc(columns, func(c dialect.Column) bool { return !is(c) })
	}
	grid := Grid{Expression: Coalesce(names), Tick: unit.Microseconds()}
	isDate := dateLiteral != nil && all(func(c dialect.Column) bool { return c.Kind == dialect.Date && c.TypeName != "YEAR" })
	switch {
	case isDate:
		grid.Tick, grid.Min, grid.Max = Day, Year0000+366*Day, Year9999
		grid.Literal = func(at int64) string { return dateLiteral(at / Day) }
	case unit > 0 && all(dialect.Column.IsInteger):
		grid.Min, grid.Max = math.MinInt64/grid.Tick*grid.Tick, math.MaxInt64
		grid.Literal = func(at int64) string { return strconv.FormatInt(at/grid.Tick, 10) }
	default:
		return dialect.Axis{}, false
	}
	return dialect.Axis{Order: grid.Expression, Compare: grid.Compare, Instants: !isDate, Tick: time.Duration(grid.Tick) * time.Microsecond,
		Plain: len(names) == 1, Stamp: counting(grid.Tick, !isDate)}, true
}

func counting(tick int64, instants bool) func(dialect.Cell) (dialect.Cell, bool) {
	state := dialect.Value
	if instants {
		state = dialect.Instant
	}
	return func(cell dialect.Cell) (dialect.Cell, bool) {
		if cell.State == dialect.Null || cell.State == dialect.Invalid {
			return cell, cell.State == dialect.Invalid
		}
		var err error
		if len(cell.B) > 0 {
			cell.N, err = strconv.ParseInt(string(cell.B), 10, 64)
		}
		if err != nil || cell.N > math.MaxInt64/tick || cell.N < math.MinInt64/tick {
			return dialect.Invalidf("its value is too far from 1970 to be a time"), true
		}
		return dialect.Cell{State: state, N: cell.N * tick}, true
	}
}

// NoTime returns the error for a column that has no axis. types names those that have one.
func NoTime(c dialect.Column, types string) error {
	way := "select it with a cast to one of those types, in a query or a view"
	if c.IsInteger() {
		way = "if it counts from 1970, set timestamp.column.unit to seconds, milliseconds or microseconds"
	}
	return fmt.Errorf("column %q is %s; the timestamp columns must be all %s, or all dates; %s", c.Name, c.TypeName, types, way)
}
