package lifecycle

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/test/harness"
)

const markerSuffix = ".windows"

// marker is a record of a mirror's side topic: the end of a pass, or news of the table's life.
type marker struct {
	Type, Pass string
	Rows       int
	// Time is that of a drop or a return, and End that of a pass.
	Time, End time.Time
}

func decodeMarkers(t *testing.T, topic *harness.Topic) []marker {
	records := topic.Records(t)
	markers := make([]marker, len(records))
	for i, r := range records {
		check(t, json.Unmarshal(r.Value, &markers[i]))
	}
	return markers
}

// readMarkers must come before read, so that the records of each marked pass are among those read.
func (p *topicReader) readMarkers(t *testing.T) []marker {
	if p.markerTopic != nil {
		p.markers = decodeMarkers(t, p.markerTopic)
	}
	return p.markers
}

// lastOf returns the latest marker of some types, which is zero if there is none.
func lastOf(markers []marker, types ...string) marker {
	for _, m := range slices.Backward(markers) {
		if slices.Contains(types, m.Type) {
			return m
		}
	}
	return marker{}
}

func isDropped(markers []marker) bool { return lastOf(markers, "dropped", "created").Type == "dropped" }

// wrongMarker returns the first marker that should never have been sent.
func (o *oracle) wrongMarker(markers []marker, records []record) error {
	for i, m := range markers {
		switch {
		case m.Type == "dropped" && !o.wasLongAbsent(m.Time):
			return fmt.Errorf("a table that had not been absent for %s was announced as dropped: %+v", dropGrace, m)
		case m.Type == "created" && lastOf(markers[:i], "dropped").Type == "":
			return fmt.Errorf("a table that was never dropped was announced as created: %+v", m)
		case m.Type == "pass" && !o.beheaded && !o.isOneState(m, records):
			return fmt.Errorf("a marked pass is no state that the table has had: %+v, with %d records", m, len(ofPass(m, records)))
		}
	}
	return nil
}

// wasLongAbsent reports whether the table can have been absent for the whole grace before a time.
func (o *oracle) wasLongAbsent(at time.Time) bool {
	// The marker is made a moment after the last look.
	from, to := at.Add(-dropGrace), at.Add(-2*time.Second)
	for i, s := range o.timeline {
		lasted := i+1 == len(o.timeline) || o.timeline[i+1].earliest.After(from.Add(time.Second))
		if s.shape.name == tableName && s.latest.Before(to) && lasted {
			return false
		}
	}
	return true
}

func ofPass(m marker, records []record) []record {
	return slices.DeleteFunc(slices.Clone(records), func(r record) bool { return r.header("tidemark.pass") != m.Pass })
}

// isOneState reports whether a pass has each row of one snapshot once, and as many as its marker says.
func (o *oracle) isOneState(m marker, records []record) bool {
	sent := ofPass(m, records)
	rows := map[rowID]bool{}
	for _, r := range sent {
		rows[o.rowOf(r)] = true
	}
	return len(sent) == m.Rows && len(rows) == m.Rows && slices.ContainsFunc(o.timeline, func(s snapshot) bool {
		strays := slices.ContainsFunc(sent, func(r record) bool { return !o.canBeOf(s, o.rowOf(r), r) })
		return !s.earliest.After(m.End) && len(s.rows) == m.Rows && !strays
	})
}

// mirrorDifferences is differences for a consumer that goes by the markers. It takes the rows of the last
// marked pass, or those with keys, and throws away what it has when the table is dropped.
func (o *oracle) mirrorDifferences(markers []marker, records []record) []string {
	s := o.present()
	if isDropped(markers) {
		return []string{"the last marker says that the table is dropped"}
	}
	dropped := lastOf(markers, "dropped").Time.Truncate(time.Millisecond)
	if s.shape.method != passes {
		keyed := slices.DeleteFunc(slices.Clone(records), func(r record) bool { return r.Key == nil })
		since := slices.DeleteFunc(slices.Clone(keyed), func(r record) bool { return r.Timestamp.Before(dropped) })
		return slices.Compact(slices.Sorted(slices.Values(slices.Concat(o.differences(keyed), o.differences(since)))))
	}
	last := lastOf(markers, "pass")
	if last.Type == "" || last.End.Before(dropped) {
		return []string{"no pass has a marker"}
	}
	sent := ofPass(last, records)
	differences := o.differences(sent)
	if len(sent) != last.Rows {
		differences = append(differences, fmt.Sprintf("the topic has %d records of the pass %+v", len(sent), last))
	}
	return differences
}
