// Package resync is the job that sends ranges of a table again, on request.
package resync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/feed"
	"github.com/tidemark/tidemark/connector/jdbc/internal/leftout"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/outlet/changes"
)

const (
	// A table has at most mostOpen ranges to do, and remembers mostDone that are done.
	mostOpen, mostDone = 16, 4
	mostPageRows       = 5000
)

type job struct {
	// polls and sweeps are nil where the table has none.
	polls  feed.Polls
	sweeps feed.Sweeps

	// sendAll is nil unless the table can only be sent whole.
	sendAll func(context.Context, emit.Job) (int64, error)
	conn    *query.Conn
	out     *emit.Emitter
	orders  []*order
	// claimed is the order of the step under way, and due when the next may begin.
	claimed *order
	due     time.Time
}

// Join makes it the first chore of any table, with the ranges that its state still holds.
func Join(jobs *feed.Jobs) error {
	j := &job{conn: jobs.Conn, out: jobs.Out, polls: jobs.Polls, sweeps: jobs.Sweeps, sendAll: jobs.SendAll}
	jobs.Accept = j.accept
	jobs.Chores = slices.Insert(jobs.Chores, 0, feed.Chore(j))
	if err := emit.Load(j.out.State, emit.PartResyncs, &j.orders); err != nil {
		return err
	}
	return j.orderOwed()
}

// orderOwed adds an order for all rows, if the topic has records and they must be replaced.
func (j *job) orderOwed() error {
	owed, err := j.out.Owes()
	if err != nil || !owed {
		return err
	}
	j.out.Owe(false)
	if j.hasNothingToReplace() {
		return nil
	}
	o := &order{ID: outlet.NewToken()}
	if cursor := j.conn.Table.Settings.Cursor; cursor.Initial.Millis != nil && !cursor.StartsNow {
		o.Request.Since = time.UnixMilli(*cursor.Initial.Millis).UTC() // Older rows were not wanted.
	}
	j.orders = append(j.orders, o)
	emit.Store(j.out.State, emit.PartResyncs, j.orders)
	return nil
}

// hasNothingToReplace also holds for a topic that has only the records of aborted transactions.
func (j *job) hasNothingToReplace() bool {
	book := j.out.Book
	if book == nil || !book.New {
		return false
	}
	isSeeded := j.conn.Table.Settings.Format == changes.Row
	return book.Blank || isSeeded && !book.Trimmed && book.Seeded+book.Unreadable == 0
}

// next returns the oldest order that is not done, or nil.
func (j *job) next() *order {
	if i := slices.IndexFunc(j.orders, func(o *order) bool { return !o.Done }); i >= 0 {
		return j.orders[i]
	}
	return nil
}

// store has the orders stored. With wait it returns once they are, so that whoever then sees them may rely on it.
func (j *job) store(ctx context.Context, wait bool) error {
	emit.Store(j.out.State, emit.PartResyncs, j.orders)
	if err := j.out.Checkpoint(ctx); err != nil || !wait {
		return err
	}
	return j.out.Stored(ctx)
}

// accept checks a request against the table, and stores it.
func (j *job) accept(ctx context.Context, request progress.ResyncRequest) (connector.Resync, error) {
	done := slices.DeleteFunc(slices.Clone(j.orders), func(o *order) bool { return !o.Done })
	open := slices.DeleteFunc(slices.Clone(j.orders), func(o *order) bool { return o.Done })
	accepted := connector.Resync{Range: fmt.Sprintf("%d unfinished resync(s) cancelled", len(open)), State: "DONE"}
	if request.Cancel {
		open = nil
	} else {
		if err := j.check(ctx, request, len(open)); err != nil {
			return connector.Resync{}, err
		}
		request.Table = ""
		// A request that is repeated, perhaps for want of an answer, is not carried out twice.
		i := slices.IndexFunc(open, func(o *order) bool { return describe(o.Request) == describe(request) })
		if i < 0 {
			i, open = len(open), append(open, &order{ID: outlet.NewToken(), Request: request})
		}
		accepted = open[i].progress(i == 0)
	}
	j.orders, j.due = append(done[max(0, len(done)-mostDone):], open...), time.Time{}
	return accepted, j.store(ctx, true)
}

func (j *job) check(ctx context.Context, request progress.ResyncRequest, open int) error {
	t := j.conn.Table
	b, err := boundsOf(t, request)
	switch {
	case err != nil:
	case t.Settings.Atomic:
		err = errors.New("every snapshot already sends the whole table")
	case j.sendAll != nil && describe(request) != allRows:
		err = errors.New("the table has no key, and so can only be sent whole")
	case open >= mostOpen:
		err = fmt.Errorf("the table has %d resyncs to do already", open)
	default:
		// Only the database knows whether a text is a value of its column, a UUID say.
		if _, err = j.conn.Columns(ctx, t.Where(b.conditions(t)...)); connector.IsRetriable(err) {
			return err
		}
	}
	if err != nil {
		return fmt.Errorf("%w %s: %w", outlet.ErrRefused, t.Name, err)
	}
	return nil
}

func (*job) Name() string { return "a resync" }

func (j *job) Claim(bool) (now bool, next time.Time) {
	if j.claimed = j.next(); j.claimed == nil {
		return false, time.Time{}
	}
	return !time.Now().Before(j.due), j.due
}

// Step sends rows for a moment, and stores how far it has come.
func (j *job) Step(ctx context.Context) (more bool, err error) {
	o := j.claimed
	err = j.prepare(ctx, o)
	if err == nil && j.sendAll != nil {
		o.Rows, err = j.sendAll(ctx, emit.ByResync)
		o.Done = err == nil
	}
	for began := time.Now(); err == nil && !o.Done && time.Since(began) < feed.TurnOf(j.conn.Table.Settings); {
		err = o.sendPage(ctx, j.conn, j.out)
	}
	if emit.IsFatal(err) {
		return false, err
	}
	if o.Done {
		j.out.LeftOut.EndPass(o.pass, leftout.Resent)
		if j.polls != nil {
			j.polls.AfterResync()
		}
	}
	return !o.Done, cmp.Or(j.store(ctx, o.Done), err)
}

func (j *job) prepare(ctx context.Context, o *order) error {
	if j.sweeps != nil {
		if _, err := j.sweeps.CheckServer(ctx); err != nil {
			return err
		}
	}
	if o.Spelling != 0 && o.Spelling != j.conn.Table.Key.Spelling() {
		o.After = nil
	}
	if o.pass != nil || o.After != nil || describe(o.Request) != allRows {
		return nil
	}
	if j.polls != nil {
		if err := j.polls.BeforeResync(ctx); err != nil {
			return err
		}
	}
	o.pass = j.out.LeftOut.Begin()
	return nil
}

func (j *job) Settle(_ context.Context, outcome feed.Outcome) error {
	o := j.claimed
	o.fault = outcome.Text()
	switch {
	case outcome.Fault != nil && o.repeats:
		j.due = time.Now().Add(time.Hour)
		o.fault += "; a retry would repeat what was sent, so the next try is in an hour, or when the resync is asked for again"
	case outcome.Fault != nil:
		j.due = feed.Retry(j.conn.Table.Settings.Pace, 5)
	}
	return nil
}

func (j *job) Report(p *connector.Progress) {
	for _, o := range j.orders {
		p.Resyncs = append(p.Resyncs, o.progress(o == j.next()))
	}
}
