package query

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/outlet"
)

// Row is the present row of a result. It implements poll.Row.
type Row struct {
	// Hash is set if Hashed is, where the read has asked for it.
	Hash   uint64
	Hashed bool

	conn  *Conn
	table *table.Table
	sink  Sink
	// times, key and id are positions in columns and cells.
	columns    []dialect.Column
	times, key []int
	id         int

	cells   []dialect.Cell
	cursor  poll.Cursor
	scratch []byte
}

// newRow finds the cursor's and the key's columns in a result.
func (c *Conn) newRow(columns []dialect.Column, sink Sink) (*Row, error) {
	t, mode, whole := c.Table, c.settings.Mode, sink != nil
	r := &Row{conn: c, table: t, sink: sink, columns: columns, id: table.IndexOf(columns, t.Cursor.ID)}
	for _, name := range t.Cursor.Times {
		r.times = append(r.times, table.IndexOf(columns, name))
	}
	if whole || mode != settings.ByID { // Gaps need only the id.
		for _, name := range t.Key.Names {
			r.key = append(r.key, table.IndexOf(columns, name))
		}
	}
	lacksID := mode.UsesID() && (r.id < 0 || !columns[r.id].IsInteger())
	if lacksID || slices.Contains(r.times, -1) || slices.Contains(r.key, -1) {
		return nil, table.ErrReshaped
	}
	for _, i := range r.times {
		was, now := t.Column(columns[i].Name), columns[i]
		if !whole || c.settings.Database.Syntax().Typeless || was.TypeName == now.TypeName && was.Scale == now.Scale {
			continue
		}
		if isAlike := now.Kind == was.Kind || now.IsInteger() && was.IsInteger(); !isAlike || !t.MayVaryAs(columns) {
			return nil, table.ErrReshaped
		}
	}
	return r, nil
}

// load makes cells the present row.
func (r *Row) load(cells []dialect.Cell, loose bool) (err error) {
	r.cells = cells
	switch r.table.Settings.Mode {
	case settings.ByID:
		r.cursor.Major, err = r.ID()
	case settings.ByTime:
		r.cursor.Major, err = r.Time()
	case settings.ByTimeAndID:
		if r.cursor.Major, err = r.Time(); err == nil {
			r.cursor.Minor, err = r.ID()
		}
	}
	if err != nil && !loose {
		return r.Fault(err)
	}
	if err != nil {
		r.cursor = poll.Cursor{Major: poll.Lowest}
	}
	return nil
}

// ID returns the value of the incrementing column.
func (r *Row) ID() (int64, error) {
	cell := &r.cells[r.id]
	switch {
	case cell.State == dialect.Null:
		return 0, fmt.Errorf("the incrementing column %s is null; give the row an id", r.table.Cursor.ID)
	case cell.State == dialect.Invalid:
	case r.columns[r.id].Kind <= dialect.Int64:
		return cell.N, nil
	default:
		if n, err := strconv.ParseInt(string(cell.B), 10, 64); err == nil {
			return n, nil
		}
	}
	return 0, fmt.Errorf("the incrementing column %s does not hold a 64-bit integer, which is all that an offset can store", r.table.Cursor.ID)
}

// Time returns the timestamp, on its axis.
func (r *Row) Time() (int64, error) {
	c := &r.table.Cursor
	for _, i := range r.times {
		cell, ok := r.cells[i], true
		if cell.State == dialect.Null {
			continue
		}
		if stamp := c.Axis.Stamp; stamp != nil {
			cell, ok = stamp(cell)
		}
		switch instant := cell.State == dialect.Instant; {
		case !ok:
			continue
		case cell.State == dialect.Invalid:
			return 0, fmt.Errorf("column %s: %s", r.columns[i].Name, cell.B)
		case instant == c.Axis.Instants:
			return cell.N, nil
		case instant:
			return c.Zone.Wall(cell.N), nil
		}
		return c.Zone.Instant(cell.N), nil
	}
	return 0, fmt.Errorf("the timestamp column %s holds no time", strings.Join(c.Times, " or "))
}

// Columns returns those of the result.
func (r *Row) Columns() []dialect.Column { return r.columns }

// Cells returns the row's values.
func (r *Row) Cells() []dialect.Cell { return r.cells }

// Cursor implements poll.Row.
func (r *Row) Cursor() poll.Cursor { return r.cursor }

// Keep implements poll.Row.
func (r *Row) Keep() error { return r.sink.Keep(r) }

// Identity implements poll.Row.
func (r *Row) Identity() uint64 {
	r.scratch = r.scratch[:0]
	for _, i := range r.key {
		r.scratch = appendCell(r.scratch, &r.cells[i])
	}
	return xxh3.Hash(r.scratch)
}

// Fingerprint implements poll.Row.
func (r *Row) Fingerprint() uint64 {
	r.scratch = r.scratch[:0]
	for i := range r.cells {
		r.scratch = appendCell(r.scratch, &r.cells[i])
	}
	return xxh3.Hash(r.scratch)
}

// appendCell writes a cell so that no two sequences of cells look alike. Stored state depends on it.
func appendCell(dst []byte, cell *dialect.Cell) []byte {
	if cell.Nanos != 0 {
		const hasNanos = 0xff // No state has this number.
		dst = binary.LittleEndian.AppendUint16(append(dst, hasNanos), cell.Nanos)
	}
	dst = binary.LittleEndian.AppendUint64(append(dst, byte(cell.State)), uint64(cell.N))
	dst = append(binary.AppendUvarint(dst, uint64(len(cell.B)+len(cell.Items))), cell.B...)
	for i := range cell.Items {
		dst = appendCell(dst, &cell.Items[i])
	}
	return dst
}

// Key implements poll.Row.
func (r *Row) Key() poll.Key {
	if r.table.Key.Secret {
		return ""
	}
	literals := make([]string, len(r.key))
	for n, i := range r.key {
		column := r.columns[i]
		if r.sink == nil { // A scan's columns lack the detail that a literal needs.
			column = r.table.Key.Columns[n]
		}
		var ok bool
		if literals[n], ok = r.table.Settings.Database.Literal(column, r.cells[i]); !ok {
			return ""
		}
	}
	return table.KeyOf(literals)
}

// Origin returns the row's key as the table has it. The ledger's identities depend on the residue.
func (r *Row) Origin() outlet.Origin {
	origin := outlet.Origin{Source: string(r.Key())}
	if r.table.Key.Lossless == "" {
		return origin
	}
	r.scratch = r.scratch[:0]
	for _, name := range r.table.Key.Inexact {
		cell := r.cells[table.IndexOf(r.columns, name)]
		// Neither a time zone given to the column, nor a greater scale, makes it another row.
		if cell.State == dialect.Instant {
			cell.State = dialect.Value
		}
		if bytes.IndexByte(cell.B, '.') >= 0 {
			cell.B = bytes.TrimSuffix(bytes.TrimRight(cell.B, "0"), []byte("."))
		}
		r.scratch = appendCell(r.scratch, &cell)
	}
	origin.Residue = xxh3.Hash(r.scratch) | 1
	return origin
}

// Fault names the present row in an error about it.
func (r *Row) Fault(err error) error {
	var parts []string
	for _, name := range r.table.Naming() {
		i := table.IndexOf(r.columns, name)
		if i < 0 {
			continue
		}
		text, ok := r.table.Settings.Database.Literal(r.columns[i], r.cells[i])
		if r.columns[i].Kind == dialect.Text || !ok {
			text = strconv.Quote(string(r.cells[i].B))
		}
		if slices.Contains(r.conn.Unnameable, name) {
			text = config.Hidden
		}
		parts = append(parts, name+"="+text)
	}
	return RowError{parts, err}
}
