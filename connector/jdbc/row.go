package jdbc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/windows"
	"github.com/tidemark/tidemark/internal/ledger"
)

// errReshaped means that what was planned for a table no longer holds.
var errReshaped = errors.New("the table has changed, and is being described again")

// row is the present row of a result. It implements poll.Row.
type row struct {
	l      *layout
	buffer *buffer
	// times, id and identity are positions in columns and cells.
	columns         []dialect.Column
	times, identity []int
	id              int

	cells  []dialect.Cell
	cursor poll.Cursor
	// hash is the database's hash of the row, where that was asked for.
	hash    uint64
	scratch []byte
}

// newRow finds the cursor's and the identity's columns in a result.
func (l *layout) newRow(columns []dialect.Column, b *buffer) (*row, error) {
	r := &row{l: l, buffer: b, columns: columns, id: columnIndex(columns, l.id)}
	for _, name := range l.times {
		r.times = append(r.times, columnIndex(columns, name))
	}
	for _, name := range l.identity {
		r.identity = append(r.identity, columnIndex(columns, name))
	}
	if l.mode == modeID && b == nil {
		r.identity = nil // Gaps need only the id.
	}
	if slices.Contains(r.times, -1) || slices.Contains(r.identity, -1) || l.usesID() && (r.id < 0 || !isInteger(columns[r.id])) {
		return nil, errReshaped
	}
	for _, i := range r.times {
		was, now := l.columns[columnIndex(l.columns, columns[i].Name)], columns[i]
		if b == nil || l.axis.Stamp != nil || was.TypeName == now.TypeName && was.Scale == now.Scale {
			continue
		}
		if now.Kind != dialect.Timestamp || !l.mayVaryAs(columns) {
			return nil, errReshaped
		}
	}
	return r, nil
}

// load makes cells the present row.
func (r *row) load(cells []dialect.Cell) (err error) {
	r.cells = cells
	switch r.l.mode {
	case modeID:
		r.cursor.Major, err = r.readID()
	case modeTime:
		r.cursor.Major, err = r.readTime()
	case modeBoth:
		if r.cursor.Major, err = r.readTime(); err == nil {
			r.cursor.Minor, err = r.readID()
		}
	}
	if err != nil {
		return r.fault(err)
	}
	return nil
}

func (r *row) readID() (int64, error) {
	cell := &r.cells[r.id]
	switch {
	case cell.State == dialect.Null:
		return 0, fmt.Errorf("the incrementing column %s is null; give the row an id", r.l.id)
	case cell.State == dialect.Invalid:
	case r.columns[r.id].Kind <= dialect.Int64:
		return cell.N, nil
	default:
		if n, err := strconv.ParseInt(string(cell.B), 10, 64); err == nil {
			return n, nil
		}
	}
	return 0, fmt.Errorf("the incrementing column %s does not hold a 64-bit integer, which is all that an offset can store", r.l.id)
}

func (r *row) readTime() (int64, error) {
	for _, i := range r.times {
		cell, ok := r.cells[i], true
		if cell.State == dialect.Null {
			continue
		}
		if stamp := r.l.axis.Stamp; stamp != nil {
			cell, ok = stamp(cell)
		}
		switch instant := cell.State == dialect.Instant; {
		case !ok:
			continue
		case cell.State == dialect.Invalid:
			return 0, fmt.Errorf("column %s: %s", r.columns[i].Name, cell.B)
		case instant == r.l.axis.Instants:
			return cell.N, nil
		case instant:
			return r.l.zone.Wall(cell.N), nil
		}
		return r.l.zone.Instant(cell.N), nil
	}
	return 0, fmt.Errorf("the timestamp column %s holds no time", strings.Join(r.l.times, " or "))
}

func (r *row) Cursor() poll.Cursor { return r.cursor }

func (r *row) Identity() uint64 {
	r.scratch = r.scratch[:0]
	for _, i := range r.identity {
		r.scratch = appendCell(r.scratch, &r.cells[i])
	}
	return xxh3.Hash(r.scratch)
}

func (r *row) Fingerprint() uint64 {
	r.scratch = r.scratch[:0]
	for i := range r.cells {
		r.scratch = appendCell(r.scratch, &r.cells[i])
	}
	return xxh3.Hash(r.scratch)
}

// appendCell writes a cell so that no two sequences of cells look alike. Stored state depends on it.
func appendCell(dst []byte, cell *dialect.Cell) []byte {
	dst = binary.LittleEndian.AppendUint64(append(dst, byte(cell.State)), uint64(cell.N))
	dst = append(binary.AppendUvarint(dst, uint64(len(cell.B)+len(cell.Items))), cell.B...)
	for i := range cell.Items {
		dst = appendCell(dst, &cell.Items[i])
	}
	return dst
}

func (r *row) Key() poll.Key {
	literals := make([]string, len(r.identity))
	for n, i := range r.identity {
		column := r.columns[i]
		if r.buffer == nil { // A scan's columns lack the detail that a literal needs.
			column = r.l.columns[columnIndex(r.l.columns, column.Name)]
		}
		var ok bool
		if literals[n], ok = r.l.database.Literal(column, r.cells[i]); !ok || strings.Contains(literals[n], keySeparator) {
			return ""
		}
	}
	return poll.Key(strings.Join(literals, keySeparator))
}

func (r *row) Keep() error { return r.keepFor(ledger.Polled) }

func (r *row) keepFor(reason ledger.Reason) error {
	if err := r.buffer.keep(r.cells); err != nil {
		return r.fault(err)
	}
	if out := r.buffer.out; out.takesNotes() {
		n := note{at: windows.Unknown, reason: reason}
		if out.windows != nil && r.cursor.Major > beforeYearOne && r.cursor.Major < afterYear9999 {
			n.at = r.l.instant(r.cursor.Major)
		}
		if out.book != nil {
			n.origin = r.origin()
		}
		if out.tracksSkips() && len(r.identity) > 0 {
			n.identity = r.Identity()
		}
		r.buffer.notes = append(r.buffer.notes, n)
	}
	return nil
}

// fault names the present row in an error about it.
func (r *row) fault(err error) error {
	var parts []string
	for _, name := range r.l.naming() {
		i := columnIndex(r.columns, name)
		if i < 0 {
			continue
		}
		text, ok := r.l.database.Literal(r.columns[i], r.cells[i])
		if r.columns[i].Kind == dialect.Text || !ok {
			text = strconv.Quote(string(r.cells[i].B))
		}
		if slices.Contains(r.l.unnameable, name) {
			text = config.Hidden
		}
		parts = append(parts, name+"="+text)
	}
	return rowError{parts, err}
}

// naming returns the columns by which messages name a row.
func (l *layout) naming() []string {
	switch {
	case len(l.identity) > 0:
		return l.identity
	case len(l.times) > 0:
		return l.times
	}
	return []string{l.columns[0].Name}
}

// rowError is the error for a row that cannot be read or sent.
type rowError struct {
	key []string
	err error
}

func (e rowError) Error() string {
	return fmt.Sprintf("row %.300s: %v", strings.Join(e.key, ", "), e.err)
}
func (e rowError) Is(t error) bool { return t == poll.ErrRow }
