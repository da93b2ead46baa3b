package jdbc

import (
	"context"
	"fmt"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/leftout"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/internal/java/javatext"
	"github.com/tidemark/tidemark/internal/ledger"
)

// tracksSkips reports whether a row may be skipped, or be one that was left out.
func (o *output) tracksSkips() bool { return o.l.tolerant || o.remembersRows() }

func (o *output) remembersRows() bool { return len(o.leftOut.Skipped)+len(o.leftOut.Waiting) > 0 }

// account notes which of some staged rows were skipped, and that the others no longer are. A row is
// reported once for each content, however often sweeps try it.
func (o *output) account(ctx context.Context, b *buffer, d delivery, skipped []ledger.Skip, dropped bool) error {
	for i, n := range b.notes[d.from:d.to] {
		row := d.from + i
		isSkipped := len(skipped) > 0 && skipped[0].Row == i
		isSent := !isSkipped && !dropped && n.reason != ledger.Seen
		if isSent && o.remembersRows() {
			identity := b.identityOf(row)
			o.leftOut.Sent(identity)
			o.leftOut.StopWaiting(identity)
		}
		if !isSkipped {
			continue
		}
		if o.leftOut.Skip(leftout.Mark{Identity: b.identityOf(row), Content: b.contentOf(row)}) {
			if err := o.stream.Skip(ctx, strings.Join(b.name(row), ", "), skipped[0]); err != nil {
				return err
			}
		}
		skipped = skipped[1:]
	}
	return nil
}

func (b *buffer) contentOf(row int) uint64 {
	return xxh3.Hash(javatext.AppendValue(nil, b.values, row))
}

func (b *buffer) identityOf(row int) uint64 {
	if identity := b.notes[row].identity; identity != 0 {
		return identity
	}
	return b.contentOf(row)
}

// storeLeftOut has the account go out with the next checkpoint.
func (o *output) storeLeftOut() {
	if o.droppedByPolls != nil {
		o.leftOut.Drop(o.droppedByPolls())
	}
	if o.leftOut.Changed() {
		storePart(o.state, frameLeftOut, &o.leftOut)
	}
}

// countDrops has the late rows that a poller drops counted. The ledger does not hear of those, so a
// sweep drops and counts each once more.
func (o *output) countDrops(poller *poll.Poller) {
	if o.l.String("late.policy") != "drop" {
		return
	}
	var counted int64
	o.droppedByPolls = func() int64 {
		before := counted
		counted = poller.Status().Late.Rows
		return counted - before
	}
}

// endPass settles the account after a way through the whole table. pass is nil if its beginning was not seen.
func (o *output) endPass(pass *leftout.Pass, reach leftout.Reach) {
	if pass != nil {
		o.leftOut.End(pass, reach)
		o.storeLeftOut()
	}
}

// pollBulk takes one turn at a pass that sends every row.
func (r *reader) pollBulk(ctx context.Context, a *access) (more bool, err error) {
	out := r.buffer.out
	if out.bulkPass == nil {
		out.bulkPass = out.leftOut.Begin()
	}
	if more, err = r.bulk.Poll(ctx, a); err == nil && !more {
		out.endPass(out.bulkPass, leftout.Resent)
		out.bulkPass = nil
	}
	return more, err
}

func (o *output) describeLeftOut(p *connector.Progress) {
	skipped := o.leftOut.Count()
	o.stream.CountSkipped(skipped)
	if skipped > 0 {
		remedy := "run tidemark resync"
		if o.l.sweeps || o.l.mode == modeBulk {
			remedy = "they are sent by themselves"
		}
		p.LeftOut = append(p.LeftOut, fmt.Sprintf("%d rows were skipped under errors.tolerance=all; mend the cause, which the log has, and then %s", skipped, remedy))
	}
	if o.l.mode != modeBulk {
		p.LeftOut = append(p.LeftOut, o.describePassed()...)
	}
	if o.leftOut.Dropped > 0 {
		p.LeftOut = append(p.LeftOut, fmt.Sprintf("late rows were dropped under late.policy=drop, %d time(s); tidemark resync of the whole table sends them", o.leftOut.Dropped))
	}
}
