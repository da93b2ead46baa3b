package sqlite

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/civil"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// The SQL functions that every connection has. They share their code with the cells, so the two agree.
const (
	// microsFunction gives a time in any form as an instant.
	microsFunction = "tidemark_micros"
	// formFunction gives formInteger, formReal, or text with every digit of its date and clock zeroed.
	formFunction = "tidemark_form"

	formInteger, formReal = "integer", "real"
)

const toSeconds = len("0000-00-00 00:00:00")

func (t times) readArgument(value any) (moment, error) {
	var buffer [40]byte
	m, ok := t.readStored(appendStored(buffer[:0], value))
	if !ok {
		return m, fmt.Errorf("the timestamp column holds %s, which is not a time in one of SQLite's formats; correct the row", show(value))
	}
	return m, nil
}

// sqlMicros fails for a value that is no time, since a null would hide its row for ever.
func (t times) sqlMicros(value any) (any, error) {
	if b, ok := value.([]byte); ok && b == nil { // The driver's null.
		return nil, nil
	}
	m, err := t.readArgument(value)
	return t.instant(m), err
}

func (t times) sqlForm(value any) (string, error) {
	if _, err := t.readArgument(value); err != nil {
		return "", err
	}
	switch v := value.(type) {
	case int64:
		if !isJulian(v) {
			return formInteger, nil
		}
	case string:
		form := []byte(v)
		_, zone, _ := fromText(form)
		for i, c := range form[:len(form)-len(zone)] {
			if c-'0' <= 9 {
				form[i] = '0'
			}
		}
		return string(form), nil
	}
	return formReal, nil
}

// Axis looks at what the column holds. If that is all in one form that sorts as time does, the column is
// compared as it is, for as long as it stays in that form. Otherwise every value is converted.
func (c *conn) Axis(ctx context.Context, from string, columns []dialect.Column, names []string) (dialect.Axis, error) {
	if axis, counts := civil.CountedAxis(columns, names, c.db.epochUnit, nil); counts {
		return axis, nil
	}
	cursor := civil.Coalesce(names)
	var forms []string
	err := c.read(ctx, func() error {
		return c.handle.each(ctx, fmt.Sprintf("SELECT DISTINCT %s(%s) FROM %s WHERE %[2]s IS NOT NULL LIMIT 8", formFunction, cursor, from),
			func(r row) { forms = append(forms, r.text(0)) })
	})
	if err != nil {
		return dialect.Axis{}, fmt.Errorf("column %q: %w", columns[0].Name, err)
	}
	t := c.db.times
	reals, err := holdsReals(columns, forms)
	if err != nil {
		return dialect.Axis{}, err
	}
	axis, ok := dialect.Axis{}, false
	if len(forms) == 1 {
		axis, ok = t.directAxis(cursor, forms[0])
	}
	if axis.Plain = ok && len(names) == 1; !ok {
		axis = numberAxis(microsFunction+"("+cursor+")", 1)
	}
	if ok {
		axis.Strays = t.strays(cursor, forms[0])
	} else if len(forms) == 0 {
		// Converting is right for whatever comes, but the first row may allow the use of an index.
		axis.Strays = func(int64) []string { return []string{cursor + " IS NOT NULL"} }
	}
	axis.Stamp = t.stamp(axis.Instants, reals)
	return axis, nil
}

// strays finds values that are not in a form. Numbers sort before text, Julian days before numbers
// since 1970, and text by its date, which zones cannot move by two days.
func (t times) strays(cursor, form string) func(above int64) []string {
	if form == formInteger {
		return func(above int64) []string {
			return []string{
				fmt.Sprintf("%s BETWEEN %d AND %d", cursor, julian1900, julian2100),
				fmt.Sprintf("%s >= %d AND typeof(%[1]s) <> 'integer'", cursor, above/t.unit-1),
			}
		}
	}
	zone := strings.TrimLeft(form[toSeconds:], ".0")
	other := cursor + " NOT GLOB '" + strings.ReplaceAll(strings.TrimSuffix(form, zone), "0", "[0-9]") + zone + "'"
	return func(above int64) []string {
		from := civil.Format(min(max(above, civil.Year0000+2*civil.Day), civil.Year9999) - 2*civil.Day)
		return []string{cursor + " < '1900-' AND " + other, cursor + " >= '" + from + "' AND " + other}
	}
}

// holdsReals reports whether the cursor's cells without bytes are floats rather than integers.
func holdsReals(columns []dialect.Column, forms []string) (bool, error) {
	var reals, integers bool
	for _, column := range columns {
		switch column.Kind {
		case dialect.Float32, dialect.Float64:
			reals = true
		case dialect.Int16, dialect.Int32, dialect.Int64:
			// An expression of an empty result is called Int64 for want of a value.
			if column.TypeName == "" && len(forms) > 0 && forms[0] == formReal {
				reals = true
			} else {
				integers = true
			}
		case dialect.Boolean, dialect.Bytes:
			return false, fmt.Errorf("column %q is %s, which cannot hold a time", column.Name, column.TypeName)
		}
		if reals && integers {
			return false, fmt.Errorf("column %q: timestamp columns cannot mix the types REAL and INTEGER", column.Name)
		}
	}
	return reals, nil
}

func (t times) stamp(instants, reals bool) func(dialect.Cell) (dialect.Cell, bool) {
	return func(cell dialect.Cell) (dialect.Cell, bool) {
		var m moment
		var ok bool
		switch {
		case cell.State == dialect.Null, cell.State == dialect.Invalid:
		case cell.B == nil && reals:
			m, ok = t.fromReal(math.Float64frombits(uint64(cell.N)))
		case cell.B == nil:
			m, ok = t.fromInteger(cell.N)
		default:
			if m, ok = t.readStored(cell.B); !ok {
				m, ok = t.fromDecimal(string(cell.B))
			}
		}
		if ok && instants {
			m = moment{t.instant(m), true}
		}
		return dialect.Cell{State: m.state(), N: m.micros}, ok
	}
}

// fromDecimal reads the cell of a NUMERIC column.
func (t times) fromDecimal(digits string) (moment, bool) {
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return t.fromInteger(n)
	}
	if f, err := strconv.ParseFloat(digits, 64); err == nil {
		return t.fromReal(f)
	}
	return moment{}, false
}

func numberAxis(expression string, unit int64) dialect.Axis {
	grid := civil.Grid{Expression: expression, Tick: unit, Min: math.MinInt64 / unit * unit, Max: math.MaxInt64,
		Literal: func(at int64) string { return strconv.FormatInt(at/unit, 10) }}
	return dialect.Axis{Order: expression, Compare: grid.Compare, Instants: true, Tick: time.Duration(unit) * time.Microsecond}
}

// directAxis compares values of one form as they are stored, if that is possible.
func (t times) directAxis(cursor, form string) (dialect.Axis, bool) {
	if form == formInteger {
		return numberAxis(cursor, t.unit), true
	}
	if len(form) < toSeconds || form[16] != ':' {
		return dialect.Axis{}, false
	}
	zone := strings.TrimLeft(form[toSeconds:], ".0")
	digits := max(0, len(form)-len(zone)-toSeconds-1)
	if digits > 6 || (zone != "" && zone != "Z" && zone != "+00:00") {
		return dialect.Axis{}, false
	}
	text := func(at int64) string { return strings.Replace(civil.Format(at), " ", form[10:11], 1) }
	axis := dialect.Axis{Order: cursor, Instants: zone != "", Tick: time.Duration(civil.Tick(digits)) * time.Microsecond}
	loose := compareText(cursor, text)
	exact := civil.Grid{Expression: cursor, Tick: civil.Tick(digits), Min: civil.Year0000, Max: civil.Year9999,
		Literal: func(at int64) string {
			bound := text(at)
			return "'" + bound + form[len(bound):] + "'"
		}}
	axis.Compare = func(op dialect.Op, at int64) string {
		// A Z sorts after digits, so a bound must be exactly as long as the values. And only after an
		// equality does the planner use an index's next column, as a page of equal timestamps needs.
		if zone == "Z" || op == dialect.Equal && at%exact.Tick == 0 {
			return exact.Compare(op, at)
		}
		return loose(op, at)
	}
	return axis, true
}

// compareText uses only >= and <, with bounds that have no trailing zeros. Those are right for
// fractions of any length, should the writers change theirs before a search for strays notices.
func compareText(cursor string, text func(int64) string) func(dialect.Op, int64) string {
	bound := func(at int64) string {
		if at > civil.Year9999 {
			return "'A'" // After every digit.
		}
		return "'" + text(max(at, civil.Year0000)) + "'"
	}
	return func(op dialect.Op, at int64) string {
		next := min(at, civil.Year9999) + 1
		switch op {
		case dialect.Greater:
			return cursor + " >= " + bound(next)
		case dialect.AtMost:
			return cursor + " < " + bound(next)
		case dialect.Equal:
			return "(" + cursor + " >= " + bound(at) + " AND " + cursor + " < " + bound(next) + ")"
		}
		return cursor + " " + string(op) + " " + bound(at)
	}
}
