package poll

import "fmt"

// news is what a reader of the topic must be able to tell apart: a key under one cursor value and,
// if changes are asked for, one content.
type news struct {
	key, serial int
	cursor      Cursor
}

func (w *world) newsOf(v *version) news {
	if w.config.Changes {
		return news{v.key, v.serial, v.cursor}
	}
	return news{v.key, 0, v.cursor}
}

// slot is the rows that a multiset cannot tell apart without their content.
type slot struct {
	identity uint64
	major    int64
}

// audit compares what was sent with what was committed.
type audit struct {
	*world
	// delivered counts rows by their news, and copies by version since the poller last forgot them.
	delivered map[news]int
	copies    map[*version]int
	// slices counts how often a version came in a repeated slice.
	slices map[*version]int
	// newest is the latest version sent of each key, and tidemark the highest reported.
	newest   map[int]*version
	tidemark int64
	// crowd counts the rows that were ever in a slot, and vacated is set once one has left it.
	crowd   map[slot]int
	vacated map[slot]bool
}

func newAudit(w *world) *audit {
	a := &audit{world: w, delivered: map[news]int{}, copies: map[*version]int{}, slices: map[*version]int{},
		newest: map[int]*version{}, tidemark: Lowest, crowd: map[slot]int{}, vacated: map[slot]bool{}}
	if !w.config.Unique && w.config.Mode != ByID {
		for _, v := range w.versions {
			s := slot{v.identity, v.cursor.Major}
			a.crowd[s] += v.copies
			if v.next != nil && (v.next.copies == 0 || v.next.cursor != v.cursor) {
				a.vacated[s] = true
			}
		}
	}
	return a
}

// promised reports whether a version must be delivered, unless a later one replaces it. A late row
// that takes the place of another in its slot leaves the count as it was, so only content shows it.
func (a *audit) promised(v *version) bool {
	s := slot{v.identity, v.cursor.Major}
	return v.covered && (a.config.Changes || !a.vacated[s] || a.crowd[s] == v.copies)
}

// replay checks each send for repeats, order and the truth of the tidemark.
func (a *audit) replay(sends []send) error {
	for i, s := range sends {
		if s.forgot {
			a.forget(s.from)
		}
		for _, v := range s.rows {
			if err := a.deliver(v, &s); err != nil {
				return fmt.Errorf("send %d, row %+v: %w", i, *v, err)
			}
		}
		if c := s.checkpoint; c != nil {
			if c.Tidemark < a.tidemark || c.Tidemark > c.Cursor.Major {
				return fmt.Errorf("send %d: the tidemark went from %d to %d, with the cursor at %d", i, a.tidemark, c.Tidemark, c.Cursor.Major)
			}
			a.tidemark = c.Tidemark
		}
	}
	return nil
}

func (a *audit) forget(from int64) {
	for v := range a.copies {
		if v.cursor.Major > from {
			delete(a.copies, v)
			delete(a.slices, v)
			delete(a.newest, v.key)
		}
	}
}

func (a *audit) deliver(v *version, s *send) error {
	n, newest, at := a.newsOf(v), a.newest[v.key], slot{v.identity, v.cursor.Major}
	if a.promised(v) && v.cursor.Major <= a.tidemark && a.delivered[n] < v.copies {
		return fmt.Errorf("it came after a tidemark of %d", a.tidemark)
	}
	if a.promised(v) && v.next == nil && v.committed < s.complete.UnixMicro() && a.delivered[n] == 0 && !a.autumn {
		return fmt.Errorf("it came after the table was called complete through %d", s.complete.UnixMicro())
	}
	a.delivered[n]++
	a.copies[v]++
	repeat := a.copies[v] > v.copies || newest != nil && newest != v && a.config.Mode == ByID
	switch {
	case s.checkpoint == nil:
		if a.slices[v]++; a.slices[v] > v.copies*(1+s.broken) {
			return fmt.Errorf("its slice was repeated more than once")
		}
		if s.reported--; s.reported < 0 {
			return fmt.Errorf("its slice was repeated without a report")
		}
		return nil
	case repeat && a.volatile && (a.crowd[at] > 1 || a.vacated[at] && a.topology.shared()):
		// Nothing tells which row of a slot is the late one, or a late one from one that a lagging
		// server still shows there.
	case repeat:
		if s.reported--; s.reported < 0 {
			return fmt.Errorf("it was repeated")
		}
	case a.config.Unique && newest != nil && v.serial < newest.serial && s.reported == 0:
		return fmt.Errorf("it followed the newer state %+v", *newest)
	}
	if newest == nil || newest.serial < v.serial {
		a.newest[v.key] = v
	}
	return nil
}

// lost returns the rows of the table that the topic lacks: all of them, and those that were promised.
func (a *audit) lost() (all, promised []*version) {
	for _, v := range a.latest {
		if v != nil && a.delivered[a.newsOf(v)] < v.copies {
			if all = append(all, v); a.promised(v) {
				promised = append(promised, v)
			}
		}
	}
	return all, promised
}
