package audit

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/outlet/scan"
)

const (
	// maxAwaited bounds the keys whose arrival is watched for. With more, the wait does not end early.
	maxAwaited = 250_000
	// followEvery is the pause between two looks at the topic while waiting.
	followEvery = 100 * time.Millisecond
)

// comparison is the audit of one table.
type comparison struct {
	*auditor
	table    *scan.Table
	result   *Table
	progress *Progress

	join   join
	topic  follower
	flight flight
	// suspect marks the buckets that hold a key that is not right.
	suspect        [buckets]bool
	unreadableRows faults
	// ahead is how far the database's clock is ahead of ours.
	ahead   time.Duration
	scanned time.Time
	// waited is how long after the scan the topic was followed.
	waited time.Duration
}

// read digests the table and the topic side by side, and finds the keys that are not right.
func (c *comparison) read(ctx context.Context) error {
	if err := c.topic.begin(ctx); err != nil {
		return err
	}
	both, shared := errgroup.WithContext(ctx)
	both.Go(func() error { return c.topic.read(shared, true) })
	both.Go(func() (err error) {
		began := time.Now()
		c.unreadableRows, err = c.scan(shared, scan.None, &c.join.rows, &c.progress.Rows)
		c.scanned = time.Now()
		c.flight.now, c.flight.took = c.scanned.Add(c.ahead).UnixMicro(), c.scanned.Sub(began)
		return err
	})
	if err := both.Wait(); err != nil {
		return err
	}
	if err := c.topic.catchUp(ctx, false); err != nil {
		return err
	}
	c.progress.set(Comparing)
	reached := scan.Position{Time: scan.None, ID: scan.None}
	for bucket := range buckets {
		duplicates, err := c.join.load(ctx, bucket)
		if err != nil {
			return err
		}
		c.result.Duplicates += duplicates
		for i := range c.join.states {
			if s := &c.join.states[i]; !c.join.right(s) {
				c.suspect[bucket] = true
			} else if compare(s.position, reached) > 0 {
				reached = s.position
			}
		}
	}
	if !c.flight.before.stored {
		c.flight.before = mark{cursor: reached}
	}
	c.flight.after = c.flight.before
	return nil
}

func (c *comparison) scan(ctx context.Context, from int64, into *spill, count *atomic.Int64) (unreadable faults, err error) {
	d := &rowDigester{config: c.config, table: c.table, fields: c.topic.plan.Fields, into: into, count: count}
	c.ahead, err = c.table.Read(ctx, from, func(rows scan.Rows) error { return d.take(ctx, rows) })
	return d.unreadable, err
}

// suspects visits the keys that are not right, with their latest record.
func (c *comparison) suspects(ctx context.Context, visit func(*state, head, difference)) error {
	for bucket := range buckets {
		if !c.suspect[bucket] {
			continue
		}
		if _, err := c.join.load(ctx, bucket); err != nil {
			return err
		}
		for i := range c.join.states {
			s := &c.join.states[i]
			switch latest := c.join.latest(s); {
			case c.join.right(s):
			case s.rows == 0:
				visit(s, latest, extra)
			case latest.fingerprint == 0:
				visit(s, latest, missing)
			default:
				visit(s, latest, stale)
			}
		}
	}
	return nil
}

// await follows the topic for as long as a difference may still be mended, and then reads those rows
// again: one that has changed or gone since the scan will never be sent as it was.
func (c *comparison) await(ctx context.Context) error {
	var longest time.Duration
	awaited, overflow, from := map[uint64]struct{}{}, false, int64(math.MaxInt64)
	err := c.suspects(ctx, func(s *state, _ head, d difference) {
		patience := c.flight.patience(d, s.position)
		if patience == 0 || s.sentSince || s.rows > 1 || c.outOfScope(s, d) {
			return
		}
		longest, from = max(longest, patience), min(from, major(c.table, s.position))
		if overflow = len(awaited) == maxAwaited; !overflow {
			awaited[xxh3.Hash(s.identity)] = struct{}{}
		}
	})
	if err != nil || longest == 0 {
		return err
	}
	c.progress.set(Waiting)
	c.topic.arrived = func(identity []byte) { delete(awaited, xxh3.Hash(identity)) }
	for {
		c.waited = time.Since(c.scanned)
		if err := c.topic.catchUp(ctx, false); err != nil || len(awaited) == 0 && !overflow {
			return err
		}
		if c.waited >= min(longest, c.options.Wait) {
			break
		}
		if err := backoff.Sleep(ctx, followEvery); err != nil {
			return err
		}
	}
	if overflow {
		from = scan.None // So many rows are better read in pages.
	}
	c.progress.set(Rereading)
	if _, err := c.scan(ctx, from, &c.join.again, new(atomic.Int64)); err != nil {
		return err
	}
	// The offset first: all that it covers is then in the topic.
	offsets, _ := c.readOffsets(ctx) // Without them the earlier one stands, which blames no more.
	if after := c.mark(offsets, c.table); after.stored {
		c.flight.after = after
	}
	err = c.topic.catchUp(ctx, true)
	c.flight.advancing = c.topic.grew || c.flight.before.stored && c.flight.after.cursor != c.flight.before.cursor
	return err
}
