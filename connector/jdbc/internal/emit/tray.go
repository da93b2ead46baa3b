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
	Buffer
	noting noting
	notes  []note
}

// NewTray returns an empty one, for a copy of the emitter's table.
func (e *Emitter) NewTray(t *table.Table) *Tray {
	b := e.buffer
	return &Tray{Buffer: Buffer{table: t, columns: b.columns, record: b.record.In(t.Cursor.Zone)}, noting: e.noting()}
}

// Plan implements query.Sink.
func (t *Tray) Plan(columns []dialect.Column) error {
	if !slices.Equal(columns, t.columns) {
		return poll.ErrDeclined
	}
	return nil
}

// Keep implements query.Sink.
func (t *Tray) Keep(row *query.Row) error {
	if err := t.Buffer.Keep(row); err != nil || t.noting == (noting{}) {
		return err
	}
	t.notes = append(t.notes, t.noting.note(t.table, row, outlet.Polled))
	return nil
}

// Adopt takes a tray's rows into the empty buffer, and leaves the tray that buffer's room.
func (e *Emitter) Adopt(t *Tray) error {
	if t.noting != e.noting() {
		return poll.ErrDeclined
	}
	b := e.buffer
	b.values, t.values = t.values, b.values
	b.bytes, t.bytes = t.bytes, 0
	e.notes, t.notes = t.notes, e.notes
	return nil
}
