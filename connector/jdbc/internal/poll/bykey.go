package poll

import (
	"context"
	"errors"
	"time"
)

// KeyNumbers is for keys that begin with an integer, and so can be divided without asking the server.
type KeyNumbers struct {
	// Of returns that integer, and At a key that stands for all that begin with one.
	Of func(Key) (int64, bool)
	At func(int64) Key
}

func (k KeyNumbers) of(key Key) (int64, bool) {
	if key == "" || k.Of == nil {
		return 0, false
	}
	return k.Of(key)
}

// edgeRows is how many of a table's first or last rows a sample has.
const edgeRows = 1000

// byKey is the course of key order.
type byKey struct {
	config *Config
	pager  *pager
	// filter limits the rows to some cursor values. Those above the major value through are read and left out, which
	// costs less than having the server test each row.
	filter   Selection
	through  int64
	describe func(Row) sent
	// deliver sends the Sink's rows from:to. All keys through one have then been sent or, if that is empty, all keys.
	deliver func(ctx context.Context, h *haul, from, to int, through Key) error
	// after is where the next page begins, and top is the number of the last key, or Lowest.
	after Key
	top   int64
}

// ends holds the numbers of a table's first and last key. Each is Lowest if there is none.
type ends struct{ first, last int64 }

func (c *byKey) findEnds(ctx context.Context, source Source) (found ends, err error) {
	if found.first, err = c.findEnd(ctx, source, false); err != nil {
		return found, err
	}
	found.last, err = c.findEnd(ctx, source, true)
	return found, err
}

func (c *byKey) findEnd(ctx context.Context, source Source, last bool) (int64, error) {
	end := int64(Lowest)
	if c.config.Numbers.Of == nil {
		return end, nil
	}
	err := source.Edge(ctx, last, 1, func(row Row) {
		if n, ok := c.config.Numbers.of(row.Key()); ok {
			end = n
		}
	})
	return end, err
}

// rest returns the rows after a key, through a number.
func (c *byKey) rest(after Key, through int64) stretch {
	s := stretch{Span: Span{Lowest, through}, afterKey: after}
	if n, ok := c.config.Numbers.of(after); ok {
		s.Above = n
	}
	return s
}

// end returns the last key that a stretch can have, or "".
func (c *byKey) end(s stretch) Key {
	if s.Through == Highest {
		return ""
	}
	return c.config.Numbers.At(s.Through)
}

func (c *byKey) selection(s stretch) Selection {
	selection := c.filter
	selection.ByKey, selection.AfterKey, selection.ThroughKey = true, s.afterKey, c.end(s)
	if s.afterKey == "" && s.Above != Lowest {
		selection.AfterKey = c.config.Numbers.At(s.Above)
	}
	return selection
}

func (c *byKey) take(h *haul, row Row) error {
	if row.Cursor().Major > c.through {
		return nil
	}
	if err := row.Keep(); err != nil {
		return err
	}
	h.rows = append(h.rows, c.describe(row))
	if len(h.rows) == 1 {
		h.firstKey = row.Key()
	}
	if len(h.rows)%c.config.BatchRows == 0 {
		h.keys = append(h.keys, row.Key())
	}
	return nil
}

func (c *byKey) extent(h *haul) (first, last int64) {
	first, hasFirst := c.config.Numbers.of(h.firstKey)
	last, hasLast := c.config.Numbers.of(h.lastKey)
	if !hasFirst || !hasLast {
		return 0, 0
	}
	return first, last
}

func (c *byKey) split(s stretch, h *haul) (rows int, left []stretch, ok bool) {
	return len(h.rows), []stretch{c.rest(h.lastKey, s.Through)}, h.movesOn(s)
}

// movesOn reports whether a haul that was cut ends in a key to go on from. One that does not come back as it was
// stored can bring the same page again and again.
func (h *haul) movesOn(s stretch) bool { return h.lastKey != "" && h.lastKey != s.afterKey }

func (c *byKey) send(ctx context.Context, s stretch, h *haul, rows int) error {
	defer c.pager.sink.Clear()
	from := 0
	for i, key := range h.keys {
		// A batch whose last key cannot be searched for goes with the next.
		if to := (i + 1) * c.config.BatchRows; to < rows && key != "" {
			if err := c.move(ctx, h, from, to, key); err != nil {
				return err
			}
			from = to
		}
	}
	if h.cut {
		return c.move(ctx, h, from, rows, h.lastKey)
	}
	return c.move(ctx, h, from, rows, c.end(s))
}

func (c *byKey) move(ctx context.Context, h *haul, from, to int, through Key) error {
	c.after = through
	return c.deliver(ctx, h, from, to, through)
}

// run sends pages until a deadline, and reports whether any are left. The first is the Source's own, which makes
// sure of the columns, and is all that a small table needs.
func (c *byKey) run(ctx context.Context, source Source, deadline time.Time) (more bool, err error) {
	for mayReadAhead := c.config.Tracks > 0; ; mayReadAhead = false {
		if more, err = c.readPage(ctx, source); !more || err != nil || !c.config.Now().Before(deadline) {
			return more, err
		}
		if !mayReadAhead {
			continue
		}
		ended, err := c.readAhead(ctx, source, deadline)
		if ended != handedBack || err != nil {
			return ended == outOfTime, err
		}
	}
}

// readPage sends one page, or the rows before one that cannot be read.
func (c *byKey) readPage(ctx context.Context, source Source) (more bool, err error) {
	defer c.pager.sink.Clear()
	s, h := c.rest(c.after, Highest), &haul{}
	var lastGood Key
	h.page, err = c.pager.read(ctx, source, c.selection(s), func(row Row) error {
		err := c.take(h, row)
		if err == nil {
			lastGood = row.Key()
		}
		return err
	})
	switch {
	case errors.Is(err, ErrRow) && lastGood != "":
		h.cut, h.lastKey = true, lastGood
		return false, errors.Join(c.send(ctx, s, h, len(h.rows)), err)
	case err != nil:
		return false, err
	case h.cut && !h.movesOn(s):
		return false, errNoKey
	}
	return h.cut, c.send(ctx, s, h, len(h.rows))
}

func (c *byKey) readAhead(ctx context.Context, source Source, deadline time.Time) (outcome, error) {
	width := c.config.Tracks
	if c.top == Lowest {
		width = 1
	}
	tracks, err := source.Tracks(ctx, width)
	if tracks == nil {
		return handedBack, err
	}
	r := relay{pager: c.pager, course: c, tracks: tracks, settled: min(c.top, Highest-1)}
	return r.run(ctx, []stretch{c.rest(c.after, Highest)}, c.config.Now, deadline)
}
