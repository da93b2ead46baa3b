package poll

import (
	"context"
	"errors"
)

// advance reads the rows above the cursor, and reports whether it stopped short of the last.
//
// Rows that share a cursor value form a group. The cursor moves over a group only when all of it has
// been sent, because the next statement starts above the cursor.
func (p *Poller) advance(ctx context.Context, t *turn) (more bool, err error) {
	if !p.config.Paged || p.config.Suffixed {
		return p.readAll(ctx, t)
	}
	if idle, err := p.stillIdle(ctx, t); idle || err != nil {
		return false, err
	}
	rest := p.config.Mode == ByTimeAndID
	// The first page is the Source's own. It makes sure of the columns, and is all that most polls need.
	backlog, mayRelay := false, p.config.Tracks > 0
	for {
		var cut bool
		withRest := rest && p.hasRest(t)
		sortsRest := withRest && p.config.SortsTies
		switch {
		case backlog && mayRelay && p.top == p.cursor && !sortsRest:
			ended, err := p.readAhead(ctx, t, withRest)
			if ended != handedBack || err != nil {
				return ended == outOfTime, err
			}
			cut, mayRelay = true, false
			rest = p.config.Mode == ByTimeAndID
		case p.tie != "":
			cut, err = true, p.readTie(ctx, t, p.top.Major)
		case withRest:
			// Apart from the rows above it, because few planners use an index for the two joined by OR.
			rest, err = p.readRest(ctx, t)
			if !rest && err == nil {
				continue
			}
			cut = true
		case p.cursor.Major < t.end:
			cut, err = p.readPage(ctx, t, Selection{Spans: []Span{{p.cursor.Major, t.end}}, Loads: p.loadsByID()})
			rest = p.config.Mode == ByTimeAndID
		}
		if !cut || err != nil {
			return false, err
		}
		if p.config.Now().Sub(t.began) >= p.config.Limits.Turn {
			return true, nil
		}
		backlog = true
	}
}

func (p *Poller) loadsByID() bool { return p.config.IDIsKey && !p.caughtUp }

// readEvery is how often an idle table is read in earnest, which shows a change of its columns.
const readEvery = 12

// stillIdle reports whether a table that had no new rows at its last turn is seen to have none now.
func (p *Poller) stillIdle(ctx context.Context, t *turn) (bool, error) {
	if p.dry%readEvery == 0 || p.tie != "" || p.config.SortsTies {
		return false, nil
	}
	var ahead []Selection
	if p.config.Mode == ByTimeAndID && p.hasRest(t) {
		ahead = append(ahead, Selection{Spans: only(p.cursor.Major), After: new(p.cursor), Limit: 1})
	}
	if p.cursor.Major < t.end {
		ahead = append(ahead, Selection{Spans: []Span{{p.cursor.Major, t.end}}, Limit: 1})
	}
	if len(ahead) == 0 {
		return true, nil
	}
	found, err := t.source.Peek(ctx, ahead)
	return !found, err
}

// hasRest reports whether rows with the cursor's timestamp and a higher id may be read.
func (p *Poller) hasRest(t *turn) bool {
	return p.cursor.Major != Lowest && p.cursor.Minor != Highest && p.cursor.Major <= t.end
}

// readRest sends rows with the cursor's timestamp and a higher id, and reports whether more may follow.
func (p *Poller) readRest(ctx context.Context, t *turn) (bool, error) {
	selection := Selection{Spans: only(p.cursor.Major), After: new(p.cursor)}
	if !p.config.SortsTies {
		return p.readPage(ctx, t, selection)
	}
	seen, err := p.stream(ctx, t, selection)
	if err != nil {
		return false, err
	}
	return false, p.send(ctx, seen.last)
}

// readPage sends one page, and reports whether more of the selection may follow.
func (p *Poller) readPage(ctx context.Context, t *turn, selection Selection) (bool, error) {
	seen := p.groupsOf(selection)
	t.begin(p.top)
	page, err := p.pager.read(ctx, t.source, selection, func(row Row) error {
		seen.next(row.Cursor())
		return p.take(t, row)
	})
	switch {
	case err != nil:
		return false, p.sendBefore(ctx, seen.done, err)
	case !page.cut:
		return false, p.send(ctx, seen.last)
	case seen.done != p.cursor:
		return true, p.send(ctx, seen.done) // The last group may go on past the page.
	}
	p.discard()
	if p.config.Mode == ByTime && p.config.Keyed && p.top == p.cursor {
		return true, p.readTie(ctx, t, seen.last.Major)
	}
	return true, p.readGroup(ctx, t, seen.last)
}

// readGroup sends one whole group in one statement.
func (p *Poller) readGroup(ctx context.Context, t *turn, at Cursor) error {
	selection := Selection{Spans: only(at.Major)}
	switch {
	case p.config.MixesTies && at.Major == p.cursor.Major:
		selection.After = new(p.cursor)
	case p.config.Mode == ByTimeAndID && !p.config.MixesTies:
		selection.Only = &at
	}
	seen, err := p.stream(ctx, t, selection)
	if err != nil {
		return err
	}
	return p.send(ctx, later(at, seen.last))
}

// readAll sends everything above the cursor from one statement, as Java does.
func (p *Poller) readAll(ctx context.Context, t *turn) (more bool, err error) {
	p.tie = "" // It is left from when the table was read in pages.
	selection := p.above(t.end)
	selection.Suffix = true
	seen, err := p.stream(ctx, t, selection)
	if err != nil || seen.last == p.cursor {
		return false, err
	}
	if !p.config.Suffixed {
		return false, p.send(ctx, seen.last)
	}
	// A LIMIT in the suffix may have cut through the last group.
	t.partial = true
	if err := p.send(ctx, seen.done); err != nil {
		return false, err
	}
	if !seen.skipped {
		return false, p.readGroup(ctx, t, seen.last)
	}
	// Those rows are read again without the suffix, so that a large group can be sent as it comes.
	if seen, err = p.stream(ctx, t, p.above(seen.last.Major)); err != nil {
		return false, err
	}
	return true, p.send(ctx, seen.last)
}

// above selects the rows above the cursor, through a major value.
func (p *Poller) above(through int64) Selection {
	if p.config.Mode == ByTimeAndID && p.cursor.Major != Lowest {
		return Selection{Spans: []Span{{p.cursor.Major - 1, through}}, After: new(p.cursor)}
	}
	return Selection{Spans: []Span{{p.cursor.Major, through}}}
}

// stream reads one statement, sending as the buffer fills. It leaves the last rows pending.
func (p *Poller) stream(ctx context.Context, t *turn, selection Selection) (groups, error) {
	seen := p.groupsOf(selection)
	t.begin(p.top)
	err := t.source.Read(ctx, selection, func(row Row) (err error) {
		if seen.skipped {
			seen.last = later(seen.last, row.Cursor())
			return nil
		}
		began := seen.next(row.Cursor())
		switch buffered := p.sink.Buffered(); {
		case began && buffered >= p.config.Limits.PageBytes/4:
			err = p.send(ctx, seen.done)
		case buffered < 4*p.config.Limits.PageBytes:
		case selection.Suffix && p.config.Suffixed:
			// The suffix may cut through this group, so no part of it may be sent yet. Breaking off
			// would cost the connection.
			seen.skipped = true
			return nil
		default:
			err = p.sendRows(ctx, len(p.pending), seen.done)
		}
		if err != nil {
			return err
		}
		return p.take(t, row)
	})
	if err != nil {
		return seen, p.sendBefore(ctx, seen.done, err)
	}
	return seen, nil
}

// take buffers a row above the cursor, unless it has been sent before.
func (p *Poller) take(t *turn, row Row) error {
	entry, news := p.plain(t, row), true
	if p.window != nil {
		entry, news = p.window.admit(t, row)
	}
	if !news {
		return nil
	}
	if err := row.Keep(); err != nil {
		return err
	}
	p.pending = append(p.pending, entry)
	return nil
}

// plain describes a row above the cursor that there is no dictionary entry to compare with.
func (p *Poller) plain(t *turn, row Row) sent {
	c := row.Cursor()
	return sent{Cursor: c, again: p.mayRepeat(t, c)}
}

// sendBefore sends the groups before a row that cannot be read, and returns the cause.
func (p *Poller) sendBefore(ctx context.Context, done Cursor, cause error) error {
	if errors.Is(cause, ErrRow) {
		return errors.Join(p.send(ctx, done), cause)
	}
	return cause
}

// send sends the pending rows up to the end of a group, drops the others, and moves the cursor.
func (p *Poller) send(ctx context.Context, through Cursor) error {
	rows := len(p.pending)
	for rows > 0 && through.before(p.pending[rows-1].Cursor) {
		rows--
	}
	return p.sendRows(ctx, rows, through)
}

// sendRows sends the first pending rows in batches, and moves the cursor to through. Rows above it
// are the start of a group too large to hold.
func (p *Poller) sendRows(ctx context.Context, rows int, through Cursor) error {
	defer p.discard()
	for from, to := 0, 0; from < rows; from = to {
		to = p.batchEnd(from, rows)
		last := p.highest(p.pending[from:to])
		p.record(p.pending[from:to])
		p.top = later(p.top, last)
		if to == rows || through.before(last) {
			last = through
		}
		p.moveTo(last)
		if err := p.sink.Send(ctx, from, to, false, p.checkpoint()); err != nil {
			return err
		}
	}
	p.moveTo(through)
	return nil
}

func (p *Poller) moveTo(c Cursor) {
	p.cursor, p.top = c, later(p.top, c)
}

// batchEnd returns where a batch of pending rows ends. It never splits a group, so that a stop
// between two batches repeats nothing.
func (p *Poller) batchEnd(from, rows int) int {
	to := min(from+p.config.BatchRows, rows)
	for to < rows && sameGroup(p.pending[to].Cursor, p.pending[to-1].Cursor, p.config.MixesTies) {
		to++
	}
	return to
}

func (p *Poller) record(rows []sent) {
	if len(rows) > 0 {
		p.news = p.config.Now()
	}
	for i := range rows {
		if rows[i].again {
			p.status.Repeated++
		}
	}
	if p.window != nil {
		p.window.record(rows, false)
	}
}

func (p *Poller) discard() {
	p.pending = p.pending[:0]
	p.sink.Clear()
}

// trim ends a poll. It gives back the room for a page, which a thousand tables could not all keep.
func (p *Poller) trim() {
	const fewRows = 64
	p.discard()
	p.pager.spent = nil
	if cap(p.pending) > fewRows {
		p.pending = nil
	}
}

// resend reads rows at or below the cursor, and sends those that pick selects. Late ones are noted
// in the window and follow the policy for late rows; the others are plain repeats.
func (p *Poller) resend(ctx context.Context, t *turn, selection Selection, late bool, pick func(Row) (sent, bool)) error {
	drop := late && p.config.DropLate
	flush := func() error {
		defer p.discard()
		rows := len(p.pending)
		if rows == 0 {
			return nil
		}
		if !late {
			p.status.Repeated += int64(rows)
			return p.sink.Send(ctx, 0, rows, false, nil)
		}
		p.news = p.config.Now()
		p.window.record(p.pending, true)
		if drop {
			rows = 0
		}
		return p.sink.Send(ctx, 0, rows, true, p.checkpoint())
	}
	var seen groups
	t.begin(p.top)
	err := t.source.Read(ctx, selection, func(row Row) error {
		if p.cursor.before(row.Cursor()) {
			return nil // The cursor will come to it.
		}
		began, full := seen.next(row.Cursor()), p.sink.Buffered() >= p.config.Limits.PageBytes || len(p.pending) >= p.config.Limits.PageRows
		// A gap closes with the first of its id's rows, so those stay together.
		if full && (began || p.config.Mode != ByID) {
			if err := flush(); err != nil {
				return err
			}
		}
		entry, news := pick(row)
		if !news {
			return nil
		}
		if !drop {
			if err := row.Keep(); err != nil {
				return err
			}
		}
		p.pending = append(p.pending, entry)
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}
