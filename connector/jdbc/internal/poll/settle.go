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
		// Another server may be further behind than the one that showed the floor.
		d.view, d.floor = view{server: p.server, current: Lowest}, d.tidemark()
	}
	open, rested := d.floor < p.top, t.began.Sub(d.polled) >= p.config.Lookback
	d.polled = t.began
	if !open && !p.backlog && !rested && d.view.known {
		if d.view.primary {
			// Nothing is open, so whatever is older than the lookback will come above the cursor.
			p.status.Complete, p.status.HeldBy = t.began.Add(-p.config.Lookback), ""
		}
		return nil
	}
	if d.view.known && (t.began.Sub(d.settled) < p.settleEvery() || !d.view.primary && p.quiet(t, d.settled)) {
		return nil
	}
	horizon, err := p.look(ctx, t)
	if err != nil {
		return err
	}
	d.view.primary = horizon.Primary
	target, err := d.target(ctx, t, horizon)
	if err != nil {
		return err
	}
	reached, err := d.close(ctx, t, target)
	if err != nil {
		return err
	}
	d.view.known, d.settled = true, t.began
	if horizon.Primary && reached && !p.backlog && !horizon.Clear.IsZero() {
		p.status.Complete = horizon.Clear.Add(-p.config.Lookback)
	}
	p.status.Summarized = len(d.summaries) > 0
	return nil
}

// target returns the value at or below which no more rows can become visible on this server.
func (d *dictionary) target(ctx context.Context, t *turn, horizon Horizon) (int64, error) {
	p := d.p
	if horizon.Clear.IsZero() {
		return Lowest, nil
	}
	highest, err := t.source.Highest(ctx, Span{d.tidemark(), t.end})
	if err != nil {
		return 0, err
	}
	// A row can be stamped at any time within its tick.
	lookback, target := p.config.Lookback+p.config.Tick, int64(Lowest)
	if highest != Lowest {
		// On any server: once a row is visible, so is every row stamped a lookback before it, unless
		// that row's transaction is still open. This needs no clock, so a stalled replica is safe.
		target = p.config.Earlier(highest, lookback+max(0, p.config.Now().Sub(horizon.Clear)))
		d.view.current = target
	}
	if horizon.Primary {
		// On a primary, time passing is proof enough: rows below a value were stamped before it was seen.
		for len(d.sightings) > 0 && d.sightings[0].when.Add(lookback).Before(horizon.Clear) {
			target = max(target, p.config.Earlier(d.sightings[0].value, 0))
			if d.sightings[0].value > d.floor {
				if len(d.sightings) == 1 || !d.sightings[1].when.Add(lookback).Before(horizon.Clear) {
					break // It is kept until the tidemark has passed it.
				}
			}
			d.sightings = d.sightings[1:]
		}
	}
	return target, nil
}

// sight notes the cursor's value as having been visible by now.
func (d *dictionary) sight() {
	now, value, n := d.p.config.Now(), d.p.cursor.Major, len(d.sightings)
	switch {
	case value <= d.floor, n > 0 && d.sightings[n-1].value == value:
	case n > 1 && now.Sub(d.sightings[n-2].when) < d.p.config.Lookback/64:
		d.sightings[n-1] = sighting{now, value}
	default:
		for len(d.sightings) > 0 && d.sightings[0].value <= d.floor {
			d.sightings = d.sightings[1:]
		}
		d.sightings = append(d.sightings, sighting{now, value})
	}
}

// close checks the window up to target for the last time, and reports whether the tidemark got there.
func (d *dictionary) close(ctx context.Context, t *turn, target int64) (bool, error) {
	p := d.p
	through := min(target, p.cursor.Major)
	for len(d.summaries) > 0 && d.summaries[0].through <= through {
		if err := d.verify(ctx, t, d.summaries[0]); err != nil {
			return false, err
		}
		d.raise(d.summaries[0].through)
	}
	if len(d.summaries) > 0 {
		return false, nil
	}
	if through > d.floor {
		doubt, err := d.check(ctx, t, Span{d.floor, through}, p.config.Changes)
		if err != nil {
			return false, err
		}
		if len(d.summaries) > 0 {
			return false, nil // The late rows themselves outgrew the dictionary.
		}
		if doubt <= through {
			p.status.HeldBy = "a row that two servers behind this address show in different states"
			d.raise(doubt - 1)
			return false, nil
		}
		d.raise(through)
	}
	// The sent part of a half-read group has not had its last check yet, unless it never needed one.
	if p.top <= max(p.cursor.Major, d.floor) {
		d.raise(target)
	}
	return true, nil
}

func (d *dictionary) raise(mark int64) {
	if mark > d.floor {
		d.floor = mark
		d.expire(mark)
	}
}

// verify compares a summary with the table. It cannot tell which rows differ, so if any does, the
// whole slice is sent again: once, since the tidemark then passes it.
func (d *dictionary) verify(ctx context.Context, t *turn, want summary) error {
	p := d.p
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
	return p.resend(ctx, t, Selection{Spans: spans}, false, func(row Row) (sent, bool) { return sent{}, true })
}

// recheck looks for late rows. Most are only a little late, so the window is checked to a depth that
// doubles as the rate of checking halves. Nothing depends on this but how soon a late row is sent.
func (d *dictionary) recheck(ctx context.Context, t *turn) error {
	p := d.p
	d.sight()
	span := Span{d.listed(), p.cursor.Major}
	if span.Above >= span.Through || p.quiet(t, d.checked[0]) {
		return nil
	}
	small, whole := len(d.entries)+d.extra <= p.config.Limits.SmallWindow, span
	// In the repeated hour of autumn, new rows appear at the clock rather than at the cursor.
	newest := min(p.cursor.Major, p.clock)
	for level := range d.checked {
		depth := max(p.config.Lookback/64, p.config.Tick, time.Millisecond) << min(level, 24)
		if level == 0 || t.began.Sub(d.checked[level]) >= depth/4 {
			span = Span{max(whole.Above, newest-depth.Microseconds()), newest}
			for shallower := range level + 1 {
				d.checked[shallower] = t.began
			}
		}
		if newest-depth.Microseconds() <= whole.Above {
			break
		}
	}
	if small || span.Above == whole.Above {
		span = whole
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
