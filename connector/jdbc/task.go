package jdbc

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/civil"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/pool"
	"github.com/tidemark/tidemark/internal/backoff"
	"github.com/tidemark/tidemark/internal/jdbcoffset"
)

// turnsAtOnce is how many of a task's tables begin reading at the same time.
const turnsAtOnce = 4

// Run implements connector.Source. Each table has its own goroutine and its own fate.
func (s *source) Run(ctx context.Context, task connector.Task) error {
	c, session, err := s.open(task)
	if err != nil {
		return err
	}
	defer session.close()
	raw, err := task.Settings()
	if err != nil {
		return err
	}
	targets, err := c.assigned(raw)
	if err != nil {
		return err
	}
	turns := semaphore.NewWeighted(turnsAtOnce)
	group, ctx := errgroup.WithContext(ctx)
	for _, t := range targets {
		r := &reader{settings: c, target: t, task: task, session: session, turns: turns,
			stream: task.Open(t.name, t.partitions[0]), log: task.Logger().With("table", t.name)}
		group.Go(func() error { return r.run(ctx) })
	}
	group.Go(func() error {
		<-ctx.Done() // Even with every table stopped, what they sent is still to be delivered.
		return nil
	})
	return group.Wait()
}

// reader polls one table.
type reader struct {
	*settings
	target  target
	task    connector.Task
	stream  connector.Stream
	session *session
	turns   *semaphore.Weighted
	log     *slog.Logger

	// resume is the stored checkpoint, until a row has been sent.
	resume connector.Checkpoint
	// layout and the rest are set at the first poll. One of bulk and poller is.
	layout *layout
	buffer *buffer
	bulk   *poll.Bulk
	poller *poll.Poller
	sight  pool.Sight
	drift  drift
	report report
}

// run polls until ctx ends or the table fails for good. It returns an error only to have the whole
// task started again.
func (r *reader) run(ctx context.Context) error {
	var err error
	if r.resume, err = r.stream.Resume(); err != nil {
		r.stream.Fail(err)
		return nil
	}
	for faults, counted := 0, 0; ; {
		began := time.Now()
		more, fresh, err := r.turn(ctx)
		pause := r.pause(began)
		limit := r.Int("query.retry.attempts")
		// As in Java, whoever limits the attempts has every refused statement tried again, at the next poll.
		_, refused := errors.AsType[refusal](err)
		if refused = refused && limit > 0; refused {
			err = connector.Retriable(err)
		}
		if refused || fresh && err != nil {
			counted++
		}
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // Being stopped is no failure.
		case err == nil:
			if faults, counted = 0, 0; more {
				pause = 0
			}
		case errors.Is(err, errReshaped):
			return connector.Retriable(fmt.Errorf("%s: %w", r.target.name, err))
		case !connector.IsRetriable(err):
			r.publish(began, false, err)
			r.stream.Fail(err)
			return nil
		case limit > 0 && counted >= limit:
			r.stream.Fail(fmt.Errorf("gave up after query.retry.attempts=%d faults in a row: %w", limit, err))
			return nil
		case !refused:
			faults++
			pause = backoff.Delay(faults, 100*time.Millisecond, max(r.Millis("connection.backoff.ms"), 100*time.Millisecond))
		}
		r.publish(began, more, err)
		if backoff.Sleep(ctx, pause) != nil {
			return nil //nolint:nilerr // Being stopped is no failure.
		}
	}
}

// pause returns how long to wait after a turn that began at the given time.
func (r *reader) pause(began time.Time) time.Duration {
	interval, now := r.Millis("poll.interval.ms"), time.Now()
	pause := interval - interval/20 + rand.N(interval/10+1)
	if r.poller != nil && r.layout.paged() {
		// Or a deep check of the window would add to the delay of the rows that follow it.
		pause -= min(now.Sub(began), interval*3/4)
	}
	// Tables wake in groups, since waking an idle process costs about as much as an empty poll.
	return max(now.Add(pause).Round(interval/20).Sub(now), time.Millisecond)
}

// turn polls once, on one connection, so that all that it learns is true of one server. fresh
// reports that the connection was made for it, so that a fault is not just that of a stale one.
func (r *reader) turn(ctx context.Context) (more, fresh bool, err error) {
	if err := r.turns.Acquire(ctx, 1); err != nil {
		return false, false, err
	}
	// A table that is read by one long statement cannot pause, so it gives up its place instead.
	release := sync.OnceFunc(func() { r.turns.Release(1) })
	defer release()
	defer time.AfterFunc(poll.DefaultLimits().Turn*3/2, release).Stop()

	conn, err := r.session.borrow(ctx)
	if err != nil {
		return false, false, err
	}
	fresh = !conn.Reused
	defer func() { conn.Return(err) }()
	a := &access{layout: r.layout, conn: conn, buffer: r.buffer, watcher: conn.Watcher, sight: &r.sight, drift: &r.drift}
	if err := r.prepare(ctx, a); err != nil {
		return false, fresh, err
	}
	defer r.buffer.trim()
	more, err = r.poll(ctx, a)
	return more, fresh, err
}

func (r *reader) poll(ctx context.Context, a *access) (more bool, err error) {
	if r.bulk != nil {
		return r.bulk.Poll(ctx, a)
	}
	// A first load is measured against the survey, but where that may read the whole table, rows go first.
	if a.paged() {
		if err := r.survey(ctx, a); err != nil {
			return false, err
		}
	}
	if more, err = r.poller.Poll(ctx, a); err != nil {
		return false, err
	}
	return more, r.survey(ctx, a)
}

// prepare makes sure that the layout suits the table.
func (r *reader) prepare(ctx context.Context, a *access) error {
	if r.layout != nil {
		tidemark := int64(poll.Lowest)
		if r.poller != nil {
			s := r.poller.Status()
			if tidemark = s.Tidemark; r.Millis("late.lookback.ms") == 0 {
				tidemark = s.Cursor.Major
			}
		}
		// While no row has been sent the stored checkpoint is still true, and the task need not restart.
		if err := r.drift.check(ctx, a, tidemark); !errors.Is(err, errReshaped) || r.buffer.rows > 0 {
			return err
		}
	}
	began := time.Now()
	err := r.begin(ctx, a)
	if err == nil {
		r.drift = drift{shaped: began, uniform: began}
	}
	return err
}

// sent follows each batch of rows.
func (r *reader) sent() {
	r.resume = connector.Checkpoint{}
	r.publishMidway()
}

// begin describes the table, and works out where to go on.
func (r *reader) begin(ctx context.Context, a *access) (err error) {
	if a.layout, err = r.describe(ctx, a.conn, r.target); err != nil {
		return err
	}
	a.buffer = &buffer{l: a.layout, stream: r.stream, sent: r.sent}
	config := a.pollConfig()
	config.Stateless = !r.stream.KeepsState()
	if r.mode == modeBulk {
		r.layout, r.buffer, r.bulk = a.layout, a.buffer, poll.NewBulk(config, a.buffer)
		return nil
	}
	start, pinned, err := r.start(ctx, a)
	if err != nil {
		return err
	}
	poller, rewound, err := poll.New(config, a.buffer, start)
	if err != nil {
		return fmt.Errorf("%w; to go on without it, stop the connector and set its offset back to its tidemark through PATCH /connectors/{name}/offsets", err)
	}
	if rewound {
		r.log.Warn("the window's state is not available, so the rows above the tidemark are sent again", "tidemark", a.show(start.Tidemark))
	}
	r.layout, r.buffer, r.poller = a.layout, a.buffer, poller
	r.report.loading, r.report.low, r.report.surveyed = start.Cursor.Major == poll.Lowest, poll.Lowest, time.Time{}
	if pinned {
		// Worked out again later, "now" would skip rows.
		r.resume.Offset = a.encodeOffset(&poll.Checkpoint{Cursor: start.Cursor, Tidemark: start.Cursor.Major})
		return poller.Checkpoint(ctx)
	}
	return nil
}

// start returns where to go on, and whether that is the database's present time.
func (r *reader) start(ctx context.Context, a *access) (start poll.Start, pinned bool, err error) {
	stored := r.resume.Offset
	if stored == nil {
		stored = storedOffset(r.target.partitions[1:], r.task.Offset)
	}
	if stored != nil {
		o, err := jdbcoffset.Decode(stored)
		start = a.start(o)
		start.State = r.resume.State
		return start, false, err
	}
	start = a.start(r.initialOffset())
	if pinned = r.usesTime() && r.Int64("timestamp.initial") == -1; pinned {
		var now int64
		now, _, err = a.Clock(ctx)
		// The present tick has not ended, and its rows are wanted.
		tick := max(a.axis.Tick.Microseconds(), 1)
		if start.Cursor.Major = civil.FloorDiv(now, tick) * tick; r.mode == modeTime {
			start.Cursor.Major -= tick
		}
	}
	return start, pinned, err
}
