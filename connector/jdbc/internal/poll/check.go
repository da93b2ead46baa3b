package poll

import (
	"cmp"
	"context"
	"slices"
)

// check is one comparison of a span of the table with the dictionary.
type check struct {
	d *dictionary
	// before is the dictionary's contents as of the start.
	before contents
	// doubt is the lowest timestamp of a row that may be either a late one or an outdated one.
	doubt int64
	// counts holds the rows found of each multiset entry.
	counts map[uint64]int32

	// missing lists the first rows that the dictionary lacks; all of them lie within extent.
	missing []missing
	extent  Span
	// listable is cleared once they are too many to fetch one by one.
	listable bool
	// fetched holds the identities of those that have been read since.
	fetched map[uint64]bool
}

type missing struct {
	at       int64
	key      Key
	identity uint64
}

func (m missing) compare(s sent) int {
	return cmp.Or(cmp.Compare(m.at, s.Major), cmp.Compare(m.identity, s.identity))
}

// check sends the late rows of a span. It reads keys alone, and then only the rows that are missing;
// with content set it reads and compares whole rows. It returns the lowest value in doubt, or Highest.
func (d *dictionary) check(ctx context.Context, t *turn, span Span, content bool) (int64, error) {
	c := &check{d: d, before: d.contents, doubt: Highest, extent: Span{Highest, Lowest}, listable: true}
	if content {
		err := d.p.resend(ctx, t, Selection{Spans: []Span{span}}, true, func(row Row) (sent, bool) { return c.pick(t, row) })
		return c.doubt, err
	}
	if !d.p.config.Unique {
		c.counts = map[uint64]int32{}
	}
	if err := t.source.Scan(ctx, []Span{span}, c.compare); err != nil {
		return 0, err
	}
	if !c.listable && d.p.isAssisted() {
		return c.doubt, nil
	}
	if err := c.fetch(ctx, t); err != nil {
		return 0, err
	}
	if d.p.config.KeyInDoubt && c.listable && c.forgetFetched() {
		if err := c.fetch(ctx, t); err != nil {
			return 0, err
		}
	}
	c.noteCounts(span)
	return c.doubt, nil
}

// fetch sends the missing rows.
func (c *check) fetch(ctx context.Context, t *turn) error {
	c.fetched = map[uint64]bool{}
	pick := func(row Row) (sent, bool) {
		s, news := c.pick(t, row)
		if _, isMissing := slices.BinarySearchFunc(c.missing, s, missing.compare); isMissing {
			c.fetched[s.identity] = true
		}
		return s, news
	}
	for _, selection := range c.selections() {
		if c.folded() {
			return nil // What the last statement sent is not in before, so another could repeat it.
		}
		if err := c.d.p.resend(ctx, t, selection, true, pick); err != nil {
			return err
		}
	}
	return nil
}

// forgetFetched keeps, without their keys, the missing rows that those keys did not find, and reports whether there are
// any. Most such rows have been changed or deleted since the scan, but a key may also differ from what was stored.
func (c *check) forgetFetched() bool {
	c.missing = slices.DeleteFunc(c.missing, func(m missing) bool { return m.key == "" || c.fetched[m.identity] })
	for i := range c.missing {
		c.missing[i].key = ""
	}
	return len(c.missing) > 0
}

// folded reports whether the dictionary has outgrown its entries during the check.
func (c *check) folded() bool { return len(c.d.summaries) > len(c.before.summaries) }

func (c *check) compare(row Row) {
	d := c.d
	if d.p.cursor.before(row.Cursor()) {
		return
	}
	s := d.describe(row, false)
	switch known, ok := c.before.entries[s.identity]; {
	case c.counts == nil:
		if !c.newer(s, false) {
			return
		}
	case ok || c.listable: // There is no bound on the others.
		if c.counts[s.identity]++; c.counts[s.identity] != known.present+1 {
			return
		}
	}
	c.extent = Span{min(c.extent.Above, s.Major-1), max(c.extent.Through, s.Major)}
	// Without an index each statement reads everything, so there must be few of them.
	most := d.p.config.Limits.Terms
	if d.p.config.Paged {
		most *= 50
	}
	if c.listable = len(c.missing) < most; c.listable {
		c.missing = append(c.missing, missing{s.Major, row.Key(), s.identity})
	}
}

// newer reports whether a row with a unique identity is in a later state than the one sent.
func (c *check) newer(s sent, whole bool) bool {
	known, ok := c.before.entries[s.identity]
	switch {
	case !ok || s.Major > known.at:
		return true
	case s.Major == known.at && (!whole || s.fingerprint == known.fingerprint):
		return false
	case c.d.trusts(known):
		return true
	}
	c.doubt = min(c.doubt, s.Major)
	return false
}

// trusts reports whether this server has the state that an entry was made from. If it may not, a
// different state of that row could be an older one, which must never follow a newer.
func (d *dictionary) trusts(e entry) bool {
	if d.view.primary || e.server == d.p.server {
		return true
	}
	// The entry's own timestamp would not do: its transaction may have committed long after.
	left, ok := d.left[e.server]
	if !ok {
		left = d.since
	}
	return left <= d.view.current
}

// selections returns the statements that fetch the missing rows.
func (c *check) selections() []Selection {
	if !c.listable {
		return []Selection{{Spans: []Span{c.extent}}}
	}
	slices.SortFunc(c.missing, func(a, b missing) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.identity, b.identity)) })
	var selections []Selection
	for rows := range slices.Chunk(c.missing, c.d.p.config.Limits.Terms) {
		var s Selection
		for _, row := range rows {
			s.Spans, s.Keys = append(s.Spans, only(row.at)...), append(s.Keys, row.key)
		}
		s.Spans = slices.Compact(s.Spans)
		if slices.Contains(s.Keys, "") {
			s.Keys = nil
		} else {
			// The keys find the rows; a planner would multiply them by a list of timestamps.
			s.Spans = []Span{{rows[0].at - 1, rows[len(rows)-1].at}}
		}
		selections = append(selections, s)
	}
	return selections
}

// pick decides on a row that has been fetched. The statement may return more than was missing.
func (c *check) pick(t *turn, row Row) (sent, bool) {
	s := c.d.describe(row, true)
	if c.d.p.config.Unique {
		return s, c.newer(s, true)
	}
	known, ok := c.before.entries[s.identity]
	switch _, begun := t.tallies[s.identity]; {
	case !ok && c.folded():
		return s, true // It cannot match, and a tally for each such row would have no bound.
	case ok && !begun && c.counts != nil && c.counts[s.identity] <= known.present:
		// Only where the count has grown: elsewhere, a column such as NOW() would make every row look new.
		return s, false
	}
	news := !c.before.match(t, &s)
	if c.counts != nil {
		c.counts[s.identity] = max(c.counts[s.identity], s.nth) // Rows may have committed since the scan.
	}
	return s, news
}

// noteCounts remembers how many rows of each multiset entry are there now. If some have been deleted
// or updated, a late row would otherwise only restore the count, and go unseen.
func (c *check) noteCounts(span Span) {
	d := c.d
	if c.counts == nil || c.folded() {
		return
	}
	note := func(identity uint64, e entry) {
		if count := c.counts[identity]; count > e.present || count < e.present && d.trusts(e) {
			d.count(identity, count)
		}
	}
	for identity := range c.counts {
		if e, ok := d.entries[identity]; ok {
			note(identity, e)
		}
	}
	// An entry with no rows left matters where rows often share one, and then entries are few.
	if len(d.entries) <= d.p.config.Limits.SmallWindow {
		for identity, e := range d.entries {
			if span.Above < e.at && e.at <= span.Through {
				note(identity, e)
			}
		}
	}
}
