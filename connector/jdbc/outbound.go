package jdbc

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/lease"
	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/ledger"
	"github.com/tidemark/tidemark/internal/outlet"
)

// outbound is a table's stream, with each call that can block marked as a pause of the table's lease.
// So the wait is named, and no connection is held through it.
type outbound struct {
	outlet.Stream
	lease *lease.Lease
	// buffered returns the bytes of the rows that the table holds, which count towards unsent while it waits.
	buffered func() int
	unsent   *unsent
	paused   bool

	// mu guards last, the latest report. Waits are shown from other goroutines than the table's.
	mu   sync.Mutex
	last connector.Progress
}

// Report keeps the present wait, of which the table's own reports know nothing.
func (o *outbound) Report(p connector.Progress) {
	o.mu.Lock()
	defer o.mu.Unlock()
	p.Waiting, p.WaitingSince = o.last.Waiting, o.last.WaitingSince
	o.last = p
	o.Stream.Report(p)
}

func (o *outbound) showWait(what string, since time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.last.Waiting, o.last.WaitingSince = what, since
	o.Stream.Report(o.last)
}

func (o *outbound) pause(what string) (resume func()) {
	if o.paused {
		return func() {} // The ledger stages tombstones from within Stage.
	}
	o.paused = true
	bytes := int64(o.buffered())
	o.unsent.bytes.Add(bytes)
	end := o.lease.Pause(what)
	return func() {
		end()
		o.paused = false
		o.unsent.bytes.Add(-bytes)
	}
}

func (o *outbound) Send(ctx context.Context, batch connector.Batch, checkpoint *connector.Checkpoint) error {
	what := "Kafka to take its records"
	if batch.Len > 0 {
		what = "Kafka to take its records, or the registry their schema"
	}
	defer o.pause(what)()
	return o.Stream.Send(ctx, batch, checkpoint)
}

func (o *outbound) Stage(ctx context.Context, batch connector.Batch, keep func(row int, key, value []byte) (bool, error)) ([]ledger.Skip, error) {
	defer o.pause("the registry to take its schema, or Kafka to describe its topic")()
	return o.Stream.Stage(ctx, batch, keep)
}

func (o *outbound) StageRecord(ctx context.Context, topic string, key, value []byte) error {
	defer o.pause("Kafka to describe or create a topic")()
	return o.Stream.StageRecord(ctx, topic, key, value)
}

func (o *outbound) KeyOf(ctx context.Context, batch connector.Batch) ([]byte, error) {
	defer o.pause("the registry to take its schema")()
	return o.Stream.KeyOf(ctx, batch)
}

func (o *outbound) Persist(ctx context.Context, try func() error) error {
	defer o.pause("the registry to give a schema")()
	return o.Stream.Persist(ctx, try)
}

func (o *outbound) Skip(ctx context.Context, key string, skipped ledger.Skip) error {
	defer o.pause("Kafka to describe or create the dead-letter topic")()
	return o.Stream.Skip(ctx, key, skipped)
}

func (o *outbound) Writers(ctx context.Context, topic string) ([]ledger.Writer, error) {
	defer o.pause("Kafka to tell which connectors write to its topic")()
	return o.Stream.Writers(ctx, topic)
}

func (o *outbound) Ensure(ctx context.Context, topic string) error {
	defer o.pause("Kafka to describe or create a topic")()
	return o.Stream.Ensure(ctx, topic)
}

func (o *outbound) Acknowledged(ctx context.Context) error {
	defer o.pause("Kafka to acknowledge its records")()
	return o.Stream.Acknowledged(ctx)
}

func (o *outbound) Stored(ctx context.Context) error {
	defer o.pause("its records and its offset to be stored")()
	return o.Stream.Stored(ctx)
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

func (o *outbound) Ledger(ctx context.Context, options ledger.Options) (*ledger.Book, error) {
	defer o.pause("its ledger to be read, or seeded from its topic")()
	book, err := o.Stream.Ledger(ctx, options)
	if err == nil {
		book.Via(o)
	}
	return book, err
}

// mostUnsent bounds the rows that a task's waiting tables hold. The cap on connections does not, since
// they give theirs back.
const mostUnsent = 32 << 20

// unsent counts the bytes that a task's tables have read, and are waiting to send.
type unsent struct{ bytes atomic.Int64 }

// awaitRoom waits until another table may read.
func (u *unsent) awaitRoom(ctx context.Context) error {
	for u.bytes.Load() > mostUnsent {
		if err := backoff.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}
