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
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/pool"
	"github.com/tidemark/tidemark/connector/jdbc/internal/windows"
	"github.com/tidemark/tidemark/internal/backoff"
	"github.com/tidemark/tidemark/internal/outlet"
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
	shared := &crew{task: task, session: session, turns: semaphore.NewWeighted(turnsAtOnce)}
	if c.ledger {
		if shared.topics, err = c.allTopics(ctx, session); err != nil {
			return err
		}
	}
	readers := make([]*reader, len(targets))
	for i, t := range targets {
		stream, ok := task.Open(t.name, t.partitions[0]).(outlet.Stream)
		if !ok {
			return errors.New("the JDBC source runs only in Tidemark's own runtime")
		}
		readers[i] = &reader{settings: c, crew: shared, target: t, stream: stream, log: task.Logger().With("table", t.name)}
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, r := range readers {
		group.Go(func() error { return r.run(ctx) })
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
	// topics holds those of all of the connector's tables, if it has a ledger.
	topics []string
}

// reader polls one table.
type reader struct {
	*settings
	*crew
	target target
	stream outlet.Stream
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
	report  report
	// polling is set during a poll, as opposed to a chore.
	polling bool

	resyncs     []*resync
	resyncDue   time.Time
	markerTopic string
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
		if err := r.prepare(ctx, a); err != nil || r.ledger && r.buffer.out.book == nil {
			return cmp.Or(err, errNoBook)
		}
		defer r.buffer.trim()
		return use(a)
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
	if err := r.turns.Acquire(ctx, 1); err != nil {
		return false, err
	}
	// A table that is read by one long statement cannot pause, so it gives up its place instead.
	release := sync.OnceFunc(func() { r.turns.Release(1) })
	defer release()
	defer time.AfterFunc(poll.DefaultLimits().Turn*3/2, release).Stop()

	conn, err := r.session.borrow(ctx)
	if err != nil {
		return false, err
	}
	fresh = !conn.Reused // Once returned, the connection is another's.
	err = use(&access{layout: r.layout, conn: conn, buffer: r.buffer, watcher: conn.Watcher, sight: &r.sight, drift: &r.drift})
	if errors.Is(err, errNoBook) {
		conn.Return(nil)
	} else {
		conn.Return(err)
	}
	return fresh, err
}

func (r *reader) poll(ctx context.Context, a *access) (more bool, err error) {
	switch {
	case r.atomic:
		return false, r.pollAtomically(ctx, a)
	case r.mode == modeBulk && r.ledger:
		ended, err := r.sweepStep(ctx, a)
		return !ended && err == nil, err
	case r.mode == modeBulk:
		return r.bulk.Poll(ctx, a)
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
