package emit

import (
	"context"
	"encoding/json"
	"strconv"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/connector/jdbc/internal/windows"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/outlet/changes"
)

// passMarker closes a pass.
type passMarker struct {
	Version int       `json:"version"`
	Type    string    `json:"type"`
	Table   string    `json:"table"`
	Pass    string    `json:"pass"`
	Rows    int64     `json:"rows"`
	Start   time.Time `json:"start"`
	End     time.Time `json:"end"`
}

// MarkedPass gives the rows that read sends the header of a new pass, and then sends its marker.
func (e *Emitter) MarkedPass(ctx context.Context, read func() error) error {
	m := passMarker{Version: windows.MarkerVersion, Type: "pass", Table: e.conn.Table.Name, Start: time.Now().UTC()}
	m.Pass = strconv.FormatInt(m.Start.UnixMicro(), 10)
	e.pass = connector.NewVector(&connector.Schema{Type: connector.String})
	e.pass.AppendBytes([]byte(m.Pass))
	before := e.records
	if err := read(); err != nil {
		return err
	}
	m.Rows, m.End = e.records-before, time.Now().UTC()
	if !e.settings.Atomic {
		if err := e.acknowledged(ctx); err != nil {
			return err
		}
	}
	return e.Mark(ctx, m)
}

// acknowledged waits for the rows sent so far. Markers go to another topic, so only this keeps them behind
// the rows that they count.
func (e *Emitter) acknowledged(ctx context.Context) error {
	if e.ticket == nil {
		return nil
	}
	return fatal(e.ticket.Acknowledged(ctx))
}

// Mark has a marker go out, as JSON, with what is sent next. Its key is the table's name, so that a table's
// markers keep their order.
func (e *Emitter) Mark(ctx context.Context, marker any) error {
	if err := e.routeMarkers(); err != nil {
		return Fatal{err}
	}
	text, err := json.Marshal(marker)
	if err == nil {
		_, err = e.deliver(ctx, outlet.Delivery{Markers: []outlet.Marker{{Topic: e.markerTopic, Key: []byte(e.conn.Table.Name), Value: text}}, More: true})
	}
	return fatal(err)
}

func (e *Emitter) routeMarkers() (err error) {
	if e.markerTopic == "" {
		e.markerTopic, err = markerTopic(e.buffer, e.stream)
	}
	return err
}

func markerTopic(b *Buffer, transforms outlet.Transforms) (string, error) {
	sample, err := changes.Preview(b.table.Changes(), b.Batch(0, 0))
	if err != nil {
		return "", err
	}
	topic, err := transforms.Route(sample)
	if err != nil {
		return "", err
	}
	return topic + outlet.MarkerSuffix, nil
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
	if err := e.acknowledged(ctx); err != nil {
		return err
	}
	for _, m := range markers {
		m.Table = e.conn.Table.Name
		if err := e.Mark(ctx, m); err != nil {
			return err
		}
	}
	return e.Checkpoint(ctx)
}
