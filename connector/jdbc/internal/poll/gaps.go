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
// Rollbacks and deletes leave gaps that never fill. On a primary those close after the lookback. On
// any other server an id says nothing of time, so they stay open, checked ever less often.
type gaps struct {
	p *Poller
	// open is in order of id, and so of age.
	open []gap
	// loaded is set once the poller has caught up. Before that, most gaps are history.
	loaded  bool
	settled time.Time
	origin  time.Time
}

type gap struct {
	Span
	// opened and checked count from the origin.
	opened, checked time.Duration
}

func newGaps(p *Poller, stored *state) *gaps {
	g := &gaps{p: p, open: stored.gaps, origin: p.config.Now()}
	g.open = slices.DeleteFunc(g.open, func(o gap) bool { return o.Through <= stored.mark })
	return g
}

func (g *gaps) tidemark() int64 {
	if len(g.open) > 0 {
		return g.open[0].Above
	}
	return g.p.cursor.Major
}

func (g *gaps) admit(_ *turn, row Row) (sent, bool) { return sent{Cursor: row.Cursor()}, true }

func (g *gaps) record(rows []sent, late bool) {
	p := g.p
	now, last := p.config.Now().Sub(g.origin), p.top
	for _, s := range rows {
		if late {
			if i, ok := findGap(g.open, s.Major); ok {
				p.status.Late.Add(now - g.open[i].opened)
				g.open = fillGap(g.open, i, s.Major)
				p.journal.filled(s.Major)
			}
			continue
		}
		if last == Lowest {
			last = min(0, s.Major-1) // Databases count from 1.
		}
		if s.Major > last+1 {
			g.open = append(g.open, gap{Span{last, s.Major - 1}, now, now})
			p.journal.gap(Span{last, s.Major - 1})
		}
		last = max(last, s.Major)
	}
	if extra := len(g.open) - p.config.Limits.Gaps; extra > 0 {
		for _, o := range g.open[:extra] {
			if g.loaded && now-o.opened < p.config.Lookback {
				p.status.Forgotten++
			}
		}
		g.open = g.open[extra:]
	}
}

func findGap(open []gap, id int64) (int, bool) {
	i, _ := slices.BinarySearchFunc(open, id, func(o gap, id int64) int { return cmp.Compare(o.Through, id) })
	return i, i < len(open) && open[i].Above < id
}

// fillGap takes an id out of the ith gap.
func fillGap(open []gap, i int, id int64) []gap {
	below, above := open[i], open[i]
	below.Through, above.Above = id-1, id
	parts := slices.DeleteFunc([]gap{below, above}, func(o gap) bool { return o.Above >= o.Through })
	return slices.Replace(open, i, i+1, parts...)
}

// settle closes the gaps that were opened a lookback before the horizon, after a last check.
func (g *gaps) settle(ctx context.Context, t *turn) error {
	p := g.p
	known := !g.settled.IsZero()
	if known && len(g.open) == 0 && p.status.Primary && !p.backlog {
		p.status.Complete, p.status.HeldBy = t.began.Add(-p.config.Lookback), ""
	}
	if known && (len(g.open) == 0 || t.began.Sub(g.settled) < p.settleEvery() || !p.status.Primary && p.quiet(t, g.settled)) {
		return nil
	}
	horizon, err := p.look(ctx, t)
	if err != nil {
		return err
	}
	g.settled = t.began
	if !horizon.Primary || horizon.Clear.IsZero() {
		return nil
	}
	limit := horizon.Clear.Sub(g.origin) - p.config.Lookback
	closable := func() int {
		n, _ := slices.BinarySearchFunc(g.open, limit, func(o gap, limit time.Duration) int { return cmp.Compare(o.opened, limit) })
		return n
	}
	var spans []Span
	for _, o := range g.open[:closable()] {
		spans = append(spans, o.Span)
	}
	if err := g.check(ctx, t, spans); err != nil {
		return err
	}
	g.open = g.open[closable():]
	if !p.backlog {
		p.status.Complete = horizon.Clear.Add(-p.config.Lookback)
	}
	return nil
}

// recheck checks each gap again after a quarter of its age. The newest are checked at least once per
// lookback while rows arrive, since a replica that was stalled may be filling them.
func (g *gaps) recheck(ctx context.Context, t *turn) error {
	p := g.p
	if g.loaded = g.loaded || !p.backlog; !g.loaded {
		return nil
	}
	now := t.began.Sub(g.origin)
	recent := min(max(p.config.Lookback, t.began.Sub(p.news)/4), 5*time.Minute)
	var spans []Span
	for i := range g.open {
		o, longest := &g.open[i], time.Hour
		if len(g.open)-i <= p.config.Limits.SmallWindow {
			longest = recent
		}
		if o.opened < now && now-o.checked >= min((now-o.opened)/4, longest) {
			o.checked, spans = now, append(spans, o.Span)
		}
	}
	return g.check(ctx, t, spans)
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
		if err := p.resend(ctx, t, Selection{Spans: some}, true, func(row Row) (sent, bool) { return g.admit(t, row) }); err != nil {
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
