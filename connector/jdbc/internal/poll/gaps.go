package poll

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"
)

// gaps is the window of incrementing mode: the ids below the cursor that have not been seen.
//
// Rollbacks and deletes leave gaps that never fill. On a primary those close after the lookback,
// unless the Reserve holds them. On any other server an id says nothing of time, so they stay open,
// checked ever less often.
type gaps struct {
	p *Poller
	// open is in order of id, and so of age.
	open []gap
	// loaded is when the poller first caught up, counted from the origin, or 0 until then.
	loaded  time.Duration
	settled time.Time
	origin  time.Time
	// server is the one whose role is known, and has been since joined. turn is when the present one
	// began. Both count from the origin.
	server       uint32
	joined, turn time.Duration
}

type gap struct {
	Span
	// The gap was opened in a turn that began at found or, if it has been held, was still empty in one.
	// By taken, its ids had all been handed out. These count from the origin, and are 0 only for a gap
	// from stored state.
	found, opened, checked, taken time.Duration
	// held is what the Reserve last said of it, once it has been judged. wide is set for what is left of
	// a gap that may lie below a stray id.
	held, judged, wide bool
}

func newGaps(p *Poller, stored *state) *gaps {
	g := &gaps{p: p, open: stored.gaps, origin: p.config.Now()}
	g.open = slices.DeleteFunc(g.open, func(o gap) bool { return o.Through <= stored.floor })
	if n := len(g.open); n > 0 {
		for i := range g.open {
			g.open[i].wide = isWide(g.open[i].Span)
		}
		g.open[n-1].wide = true // It may have been filled nearly to its end.
	}
	return g
}

func (g *gaps) marks() marks {
	floor := g.p.top.Major
	if len(g.open) > 0 {
		floor = g.open[0].Above
	}
	return marks{mark: min(floor, g.p.cursor.Major), floor: floor}
}

func (g *gaps) drained(t *turn) time.Time {
	complete := t.began.Add(-g.p.config.Lookback)
	if len(g.open) == 0 {
		return complete
	}
	found := slices.MinFunc(g.open, func(a, b gap) int { return cmp.Compare(a.found, b.found) }).found
	if found < g.joined {
		return time.Time{} // It may be the work of a replica's lag.
	}
	return earliest(complete, g.origin.Add(found))
}

func (g *gaps) admit(t *turn, row Row) (sent, bool) { return g.p.plain(t, row), true }

func (g *gaps) record(rows []sent, late bool) {
	p := g.p
	now, last := max(p.config.Now().Sub(g.origin), 1), p.top.Major
	for _, s := range rows {
		if s.Major <= last {
			// The cursor too can come to a gap, below a group that was left half read.
			if i, ok := findGap(g.open, s.Major); ok {
				if late {
					p.status.Late.Add(g.open[i].lateness(now))
				}
				g.open = fillGap(g.open, i, s.Major)
				p.journal.filled(s.Major)
			}
			continue
		}
		if last == Lowest {
			last = min(0, s.Major-1) // Databases count from 1.
		}
		if s.Major > last+1 {
			span := Span{last, s.Major - 1}
			g.open = append(g.open, gap{Span: span, found: g.turn, opened: now, checked: now, taken: now, wide: isWide(span)})
			p.journal.gap(span)
		}
		last = s.Major
	}
	for ; len(g.open) > 2*p.config.Limits.Gaps; g.open = g.open[1:] {
		if !g.history(g.open[0]) {
			p.status.Forgotten++
		}
	}
}

// lateness returns how late a row is that fills the gap now. An id from a reserve says nothing of that.
func (o gap) lateness(now time.Duration) time.Duration {
	if o.held {
		return 0
	}
	return now - o.taken
}

// trim gives up the oldest gaps beyond the limit, after a last check. For one that is held, or off a
// primary, that is the only way to close, and is worth a report only if it was young.
func (g *gaps) trim(ctx context.Context, t *turn) error {
	p := g.p
	extra := len(g.open) - p.config.Limits.Gaps
	if extra <= 0 {
		return nil
	}
	through := g.open[extra-1].Through
	if err := g.check(ctx, t, spansOf(g.open[:extra])); err != nil {
		return err
	}
	for ; len(g.open) > 0 && g.open[0].Through <= through; g.open = g.open[1:] {
		if o := g.open[0]; !g.history(o) && (p.status.Primary && !o.held || t.began.Sub(g.origin)-o.opened < p.config.Lookback) {
			p.status.Forgotten++
		}
	}
	return nil
}

// history reports whether a gap was found while catching up, when nearly all are long dead.
func (g *gaps) history(o gap) bool { return o.opened > 0 && (g.loaded == 0 || o.opened <= g.loaded) }

func spansOf(open []gap) []Span {
	spans := make([]Span, len(open))
	for i, o := range open {
		spans[i] = o.Span
	}
	return spans
}

func findGap(open []gap, id int64) (int, bool) {
	i, _ := slices.BinarySearchFunc(open, id, func(o gap, id int64) int { return cmp.Compare(o.Through, id) })
	return i, i < len(open) && open[i].Above < id
}

// fillGap takes an id out of the ith gap.
func fillGap(open []gap, i int, id int64) []gap {
	below, above := open[i], open[i]
	below.Through, above.Above = id-1, id
	below.wide = isWide(below.Span)
	parts := slices.DeleteFunc([]gap{below, above}, func(o gap) bool { return o.Above >= o.Through })
	return slices.Replace(open, i, i+1, parts...)
}

// settle closes the gaps whose ids were taken a lookback before the horizon, after a last check.
func (g *gaps) settle(ctx context.Context, t *turn) error {
	p := g.p
	g.turn = max(t.began.Sub(g.origin), 1)
	first := g.settled.IsZero()
	known := !first && g.server == p.server
	if len(g.open) == 0 {
		p.status.HeldBy = ""
	}
	stuck := !p.status.Primary || len(g.open) > 0 && g.open[0].held
	if known && (len(g.open) == 0 || t.began.Sub(g.settled) < p.settleEvery() || stuck && p.quiet(t, g.settled)) {
		return nil
	}
	horizon, err := p.look(ctx, t)
	if err != nil {
		return err
	}
	if first {
		// Rows may have come while the poller was away, and a backlog could crowd their gaps out.
		if err := g.check(ctx, t, spansOf(g.open)); err != nil {
			return err
		}
	}
	if g.settled = t.began; !known {
		g.server, g.joined = p.server, g.turn
	}
	if !horizon.Primary || horizon.Clear.IsZero() || len(g.open) == 0 {
		return nil
	}
	reserve, err := t.source.Reserve(ctx)
	if err != nil {
		return err
	}
	reserve.hold(g.open, p.top.Major, p.config.Now().Sub(g.origin))
	if g.open[0].held {
		p.status.HeldBy = reserve.Reason
	}
	limit := horizon.Clear.Sub(g.origin) - p.config.Lookback
	closable := func() (n int) {
		for n < len(g.open) && !g.open[n].held && g.open[n].taken < limit {
			n++
		}
		return n
	}
	if err := g.check(ctx, t, spansOf(g.open[:closable()])); err != nil {
		return err
	}
	g.open = g.open[closable():]
	return nil
}

// recheck checks each gap again after a quarter of its age. The newest are checked at least once per
// lookback while rows arrive, since a replica that was stalled may be filling them. Rows that are on
// time come into held gaps, so one statement's worth of those is checked at every poll.
func (g *gaps) recheck(ctx context.Context, t *turn) error {
	p := g.p
	if g.loaded == 0 {
		if p.backlog {
			return nil
		}
		g.loaded = max(p.config.Now().Sub(g.origin), 1)
	}
	if err := g.trim(ctx, t); err != nil {
		return err
	}
	now := t.began.Sub(g.origin)
	recent := min(max(p.config.Lookback, t.began.Sub(p.news)/4), 5*time.Minute)
	var spans []Span
	for i := range g.open {
		o, rank, longest := &g.open[i], len(g.open)-i, time.Hour
		switch {
		case o.held && rank <= p.config.Limits.Terms && p.config.Paged:
			longest = 0
		case rank <= p.config.Limits.SmallWindow:
			longest = recent
		case o.held:
			longest = 10 * time.Minute // The table is complete only as of the oldest check.
		}
		if o.opened < now && now-o.checked >= min((now-o.opened)/4, longest) {
			o.checked, spans = now, append(spans, o.Span)
		}
	}
	if err := g.check(ctx, t, spans); err != nil {
		return err
	}
	for i := range g.open {
		if o := &g.open[i]; o.held && o.checked == now {
			o.found = g.turn
		}
	}
	return nil
}

// expects reports whether a row with an id below the cursor would be found.
func (g *gaps) expects(id int64) bool {
	_, open := findGap(g.open, id)
	return open
}

// check sends the rows that have appeared in some gaps, given in order.
func (g *gaps) check(ctx context.Context, t *turn, spans []Span) error {
	p := g.p
	// Reading a few ids that lie between two gaps is cheaper than naming both. Without an index, each
	// statement reads everything anyway.
	const near = 16
	var merged []Span
	for _, s := range spans {
		if n := len(merged); n > 0 && (!p.config.Paged || uint64(s.Above-merged[n-1].Through) <= near) {
			merged[n-1].Through = s.Through
		} else {
			merged = append(merged, s)
		}
	}
	found := map[int]bool{}
	for some := range slices.Chunk(merged, p.config.Limits.Terms) {
		err := t.source.Scan(ctx, some, func(row Row) {
			if i, ok := findGap(g.open, row.Cursor().Major); ok {
				found[i] = true
			}
		})
		if err != nil {
			return err
		}
	}
	var filled []Span
	for _, i := range slices.Sorted(maps.Keys(found)) {
		filled = append(filled, g.open[i].Span)
	}
	for some := range slices.Chunk(filled, p.config.Limits.Terms) {
		if err := p.resend(ctx, t, Selection{Spans: some}, true, func(row Row) (sent, bool) { return sent{Cursor: row.Cursor()}, true }); err != nil {
			return err
		}
	}
	return nil
}

func (g *gaps) size() int { return 4 * len(g.open) }

func (g *gaps) save(j *journal) {
	for _, o := range g.open {
		j.gap(o.Span)
	}
}
