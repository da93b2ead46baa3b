package feed

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/lookout"
)

const (
	// manyTables is how many a task must have for their idle polls to be worth sparing.
	manyTables = 20
	// longestDoze is how many times table.poll.interval.ms a table may go without a poll of its own.
	longestDoze = 5
)

// Idler is a poll that can say what would make it worth running.
type Idler interface {
	// IsIdle reports whether the next Step is likely to find nothing, and nothing else calls for it.
	IsIdle() bool
	// Watch follows such a Step, on its connection. It returns nil if there is no way but to poll.
	Watch(ctx context.Context) (*Watch, error)
	// Watched takes the place of a Step that began at some time.
	Watched(began time.Time)
}

// Watch is what stands in for a table's polls.
type Watch struct {
	lookout.Question
	// Rarely holds further statements, for the rows that polls leave out.
	Rarely []dialect.Select
	// Until, unless it is zero, is when a poll is needed in any case.
	Until time.Time
}

// doze leaves an idle table to its task's lookout.
type doze struct {
	reading *reading
	// seat is nil until the table first dozes.
	seat *lookout.Seat
	// watch is nil while the table is awake. thorough is when its rare statements were last asked.
	watch    *Watch
	thorough time.Time
	// stirred is set from the lookout's news until the poll that follows. If that finds nothing, the statements are
	// of no use, and the table stays awake until wary.
	stirred bool
	wary    time.Time
}

// skipsPoll reports whether a poll can be left out, and the database's time for finding that out.
func (d *doze) skipsPoll(ctx context.Context) (skips bool, took time.Duration) {
	r, w, began := d.reading, d.watch, time.Now()
	d.watch = nil
	if w == nil || !began.Before(w.Until) || !r.jobs.Idler.IsIdle() || r.out.State.Unsaved() || !d.seat.IsReady() {
		return false, 0
	}
	question := w.Question
	if began.Sub(d.thorough) >= r.Settings.Pace.Catalog {
		question.Statements, d.thorough = slices.Concat(question.Statements, w.Rarely), began
	}
	answer := d.seat.Ask(ctx, r.db, r.Log, question)
	if d.stirred = answer.Verdict == lookout.Stirred; answer.Verdict != lookout.Quiet {
		return false, 0
	}
	d.watch = w
	r.jobs.Idler.Watched(began)
	return true, answer.Took
}

// consider follows a poll, on its connection.
func (d *doze) consider(ctx context.Context) error {
	r, now, stirred := d.reading, time.Now(), d.stirred
	d.stirred = false
	// The log has to be able to tell a poll what it has sent.
	if r.jobs.Idler == nil || r.jobs.Prompt != nil || !r.jobs.Idler.IsIdle() {
		return nil
	}
	catalog := min(r.Settings.Pace.Catalog, time.Hour)
	if stirred {
		d.wary = now.Add(catalog)
	}
	if now.Before(d.wary) || r.Crew.feeds.Load() < manyTables {
		return nil
	}
	if d.seat == nil {
		d.seat = r.Crew.lookout.Sit()
	}
	if !d.seat.IsReady() {
		return nil
	}
	w, err := r.jobs.Idler.Watch(ctx)
	if w == nil || !w.Until.IsZero() && w.Until.Before(now.Add(r.Settings.Pace.Poll)) {
		return err
	}
	// Tables that were loaded together must not all wake together.
	longest := longestDoze * catalog
	w.Until = sooner(now.Add(longest-rand.N(longest/2)), w.Until)
	d.watch, d.thorough = w, now
	return nil
}

// pause takes the one that the table would make by itself. While it dozes, it wakes with its team.
func (d *doze) pause(alone time.Duration) time.Duration {
	if d.watch == nil {
		return alone
	}
	return d.seat.Pause(time.Now(), d.reading.settings().Pace.Poll)
}

func (d *doze) end() {
	if d.seat != nil {
		d.seat.Leave()
	}
}
