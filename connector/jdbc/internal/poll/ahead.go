package poll

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"
)

// ErrDeclined is wrapped by the error for a page that a track leaves to the Source: one with other columns than the
// last, or with a row that cannot be read.
var ErrDeclined = errors.New("the page cannot be read ahead")

// Tracks are connections to the Source's server that read in the background. The Source is not used until Close.
type Tracks interface {
	// Go begins a read on a free track, or returns nil if there is none. There is one whenever no read is under way.
	// land waits for the read to end, and gives the rows that it kept to the Sink, whose buffer must be empty.
	Go(ctx context.Context, read func(context.Context, Reader) error) (land func() error)
	// Width is how many reads may come to be under way at once.
	Width() int
	// Close waits for the reads that have not landed, and drops their rows.
	Close()
}

// Reader is one connection, and the buffer that its rows are kept in.
type Reader interface {
	Read(ctx context.Context, selection Selection, visit func(Row) error) error
	Buffered() int
}

// stretch is some neighbouring rows of an order. Its Span is of major values or, in key order, of the keys' numbers.
type stretch struct {
	Span
	// after and afterKey, if set, leave out the span's first rows.
	after    *Cursor
	afterKey Key
}

// haul is what has been read of a stretch.
type haul struct {
	page
	rows []sent
	// In key order, keys holds those of the rows that end a batch.
	firstKey Key
	keys     []Key
}

// course is an order to read in.
type course interface {
	selection(stretch) Selection
	// take is called on a track's goroutine, and so may use nothing that sending changes.
	take(*haul, Row) error
	// extent returns the numbers of a haul's first and last rows, which are equal if they are not known.
	extent(*haul) (first, last int64)
	// split returns how many rows of a haul that was cut can be sent, and what then remains of its stretch. It reports
	// false if the haul gets no further, so that the Source has to take over.
	split(stretch, *haul) (rows int, left []stretch, ok bool)
	// send sends the first rows of a haul, which the Sink holds, and moves the position past them.
	send(ctx context.Context, s stretch, h *haul, rows int) error
}

// leg is a stretch that has yet to be sent. haul and land are nil until it is being read.
type leg struct {
	stretch
	haul *haul
	land func() error
}

// relay reads pages ahead of their sending.
//
// Invariant: pages are sent in order, and one that lies beyond settled is read only after all before it. Rows at or
// below settled can leave, but none can arrive, so it does not matter when they are read.
type relay struct {
	pager   *pager
	course  course
	tracks  Tracks
	settled int64
	// legs is in order, and leaves nothing out.
	legs []leg
}

// outcome is why a relay has ended.
type outcome uint8

const (
	// readThrough is for one that has sent every row, and outOfTime for one that the end of the turn has stopped.
	readThrough outcome = iota
	outOfTime
	// handedBack leaves the next page to the Source.
	handedBack
)

// run sends some stretches, beginning no page after a deadline. It closes the tracks.
func (r *relay) run(ctx context.Context, stretches []stretch, now func() time.Time, deadline time.Time) (_ outcome, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		if err != nil {
			cancel() // Otherwise the pages under way are waited for, which spares their connections.
		}
		r.tracks.Close()
		cancel()
	}()
	r.prepend(stretches)
	r.launch(ctx)
	for len(r.legs) > 0 && r.legs[0].land != nil {
		head := r.legs[0]
		r.legs = r.legs[1:]
		if err := head.land(); errors.Is(err, ErrDeclined) {
			return handedBack, nil
		} else if err != nil {
			return 0, err
		}
		rows, ok := r.account(head)
		if !ok {
			r.pager.sink.Clear()
			return handedBack, nil
		}
		if now().Before(deadline) {
			r.launch(ctx)
		}
		if err := r.course.send(ctx, head.stretch, head.haul, rows); err != nil {
			return 0, err
		}
		r.pager.spent = append(r.pager.spent, head.haul.rows[:0])
	}
	if len(r.legs) > 0 {
		return outOfTime, nil
	}
	return readThrough, nil
}

func (r *relay) prepend(stretches []stretch) {
	for i, s := range stretches {
		r.legs = slices.Insert(r.legs, i, leg{stretch: s})
	}
}

// account learns from a leg that has landed, and puts back what it has left. It returns how many rows to send.
func (r *relay) account(l leg) (rows int, ok bool) {
	rows = len(l.haul.rows)
	if rows > 0 {
		r.pager.fit(rows, r.pager.sink.Buffered())
	}
	if !l.haul.cut {
		isNarrow := l.after != nil || uint64(l.Through-l.Above) <= uint64(r.pager.width/2)
		// Neither what was left of a stretch nor the open end of the table shows how dense the rows are.
		if !isNarrow && l.Through <= r.settled {
			r.pager.gauge(l.Span, rows)
		}
		return rows, true
	}
	first, last := r.course.extent(l.haul)
	r.pager.gauge(Span{first, last}, rows)
	rows, left, ok := r.course.split(l.stretch, l.haul)
	r.prepend(left)
	return rows, ok
}

// launch begins to read the first legs that may be, for as long as there are free tracks.
func (r *relay) launch(ctx context.Context) {
	for i := 0; i < len(r.legs); i++ {
		if r.legs[i].land != nil {
			continue
		}
		front, back, parted := r.part(r.legs[i].stretch)
		if i > 0 && front.Through > r.settled {
			return
		}
		selection, h := r.course.selection(front), r.pager.newHaul()
		selection.Limit = r.pager.rows
		if front.Through <= r.settled {
			selection.Limit += r.pager.rows / 2 // A stretch that fits leaves no rest to be read by itself.
		}
		limits := r.pager.limits
		land := r.tracks.Go(ctx, func(ctx context.Context, track Reader) (err error) {
			h.page, err = limits.readPage(ctx, track, selection, func(row Row) error { return r.course.take(h, row) })
			return err
		})
		if land == nil {
			r.pager.spent = append(r.pager.spent, h.rows)
			return
		}
		r.legs[i] = leg{front, h, land}
		if parted {
			r.legs = slices.Insert(r.legs, i+1, leg{stretch: back})
		}
	}
}

// part takes about a page off the front of a stretch, if that much of it is settled and another track could read on.
func (r *relay) part(s stretch) (front, back stretch, parted bool) {
	width, end := r.pager.width, min(s.Through, r.settled)
	if r.tracks.Width() < 2 || width == 0 || s.Above == Lowest || end <= s.Above || uint64(end-s.Above) <= uint64(width) {
		return s, stretch{}, false
	}
	front, back = s, stretch{Span: Span{s.Above + width, s.Through}}
	front.Through = back.Above
	return front, back, true
}

// gauge estimates how wide a page is, from the rows that a span had.
func (p *pager) gauge(s Span, rows int) {
	const fastestGrowth = 8
	width := float64(uint64(s.Through-s.Above)) * min(float64(p.rows)/float64(rows), fastestGrowth)
	p.width = int64(math.Ceil(min(width, 1<<62)))
}

func (p *pager) newHaul() *haul {
	h := &haul{}
	if n := len(p.spent); n > 0 {
		h.rows, p.spent = p.spent[n-1], p.spent[:n-1]
	}
	return h
}
