package feed

import (
	"context"
	"sync"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/lease"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/internal/outlet"
)

// outbound is a table's stream, with each call that can block marked as a pause of the table's lease.
// So the wait is named, and no connection is held through it.
type outbound struct {
	outlet.Stream
	lease *lease.Lease
	conn  *query.Conn
	// buffered returns the bytes of the rows that the table holds, which count towards unsent while it waits.
	buffered func() int
	unsent   *unsent

	// mu guards the rest. Waits are shown from other goroutines than the table's.
	mu   sync.Mutex
	last connector.Progress
	// waiting is the lease's wait, if it has one. held is when the table began to wait for its share, if it does.
	waiting     string
	since, held time.Time
}

// Report adds the present wait of the table itself, which goes before any that a job has named.
func (o *outbound) Report(p connector.Progress) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.last = p
	o.show()
}

func (o *outbound) showWait(what string, since time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.waiting, o.since = what, since
	o.show()
}

func (o *outbound) showHeld(since time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !since.Equal(o.held) {
		o.held = since
		o.show()
	}
}

func (o *outbound) show() {
	p := o.last
	switch {
	case o.waiting != "":
		p.Waiting, p.WaitingSince = o.waiting, o.since
	case !o.held.IsZero():
		p.Waiting, p.WaitingSince = "its share of the database, which reconcile.max.load.percent sets", o.held
	}
	o.Stream.Report(p)
}

func (o *outbound) pause(what string) (resume func()) {
	bytes := int64(o.buffered())
	o.unsent.bytes.Add(bytes)
	watch := o.conn.Suspend()
	end := o.lease.Pause(what)
	return func() {
		end()
		watch()
		o.unsent.bytes.Add(-bytes)
	}
}

// waitFor names all that a delivery may wait for.
func waitFor(d outlet.Delivery) string {
	switch {
	case len(d.Markers) > 0:
		return "Kafka to describe or create a topic"
	case len(d.Skips) > 0:
		return "Kafka to describe or create the dead-letter topic"
	case d.More:
		return "the registry to take its schema, or Kafka to describe its topic"
	case d.Rows.Len+len(d.Deletes) > 0:
		return "Kafka to take its records, or the registry their schema"
	}
	return "Kafka to take its records"
}

func (o *outbound) Send(ctx context.Context, batch connector.Batch, checkpoint *connector.Checkpoint) error {
	defer o.pause("Kafka to take its records")()
	return o.Stream.Send(ctx, batch, checkpoint)
}

func (o *outbound) Deliver(ctx context.Context, d outlet.Delivery) (outlet.Receipt, error) {
	defer o.pause(waitFor(d))()
	receipt, err := o.Stream.Deliver(ctx, d)
	if receipt.Ticket != nil {
		receipt.Ticket = ticket{receipt.Ticket, o}
	}
	return receipt, err
}

func (o *outbound) Atomically(ctx context.Context, pass func(context.Context) error) error {
	resume := o.pause("its turn, after another table's pass")
	defer func() { resume() }()
	return o.Stream.Atomically(ctx, func(ctx context.Context) error {
		resume()
		defer func() { resume = o.pause("Kafka to commit its pass") }()
		return pass(ctx)
	})
}

func (o *outbound) Rewind(ctx context.Context) (connector.Checkpoint, error) {
	defer o.pause("its records and its offset to be stored")()
	return o.Stream.Rewind(ctx)
}

func (o *outbound) Prepare(ctx context.Context, t outlet.Table) (outlet.Book, error) {
	defer o.pause("its ledger to be read, or seeded from its topic")()
	ledger, err := o.Stream.Prepare(ctx, t)
	ledger.Index = index{ledger.Index, o}
	return ledger, err
}

func (o *outbound) Tail(ctx context.Context, request outlet.TailRequest) (outlet.Tail, error) {
	defer o.pause("the last records of its topic, which show what was sent before it came here")()
	return o.Stream.Tail(ctx, request)
}

// ticket and index are the parts of the stream's answers that can block too.
type (
	ticket struct {
		outlet.Ticket
		stream *outbound
	}
	index struct {
		outlet.Index
		stream *outbound
	}
)

func (t ticket) Acknowledged(ctx context.Context) error {
	defer t.stream.pause("Kafka to acknowledge its records")()
	return t.Ticket.Acknowledged(ctx)
}

func (t ticket) Stored(ctx context.Context) error {
	defer t.stream.pause("its records and its offset to be stored")()
	return t.Ticket.Stored(ctx)
}

func (i index) Sharers(ctx context.Context) ([]string, error) {
	defer i.stream.pause("Kafka to tell which connectors write to its topic")()
	return i.Index.Sharers(ctx)
}
