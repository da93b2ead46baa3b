package poll

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"
	"time"
)

// dictionary is the window of the timestamp modes.
//
// Invariant: every row sent with a timestamp above the floor is in a summary or in entries.
type dictionary struct {
	p *Poller
	contents
	// floor is the value at or below which every row was visible before reading came to it, so that
	// such rows need no entry. It runs ahead of the cursor in a first load, and holds only for the
	// server that showed it.
	floor  int64
	shower uint32
	// mark is a value through which every row has been sent, even by a higher id.
	mark int64
	// view is what is known of the server that took the last poll.
	view view
	// left holds the clock as of leaving each other server. Those not in it were left before since.
	left  map[uint32]int64
	since int64
	// sightings holds when the cursor was seen at each of its recent values, oldest first.
	sightings []sighting
	// settled, polled, swept and compared are when the tidemark was last raised, the table polled, the
	// whole window checked, and its content read. checked holds the same for each depth of the window.
	settled, polled, swept, compared time.Time
	checked                          [40]time.Time
	// goal is zero unless the poller is assisted.
	goal goal
}

// contents is the part of a dictionary that is stored.
type contents struct {
	// summaries cover the oldest part of a window that outgrew its entries, in order.
	summaries []summary
	entries   map[uint64]entry
	// further holds the fingerprints of an entry's second and later rows, and extra counts them.
	further map[uint64][]uint64
	extra   int
}

// entry describes the row last sent of one identity. Where identities are not unique, it describes
// all rows sent of one identity and timestamp.
type entry struct {
	at          int64
	fingerprint uint64
	// server is where the last row was read. present is how many rows were there at the last look,
	// all of them sent; only a higher count makes a check fetch them.
	server  uint32
	present int32
}

// summary stands for the rows sent above the previous summary, or the tidemark, up to through.
type summary struct {
	through int64
	rows    int64
	sum     uint64
}

type view struct {
	server uint32
	// known is set once the horizon has been read. The server then has every write up to current.
	known, primary bool
	current        int64
}

type sighting struct {
	when  time.Time
	value int64
}

func newDictionary(p *Poller, stored *state) *dictionary {
	d := &dictionary{p: p, contents: stored.contents, floor: stored.floor, shower: stored.shower, mark: stored.mark, view: view{current: Lowest}}
	if d.entries == nil {
		d.entries, d.further = map[uint64]entry{}, map[uint64][]uint64{}
	}
	d.expire(d.floor)
	p.status.Summarized = len(d.summaries) > 0
	return d
}

// tidemark returns the value through which every row has been sent.
func (d *dictionary) tidemark() int64 {
	read := d.p.cursor.Major
	if d.p.config.Mode == ByTimeAndID && read != Lowest {
		read-- // Higher ids may be waiting under the cursor's timestamp.
	}
	return max(d.mark, min(d.floor, read))
}

func (d *dictionary) marks() marks {
	m := marks{mark: d.tidemark(), floor: min(d.floor, d.p.top.Major)}
	if m.mark < m.floor {
		m.shower = d.shower
	}
	return m
}

func (d *dictionary) drained(t *turn) time.Time {
	p := d.p
	if p.cursor.Major <= t.end { // Otherwise the clock has gone back, and nothing was read.
		d.mark = min(d.floor, p.cursor.Major)
	}
	complete := t.began.Add(-max(p.config.Lookback, p.config.Delay) - p.config.Tick)
	if d.mark == p.cursor.Major {
		return complete // Nothing is open, so whatever else commits will come above the cursor.
	}
	if d.floor == Lowest {
		return time.Time{}
	}
	// The clock was read just after the turn began.
	return earliest(complete, time.UnixMicro(t.began.UnixMicro()-(p.clock-d.floor)))
}

// listed returns the value above which the window is in entries.
func (d *dictionary) listed() int64 {
	if n := len(d.summaries); n > 0 {
		return d.summaries[n-1].through
	}
	return d.floor
}

// describe hashes a row. Without whole, only its cursor and identity have been read.
func (d *dictionary) describe(row Row, whole bool) sent {
	s := sent{Cursor: row.Cursor(), identity: d.identify(row.Identity(), row.Cursor().Major)}
	if whole && d.p.config.fingerprints() {
		s.fingerprint = row.Fingerprint()
	}
	return s
}

// identify returns what a row's entry goes by.
func (d *dictionary) identify(identity uint64, at int64) uint64 {
	if d.p.config.Unique {
		return identity
	}
	return mix(identity, uint64(at))
}

// fingerprints reports whether rows are told apart by their content.
func (c Config) fingerprints() bool { return c.Changes || !c.Unique }

func (d *dictionary) admit(t *turn, row Row) (sent, bool) {
	c := row.Cursor()
	if t.top.before(c) {
		if c.Major <= d.floor {
			return sent{Cursor: c}, true
		}
		return d.describe(row, true), true
	}
	// Only a group that was left half sent has rows both above the cursor and in the dictionary.
	s := d.describe(row, true)
	known, ok := d.entries[s.identity]
	switch {
	case ok && d.p.config.Unique:
		return s, known.at < s.Major || known.at > s.Major && d.trusts(known)
	case c.Major <= d.listed():
		s.again = d.p.mayRepeat(t, c)
		return s, true
	case d.p.config.Unique:
		return s, true
	}
	news := !d.match(t, &s)
	return s, news
}

// tally follows one multiset entry through a statement.
type tally struct {
	rows int32
	// unmatched counts the fingerprints that were sent before the statement and have not shown yet.
	unmatched map[uint64]int32
}

// match ranks a row of a multiset, and reports whether it is one that was sent. Each sent row matches
// only once per statement.
func (c contents) match(t *turn, s *sent) bool {
	if t.tallies == nil {
		t.tallies = map[uint64]tally{}
	}
	seen := t.tallies[s.identity]
	if known, ok := c.entries[s.identity]; ok && seen.rows == 0 {
		seen.unmatched = map[uint64]int32{known.fingerprint: 1}
		for _, fingerprint := range c.further[s.identity] {
			seen.unmatched[fingerprint]++
		}
	}
	left := seen.unmatched[s.fingerprint]
	if left > 1 {
		seen.unmatched[s.fingerprint]--
	} else if delete(seen.unmatched, s.fingerprint); len(seen.unmatched) == 0 {
		seen.unmatched = nil
	}
	seen.rows++
	t.tallies[s.identity], s.nth, s.again = seen, seen.rows, len(seen.unmatched) > 0
	return left > 0
}

func (d *dictionary) record(rows []sent, late bool) {
	for _, s := range rows {
		if late {
			d.p.status.Late.Add(time.Duration(d.p.clock-s.Major) * time.Microsecond)
		}
		switch {
		case s.Major <= d.floor:
		case s.Major <= d.listed():
			i, _ := slices.BinarySearchFunc(d.summaries, s.Major, func(m summary, at int64) int { return cmp.Compare(m.through, at) })
			d.summaries[i].add(s, d.p.config.Changes)
			d.p.journal.summaries = d.summaries
		default:
			before := d.add(s, d.p.server, d.p.config.Unique)
			d.p.journal.entry(s, d.p.server, d.p.config.fingerprints())
			if s.nth > 0 {
				// A row that fails to match may be a changed one, which adds nothing to the count.
				d.count(s.identity, max(before, s.nth))
			}
			if len(d.entries)+d.extra > d.p.config.Limits.Entries {
				d.fold()
			}
		}
	}
}

// add notes a row, and returns how many rows of its multiset entry were present before.
func (c *contents) add(s sent, server uint32, unique bool) int32 {
	if !unique {
		if known, ok := c.entries[s.identity]; ok {
			known.server = server
			known.present++
			c.entries[s.identity], c.further[s.identity] = known, append(c.further[s.identity], s.fingerprint)
			c.extra++
			return known.present - 1
		}
	}
	c.entries[s.identity] = entry{at: s.Major, fingerprint: s.fingerprint, server: server, present: 1}
	return 0
}

// count sets how many rows of a multiset entry are present.
func (d *dictionary) count(identity uint64, present int32) {
	if e := d.entries[identity]; e.present != present {
		e.present = present
		d.entries[identity] = e
		d.p.journal.present(identity, present)
	}
}

func (m *summary) add(s sent, content bool) {
	hash := mix(s.identity, uint64(s.Major))
	if content {
		hash = mix(hash, s.fingerprint)
	}
	m.rows++
	m.sum += hash
	if s.again {
		// Counted twice, it could stand in for a late row. No count is negative, so the slice will differ.
		m.rows = Lowest
	}
}

// fold replaces the older half of the entries by a summary. It builds new maps, because a check that
// is under way still needs the old ones to tell what was sent before it began.
func (d *dictionary) fold() {
	stamps := make([]int64, 0, len(d.entries))
	for _, e := range d.entries {
		stamps = append(stamps, e.at)
	}
	slices.Sort(stamps)
	folded := summary{through: stamps[len(stamps)/2]}
	kept := contents{entries: map[uint64]entry{}, further: map[uint64][]uint64{}}
	for identity, e := range d.entries {
		further := d.further[identity]
		if e.at > folded.through {
			if kept.entries[identity] = e; len(further) > 0 {
				kept.further[identity] = further
				kept.extra += len(further)
			}
			continue
		}
		s := sent{Cursor: Cursor{Major: e.at}, identity: identity, fingerprint: e.fingerprint}
		if d.p.config.Changes {
			folded.add(s, true)
			for _, s.fingerprint = range further {
				folded.add(s, true)
			}
			continue
		}
		for range e.present { // Not every fingerprint: a row that has changed may have several.
			folded.add(s, false)
		}
	}
	kept.summaries = append(d.summaries, folded)
	d.contents, d.p.status.Summarized = kept, true
	d.p.journal.restart()
}

// expire forgets all at or below a new tidemark.
func (c *contents) expire(mark int64) {
	c.summaries = slices.DeleteFunc(c.summaries, func(m summary) bool { return m.through <= mark })
	before := len(c.entries)
	maps.DeleteFunc(c.entries, func(identity uint64, e entry) bool {
		if e.at <= mark && len(c.further) > 0 {
			c.extra -= len(c.further[identity])
			delete(c.further, identity)
		}
		return e.at <= mark
	})
	if len(c.entries) < before/4 {
		c.entries = maps.Collect(maps.All(c.entries)) // A map never gives its memory back.
	}
}

// entryBytes is about what an entry takes in stored state.
const entryBytes = 12

func (d *dictionary) size() int { return entryBytes * (len(d.entries) + d.extra) }

func (d *dictionary) save(j *journal) {
	j.summaries = d.summaries
	for identity, e := range d.entries {
		s, further := sent{Cursor: Cursor{Major: e.at}, identity: identity, fingerprint: e.fingerprint}, d.further[identity]
		j.entry(s, e.server, d.p.config.fingerprints())
		for _, s.fingerprint = range further {
			j.entry(s, e.server, true)
		}
		if int(e.present) != 1+len(further) {
			j.present(identity, e.present)
		}
	}
}

// mix combines two hashes. Stored state depends on it.
func mix(a, b uint64) uint64 {
	high, low := bits.Mul64(a^0x9E3779B97F4A7C15, b^0xD1B54A32D192ED03)
	return high ^ low
}
