package poll

import (
	"context"
	"time"
)

// settle raises the tidemark as far as the server allows.
//
// Invariant: the tidemark passes a slice only after a check that began once nothing more could
// appear in it. So the horizon and the highest value are read first, and the slice after.
func (d *dictionary) settle(ctx context.Context, t *turn) error {
	p := d.p
	if d.view.server != p.server {
		d.switchServer()
	}
	if d.due(t) && d.goal.isZero() {
		if err := d.rise(ctx, t); err != nil {
			return err
		}
	}
	if err := d.pursue(ctx, t); err != nil {
		return err
	}
	// The rest of a timestamp that is half read and has no entries will never be checked, so it may
	// only be read from a server that has all of it.
	if t.behind = d.shower != p.server && d.tidemark() < d.floor; t.behind {
		p.status.HeldBy = "a server behind this address that has not caught up with the one read before"
	}
	return nil
}

// mostServers bounds those that a dictionary remembers.
const mostServers = 32

func (d *dictionary) switchServer() {
	p := d.p
	if d.left == nil || len(d.left) >= mostServers {
		d.left, d.since = map[uint32]int64{}, p.clock
	}
	d.left[d.view.server] = p.clock
	// This server may be further behind than the one that showed the floor.
	d.view, d.floor = view{server: p.server, current: Lowest}, min(d.floor, p.top.Major)
	d.goal = goal{}
}

// due reports whether it is time to try to raise the tidemark.
func (d *dictionary) due(t *turn) bool {
	p := d.p
	open, rested := d.floor < p.top.Major || d.tidemark() < d.floor && d.shower != p.server, t.began.Sub(d.polled) >= p.config.Lookback
	d.polled = t.began
	switch {
	case !d.view.known:
		return true
	case !open && !p.backlog && !rested:
		p.status.HeldBy = ""
		return false
	}
	return t.began.Sub(d.settled) >= p.settleEvery() && (d.view.primary || !p.quiet(t, d.settled))
}

func (d *dictionary) rise(ctx context.Context, t *turn) error {
	p := d.p
	horizon, err := p.look(ctx, t)
	if err != nil {
		return err
	}
	d.view.primary = horizon.Primary
	target, err := d.target(ctx, t, horizon)
	if err != nil {
		return err
	}
	if horizon.Primary || target >= d.floor {
		d.shower = p.server
	}
	if p.isAssisted() && target > d.floor {
		d.goal = goal{target, p.config.Now()}
	} else if err := d.close(ctx, t, target); err != nil {
		return err
	}
	d.view.known, d.settled = true, t.began
	return nil
}

// target returns the value at or below which no more rows can become visible on this server.
func (d *dictionary) target(ctx context.Context, t *turn, horizon Horizon) (int64, error) {
	if horizon.Clear.IsZero() {
		return Lowest, nil
	}
	highest, err := t.source.Highest(ctx, Span{d.tidemark(), t.end})
	if err != nil {
		return 0, err
	}
	return d.targetBy(t, horizon, highest), nil
}

// targetBy is target, given the timestamp of a row that was seen after the horizon, or Lowest.
func (d *dictionary) targetBy(t *turn, horizon Horizon, highest int64) int64 {
	p := d.p
	// A row can be stamped at any time within its tick.
	lookback, target := p.config.Lookback+p.config.Tick, int64(Lowest)
	held := lookback + max(0, p.config.Now().Sub(horizon.Clear))
	if highest != Lowest {
		// On any server: once a row is visible, so is every row stamped a lookback before it, unless
		// that row's transaction is still open. This needs no clock, so a stalled replica is safe.
		target = p.config.Earlier(highest, held)
		d.view.current = target
	}
	// Whatever rows there are, writers can still stamp up to the earliest of their clocks.
	ceiling := p.config.Earlier(max(p.clock, t.end)-horizon.Behind.Microseconds(), held)
	if !horizon.Primary {
		return min(target, ceiling)
	}
	// On a primary, time passing is proof enough: rows below a value were stamped before it was seen.
	ripe := 0
	for ripe < len(d.sightings) && d.sightings[ripe].when.Add(lookback).Before(horizon.Clear) {
		ripe++
	}
	if ripe > 0 {
		d.sightings = d.sightings[ripe-1:] // The last is kept until the tidemark has passed it.
		// A value in the repeated hour of autumn comes round again; only the clock can tell that it has.
		seen := d.sightings[0].value
		target = max(target, p.config.Earlier(seen, 0), min(seen, p.config.Earlier(p.clock, held)))
	}
	return min(target, ceiling)
}

// mostSightings bounds them while a transaction holds the tidemark.
const mostSightings = 256

// sight notes the cursor's value as having been visible by now.
func (d *dictionary) sight() {
	now, value, n := d.p.config.Now(), d.p.cursor.Major, len(d.sightings)
	switch {
	case value <= d.floor, n > 0 && d.sightings[n-1].value == value:
	case n >= mostSightings, n > 1 && now.Sub(d.sightings[n-2].when) < d.p.config.Lookback/64:
		d.sightings[n-1] = sighting{now, value}
	default:
		for len(d.sightings) > 0 && d.sightings[0].value <= d.floor {
			d.sightings = d.sightings[1:]
		}
		d.sightings = append(d.sightings, sighting{now, value})
	}
}

// close checks the window up to target for the last time, and raises the floor as far as that allows.
func (d *dictionary) close(ctx context.Context, t *turn, target int64) error {
	p := d.p
	if p.cursor.before(p.top) && p.top.Major > d.floor {
		// The entries of a half-read group are still needed, and its last check is still to come.
		target = min(target, p.cursor.Major, p.top.Major-1)
	}
	through := min(target, p.cursor.Major)
	for len(d.summaries) > 0 && d.summaries[0].through <= through {
		if err := d.verify(ctx, t, d.summaries[0]); err != nil {
			return err
		}
		// Stored at once, or a stop could have the slice repeated a second time.
		d.raise(d.summaries[0].through)
		if err := p.Checkpoint(ctx); err != nil {
			return err
		}
	}
	if len(d.summaries) > 0 {
		return nil
	}
	if through > d.floor {
		doubt, err := d.check(ctx, t, Span{d.floor, through}, p.config.Changes && !p.isAssisted())
		if err != nil || len(d.summaries) > 0 { // The late rows themselves may outgrow the dictionary.
			return err
		}
		if doubt <= through {
			p.status.HeldBy, target = "a row that two servers behind this address show in different states", doubt-1
		}
	}
	d.raise(target)
	return nil
}

func (d *dictionary) raise(floor int64) {
	if floor > d.floor {
		d.floor = floor
		d.expire(floor)
		d.p.status.Summarized = len(d.summaries) > 0
	}
}

// verify compares a summary with the table. It cannot tell which rows differ, so if any does, the
// whole slice is sent again: once, since the tidemark then passes it.
func (d *dictionary) verify(ctx context.Context, t *turn, want summary) error {
	p := d.p
	if p.isAssisted() {
		return nil
	}
	spans, have := []Span{{d.floor, want.through}}, summary{through: want.through}
	count := func(row Row) {
		if !p.cursor.before(row.Cursor()) {
			have.add(d.describe(row, p.config.Changes), p.config.Changes)
		}
	}
	var err error
	if p.config.Changes {
		err = t.source.Read(ctx, Selection{Spans: spans}, func(row Row) error {
			count(row)
			return nil
		})
	} else {
		err = t.source.Scan(ctx, spans, count)
	}
	if err != nil || have == want {
		return err
	}
	return p.resend(ctx, t, Selection{Spans: spans}, false, func(row Row) (sent, bool) {
		// A server that lags may still show a state that a later one has replaced.
		known, ok := d.entries[d.describe(row, false).identity]
		return sent{}, !ok || d.trusts(known)
	})
}

// recheck looks for late rows. Most are only a little late, so the window is checked to a depth that
// doubles as the rate of checking halves. Nothing depends on this but how soon a late row is sent.
func (d *dictionary) recheck(ctx context.Context, t *turn) error {
	p := d.p
	d.sight()
	span := Span{d.listed(), p.cursor.Major}
	wholeIsDue := t.began.Sub(d.swept) >= max(p.config.Lookback, time.Hour)
	if p.isAssisted() && !wholeIsDue || span.Above >= span.Through || p.quiet(t, d.checked[0]) {
		return nil
	}
	if p.backlog {
		// The rows that are waiting come first, but not for ever.
		if d.checked[0].IsZero() {
			d.checked[0] = t.began
		}
		if t.began.Sub(d.checked[0]) < 2*p.settleEvery() {
			return nil
		}
	}
	small, whole := len(d.entries)+d.extra <= p.config.Limits.SmallWindow, span
	// In the repeated hour of autumn, new rows appear at the clock rather than at the cursor.
	newest := min(p.cursor.Major, p.clock)
	depth := max(p.config.Lookback/64, p.config.Tick, time.Millisecond)
	for level := range d.checked {
		if level == 0 || t.began.Sub(d.checked[level]) >= depth/4 {
			span = Span{max(whole.Above, newest-depth.Microseconds()), newest}
			for shallower := range level + 1 {
				d.checked[shallower] = t.began
			}
		}
		if newest-depth.Microseconds() <= whole.Above || depth > 365*24*time.Hour {
			break
		}
		depth *= 2
	}
	// However deep the window, a server that never closes it must still have all of it checked.
	if small || span.Above == whole.Above || wholeIsDue {
		span, d.swept = whole, t.began
	}
	// Content is otherwise compared as a slice closes, which on an idle replica it never does.
	content := p.config.Changes && t.began.Sub(d.compared) >= p.settleEvery() && span == whole &&
		(small || t.began.Sub(p.news) >= p.config.Lookback/2)
	if content {
		d.compared = t.began
	}
	_, err := d.check(ctx, t, span, content)
	return err
}
