package emit

import (
	"context"
	"encoding/json"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/connector/jdbc/internal/windows"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/outlet/changes"
)

const passHeader = "tidemark.pass"

// BeginPass gives the rows from now on the header of an atomic pass.
func (e *Emitter) BeginPass(id string) {
	e.pass = connector.NewVector(&connector.Schema{Type: connector.String})
	e.pass.AppendBytes([]byte(id))
}

// Mark has a marker go out, as JSON, with what is sent next. Its key is the table's name, so that a table's
// markers keep their order.
func (e *Emitter) Mark(ctx context.Context, marker any) error {
	t := e.conn.Table
	if e.markerTopic == "" {
		sample, err := changes.Preview(t.Changes(), e.buffer.Batch(0, 0))
		if err != nil {
			return Fatal{err}
		}
		topic, err := e.stream.Route(sample)
		if err != nil {
			return Fatal{err}
		}
		e.markerTopic = topic + outlet.MarkerSuffix
	}
	text, err := json.Marshal(marker)
	if err == nil {
		_, err = e.deliver(ctx, outlet.Delivery{Markers: []outlet.Marker{{Topic: e.markerTopic, Key: []byte(t.Name), Value: text}}, More: true})
	}
	return fatal(err)
}

// CloseWindows sends the markers of the windows that the tidemark has passed. idle is an instant before which
// an idle table has no more rows, or windows.Unknown.
func (e *Emitter) CloseWindows(ctx context.Context, idle int64) error {
	if e.windows == nil {
		return nil
	}
	before, s := int64(windows.Unknown), e.Poller.Status()
	if s.Tidemark > table.BeforeYearOne {
		before = e.conn.Table.Cursor.Instant(s.Tidemark) + 1
	}
	if s.Tidemark >= s.Cursor.Major {
		before = max(before, idle)
	}
	for markers := e.windows.Due(before); len(markers) > 0; markers = e.windows.Due(before) {
		if err := e.sendMarkers(ctx, markers); err != nil {
			return err
		}
	}
	if e.windows.Changed() {
		return e.Checkpoint(ctx)
	}
	return nil
}

func (e *Emitter) sendMarkers(ctx context.Context, markers []windows.Marker) error {
	// The markers go to another topic, so only this keeps them behind the rows that they count.
	if e.ticket != nil {
		if err := e.ticket.Acknowledged(ctx); err != nil {
			return Fatal{err}
		}
	}
	for _, m := range markers {
		m.Table = e.conn.Table.Name
		if err := e.Mark(ctx, m); err != nil {
			return err
		}
	}
	return e.Checkpoint(ctx)
}
