package emit

import (
	"context"

	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/internal/outlet"
)

// Rehearse returns what New, OpenBook and Mark would refuse a table that has no stored state. It does not use the
// database. topics is as for OpenBook, and resumed is set if reading would go on from an offset.
func Rehearse(ctx context.Context, conn *query.Conn, stream outlet.Rehearsal, topics []string, resumed bool) error {
	t := conn.Table
	state, err := readState(nil)
	if err != nil {
		return err
	}
	buffer := NewBuffer(t)
	if err := buffer.Plan(t.Columns); err != nil {
		return err
	}
	m := masks{conn: conn, stream: stream, state: state}
	if err := m.guard(buffer); err != nil {
		return err
	}
	if t.Settings.Ledger {
		if err := stream.Admit(ctx, describeToLedger(conn, buffer, topics, resumed)); err != nil {
			return err
		}
	}
	if t.Marks() {
		_, err = markerTopic(buffer, stream)
	}
	return err
}
