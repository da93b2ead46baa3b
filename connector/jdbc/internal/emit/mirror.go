package emit

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/windows"
	"github.com/tidemark/tidemark/internal/base/wire"
	"github.com/tidemark/tidemark/internal/outlet"
)

// Mirrored is what a mirror remembers of a table. It is stored.
type Mirrored struct {
	Method settings.Method `json:"method"`
	// MarkerTopic is kept for when the table is gone, and with it the columns that the transforms would need.
	MarkerTopic string `json:"marker_topic"`
	// Units holds the scale of each decimal field, and the logical type of each date or time.
	Units map[string]string `json:"units,omitempty"`
	// Leaving is set before that is announced, and Dropped afterwards.
	Leaving bool `json:"leaving,omitempty"`
	Dropped bool `json:"dropped,omitempty"`
}

// Recall returns what a table's state remembers, which is zero if the table has never been mirrored.
func Recall(stored []byte) (m Mirrored, err error) {
	err = Peek(stored, partMirror, &m)
	return m, err
}

// Stands reports whether consumers have been sent a table that they have not been told is gone.
func (m Mirrored) Stands() bool { return m.Method.Mode != "" && !m.Dropped }

// MayBeGone reports whether they may have been told so.
func (m Mirrored) MayBeGone() bool { return m.Leaving || m.Dropped }

// hasOtherUnits reports whether a field's unit has changed. Registries accept that, and a reader with the new
// schema then takes the old records' cents for hundredths of a cent.
func (m Mirrored) hasOtherUnits(now Mirrored) bool {
	for name, was := range m.Units {
		if unit, has := now.Units[name]; has && unit != was {
			return true
		}
	}
	return false
}

func unitsOf(record *connector.Schema) map[string]string {
	units := map[string]string{}
	for _, f := range record.Fields {
		if schema := cmp.Or(f.Schema.Items, f.Schema); schema.Name != "" {
			units[f.Name] = cmp.Or(schema.Parameter("scale"), schema.Name)
		}
	}
	return units
}

// lifeMarker tells that a table has been dropped, or has been created again.
type lifeMarker struct {
	Version int       `json:"version"`
	Type    string    `json:"type"`
	Table   string    `json:"table"`
	Time    time.Time `json:"time"`
}

func newLifeMarker(kind, table string) lifeMarker {
	return lifeMarker{Version: windows.MarkerVersion, Type: kind, Table: table, Time: time.Now().UTC()}
}

// Remember notes how a mirror now reads the table. It reports whether that is by another cursor, of which
// the stored offset says nothing.
func (e *Emitter) Remember(was Mirrored) (anew bool) {
	now := Mirrored{Method: e.settings.Method, MarkerTopic: e.conn.Table.Topic + outlet.MarkerSuffix, Units: unitsOf(e.conn.Table.Record.Schema)}
	if e.routeMarkers() == nil { // Otherwise the rows fail too, and say why.
		now.MarkerTopic = e.markerTopic
	}
	Store(e.State, partMirror, now)
	anew = was.Method.Mode != "" && was.Method.Name() != now.Method.Name()
	if anew {
		e.State.poll = nil
		delete(e.State.parts, PartIDs)
	}
	// Consumers may have thrown a dropped table's rows away.
	outdated := was.MayBeGone() || was.hasOtherUnits(now)
	// Beside the log, polls send only what differs.
	reloads := anew && e.conn.Table.PollsReachAll() && !e.State.Has(PartLog)
	if outdated && !reloads {
		e.Owe(true)
	}
	return anew
}

// AnnounceReturn tells consumers that a table which was dropped is there again.
func (e *Emitter) AnnounceReturn(ctx context.Context) error {
	if err := e.Mark(ctx, newLifeMarker("created", e.conn.Table.Name)); err != nil {
		return err
	}
	return e.Checkpoint(ctx)
}

// AnnounceDrop tells consumers that a table is gone, unless they know, and waits until that is stored.
func AnnounceDrop(ctx context.Context, stream outlet.Stream, table string, stored connector.Checkpoint) error {
	m, err := Recall(stored.State)
	if err != nil || !m.Stands() {
		return err
	}
	// After a crash behind the marker, a table that is back must be announced as such.
	m.Leaving = true
	if err := m.store(ctx, stream, stored); err != nil {
		return err
	}
	m.Dropped = true
	marker, _ := json.Marshal(newLifeMarker("dropped", table)) // It is plain data.
	return m.store(ctx, stream, stored, outlet.Marker{Topic: m.MarkerTopic, Key: []byte(table), Value: marker})
}

// store sends some markers, and a checkpoint with m in it, and waits for both.
func (m Mirrored) store(ctx context.Context, stream outlet.Stream, stored connector.Checkpoint, markers ...outlet.Marker) error {
	part, _ := json.Marshal(m) // It is plain data.
	state := wire.AppendBytes(append(slices.Clip(stored.State), partMirror), part)
	receipt, err := stream.Deliver(ctx, outlet.Delivery{Markers: markers, Checkpoint: &connector.Checkpoint{Offset: stored.Offset, State: state, Replace: true}})
	if err != nil {
		return err
	}
	return receipt.Ticket.Stored(ctx)
}
