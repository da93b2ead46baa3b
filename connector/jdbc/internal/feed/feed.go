package feed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/lease"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/outlet"
)

// slowWait is how long a table waits for anything before its progress says so, and before it gives
// up its connection over a wait for Kafka or the registry.
const slowWait = 2 * time.Second

// Options is what a Feed needs.
type Options struct {
	Settings *settings.Connector
	Target   table.Target
	Stream   outlet.Stream
	Log      *slog.Logger
	Crew     *Crew
	// Lease says where connections come from. The feed sets its Slow, Show and Timeout.
	Lease lease.Options
	// Offset returns what is stored under a partition, or nil.
	Offset func(connector.Partition) json.RawMessage
	// Topics returns those of all of the connector's tables, before any transform.
	Topics func(context.Context, dialect.Conn) ([]string, error)
	Joins  []Join
}

// Feed reads one table.
type Feed struct {
	reading  *reading
	reporter *reporter
	stream   *outbound
	lease    *lease.Lease
	crew     *Crew
	settings *settings.Connector
	// polling is set during a poll, as opposed to a chore. faulty holds the chores whose last step failed.
	polling bool
	faulty  map[Chore]bool
}

// New returns a feed that has not begun.
func New(o Options) *Feed {
	stream := &outbound{Stream: o.Stream, unsent: &o.Crew.unsent}
	o.Lease.Slow, o.Lease.Show, o.Lease.Timeout = slowWait, stream.showWait, o.Settings.Pace.Timeout
	f := &Feed{stream: stream, lease: lease.New(o.Lease), crew: o.Crew, settings: o.Settings, faulty: map[Chore]bool{}}
	o.Stream = stream
	f.reading = &reading{Options: o, db: f.lease, conn: query.New(o.Settings, f.lease, f.lease.Watcher), onRows: f.publishMidway}
	f.reporter = &reporter{reading: f.reading, logged: map[string]bool{}}
	stream.lease, stream.conn, stream.buffered = f.lease, f.reading.conn, f.reading.buffered
	return f
}

// Run polls until ctx ends or the table fails for good. It returns an error only to have the whole
// task started again.
func (f *Feed) Run(ctx context.Context) (err error) {
	if f.reading.resume, err = f.stream.Resume(); err != nil {
		f.stream.Fail(err)
		return nil
	}
	for retries := (retries{pace: f.settings.Pace}); ; {
		began := time.Now()
		more, fresh, err := f.poll(ctx)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // Being stopped is no failure.
		}
		f.reporter.progress.Missing = errors.Is(err, dialect.ErrNoTable)
		if f.reporter.progress.Missing {
			f.reading.conn.Drift.Doubt() // What comes back under the name may be another table.
		}
		v := retries.judge(err, fresh)
		switch {
		case v.action == stop:
			return f.end(v.fault)
		case v.action == giveUp:
			f.stream.Fail(v.fault)
			return nil
		case v.action == pollAgain && (!more || err != nil):
			v.pause = f.pause(began)
		}
		f.reporter.publish(began, more, v.fault)
		err = f.rest(ctx, time.Now().Add(v.pause), more || err != nil)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // Being stopped is no failure.
		}
		if err != nil {
			return f.end(err)
		}
	}
}

// pause returns how long to wait after a turn that began at the given time.
func (f *Feed) pause(began time.Time) time.Duration {
	interval, now := f.settings.Pace.Poll, time.Now()
	pause := interval - interval/20 + rand.N(interval/10+1)
	if t := f.reading.conn.Table; t != nil && t.Paged {
		// Or a deep check of the window would add to the delay of the rows that follow it.
		pause -= min(now.Sub(began), interval*3/4)
	}
	// Tables wake in groups, since waking an idle process costs about as much as an empty poll.
	return max(now.Add(pause).Round(interval/20).Sub(now), time.Millisecond)
}

// end stops the table for good, or returns the error that starts the task again.
func (f *Feed) end(err error) error {
	if restartsTask(err) || connector.IsRetriable(err) {
		return connector.Retriable(fmt.Errorf("%s: %w", f.reading.Target.Name, err))
	}
	f.reporter.progress.Missing = false
	f.reporter.publish(time.Now(), false, err)
	f.stream.Fail(err)
	return nil
}

// poll runs on one connection, so that all that it learns is true of one server.
func (f *Feed) poll(ctx context.Context) (more, fresh bool, err error) {
	f.polling = true
	defer func() { f.polling = false }()
	once := func(ctx context.Context) (err error) {
		fresh, err = f.connected(ctx, func() (err error) {
			more, err = f.reading.jobs.Poll.Step(ctx)
			if out := f.reading.out; err == nil && out.State.Unsaved() {
				err = out.Checkpoint(ctx) // An idle table would otherwise never store it.
			}
			return err
		})
		return err
	}
	if f.settings.Atomic {
		err = f.stream.Atomically(ctx, once)
	} else {
		err = once(ctx)
	}
	return more, fresh, err
}

// publishMidway reports on a poll that is still sending, as one that streams a view may be for hours.
func (f *Feed) publishMidway() {
	if f.polling && f.reporter.stale() {
		f.reporter.publish(time.Now(), true, nil)
	}
}

// connected calls use with the table on a connection. fresh reports that the connection was made for
// it, so that a fault is not just that of a stale one.
func (f *Feed) connected(ctx context.Context, use func() error) (fresh bool, err error) {
	fresh, err = f.borrowing(ctx, func() error { return f.reading.use(ctx, use) })
	if !errors.Is(err, errNoLedger) {
		return fresh, err
	}
	// Opening it may take minutes, for which no connection is kept.
	f.reporter.showSeeding()
	if err := f.reading.out.OpenBook(ctx, f.reading.topics); err != nil {
		return fresh, err
	}
	return f.connected(ctx, use)
}

func (f *Feed) borrowing(ctx context.Context, use func() error) (fresh bool, err error) {
	leave, err := f.crew.enter(ctx, f.lease)
	if err != nil {
		return false, err
	}
	defer leave()
	if fresh, err = f.lease.Begin(ctx); err != nil {
		return false, err
	}
	defer f.lease.End()
	f.reading.conn.Clock.Forget()
	return fresh, use()
}
