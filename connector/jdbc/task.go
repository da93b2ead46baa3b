package jdbc

import (
	"cmp"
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
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/lease"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/pool"
	"github.com/tidemark/tidemark/connector/jdbc/internal/windows"
	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/base/panics"
	"github.com/tidemark/tidemark/internal/outlet"
)

const (
	// turnsAtOnce is how many of a task's tables begin reading at the same time.
	turnsAtOnce = 4
	// slowWait is how long a table waits for anything before its progress says so, and before it gives
	// up its connection over a wait for Kafka or the registry.
	slowWait = 2 * time.Second
)

var errForeignRuntime = errors.New("the JDBC source runs only in Tidemark's own runtime")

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
	targets, others, err := c.assigned(raw)
	if err != nil {
		return err
	}
	shared := &crew{task: task, session: session, turns: semaphore.NewWeighted(turnsAtOnce)}
	var work []func(context.Context) error
	for _, t := range targets {
		stream, ok := task.Open(t.name, t.partitions[0]).(outlet.Stream)
		if !ok {
			return errForeignRuntime
		}
		shared.ownTopics = append(shared.ownTopics, t.topic)
		work = append(work, s.newReader(c, shared, t, stream).run)
	}
	for _, u := range others {
		stream, ok := task.Open(u.Name, u.partition()).(outlet.Stream)
		if !ok {
			return errForeignRuntime
		}
		reason := u.reason(c.sourceKey())
		task.Logger().Warn("cannot read; retrying", "table", u.Name, "error", reason)
		work = append(work, func(ctx context.Context) error {
			u.show(ctx, stream, reason)
			return nil
		})
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, run := range work {
		group.Go(func() error { return panics.Catch(func() error { return run(ctx) }) })
	}
	group.Go(func() error {
		<-ctx.Done() // Even with every table stopped, what they sent is still to be delivered.
		return nil
	})
	return group.Wait()
}

// crew is what a task's tables share.
type crew struct {
	task     connector.Task
	session  *session
	turns    *semaphore.Weighted
	throttle throttle
	unsent   unsent
	// ownTopics holds those of the task's tables. topics holds those of all of the connector's, and is set
	// once, under topicsMu, before any ledger is opened.
	ownTopics, topics []string
	topicsMu          sync.Mutex
}

// reader polls one table.
type reader struct {
	*settings
	*crew
	target target
	stream outlet.Stream
	lease  *lease.Lease
	log    *slog.Logger

	// resume is the stored checkpoint, until a row has been sent.
	resume connector.Checkpoint
	// layout and the rest are set at the first poll. In bulk mode there is no poller.
	layout  *layout
	buffer  *buffer
	state   *state
	bulk    *poll.Bulk
	poller  *poll.Poller
	sweeper *reconciler
	sight   pool.Sight
	drift   drift
	recall  recall
	report  report
	// polling is set during a poll, as opposed to a chore.
	polling bool

	resyncs     []*resync
	resyncDue   time.Time
	markerTopic string
}

func (s *source) newReader(c *settings, shared *crew, t target, stream outlet.Stream) *reader {
	r := &reader{settings: c, crew: shared, target: t, log: shared.task.Logger().With("table", t.name)}
	out := &outbound{Stream: stream, buffered: r.buffered, unsent: &shared.unsent}
	out.lease = lease.New(lease.Options{Borrow: shared.session.borrow, Borrower: shared.session.connector,
		Slow: slowWait, Show: out.showWait, Timeout: c.Millis("query.timeout.ms"), Disk: s.disk})
	r.stream, r.lease = out, out.lease
	return r
}

func (r *reader) buffered() int {
	if r.buffer == nil {
		return 0
	}
	return r.buffer.Buffered()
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
		missing := errors.Is(err, dialect.ErrNoTable)
		if missing {
			r.drift.shaped = time.Time{} // What comes back under the name may be another table.
		}
		r.report.progress.Missing = missing
		err = mayPass(err)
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
		case !connector.IsRetriable(err) || endsTable(err):
			return r.end(err)
		case limit > 0 && counted >= limit:
			r.stream.Fail(fmt.Errorf("gave up after query.retry.attempts=%d faults in a row: %w", limit, err))
			return nil
		case !refused:
			faults++
			pause = backoff.Delay(faults, 100*time.Millisecond, max(r.Millis("connection.backoff.ms"), 100*time.Millisecond))
		}
		r.publish(began, more, err)
		if err := r.rest(ctx, time.Now().Add(pause), more || err != nil); ctx.Err() != nil {
			return nil //nolint:nilerr // Being stopped is no failure.
		} else if err != nil {
			return r.end(err)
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

// end stops the table for good, or returns the error that starts the task again.
func (r *reader) end(err error) error {
	if restartsTask(err) || connector.IsRetriable(err) {
		return connector.Retriable(fmt.Errorf("%s: %w", r.target.name, err))
	}
	r.report.progress.Missing = false
	r.publish(time.Now(), false, err)
	r.stream.Fail(err)
	return nil
}

// turn polls once, on one connection, so that all that it learns is true of one server.
func (r *reader) turn(ctx context.Context) (more, fresh bool, err error) {
	r.polling = true
	defer func() { r.polling = false }()
	once := func(ctx context.Context) error {
		fresh, err = r.connected(ctx, func(a *access) (err error) {
			if more, err = r.poll(ctx, a); err == nil && r.state.unsaved() {
				err = r.checkpoint(ctx) // An idle table would otherwise never store it.
			}
			return err
		})
		return err
	}
	if r.atomic {
		err = r.stream.Atomically(ctx, once)
	} else {
		err = once(ctx)
	}
	return more, fresh, err
}

// connected calls use with the table on a connection. fresh reports that the connection was made for
// it, so that a fault is not just that of a stale one.
func (r *reader) connected(ctx context.Context, use func(*access) error) (fresh bool, err error) {
	fresh, err = r.borrowing(ctx, func(a *access) error {
		if err := r.prepare(ctx, a); err != nil {
			return err
		}
		if r.ledger && r.buffer.out.book == nil {
			return cmp.Or(r.findTopics(ctx, a.conn), errNoBook)
		}
		defer r.buffer.trim()
		return r.layout.explain(ctx, a.conn, r.underFilter(ctx, a, use))
	})
	if !errors.Is(err, errNoBook) {
		return fresh, err
	}
	// Opening it may take minutes, for which no connection is kept.
	if err := r.openBook(ctx); err != nil {
		return fresh, err
	}
	return r.connected(ctx, use)
}

var errNoBook = errors.New("the ledger has not been opened")

func (r *reader) borrowing(ctx context.Context, use func(*access) error) (fresh bool, err error) {
	if err := r.awaitTurn(ctx); err != nil {
		return false, err
	}
	// A table that is read by one long statement cannot pause, so it gives up its place instead.
	release := sync.OnceFunc(func() { r.turns.Release(1) })
	defer release()
	defer time.AfterFunc(poll.DefaultLimits().Turn*3/2, release).Stop()

	if fresh, err = r.lease.Begin(ctx); err != nil {
		return false, err
	}
	defer r.lease.End()
	return fresh, use(&access{layout: r.layout, conn: r.lease, buffer: r.buffer, watcher: r.lease.Watcher, sight: &r.sight, drift: &r.drift, recall: &r.recall})
}

func (r *reader) awaitTurn(ctx context.Context) error {
	resume := r.lease.Pause("its turn, once the task's other tables have sent what they have read")
	err := r.unsent.awaitRoom(ctx)
	resume()
	if err != nil {
		return err
	}
	defer r.lease.Pause("its turn among the task's tables")()
	return r.turns.Acquire(ctx, 1)
}

func (r *reader) poll(ctx context.Context, a *access) (more bool, err error) {
	switch {
	case r.atomic:
		return false, r.pollAtomically(ctx, a)
	case r.mode == modeBulk && r.ledger:
		ended, err := r.sweepStep(ctx, a)
		return !ended && err == nil, err
	case r.mode == modeBulk:
		return r.pollBulk(ctx, a)
	}
	// A first load is measured against the survey, but where that may read the whole table, rows go first.
	if a.paged() {
		if err := r.survey(ctx, a); err != nil {
			return false, err
		}
	}
	idle, windowed := int64(windows.Unknown), r.buffer.out.windows != nil
	if windowed {
		idle, err = r.idleBound(ctx, a)
	} else if r.sweeps {
		_, _, err = a.Clock(ctx)
	}
	if err != nil {
		return false, err
	}
	if r.sweeps {
		r.noteServer(a.clock)
	}
	if more, err = r.poller.Poll(ctx, a); more {
		idle = windows.Unknown
	}
	if err == nil && windowed {
		err = r.publishMarkers(ctx, idle)
	}
	if err != nil {
		return false, err
	}
	return more, r.survey(ctx, a)
}
