// Package windows counts the rows sent in each tumbling window of time, and says when a window has a
// marker to publish. Times are epoch microseconds.
package windows

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/civil"
)

const (
	// Unknown is a time that has not been settled.
	Unknown = math.MinInt64

	// mostKept bounds the counts that are kept of closed windows, for revising their markers.
	mostKept = 4096
	// mostGroups bounds the groups, and silence is how many windows a group may miss before it is forgotten.
	mostGroups, silence = 10_000, 100
	// longestGap is the most empty windows in a row that get a marker each.
	longestGap = 1000
)

// Options says how windows are judged.
type Options struct {
	Width   int64
	MinRows int64
	// MinSum is nil if there is none. Scale is the digits to print of a sum, or negative for a float's.
	MinSum          *big.Rat
	Scale           int
	Summed, Grouped bool
	// Signature changes whenever stored counts would lose their meaning.
	Signature uint64
}

// Group is a value of the column that windows are grouped by.
type Group struct {
	Text string `json:"t,omitempty"`
	Null bool   `json:"n,omitempty"`
}

func (g Group) compare(other Group) int {
	return cmp.Or(cmp.Compare(g.Text, other.Text), strings.Compare(strconv.FormatBool(g.Null), strconv.FormatBool(other.Null)))
}

type count struct {
	Rows int64    `json:"rows"`
	Late int64    `json:"late,omitempty"`
	Sum  *big.Rat `json:"sum,omitempty"`
}

type window struct {
	counts map[Group]*count
	// revision is that of its last marker. revised is set if it has had rows since.
	revision int
	revised  bool
}

// Tracker follows the windows of one table.
type Tracker struct {
	Options
	bounds
	windows map[int64]*window
	// groups holds the start of the last closed window in which each group had a row.
	groups  map[Group]int64
	changes changes
}

type bounds struct {
	// Next is the start of the first window that is still open. Those before Whole may have had rows that
	// were not counted, and those before Kept have been forgotten.
	Next  int64 `json:"next"`
	Whole int64 `json:"whole"`
	Kept  int64 `json:"kept"`
	// Revised is the highest revision so far, which that of a forgotten window has to pass.
	Revised int `json:"revised,omitempty"`
}

// New returns a tracker for a table whose rows have been sent up to a time, or Unknown if none has.
func New(o Options, sent int64) *Tracker {
	t := &Tracker{Options: o, bounds: bounds{Next: Unknown, Whole: Unknown, Kept: Unknown}, windows: map[int64]*window{}, groups: map[Group]int64{}}
	if sent != Unknown {
		t.Next, t.Whole = t.start(sent), t.start(sent)+o.Width
	}
	return t
}

func (t *Tracker) start(at int64) int64 { return civil.FloorDiv(at, t.Width) * t.Width }

// Closed reports whether a time lies in a window that has had its marker.
func (t *Tracker) Closed(at int64) bool { return at < t.Next }

func (t *Tracker) window(start int64) *window {
	if t.windows[start] == nil {
		t.windows[start] = &window{counts: map[Group]*count{}}
	}
	return t.windows[start]
}

// Add counts a row that is sent. amount is nil where there is nothing to sum.
func (t *Tracker) Add(at int64, group Group, amount *big.Rat, late bool) error {
	start := t.start(at)
	w := t.window(start)
	c := w.counts[group]
	if c == nil {
		if len(w.counts) >= mostGroups {
			return fmt.Errorf("windows.group.by has more than %d values in one window; choose a column with fewer", mostGroups)
		}
		c = &count{}
		w.counts[group] = c
	}
	if c.Rows++; late {
		c.Late++
	}
	if amount != nil {
		c.Sum = cmp.Or(c.Sum, new(big.Rat))
		c.Sum.Add(c.Sum, amount)
	}
	w.revised = w.revised || t.Closed(at)
	t.changes.note(start, &group)
	return nil
}

// Due returns the next markers, given that no more rows are expected before a time: first the revised
// ones, and then those of a few more windows. Call it until it returns none.
func (t *Tracker) Due(before int64) (markers []Marker) {
	const enough = 2000
	starts := slices.Sorted(maps.Keys(t.windows))
	for _, start := range starts {
		if w := t.windows[start]; w.revised && len(markers) < enough {
			if start < t.Kept {
				w.revision = t.Revised
			}
			w.revision, w.revised = w.revision+1, false
			t.Revised = max(t.Revised, w.revision)
			t.changes.note(start, nil)
			markers = t.mark(markers, start, start+t.Width)
		}
	}
	if before == Unknown {
		return markers
	}
	open := t.start(before)
	if t.Next == Unknown {
		t.Next, t.changes.moved = slices.Min(append(starts, open)), true
	}
	for t.Next < open && len(markers) < enough {
		end, i := t.Next+t.Width, sort.Search(len(starts), func(i int) bool { return starts[i] >= t.Next })
		filled := open
		if i < len(starts) {
			filled = min(starts[i], open)
		}
		if (filled-t.Next)/t.Width > longestGap {
			end = filled
		}
		t.expectGroups(t.Next, end)
		markers = t.mark(markers, t.Next, end)
		t.Next, t.changes.moved = end, true
	}
	if len(markers) > 0 {
		t.forget()
	}
	return markers
}

// expectGroups gives a closing window an empty count for each group that has been silent in it, and notes
// the others, so that their silence in a later one is seen.
func (t *Tracker) expectGroups(start, end int64) {
	if !t.Grouped {
		return
	}
	w := t.window(start)
	for group := range w.counts {
		if _, known := t.groups[group]; known || len(t.groups) < mostGroups {
			t.groups[group] = start
		}
	}
	for group, last := range t.groups {
		if w.counts[group] == nil {
			w.counts[group] = &count{}
			t.changes.note(start, &group)
		}
		if (end-last)/t.Width > silence {
			delete(t.groups, group)
		}
	}
}

// forget drops the counts of the oldest closed windows, but never those of the latest.
func (t *Tracker) forget() {
	kept := 0
	for _, start := range slices.Backward(slices.Sorted(maps.Keys(t.windows))) {
		w := t.windows[start]
		if !t.Closed(start) || w.revised {
			continue
		}
		if kept > mostKept || start < t.Kept {
			delete(t.windows, start)
			t.Kept = max(t.Kept, start+t.Width)
			t.Whole, t.changes.moved = max(t.Whole, t.Kept), true
		}
		kept += max(len(w.counts), 1)
	}
}
