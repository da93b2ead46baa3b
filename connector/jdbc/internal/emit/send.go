package emit

import (
	"context"
	"errors"
	"strings"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/leftout"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/windows"
	"github.com/tidemark/tidemark/internal/outlet"
)

// run is some of the buffered rows, and the checkpoint that follows them.
type run struct {
	from, to int
	// late is set for rows that lie behind the cursor. stamp is that of a sweep.
	late  bool
	stamp int64
	at    *poll.Checkpoint
	// job has found them.
	job Job
}

// Job is what the header tidemark.job calls the way that a row was found.
type Job string

// The jobs.
const (
	ByPoll   Job = "poll"
	ByPass   Job = "pass"
	BySweep  Job = "sweep"
	ByResync Job = "resync"
	ByLog    Job = "log"
)

func (e *Emitter) headers(job Job) []outlet.Header {
	if !e.settings.Headers {
		return nil
	}
	return []outlet.Header{{Name: "tidemark.table", Value: e.conn.Table.Name}, {Name: "tidemark.job", Value: string(job)}}
}

// Send implements poll.Sink.
func (e *Emitter) Send(ctx context.Context, from, to int, late bool, at *poll.Checkpoint) error {
	job := ByPoll
	if e.Poller == nil {
		job = ByPass
	}
	r := run{from: from, to: to, late: late, at: at, job: job}
	if e.Ranges != nil && from < to && e.notes[from].hashed {
		return e.sendLoaded(ctx, r)
	}
	_, err := e.send(ctx, r)
	return err
}

// Checkpoint stores the table's state without sending a row.
func (e *Emitter) Checkpoint(ctx context.Context) error {
	if e.Poller != nil {
		return e.Poller.Checkpoint(ctx)
	}
	return e.Send(ctx, 0, 0, false, nil)
}

// Stored waits until all that has been sent is in Kafka, with its checkpoint.
func (e *Emitter) Stored(ctx context.Context) error {
	if e.ticket == nil {
		return nil
	}
	return e.ticket.Stored(ctx)
}

// IsStored returns a function that tells, on any goroutine, whether that is so of all that has been sent by now.
func (e *Emitter) IsStored() func() bool { return e.ticket.IsStored }

// send sends rows and their checkpoint as one, so that no transaction can part them. It returns how many of
// the rows called for a record.
func (e *Emitter) send(ctx context.Context, r run) (sent int64, err error) {
	var last outlet.Delivery
	switch {
	case r.from == r.to:
	case e.takesNotes():
		sent, err = e.stageAll(ctx, r)
	default:
		last.Rows.Batch, sent = e.batch(r), int64(r.to-r.from)
		last.Headers = e.headers(r.job)
	}
	if err == nil {
		last.Checkpoint = e.checkpoint(r.at)
		_, err = e.deliver(ctx, last)
		err = e.blame(r.from, err)
	}
	e.undelivered = err != nil
	if err != nil {
		return 0, Fatal{err}
	}
	if r.to > r.from {
		e.rows += int64(r.to - r.from)
		e.records += sent
		e.onRows()
	}
	return sent, nil
}

func (e *Emitter) deliver(ctx context.Context, d outlet.Delivery) (outlet.Receipt, error) {
	if e.Book != nil {
		d.Notes = outlet.Notes{Proof: e.Book.Proof, Memo: memo{KeptOut: e.masks.memo, Lists: e.State.parts[partLists]}.encode()}
	}
	d.Firm = e.settings.Capture.Log
	receipt, err := e.stream.Deliver(ctx, d)
	if receipt.Ticket != nil {
		e.ticket = receipt.Ticket
	}
	return receipt, err
}

func (e *Emitter) checkpoint(at *poll.Checkpoint) *connector.Checkpoint {
	e.LeftOut.Store()
	if at == nil && e.settings.Mode == settings.Bulk && e.State.Unsaved() {
		at = &poll.Checkpoint{Cursor: poll.Cursor{Major: poll.Lowest}, Replace: true}
	}
	if at == nil {
		return nil
	}
	c := &connector.Checkpoint{Offset: e.conn.Table.Cursor.Offset(at)}
	c.State, c.Replace = e.State.save(at)
	return c
}

func (e *Emitter) batch(r run) connector.Batch {
	batch := e.buffer.Batch(r.from, r.to)
	if r.late && e.settings.Late.Policy == settings.Route {
		batch.Topic += outlet.LateSuffix
	}
	if e.pass != nil {
		for e.pass.Len() < batch.Len {
			e.pass.AppendBytes(e.pass.Bytes(0))
		}
		batch.Headers = []connector.Header{{Name: outlet.PassHeader, Values: e.pass.Slice(0, batch.Len)}}
	}
	return batch
}

// blame names the row, among those from one on, that an error is about.
func (e *Emitter) blame(from int, err error) error {
	if refused, ok := errors.AsType[*connector.RowError](err); ok {
		// Not a query.RowError itself, which would have the poller send the rows before it once more.
		named := query.RowError{Key: e.buffer.name(from+refused.Row, e.conn.Unnameable), Err: refused.Err}
		return errors.New(named.Error())
	}
	return err
}

// stageAll stages each run of rows that are to be treated alike.
func (e *Emitter) stageAll(ctx context.Context, all run) (sent int64, err error) {
	isLate := func(n note) bool { return n.reason != outlet.Forced && (all.late || e.windows.closed(n.at)) }
	for from, to := all.from, all.from; from < all.to; from = to {
		first := e.notes[from]
		late := isLate(first)
		for to < all.to && e.notes[to].reason == first.reason && isLate(e.notes[to]) == late {
			to++
		}
		if late && !all.late {
			e.windows.straggle(e.notes[from:to])
		}
		count, err := e.stage(ctx, run{from: from, to: to, late: late, stamp: all.stamp, job: all.job})
		if err != nil {
			return 0, e.blame(from, err)
		}
		sent += count
	}
	return sent, nil
}

// stage delivers rows ahead of their checkpoint, which depends on what becomes of them.
func (e *Emitter) stage(ctx context.Context, r run) (sent int64, err error) {
	rows := e.describe(r)
	var receipt outlet.Receipt
	if !rows.Dropped || e.Book != nil {
		if receipt, err = e.deliver(ctx, outlet.Delivery{Rows: rows, Headers: e.headers(r.job), More: true}); err != nil {
			return 0, err
		}
	}
	var news []outlet.Skip
	skipped := receipt.Skipped
	for i, n := range e.notes[r.from:r.to] {
		if len(skipped) > 0 && skipped[0].Row == i {
			news = e.noteSkip(news, r.from+i, skipped[0])
			skipped = skipped[1:]
			continue
		}
		if !rows.Dropped && n.reason != outlet.Seen && e.LeftOut.remembersRows() {
			e.LeftOut.forget(e.identityOf(r.from + i))
		}
		switch {
		case receipt.Sent != nil && !receipt.Sent[i]:
			continue
		case rows.Dropped:
			e.LeftOut.Drop(1)
			continue
		}
		sent++
		if e.windows != nil && n.reason != outlet.Forced && n.at != windows.Unknown {
			if err := e.windows.count(rows.Value, i, n.at, r.late); err != nil {
				return 0, err
			}
		}
	}
	if len(news) > 0 {
		_, err = e.deliver(ctx, outlet.Delivery{Skips: news, More: true})
	}
	return sent, err
}

func (e *Emitter) describe(r run) outlet.Rows {
	notes, policy := e.notes[r.from:r.to], e.settings.Late.Policy
	rows := outlet.Rows{Batch: e.batch(r), Reason: notes[0].reason, Stamp: r.stamp,
		Dropped: r.late && policy == settings.Drop, Routed: r.late && policy == settings.Route}
	// A poll that is catching up may be reading old rows again, after a reset of the offsets.
	if rows.Reason == outlet.Polled && !r.late && e.Poller != nil && e.Poller.Backlog() && !e.Followed {
		rows.Reason = outlet.Reloaded
	}
	// A mirror has no use for a record that says nothing new, as after a column was added that is null. Nor is
	// there one for a row that the log has sent.
	if rows.Reason == outlet.Polled && (e.settings.Auto || e.Followed) {
		rows.Reason = outlet.Compared
	}
	if e.Book != nil {
		rows.PollStamp, rows.Origins = e.Book.PollStamp, make([]outlet.Origin, len(notes))
		for i, n := range notes {
			rows.Origins[i] = n.origin
		}
	}
	return rows
}

// noteSkip adds a row to those to be reported, once for each content, however often sweeps try it.
func (e *Emitter) noteSkip(news []outlet.Skip, row int, skip outlet.Skip) []outlet.Skip {
	if !e.LeftOut.Skip(leftout.Mark{Identity: e.identityOf(row), Content: e.buffer.contentOf(row)}) {
		return news
	}
	skip.Key = strings.Join(e.buffer.name(row, e.conn.Unnameable), ", ")
	return append(news, skip)
}

func (e *Emitter) identityOf(row int) uint64 {
	if identity := e.notes[row].identity; identity != 0 {
		return identity
	}
	return e.buffer.contentOf(row)
}
