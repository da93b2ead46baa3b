package jdbc

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/leftout"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/windows"
	"github.com/tidemark/tidemark/internal/ledger"
	"github.com/tidemark/tidemark/internal/outlet"
)

// output is a table's way to its stream: through the late policy, the ledger and the windows.
type output struct {
	l      *layout
	stream outlet.Stream
	state  *state
	// book and windows are nil where they are not wanted.
	book    *ledger.Book
	windows *windows.Tracker
	// backlog reports whether the poller is behind.
	backlog func() bool
	// pass holds the header of the atomic pass under way.
	pass *connector.Vector
	// stragglers counts the rows that polls found for closed windows.
	stragglers connector.Lateness
	keptOut    keptOut
	leftOut    leftout.Rows
	// vouched is set once a look at the visibility has followed the last rows read. At a start none has.
	vouched bool
	// bulkPass is set during one of plain bulk mode.
	bulkPass *leftout.Pass
	// droppedByPolls, if set, returns how many late rows the poller has dropped since it was last called.
	droppedByPolls func() int64
}

// newOutput goes on from a table's stored state.
func newOutput(l *layout, stream outlet.Stream, stored *state) (*output, error) {
	o := &output{l: l, stream: stream, state: stored}
	if !l.transformed {
		delete(stored.parts, frameKeptOut)
	}
	return o, cmp.Or(loadPart(stored, frameKeptOut, &o.keptOut), loadPart(stored, frameLeftOut, &o.leftOut))
}

// note is what the ledger, the windows and the account of skipped rows need to know of a row.
type note struct {
	// at is the timestamp as an instant, or windows.Unknown.
	at     int64
	origin ledger.Origin
	// identity is 0 if the table has no key.
	identity uint64
	reason   ledger.Reason
}

// delivery is some rows of a buffer, and the checkpoint that follows them.
type delivery struct {
	from, to int
	// late is set for rows that lie behind the cursor. stamp is that of a sweep.
	late  bool
	stamp int64
	at    *poll.Checkpoint
}

// undeliverable is an error after which the stream is of no more use.
type undeliverable struct{ error }

func (e undeliverable) Unwrap() error { return e.error }

func (o *output) takesNotes() bool {
	return o != nil && (o.book != nil || o.windows != nil || o.tracksSkips())
}

// send sends rows and their checkpoint as one, so that no transaction can part them.
func (o *output) send(ctx context.Context, b *buffer, d delivery) (sent int64, err error) {
	var batch connector.Batch
	if o.takesNotes() {
		sent, err = o.stageAll(ctx, b, d)
	} else {
		batch, sent = o.batch(b, d.from, d.to, d.late), int64(d.to-d.from)
	}
	switch {
	case err != nil:
	case o.book != nil:
		err = o.book.Send(ctx, o.checkpoint(d.at))
	default:
		err = b.blame(d.from, o.stream.Send(ctx, batch, o.checkpoint(d.at)))
	}
	if err != nil {
		return 0, undeliverable{err}
	}
	return sent, nil
}

func (o *output) checkpoint(at *poll.Checkpoint) *connector.Checkpoint {
	o.storeLeftOut()
	if at == nil && o.l.mode == modeBulk && o.state.unsaved() {
		at = &poll.Checkpoint{Cursor: poll.Cursor{Major: poll.Lowest}, Replace: true}
	}
	if at == nil {
		return nil
	}
	c := &connector.Checkpoint{Offset: o.l.encodeOffset(at)}
	c.State, c.Replace = o.state.save(at)
	return c
}

func (o *output) batch(b *buffer, from, to int, late bool) connector.Batch {
	batch := b.batch(from, to)
	if late && o.l.String("late.policy") == "route" {
		batch.Topic += lateSuffix
	}
	if o.pass != nil {
		for o.pass.Len() < batch.Len {
			o.pass.AppendBytes(o.pass.Bytes(0))
		}
		batch.Headers = []connector.Header{{Name: passHeader, Values: o.pass.Slice(0, batch.Len)}}
	}
	return batch
}

const lateSuffix = ".late"

// stageAll stages each run of rows that are to be treated alike.
func (o *output) stageAll(ctx context.Context, b *buffer, d delivery) (sent int64, err error) {
	isLate := func(n note) bool {
		return n.reason != ledger.Forced && (d.late || o.windows != nil && n.at != windows.Unknown && o.windows.Closed(n.at))
	}
	for from, to := d.from, d.from; from < d.to; from = to {
		first := b.notes[from]
		for to < d.to && b.notes[to].reason == first.reason && isLate(b.notes[to]) == isLate(first) {
			to++
		}
		if isLate(first) && !d.late {
			for _, n := range b.notes[from:to] {
				o.stragglers.Add(time.Since(time.UnixMicro(n.at)))
			}
		}
		count, err := o.stage(ctx, b, delivery{from: from, to: to, late: isLate(first), stamp: d.stamp})
		if sent += count; err != nil {
			return sent, b.blame(from, err)
		}
	}
	return sent, nil
}

func (o *output) stage(ctx context.Context, b *buffer, d delivery) (count int64, err error) {
	notes, policy := b.notes[d.from:d.to], o.l.String("late.policy")
	rows := ledger.Rows{Batch: o.batch(b, d.from, d.to, d.late), Reason: notes[0].reason, Stamp: d.stamp,
		Dropped: d.late && policy == "drop", Routed: d.late && policy == "route"}
	// A poll that is catching up may be reading old rows again, after a reset of the offsets.
	if rows.Reason == ledger.Polled && !d.late && o.backlog != nil && o.backlog() {
		rows.Reason = ledger.Reloaded
	}
	staged, err := o.stageRows(ctx, rows, notes)
	if err == nil && o.tracksSkips() {
		err = o.account(ctx, b, d, staged.Skipped, rows.Dropped)
	}
	for i := 0; i < len(notes) && err == nil; i++ {
		switch {
		case !staged.Sent[i]:
		case rows.Dropped:
			o.leftOut.Drop(1)
		default:
			if count++; o.windows != nil && rows.Reason != ledger.Forced && notes[i].at != windows.Unknown {
				err = o.count(rows.Value, i, notes[i].at, d.late)
			}
		}
	}
	return count, err
}

func (o *output) stageRows(ctx context.Context, rows ledger.Rows, notes []note) (staged ledger.Staged, err error) {
	if o.book != nil {
		rows.Origins = make([]ledger.Origin, len(notes))
		for i, n := range notes {
			rows.Origins[i] = n.origin
		}
		return o.book.Stage(ctx, rows)
	}
	if !rows.Dropped {
		staged.Skipped, err = o.stream.Stage(ctx, rows.Batch, nil)
	}
	staged.Sent = slices.Repeat([]bool{true}, len(notes))
	for _, skipped := range staged.Skipped {
		staged.Sent[skipped.Row] = false
	}
	return staged, err
}

// openBook opens the table's ledger, which may mean reading its whole topic.
func (o *output) openBook(ctx context.Context, b *buffer, siblings []string, resumed bool) (err error) {
	options := ledger.Options{Shape: o.l.ledgerShape(), Sample: b.sample(), Deletes: o.l.deletes, Resumed: resumed,
		Spelling: o.l.spelling(), Filter: o.l.filter(), BothExist: o.l.bothExist,
		Siblings: slices.DeleteFunc(slices.Clone(siblings), func(topic string) bool { return topic == o.l.topic })}
	if o.l.String("late.policy") == "route" {
		options.LateTopic = o.l.topic + lateSuffix
	}
	o.book, err = o.stream.Ledger(ctx, options)
	if err == nil {
		err = o.guardByLedger(b)
	}
	if err == nil {
		err = o.book.Send(ctx, nil)
	}
	if err == nil && o.l.format == ledger.Delta {
		// Were the book's head aborted with the first deltas, the topic would look like someone else's.
		err = o.stream.Stored(ctx)
	}
	if err != nil {
		return undeliverable{err}
	}
	return nil
}
