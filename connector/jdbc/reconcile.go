package jdbc

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/sweep"
	"github.com/tidemark/tidemark/connector/jdbc/internal/windows"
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
}

func (r *reader) beginSweeping() error {
	var at storedSweep
	if err := loadPart(r.state, frameSweep, &at); err != nil {
		return err
	}
	book := r.buffer.out.book
	config := sweep.Config{Ranged: r.layout.ranged(), Always: r.sendsAll(), Began: func(stamp int64) { book.Stamp = stamp }}
	r.sweeper = &reconciler{Sweeper: sweep.New(config, book, at.Position), route: at.route, report: connector.Sweep{Ended: at.Ended}}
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
		storePart(r.state, frameSweep, storedSweep{s.Position, s.route})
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
	if ended, err = s.Step(ctx, t, choreTurn); ended {
		s.before, s.report.Last, s.report.Ended = addCounts(s.before, s.Counts), s.Counts, s.Position.Ended
		s.report.Completed++
	}
	if err != nil || r.mode == modeBulk {
		return ended, err
	}
	if storePart(r.state, frameSweep, storedSweep{s.Position, s.route}); r.buffer.out.windows != nil {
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
	if p.Error != "" {
		p.State = "STALLED"
	}
	return &p
}

// swept is a table on one connection, at a time on its clock. It implements sweep.Table.
type swept struct {
	*reader
	a   *access
	now int64
}

// salted makes a checksum that was taken under other settings or columns differ.
func (t swept) salted(rows int64, sum uint64) uint64 {
	if rows == 0 {
		return 0
	}
	return sum ^ t.salt ^ xxh3.HashString(fmt.Sprint(t.a.columns))
}

func (t swept) Checksum(ctx context.Context, after, through string, most int64) (count int64, sum uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, shortCall)
	defer cancel()
	a, s := t.a, reread{where: t.a.keyRange(after, through), limit: most}
	hash := a.database.RowHash(a.columns)
	if hash == "" {
		reading := *a
		reading.loose = true
		err = reading.runWith(ctx, a.conn.Page, a.selectAgain(s), true, a.buffer, func(r poll.Row) error {
			count, sum = count+1, (sum+r.Fingerprint())%dialect.HashModulus
			return nil
		})
		return count, t.salted(count, sum), err
	}
	rows, err := a.conn.Scan(ctx, fmt.Sprintf("SELECT COUNT(*), COALESCE(MOD(SUM(h), %d), 0) FROM (SELECT %s AS h FROM %s%s ORDER BY %s LIMIT %d) r",
		dialect.HashModulus, hash, a.from, whereClause(s.where), strings.Join(a.quoted(a.identity), ", "), most))
	if err == nil {
		err = each(rows, func(cells []dialect.Cell) (err error) {
			count = cells[0].N
			sum, err = strconv.ParseUint(string(cells[1].B), 10, 64)
			return err
		})
	}
	return count, t.salted(count, sum), overdue(ctx, err)
}

func (t swept) Compare(ctx context.Context, selection sweep.Selection, stamp int64) (sweep.Page, error) {
	a := t.a
	s := reread{where: a.keyRange(selection.After, selection.Through), limit: selection.Limit, stamp: stamp, late: t.mode != modeBulk, reason: t.reason()}
	if s.limit > 0 && !t.sendsAll() {
		s.hash = a.database.RowHash(a.columns)
	}
	if len(selection.Keys) > 0 {
		keys := make([]poll.Key, len(selection.Keys))
		for i, key := range selection.Keys {
			keys[i] = poll.Key(key)
		}
		s.where = []string{a.amongKeys(keys)}
	}
	page, err := t.reread(ctx, a, s)
	page.Checksum = t.salted(page.Rows, page.Checksum)
	return page, err
}

// reason leaves to the poll the rows that it is about to send, and alone those before the configured start.
func (t swept) reason() func(*row) ledger.Reason {
	if t.mode == modeBulk {
		reason := ledger.Compared
		if t.sendsAll() {
			reason = ledger.Forced
		}
		return func(*row) ledger.Reason { return reason }
	}
	cursor, initial, soon := t.poller.Status().Cursor, t.a.start(t.initialOffset()).Cursor.Major, t.now+time.Minute.Microseconds()
	if t.String("late.policy") != "emit" {
		soon = poll.Highest // A row of the future is on time when the poll comes to it, and is not the policy's.
	}
	return func(r *row) ledger.Reason {
		switch at := r.cursor; {
		case at.Major == poll.Lowest, t.usesTime() && (at.Major <= beforeYearOne || at.Major > soon):
		case at.Major > cursor.Major, at.Major == cursor.Major && at.Minor > cursor.Minor:
			return ledger.Seen
		case at.Major <= initial:
			return ledger.Known
		}
		return ledger.Compared
	}
}

func (t swept) Remove(ctx context.Context, leftovers []ledger.Leftover) (int64, error) {
	book := t.buffer.out.book
	deleted, keyless, err := book.Remove(ctx, leftovers)
	if t.sweeper.keyless += keyless; err == nil {
		err = book.Send(ctx, nil)
	}
	if err != nil {
		return 0, undeliverable{err}
	}
	return deleted, nil
}
