package poll

import (
	"context"
	"time"
)

// Another job may be sending every change, and has to wait while a poll runs. A window of timestamps is then checked
// only as it closes, and in slices. The check is a second line of defence, so what would be long work is left to that
// job: a summary, and late rows that are too many to list. That is safe because a part closes only once that job has
// sent all that was committed when nothing more could appear there.

// Assist takes a moment before which another job has sent every change, or zero if no job is doing so. When that
// ends, the next poll checks the whole window.
func (p *Poller) Assist(sent time.Time) {
	if d, byTime := p.window.(*dictionary); byTime && p.isAssisted() && sent.IsZero() {
		d.checked[0], d.swept, d.goal = time.Time{}, time.Time{}, goal{}
	}
	p.assisted = sent
}

func (p *Poller) isAssisted() bool { return !p.assisted.IsZero() }

// goal is a value at or below which no more rows could appear, as of some moment.
type goal struct {
	target int64
	asOf   time.Time
}

func (g goal) isZero() bool { return g.asOf.IsZero() }

// pursue closes the next slice of the window towards its goal.
func (d *dictionary) pursue(ctx context.Context, t *turn) error {
	p := d.p
	if d.goal.isZero() {
		return nil
	}
	if !p.assisted.After(d.goal.asOf) {
		if t.began.Sub(d.goal.asOf) > p.config.Lookback {
			p.status.HeldBy = "the log, which has yet to be followed that far"
		}
		return nil
	}
	slice := d.slice(d.goal.target)
	if err := d.close(ctx, t, slice); err != nil {
		return err
	}
	t.unsettled = slice < d.goal.target && d.floor == slice
	if !t.unsettled {
		d.goal = goal{}
	}
	return nil
}

// slice returns how far towards a target to close the window in one turn.
func (d *dictionary) slice(target int64) int64 {
	p := d.p
	through := min(target, p.cursor.Major)
	large := len(d.entries) > p.config.Limits.LargeWindow && len(d.summaries) == 0
	if !large || d.floor == Lowest || through <= d.floor {
		return target
	}
	const parts = 8
	width := max((through-d.floor)/parts, p.config.Lookback.Microseconds()/(parts*parts), 1)
	if d.floor+width >= through {
		return target
	}
	return d.floor + width
}
