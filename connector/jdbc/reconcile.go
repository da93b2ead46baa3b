package jdbc

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/leftout"
	"github.com/tidemark/tidemark/connector/jdbc/internal/sweep"
	"github.com/tidemark/tidemark/connector/jdbc/internal/windows"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/ledger"
)

const (
	// choreTurn is how long a sweep or a resync may keep a table's polls waiting.
	choreTurn = 200 * time.Millisecond
	// calmAfter is how long an address must have led to one server before a replica is swept.
	calmAfter = 10 * time.Minute
)

// throttle shares a task's time for sweeping among its tables.
type throttle struct {
	mu sync.Mutex
	// busy is set during a step, and none begins before rested.
	busy   bool
	rested time.Time
}

// take returns zero if a step may begin, which must then be ended by done, and otherwise when to ask again.
func (t *throttle) take() time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.busy {
		return time.Now().Add(choreTurn + rand.N(choreTurn))
	}
	if time.Now().Before(t.rested) {
		return t.rested
	}
	t.busy = true
	return time.Time{}
}

func (t *throttle) done(took time.Duration, percent int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.busy, t.rested = false, time.Now().Add(took*time.Duration(100-percent)/time.Duration(percent))
}

// reconciler is a table's sweeping.
type reconciler struct {
	*sweep.Sweeper
	// due is the earliest time for the next step, and faults counts the steps that have failed in a row.
	due    time.Time
	faults int
	report connector.Sweep
	// before holds the counts of the sweeps that have ended. keyless counts the deletions that could not be sent.
	before  connector.SweepCounts
	keyless int64
	route
	hold    hold
	lineage lineage
	filling bool
	// mass is set from when a mass deletion is reported until it has been sent, or undone.
	mass bool
	// run is the sweep under way.
	run sweepRun
}

// sweepRun is what is known of one sweep. Its zero value suits one that was begun before a restart.
type sweepRun struct {
	pass *leftout.Pass
	// visibility is set if it was looked at as the sweep began.
	visibility *dialect.Visibility
	// held is set once its deletions have been refused.
	held bool
}

// route is the last server that the table's address led to, and when that last changed.
type route struct {
	Server   string    `json:"server,omitempty"`
	Switched time.Time `json:"switched,omitzero"`
}

// storedSweep is a reconciler's part of the table's state.
type storedSweep struct {
	sweep.Position
	route
	// Spelling is the layout's that the position was written for.
	Spelling uint32 `json:"spelling,omitempty"`
	// Filling is set until the first sweep into an empty topic has ended.
	Filling bool    `json:"filling,omitempty"`
	Lineage lineage `json:"lineage,omitzero"`
}

func (r *reader) storeSweep() {
	s := r.sweeper
	storePart(r.state, frameSweep, storedSweep{s.Position, s.route, r.layout.spelling(), s.filling, s.lineage})
}

func (r *reader) beginSweeping(resumed bool) error {
	var at storedSweep
	if err := loadPart(r.state, frameSweep, &at); err != nil {
		return err
	}
	book := r.buffer.out.book
	if at.Spelling != r.layout.spelling() {
		at.After = nil
	}
	if book.New || book.Holding() {
		at.Position = sweep.Position{} // The last sweep says nothing of the topic, so the next is due now.
	}
	config := sweep.Config{Ranged: r.layout.ranged(), Always: r.sendsAll(), Deletes: r.deletes, Began: func(stamp int64) { book.Stamp = stamp }}
	r.sweeper = &reconciler{Sweeper: sweep.New(config, book, at.Position), route: at.route, report: connector.Sweep{Ended: at.Ended}}
	r.sweeper.filling = at.Filling || book.Blank && resumed
	if r.deletes && r.format != ledger.Delta {
		r.sweeper.lineage = at.Lineage.follow(book, r.format, r.List("deletes.accept"))
	}
	if r.sweeper.filling || r.sweeper.lineage.TopicID != "" {
		r.storeSweep()
	}
	if !r.sweeper.Sweeping() {
		r.sweeper.due = at.Ended.Add(r.Millis("reconcile.interval.ms"))
	}
	return nil
}

// sendsAll reports whether a pass sends even the rows that have not changed.
func (c *settings) sendsAll() bool {
	return c.mode == modeBulk && c.String("bulk.emit") == "all" && c.format == ledger.Row
}

// noteServer must see every server that rows are sent from.
func (r *reader) noteServer(clock *dialect.Clock) {
	if s := r.sweeper; s.Server != clock.Server {
		if s.Server != "" {
			s.Switched = time.Now()
		}
		s.Server = clock.Server
		r.storeSweep()
	}
}

// checkServer returns the server's time, unless rows have lately been sent from another. Of two replicas,
// one may still show an older state of a row, or not yet show the row at all.
func (r *reader) checkServer(ctx context.Context, a *access) (now int64, err error) {
	if now, _, err = a.Clock(ctx); err != nil {
		return 0, err
	}
	if r.noteServer(a.clock); time.Since(r.sweeper.Switched) > calmAfter {
		return now, nil
	}
	horizon, err := a.Horizon(ctx)
	if err == nil && !horizon.Primary {
		err = connector.Retriable(fmt.Errorf("the address has led to another server within %s, and this one is not known to be a primary; "+
			"comparing needs one server, or a primary", calmAfter))
	}
	return now, err
}

// sweepStep sweeps for a moment, and reports whether the sweep has ended.
func (r *reader) sweepStep(ctx context.Context, a *access) (ended bool, err error) {
	s, t := r.sweeper, swept{reader: r, a: a}
	if t.now, err = r.checkServer(ctx, a); err != nil {
		return false, err
	}
	if !s.Sweeping() {
		err = t.begin(ctx)
	}
	if err == nil {
		ended, err = s.Step(ctx, t, choreTurn)
	}
	if ended {
		s.before, s.report.Last, s.report.Ended = addCounts(s.before, s.Counts), s.Counts, s.Position.Ended
		s.report.Completed++
		err = t.end(ctx)
	}
	if err != nil || r.mode == modeBulk {
		return ended, err
	}
	if r.storeSweep(); r.buffer.out.windows != nil {
		err = r.publishMarkers(ctx, windows.Unknown)
	}
	if err == nil {
		err = r.checkpoint(ctx)
	}
	return ended, err
}

func addCounts(a, b connector.SweepCounts) connector.SweepCounts {
	return connector.SweepCounts{Checked: a.Checked + b.Checked, Fetched: a.Fetched + b.Fetched, Sent: a.Sent + b.Sent, Deleted: a.Deleted + b.Deleted,
		DatabaseMillis: a.DatabaseMillis + b.DatabaseMillis, Millis: a.Millis + b.Millis}
}

// progress describes the sweeping. rows is a guess at the table's size, for a first sweep.
func (s *reconciler) progress(rows int64) *connector.Sweep {
	p := s.report
	if p.State, p.Total = "WAITING", s.before; s.Sweeping() {
		p.State, p.Present, p.Total = "SWEEPING", s.Counts, addCounts(s.before, s.Counts)
		if rows = cmp.Or(s.Position.Rows, rows); rows > 0 {
			p.Fraction = min(float64(s.Counts.Checked)/float64(rows), 0.99)
		}
	}
	p.Held = s.hold.rows
	switch {
	case p.Error != "":
		p.State = "STALLED"
	case s.hold.rows > 0:
		p.State, p.Error = progress.SweepHeld, s.hold.why
	}
	return &p
}
