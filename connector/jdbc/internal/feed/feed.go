package feed

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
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
	// CheckLists fails if the column lists may let through what they are meant to conceal, by a look at the
	// connector's other tables that began after a given time.
	CheckLists func(ctx context.Context, conn dialect.Conn, described *table.Table, news emit.ListsNews, after time.Time) error
	// Listed reports whether a mirror's latest listing has the table.
	Listed func() bool
	Joins  []Join
}

// Feed reads one table.
type Feed struct {
	reading  *reading
	reporter *reporter
	stream   *outbound
	lease    *lease.Lease
	crew     *Crew
	doze     doze

	// polling is set during a poll, as opposed to a chore. faulty holds the chores whose last step failed.
	polling bool
	faulty  map[Chore]bool
	// took is the database's time for the last use of a connection.
	took time.Duration
	// promptYields is set if the last step was of the prompt chore, and left it nothing that is urgent.
	promptYields bool
	// stopping is closed when the task stops, for a table that is given a moment to finish. Otherwise it is nil.
	stopping <-chan struct{}
}

// New returns a feed that has not begun.
func New(o Options) *Feed {
	stream := &outbound{Stream: o.Stream, unsent: &o.Crew.unsent}
	o.Lease.Slow, o.Lease.Show, o.Lease.Timeout = slowWait, stream.showWait, o.Settings.Pace.Timeout
	o.Stream = stream
	f := &Feed{stream: stream, lease: lease.New(o.Lease), crew: o.Crew, reporter: &reporter{logged: map[string]bool{}}}
	stream.lease = f.lease
	f.reset(o, false)
	return f
}

// reset forgets all that was known of the table.
func (f *Feed) reset(o Options, suited bool) {
	f.reading = &reading{Options: o, db: f.lease, conn: query.New(o.Settings, f.lease, f.lease.Watcher), onRows: f.publishMidway,
		made: time.Now(), suited: suited}
	f.reporter.reading, f.faulty = f.reading, map[Chore]bool{}
	f.stream.conn, f.stream.buffered = f.reading.conn, f.reading.buffered
}

// read polls from a checkpoint until ctx ends, or an error calls for more than another poll.
func (f *Feed) read(ctx context.Context, resume connector.Checkpoint) (err error) {
	r := f.reading
	r.resume = resume
	if resume.Offset == nil {
		r.resume.Offset = table.StoredOffset(r.Target.Partitions[1:], r.Offset)
	}
	if r.Settings.Auto {
		if r.mirrored, err = emit.Recall(resume.State); err != nil {
			return err
		}
	}
	retries := retries{pace: r.Settings.Pace, awaitsTable: r.Settings.Auto}
	pace := pacer{reading: r, crew: f.crew}
	var absence absence
	f.doze = doze{reading: r}
	defer f.doze.end()
	for {
		began := pace.begin()
		more, fresh, err := f.poll(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		f.reporter.progress.Missing = errors.Is(err, dialect.ErrNoTable)
		if absence.isFinal(r, f.reporter.progress.Missing) {
			return ErrDropped
		}
		if f.reporter.progress.Missing {
			r.conn.Drift.Doubt() // What comes back under the name may be another table.
		}
		v := retries.judge(err, fresh)
		switch v.action {
		case stop:
			return v.fault
		case giveUp:
			return givenUp{v.fault}
		case pollAgain:
			v.pause = f.doze.pause(pace.end(f.took, more && err == nil))
		}
		f.reporter.publish(began, more, v.fault)
		backlog := more || err != nil
		if err := f.rest(ctx, f.nextPoll(v.pause, err != nil), backlog); err != nil {
			return err
		}
		if err := f.awaitShare(ctx, &pace.tab, backlog); err != nil {
			return err
		}
	}
}

// poll runs on one connection, so that all that it learns is true of one server.
func (f *Feed) poll(ctx context.Context) (more, fresh bool, err error) {
	if skips, took := f.doze.skipsPoll(ctx); skips {
		f.took = took
		return false, false, nil
	}
	f.polling = true
	defer func() { f.polling = false }()
	once := func(ctx context.Context) (err error) {
		fresh, err = f.connected(ctx, func() (err error) {
			f.assist()
			more, err = f.reading.jobs.Poll.Step(ctx)
			if out := f.reading.out; err == nil && out.State.Unsaved() {
				err = out.Checkpoint(ctx) // An idle table would otherwise never store it.
			}
			if err == nil {
				err = f.doze.consider(ctx)
			}
			return err
		})
		return err
	}
	if f.reading.Settings.Atomic {
		err = f.stream.Atomically(ctx, once)
	} else {
		err = once(ctx)
	}
	return more, fresh, err
}

// assist tells the poller how far the log has done its work. The last poll before a stop leaves nothing to the log.
func (f *Feed) assist() {
	switch poller := f.reading.out.Poller; {
	case poller == nil:
	case f.isStopping():
		poller.Assist(time.Time{})
	default:
		poller.Assist(f.reading.prompted())
	}
}

// publishMidway reports on a poll that is still sending, as one that streams a view may be for hours.
func (f *Feed) publishMidway() {
	if !f.polling {
		return
	}
	if busy := f.reading.jobs.Busy; busy != nil {
		busy()
	}
	if f.reporter.stale() {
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
	f.took = 0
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
	began := time.Now()
	err = use()
	f.took = max(time.Since(began)-f.lease.Stood(), 0)
	return fresh, err
}
