package windows

import (
	"encoding/json"
	"maps"
	"slices"
)

// changes is what has to be stored at the next checkpoint.
type changes struct {
	windows map[int64]map[Group]bool
	// moved is set if the bounds or the groups have changed.
	moved bool
}

func (c *changes) note(start int64, group *Group) {
	if c.windows == nil {
		c.windows = map[int64]map[Group]bool{}
	}
	if c.windows[start] == nil {
		c.windows[start] = map[Group]bool{}
	}
	if group != nil {
		c.windows[start][*group] = true
	}
}

// stored is a snapshot, or what has changed since the last that was stored.
type stored struct {
	Signature uint64 `json:"signature"`
	bounds
	// Groups is nil if they have not changed.
	Groups  []storedGroup  `json:"groups"`
	Windows []storedWindow `json:"windows,omitempty"`
}

type storedGroup struct {
	Group
	Last int64 `json:"last"`
}

type storedWindow struct {
	Start    int64         `json:"start"`
	Revision int           `json:"revision,omitempty"`
	Revised  bool          `json:"revised,omitempty"`
	Counts   []storedCount `json:"counts"`
}

type storedCount struct {
	Group
	count
}

// Changed reports whether there is something to save.
func (t *Tracker) Changed() bool { return t.changes.moved || len(t.changes.windows) > 0 }

// Save returns all of the state, or the changes since the last call.
func (t *Tracker) Save(all bool) []byte {
	s := stored{Signature: t.Signature, bounds: t.bounds}
	if all || t.changes.moved {
		s.Groups = []storedGroup{}
		for _, group := range slices.SortedFunc(maps.Keys(t.groups), Group.compare) {
			s.Groups = append(s.Groups, storedGroup{group, t.groups[group]})
		}
	}
	starts := maps.Keys(t.changes.windows)
	if all {
		starts = maps.Keys(t.windows)
	}
	for _, start := range slices.Sorted(starts) {
		w := t.windows[start]
		if w == nil {
			continue
		}
		saved := storedWindow{Start: start, Revision: w.revision, Revised: w.revised}
		for _, group := range slices.SortedFunc(maps.Keys(w.counts), Group.compare) {
			if all || t.changes.windows[start][group] {
				saved.Counts = append(saved.Counts, storedCount{group, *w.counts[group]})
			}
		}
		s.Windows = append(s.Windows, saved)
	}
	t.changes = changes{}
	text, _ := json.Marshal(s) // It is numbers and strings.
	return text
}

// Load applies what Save returned, in order. What was saved under other options is passed over.
func (t *Tracker) Load(text []byte) error {
	var s stored
	if err := json.Unmarshal(text, &s); err != nil || s.Signature != t.Signature {
		return err
	}
	if t.bounds = s.bounds; s.Groups != nil {
		clear(t.groups)
	}
	for _, g := range s.Groups {
		t.groups[g.Group] = g.Last
	}
	for _, saved := range s.Windows {
		w := t.window(saved.Start)
		w.revision, w.revised = saved.Revision, saved.Revised
		for _, c := range saved.Counts {
			w.counts[c.Group] = &c.count
		}
	}
	maps.DeleteFunc(t.windows, func(start int64, w *window) bool { return start < t.Kept && !w.revised })
	return nil
}
