package emit

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/sweep"
	"github.com/tidemark/tidemark/internal/outlet"
)

// Reread asks for rows that a poll may have passed.
type Reread struct {
	query.Page
	Job Job
	// Stamp is a sweep's. Late is set if the late policy applies.
	Stamp int64
	Late  bool
	// Reason says what is to become of a row.
	Reason func(poll.Cursor) outlet.Reason
	// Found, unless it is nil, is told the key of each row.
	Found func(poll.Key)
}

// Reread reads rows and sends them. A page is sent once its statement has ended, unless it is large.
func (e *Emitter) Reread(ctx context.Context, r Reread) (page sweep.Page, err error) {
	defer e.Clear()
	began := time.Now()
	var sending time.Duration
	flush := func() error {
		defer func(began time.Time) { sending += time.Since(began) }(time.Now())
		return e.flushAgain(ctx, r, &page)
	}
	last, err := e.conn.ReadPage(ctx, r.Page, e, func(row *query.Row) error {
		reason := r.Reason(row.Cursor())
		if err := e.keepFor(row, reason); err != nil {
			return err
		}
		if r.Found != nil {
			r.Found(poll.Key(e.notes[len(e.notes)-1].origin.Source))
		}
		page.Rows++
		page.Checksum = (page.Checksum + row.Hash) % dialect.HashModulus
		page.Unsettled = page.Unsettled || reason == outlet.Seen
		if e.Buffered() > 2*poll.DefaultLimits().PageBytes {
			return flush()
		}
		return nil
	})
	if err == nil {
		err = flush()
	}
	page.Last, page.Reading = string(last), time.Since(began)-sending
	return page, err
}

// Ranges takes what a first sweep would otherwise have to read again.
type Ranges interface {
	// Stamp returns the one for the next rows, or 0 if it is too late for them.
	Stamp() int64
	Add(sweep.Page) error
}

// sendLoaded sends rows of a first load that are in key order, and have their hashes.
func (e *Emitter) sendLoaded(ctx context.Context, r run) error {
	r.stamp = e.Ranges.Stamp()
	if _, err := e.send(ctx, r); err != nil || r.stamp == 0 {
		return err
	}
	page := sweep.Page{Rows: int64(r.to - r.from), Last: e.notes[r.to-1].origin.Source}
	for _, n := range e.notes[r.from:r.to] {
		page.Checksum = (page.Checksum + n.hash) % dialect.HashModulus
	}
	return fatal(e.Ranges.Add(page))
}

func (e *Emitter) flushAgain(ctx context.Context, r Reread, page *sweep.Page) error {
	defer e.Clear()
	rows := run{to: e.buffer.Len(), late: r.Late, stamp: r.Stamp, job: r.Job}
	if rows.to == 0 {
		return nil
	}
	if e.windows != nil {
		rows.at = e.Poller.Position() // The counts must be stored with the rows.
	}
	page.Bytes += int64(e.Buffered())
	before := e.LeftOut.Begin()
	sent, err := e.send(ctx, rows)
	page.Sent += sent
	// What keeps a row from being sent may be mended outside the table, so each sweep tries it.
	page.Unsettled = page.Unsettled || e.LeftOut.RememberedSince(before)
	return err
}
