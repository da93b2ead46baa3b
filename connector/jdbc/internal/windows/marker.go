package windows

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"
)

// Marker is what is published of a window, or of one group within it.
type Marker struct {
	Version int `json:"version"`
	// Type is "window" or "group".
	Type  string    `json:"type"`
	Table string    `json:"table"`
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	// Group is set for a group, and holds its value as a JSON string or null.
	Group    json.RawMessage `json:"group,omitempty"`
	Revision int             `json:"revision"`
	Rows     int64           `json:"rows"`
	Late     int64           `json:"late_rows"`
	Sum      json.Number     `json:"sum,omitempty"`
	Complete bool            `json:"complete"`
	// Partial is set if the window may have had rows that are not counted.
	Partial bool `json:"partial,omitempty"`
}

// MarkerVersion is the version of every kind of marker.
const MarkerVersion = 1

// mark appends the markers of a window: those of its groups, and then its own.
func (t *Tracker) mark(markers []Marker, start, end int64) []Marker {
	w := cmp.Or(t.windows[start], &window{})
	judge := func(kind string, c count) Marker {
		m := Marker{Version: MarkerVersion, Type: kind, Start: time.UnixMicro(start).UTC(), End: time.UnixMicro(end).UTC(),
			Revision: w.revision, Rows: c.Rows, Late: c.Late, Partial: start < t.Whole}
		sum := cmp.Or(c.Sum, new(big.Rat))
		if f, _ := sum.Float64(); t.Summed && t.Scale < 0 && !math.IsInf(f, 0) {
			m.Sum = json.Number(strconv.FormatFloat(f, 'g', -1, 64))
		} else if t.Summed {
			m.Sum = json.Number(sum.FloatString(max(t.Scale, 0)))
		}
		m.Complete = !m.Partial && c.Rows >= t.MinRows && (t.MinSum == nil || sum.Cmp(t.MinSum) >= 0)
		return m
	}
	total, complete := count{Sum: new(big.Rat)}, true
	for _, group := range slices.SortedFunc(maps.Keys(w.counts), Group.compare) {
		c := *w.counts[group]
		total.Rows, total.Late = total.Rows+c.Rows, total.Late+c.Late
		total.Sum.Add(total.Sum, cmp.Or(c.Sum, new(big.Rat)))
		if t.Grouped {
			m := judge("group", c)
			if m.Group = json.RawMessage("null"); !group.Null {
				m.Group, _ = json.Marshal(group.Text) // It is a string.
			}
			markers, complete = append(markers, m), complete && m.Complete
		}
	}
	m := judge("window", total)
	m.Complete = m.Complete && complete
	return append(markers, m)
}
