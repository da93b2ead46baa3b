package bridge

import (
	"context"
	"io"
	"math"

	"github.com/tidemark/tidemark/connector/jdbc/internal/civil"
	"github.com/tidemark/tidemark/connector/jdbc/internal/db/bridge/jvm"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

type rows struct {
	ctx     context.Context
	db      *database
	plans   []plan
	columns []dialect.Column
	// fetched is nil if only the columns were asked for.
	fetched *jvm.Rows
	skip    int
	cells   []dialect.Cell
}

func (r *rows) Columns() []dialect.Column { return r.columns }

func (r *rows) Next() ([]dialect.Cell, error) {
	if r.fetched == nil {
		return nil, io.EOF
	}
	values, err := r.fetched.Next()
	for ; r.skip > 0 && err == nil; r.skip-- {
		values, err = r.fetched.Next()
	}
	if err == io.EOF { //nolint:errorlint // Only the bare one is the end.
		return nil, err
	}
	if err != nil {
		return nil, r.db.explain(r.ctx, err)
	}
	for i := range values {
		r.cells[i] = r.cell(&r.plans[i], &values[i])
	}
	return r.cells, nil
}

func (r *rows) Close() error {
	if r.fetched != nil {
		r.fetched.Close()
	}
	return nil
}

func (r *rows) cell(p *plan, v *jvm.Value) dialect.Cell {
	switch v.Tag {
	case jvm.Number, jvm.Bytes:
		return dialect.Cell{N: v.N, B: v.B}
	case jvm.Moment:
		return momentCell(p, v.N, int64(v.Nanos))
	case jvm.Unreadable:
		return dialect.Invalidf("the driver cannot read the value (%s); %s", r.db.tidy(string(v.B)), r.db.remedy(p))
	case jvm.Oversized:
		return dialect.Invalidf("the value has a length of %d, over a tenth of the drivers' heap; raise the worker's %s, or name the column in column.exclude.list", v.N, heapKey)
	}
	return dialect.Cell{State: dialect.Null}
}

// remedy says how a column with an unreadable value can be read.
func (db *database) remedy(p *plan) string {
	if wider := db.planColumn(p.from, true); wider.getter != p.getter {
		return "set types=complete"
	}
	return castRemedy
}

const castRemedy = "correct it, cast the column in a query or a view, or name it in column.exclude.list"

// farthest is the most seconds from 1970 that microseconds can hold, with room for a zone's offset.
const farthest = math.MaxInt64/civil.Second - 2*civil.Day/civil.Second

func momentCell(p *plan, seconds, nanos int64) dialect.Cell {
	if seconds > farthest || seconds < -farthest {
		return dialect.Invalidf("the value is infinite, or too far from 1970 to be a time; %s", castRemedy)
	}
	cell := dialect.Cell{N: seconds*civil.Second + nanos/1000}
	if p.zoned {
		cell.State = dialect.Instant
	}
	isWithinDay := 0 <= cell.N && cell.N <= civil.Day
	switch {
	case p.Kind == dialect.Date:
		cell.N = civil.FloorDiv(cell.N, civil.Day)
	case p.Kind == dialect.Timestamp:
		cell.Nanos = uint16(nanos % 1000)
	case !isWithinDay: // A zone has moved it, or the driver has given it a date.
		cell.N -= civil.FloorDiv(cell.N, civil.Day) * civil.Day
	}
	return cell
}
