// Package sweeping is the job that compares a table with its ledger, and sends what differs. It is a chore
// beside polls or, in bulk mode, the poll itself.
package sweeping

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/feed"
	"github.com/tidemark/tidemark/connector/jdbc/internal/leftout"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/sweep"
	"github.com/tidemark/tidemark/connector/jdbc/internal/windows"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/outlet/changes"
)

type job struct {
	conn     *query.Conn
	out      *emit.Emitter
	settings *settings.Connector
	pace     pace
	schedule schedule
	// debts is nil unless the table is to follow the log.
	debts   feed.Debts
	sweeper *sweep.Sweeper
	deletes deletes
	// stored is as it goes out with a checkpoint, but for the sweeper's position.
	stored stored
	// pass is the beginning of the sweep under way, unless that was before a restart.
	pass *leftout.Pass

	// due is the earliest time for the next step, and faults counts the steps that have failed in a row.
	due    time.Time
	faults int
	// report has the counts of the sweeps that have ended.
	report connector.Sweep
}

// stored is the job's part of the table's state.
type stored struct {
	sweep.Position
	route
	// Spelling is the key's that the position was written for.
	Spelling uint32 `json:"spelling,omitempty"`
	// Filling is set until the first sweep into an empty topic has ended.
	Filling bool    `json:"filling,omitempty"`
	Lineage lineage `json:"lineage,omitzero"`
	// Began is when the reading for the next sweep to end did, and LastBegan the same for the last.
	Began     time.Time `json:"began,omitzero"`
	LastBegan time.Time `json:"last_began,omitzero"`
}

// Join makes it a chore or the poll of a table that is compared with its ledger. throttle is its task's.
func Join(throttle *Throttle) feed.Join {
	return func(jobs *feed.Jobs) error {
		c, out, s := jobs.Conn, jobs.Out, jobs.Conn.Table.Settings
		j := &job{conn: c, out: out, settings: s, pace: pace{throttle: throttle, tab: jobs.Tab}, deletes: deletes{conn: c, out: out, log: jobs.Log}}
		j.debts, j.schedule = jobs.Debts, schedule{repair: s.Repair, debts: jobs.Debts, book: out.Book}
		switch {
		case s.Repair.Sweeps:
			jobs.Chores = append(jobs.Chores, j)
		case s.Compares():
			jobs.Poll, jobs.PollBy = j, j.schedule.early
		default:
			return nil
		}
		jobs.Sweeps = j
		return j.resume()
	}
}

// resume goes on from the stored sweep, as far as that is true of the ledger.
func (j *job) resume() error {
	c, s, book := j.conn, j.settings, j.out.Book
	var was stored
	if err := emit.Load(j.out.State, emit.PartSweep, &was); err != nil {
		return err
	}
	j.stored = stored{route: was.route, Spelling: c.Table.Key.Spelling(), Filling: was.Filling || book.Blank && book.Resumed}
	if s.Deletes && s.Format != changes.Delta {
		j.stored.Lineage = was.Lineage.follow(book.Book, s.Format, s.Repair.Accepted)
	}
	if was.Spelling != j.stored.Spelling {
		was.After = nil
	}
	if book.New || book.Proof.Holding() {
		was.Position = sweep.Position{} // The last sweep says nothing of the topic, so the next is due now.
		was.LastBegan = time.Time{}
	}
	j.stored.Began, j.stored.LastBegan = was.Began, was.LastBegan
	config := sweep.Config{Ranged: c.Table.Ranged, Always: s.SendsAll, Deletes: s.Deletes, MayMiss: c.Table.MayMiss,
		Began: func(stamp int64) { book.PollStamp = stamp }}
	j.sweeper, j.report.Ended = sweep.New(config, book.Index, was.Position), was.Ended
	if j.stored.Filling || j.stored.Lineage.TopicID != "" {
		j.store()
	}
	j.schedule.ended = was.Ended
	// The log's first sweep has to begin after the load, and a skipped row has to be tried again.
	isFresh := book.Blank && !book.Resumed && s.Repair.Sweeps && !s.Capture.Log && !s.Tolerant
	if isFresh && c.Table.LoadsByKey() {
		j.out.Ranges = loadRanges{j}
		j.noteReading()
		j.store()
	}
	return nil
}

// noteReading precedes the first read that the next sweep to end relies on.
func (j *job) noteReading() { j.stored.Began = cmp.Or(j.stored.Began, time.Now().UTC()) }

func (j *job) store() {
	j.stored.Position = j.sweeper.Position
	emit.Store(j.out.State, emit.PartSweep, j.stored)
}

func (*job) Name() string { return "the sweep" }

func (j *job) Claim(backlog bool) (now bool, next time.Time) {
	if backlog {
		return false, time.Time{}
	}
	if !j.sweeper.Sweeping() && j.faults == 0 {
		if next, wanted := j.schedule.next(j.report.Completed); !wanted || time.Now().Before(next) {
			return false, next
		}
	}
	if !time.Now().Before(j.due) {
		j.due = j.pace.take()
	}
	return j.due.IsZero(), j.due
}

// Step sweeps for a moment. There is more to do until the sweep has ended.
func (j *job) Step(ctx context.Context) (more bool, err error) {
	now, err := j.CheckServer(ctx)
	if err == nil && !j.sweeper.Sweeping() {
		err = j.begin(ctx)
	}
	if err != nil {
		return false, err
	}
	ended, err := j.sweeper.Step(ctx, swept{j, now}, feed.TurnOf(j.settings))
	if ended {
		err = j.end(ctx)
	}
	if err != nil {
		return false, err
	}
	if j.settings.Mode == settings.Bulk {
		return !ended, nil
	}
	j.store()
	if err := j.out.CloseWindows(ctx, windows.Unknown); err != nil {
		return false, err
	}
	return !ended, j.out.Checkpoint(ctx)
}

func (j *job) begin(ctx context.Context) error {
	// Under a key that no longer tells rows apart, one row would replace another.
	if err := j.conn.Drift.CheckShape(ctx); err != nil {
		return err
	}
	if j.debts != nil && j.debts.BeginSweep() {
		if err := j.out.Book.Index.ForgetRanges(); err != nil {
			return err
		}
	}
	if err := j.doubtLoad(ctx); err != nil {
		return err
	}
	j.noteReading()
	j.pass = j.out.LeftOut.Begin()
	return j.deletes.begin(ctx)
}

func (j *job) end(ctx context.Context) error {
	counts := j.sweeper.Counts
	j.report.Total, j.report.Last, j.report.Ended = addCounts(j.report.Total, counts), counts, j.sweeper.Position.Ended
	j.report.Completed++
	j.stored.Filling = false
	j.stored.LastBegan, j.stored.Began = j.stored.Began, time.Time{}
	if j.pass != nil {
		reach := leftout.Remembered
		if counts.Fetched >= counts.Checked {
			reach = leftout.Tried
		}
		j.out.LeftOut.LeaveToSweeps()
		j.out.LeftOut.EndPass(j.pass, reach)
	}
	j.schedule.ended, j.schedule.took = time.Now(), time.Duration(counts.DatabaseMillis)*time.Millisecond
	if j.debts != nil {
		j.debts.EndSweep()
	}
	return j.deletes.end(ctx)
}

// isOfLoad reports whether the last step was of the sweep that completes a first load.
func (j *job) isOfLoad(o feed.Outcome) bool {
	first := j.report.Completed == 0 || j.report.Completed == 1 && !o.More && o.Fault == nil
	return first && j.out.Loaded > 0
}

func (j *job) Settle(ctx context.Context, o feed.Outcome) error {
	j.pace.done(o, j.settings.Repair.SweepShare, j.isOfLoad(o))
	j.report.Error = o.Text()
	switch {
	case o.Fault != nil:
		j.faults++
		j.due = feed.Retry(j.settings.Pace, j.faults)
	case o.More:
		j.faults, j.due = 0, time.Now()
	default:
		// Whoever sees that a sweep has ended may rely on its records.
		err := j.out.Stored(ctx)
		j.faults, j.due, j.schedule.ended = 0, time.Now(), time.Now()
		return err
	}
	return nil
}

func (j *job) Counts() (completed, next int64) {
	completed = j.report.Completed
	if j.sweeper.Sweeping() {
		return completed, completed + 2
	}
	return completed, completed + 1
}

func (j *job) Want(number int64) {
	j.schedule.asked = number
	j.sweeper.Doubt()
}

func (j *job) Report(p *connector.Progress) {
	s, counts := j.report, j.sweeper.Counts
	s.State, s.Began = "WAITING", j.stored.LastBegan
	if j.sweeper.Sweeping() {
		s.State, s.Present, s.Total = "SWEEPING", counts, addCounts(s.Total, counts)
		// A first sweep has only a guess at the table's size.
		if rows := cmp.Or(j.sweeper.Position.Rows, max(j.out.Loaded, j.out.Book.Seeded)); rows > 0 {
			s.Fraction = min(float64(counts.Checked)/float64(rows), 0.99)
		}
	}
	s.Held, s.MassDeletions = j.deletes.hold.rows, j.deletes.masses
	switch {
	case s.Error != "":
		s.State = "STALLED"
	case s.Held > 0:
		s.State, s.Error = progress.SweepHeld, j.deletes.hold.why
	}
	p.Sweep, p.LeftOut = &s, append(p.LeftOut, j.stored.Lineage.leftOut()...)
	if keyless := j.deletes.keyless; keyless > 0 {
		p.Warnings = append(p.Warnings, fmt.Sprintf("%d deleted rows got no tombstone, because they were last sent without a key", keyless))
	}
}

func addCounts(a, b connector.SweepCounts) connector.SweepCounts {
	return connector.SweepCounts{Checked: a.Checked + b.Checked, Fetched: a.Fetched + b.Fetched, Sent: a.Sent + b.Sent, Deleted: a.Deleted + b.Deleted,
		DatabaseMillis: a.DatabaseMillis + b.DatabaseMillis, Millis: a.Millis + b.Millis}
}
