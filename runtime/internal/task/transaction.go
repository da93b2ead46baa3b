package task

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/offsets"
)

// longestPollTransaction bounds a transaction under transaction.boundary=poll. Batches that are
// already waiting share one, since a commit for each would cost most of the throughput.
const longestPollTransaction = 500 * time.Millisecond

// A transaction of loadRecords is likely part of a load, and so waits loadLull for the next page.
const (
	loadRecords = 2000
	loadLull    = 50 * time.Millisecond
)

// transactional commits records, their offsets and their state together or not at all. After any fault
// it commits nothing more.
type transactional struct {
	run *run
	// records counts those of the open transaction. Only pump uses it.
	records int64
	// firstLost is what dooms the transaction. It is guarded by the task's mutex.
	firstLost error
}

func (d *transactional) start(ctx context.Context) error {
	if err := d.claim(ctx); err != nil {
		return err
	}
	if err := d.run.restore(ctx); err != nil {
		return err
	}
	// The run's producer writes to these itself.
	d.run.topics.watch(ctx, d.run.stores.OffsetsTopic)
	d.run.topics.watch(ctx, d.run.stores.StateTopic)
	return nil
}

// claim makes this producer the task's only one, and so settles which offsets are the stored ones.
// A worker that has lost the task must not get here and fence its successor, nor go on if it lost
// the task meanwhile.
func (d *transactional) claim(ctx context.Context) error {
	confirm := func() error {
		return d.run.step("the config and status topics to be read", func() error { return d.run.options.Confirm(ctx) })
	}
	if err := confirm(); err != nil {
		return err
	}
	if err := d.run.step("Kafka's transaction coordinator", func() error { return d.run.producer.InitTransactions(ctx) }); err != nil {
		return err
	}
	return confirm()
}

// admit puts the entries in the transaction of their records.
func (d *transactional) admit(_ context.Context, c *chunk) error {
	c.runs = append(c.runs, c.ledger)
	c.weight += int64(len(c.ledger.Data))
	return nil
}

// settle holds the stream's position back until the commit.
func (d *transactional) settle(c *chunk, acknowledged bool) {
	if s := c.stream; acknowledged && s.uncommitted == nil {
		s.uncommitted = new(s.status.Position)
	}
}

// lost blames only the first record, since the others fail with its transaction.
func (d *transactional) lost(s *stream, err error) {
	if d.firstLost == nil {
		if isRefusal(err) {
			d.run.refuse(s, err)
		}
		d.firstLost = connector.Retriable(err) // The next run reads the lost records again.
		d.run.abort(d.firstLost)
	}
	d.run.idle.Send()
}

// finish has nothing to store: what pump did not commit is void.
func (*transactional) finish(context.Context) {}

func (d *transactional) pump(ctx context.Context) {
	length, byInterval := longestPollTransaction, d.run.String("transaction.boundary") == "interval"
	if byInterval {
		length = d.run.TransactionInterval()
	}
	for c := range d.run.queue {
		d.records = 0
		err := d.run.producer.Begin()
		due := time.After(length)
		for c != nil && err == nil {
			d.records += int64(c.records)
			d.run.produce(ctx, c)
			if c.ends {
				break
			}
			if d.run.atomic.Load() {
				c, err = d.nextInPass()
			} else {
				c = d.nextInTransaction(due, byInterval)
			}
		}
		if err == nil {
			err = d.commitTransaction(ctx)
		}
		if err != nil {
			d.run.log.Warn("a transaction failed; its records will be sent again", "error", err)
			d.run.abort(err)
			if ctx.Err() == nil {
				d.run.producer.Abort()
			}
			return
		}
	}
}

// nextInPass returns the next chunk of an atomic pass, however long it takes.
func (d *transactional) nextInPass() (*chunk, error) {
	c, ok := <-d.run.queue
	if !ok {
		return nil, connector.Retriable(errors.New("a snapshot was cut short, and nothing of it is committed"))
	}
	return c, nil
}

// nextInTransaction returns the next chunk, or nil at the transaction's boundary.
func (d *transactional) nextInTransaction(due <-chan time.Time, wait bool) *chunk {
	select {
	case <-due:
		return nil
	default:
	}
	var lull <-chan time.Time
	if !wait && len(d.run.queue) == 0 {
		if d.records < loadRecords {
			return nil
		}
		lull = time.After(loadLull)
	}
	select {
	case c := <-d.run.queue:
		return c
	case <-lull:
		return nil
	case <-due:
	case <-d.run.urgent:
	}
	return nil
}

func (d *transactional) commitTransaction(ctx context.Context) error {
	began := time.Now()
	err := d.run.await(ctx, func() bool { return d.run.produced == 0 || d.firstLost != nil })
	if err == nil {
		err = d.lostError()
	}
	if err != nil {
		return err
	}
	commit := d.run.collect()
	if commit != nil {
		// A fault in these makes the commit fail, so there is no need to wait for them here.
		write := func(topic string, entries []offsets.Entry) {
			batch := kafka.Records{Topic: topic}
			for _, e := range entries {
				batch.Add([]byte(e.Key), e.Value)
			}
			d.run.producer.Produce(ctx, &batch, d.noteLost)
		}
		write(d.run.stores.StateTopic, append(commit.State, commit.Obsolete...))
		write(d.run.stores.OffsetsTopic, commit.Offsets)
	}
	if err = d.lostError(); err == nil {
		err = d.run.producer.Commit(ctx)
	}
	d.run.committed(time.Since(began), err)
	if err != nil {
		return err
	}
	d.showCommitted()
	d.run.noteSaved()
	if commit == nil {
		return nil
	}
	d.run.ledger.saved(commit.ledger)
	if len(commit.Offsets) > 0 && d.run.stores.Mirror != nil {
		d.run.stores.Mirror(ctx, commit.Offsets)
	}
	return nil
}

func (d *transactional) noteLost(err error) {
	d.run.mu.Lock()
	defer d.run.mu.Unlock()
	if d.firstLost == nil {
		d.firstLost = err
	}
}

func (d *transactional) lostError() error {
	d.run.mu.Lock()
	defer d.run.mu.Unlock()
	return d.firstLost
}

// showCommitted lets status show the positions that consumers can now see.
func (d *transactional) showCommitted() {
	d.run.mu.Lock()
	defer d.run.mu.Unlock()
	for _, s := range d.run.streams {
		if s.uncommitted != nil {
			s.status.moveTo(*s.uncommitted)
			s.uncommitted = nil
		}
	}
	if d.records > 0 {
		d.run.counts.Transactions++
		d.run.counts.TransactionRecords += d.records
		d.run.counts.SmallestTransaction = min(cmp.Or(d.run.counts.SmallestTransaction, d.records), d.records)
		d.run.counts.LargestTransaction = max(d.run.counts.LargestTransaction, d.records)
	}
}
