package emit

import (
	"slices"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/outlet"
)

// Tray is a query.Sink for a page that another goroutine reads while the emitter sends. It takes only rows
// with the columns that the emitter has last admitted.
type Tray struct {
	held
	noting noting
}

// NewTray returns an empty one, for a copy of the emitter's table.
func (e *Emitter) NewTray(t *table.Table) *Tray {
	buffer := &Buffer{table: t, columns: e.buffer.columns, record: e.buffer.record.In(t.Cursor.Zone)}
	return &Tray{held{buffer: buffer}, e.noting()}
}

// Plan implements query.Sink.
func (t *Tray) Plan(columns []dialect.Column) error {
	if !slices.Equal(columns, t.buffer.columns) {
		return poll.ErrDeclined
	}
	return nil
}

// Keep implements query.Sink.
func (t *Tray) Keep(row *query.Row) error { return t.keep(row, t.noting, outlet.Polled) }

// Buffered implements query.Sink.
func (t *Tray) Buffered() int { return t.buffer.Buffered() }

// Sent implements query.Sink.
func (*Tray) Sent() int64 { return 0 }

// Adopt takes a tray's rows into the empty buffer, and leaves the tray that buffer's room.
func (e *Emitter) Adopt(t *Tray) error {
	if t.noting != e.noting() {
		return poll.ErrDeclined
	}
	ours, its := e.buffer, t.buffer
	ours.values, its.values = its.values, ours.values
	ours.bytes, its.bytes = its.bytes, 0
	e.notes, t.notes = t.notes, e.notes
	return nil
}
