package poll

import (
	"context"
	"time"
)

// readAhead sends the rows above the cursor through a relay. It needs a cursor with no group half read, and in
// timestamp+incrementing mode with no rest that the server would have to sort.
func (p *Poller) readAhead(ctx context.Context, t *turn, withRest bool) (outcome, error) {
	settled, err := p.settled(ctx, t)
	if err != nil {
		return 0, err
	}
	width := p.config.Tracks
	if settled <= p.cursor.Major {
		width = 1
	}
	tracks, err := t.source.Tracks(ctx, width)
	if tracks == nil {
		return handedBack, err
	}
	c := byCursor{p: p, describe: p.describer()}
	c.pagesTies = p.config.Mode == ByTimeAndID && !p.config.SortsTies && !p.config.MixesTies
	r := relay{pager: &p.pager, course: c, tracks: tracks, settled: settled}
	return r.run(ctx, beyond(p.cursor, withRest, t.end), p.config.Now, t.began.Add(p.config.Limits.Turn))
}

// settled returns a major value through which pages may be read in any order.
func (p *Poller) settled(ctx context.Context, t *turn) (int64, error) {
	if d, byTime := p.window.(*dictionary); byTime {
		return d.floor, nil
	}
	if p.config.Tracks < 2 {
		return Lowest, nil
	}
	// An id that comes late below the highest leaves a gap, whenever its page is read.
	highest, err := t.source.Highest(ctx, Span{p.cursor.Major, t.end})
	if p.config.Mode == ByID || highest == Lowest {
		return highest, err
	}
	return p.config.Earlier(highest, time.Minute), err // There is no lookback to go by.
}

// describer returns a function that describes a row that has not been sent. Any goroutine may call it.
func (p *Poller) describer() func(Row) sent {
	floor := int64(Highest)
	d, byTime := p.window.(*dictionary)
	if byTime {
		floor = d.floor
	}
	return func(row Row) sent {
		if c := row.Cursor(); c.Major <= floor {
			return sent{Cursor: c}
		}
		return d.describe(row, true)
	}
}

// beyond returns the stretches of the rows above a cursor, through a major value. withRest is set if that
// cursor's own major value may have more.
func beyond(c Cursor, withRest bool, through int64) (stretches []stretch) {
	if withRest {
		stretches = append(stretches, stretch{Span: only(c.Major)[0], after: &c})
	}
	if c.Major < through {
		stretches = append(stretches, stretch{Span: Span{c.Major, through}})
	}
	return stretches
}

// byCursor is the course of polling order.
type byCursor struct {
	p        *Poller
	describe func(Row) sent
	// pagesTies is set if a page may end within a major value.
	pagesTies bool
}

func (c byCursor) selection(s stretch) Selection {
	return Selection{Spans: []Span{s.Span}, After: s.after, Loads: c.p.loadsByID()}
}

func (c byCursor) take(h *haul, row Row) error {
	h.rows = append(h.rows, c.describe(row))
	return row.Keep()
}

func (byCursor) extent(h *haul) (first, last int64) {
	return h.rows[0].Major, h.rows[len(h.rows)-1].Major
}

// split drops the last group, which may go on past the page. If that costs little it drops all of the last major
// value, which spares a statement for its rest.
func (c byCursor) split(s stretch, h *haul) (rows int, left []stretch, ok bool) {
	all, last := len(h.rows), h.rows[len(h.rows)-1].Cursor
	majors, groups := all, all
	for majors > 0 && h.rows[majors-1].Major == last.Major {
		majors--
	}
	for groups > 0 && h.rows[groups-1].Cursor == last {
		groups--
	}
	switch {
	case c.pagesTies && majors < groups && majors < all-all/8:
		return groups, beyond(h.rows[groups-1].Cursor, true, s.Through), true
	case majors == 0:
		return 0, nil, false
	}
	return majors, beyond(h.rows[majors-1].Cursor, false, s.Through), true
}

func (c byCursor) send(ctx context.Context, _ stretch, h *haul, rows int) error {
	if rows == 0 {
		return nil
	}
	p := c.p
	p.pending = append(p.pending, h.rows[:rows]...)
	return p.sendRows(ctx, rows, p.highest(p.pending))
}
