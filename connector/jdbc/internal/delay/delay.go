// Package delay estimates how long the changes to a mirror's tables take to reach their topics.
package delay

import (
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/internal/outlet/survey"
)

// What reading costs. perRow is that of a clean sweep in docs/performance.md, and the others are round guesses.
const (
	perRow   = 5500 * time.Nanosecond
	perPoll  = 2 * time.Millisecond
	perSweep = 10 * time.Millisecond
)

// Table is what the estimate needs to know of one.
type Table struct {
	Method settings.Method
	// Indexed is set if a poll need not read the whole table.
	Indexed bool
	Rows    int64
}

func (t Table) sweepCost() time.Duration {
	if t.Method.Mode == settings.Bulk {
		return 0 // Its polls are its sweeps.
	}
	return t.passCost()
}

func (t Table) pollCost() time.Duration {
	if t.Indexed && t.Method.Mode != settings.Bulk {
		return perPoll
	}
	return t.passCost()
}

func (t Table) passCost() time.Duration { return perSweep + time.Duration(max(t.Rows, 0))*perRow }

// Estimate returns the delays of the tables of one task, when it is at rest.
func Estimate(c *settings.Connector, tables []Table) []survey.Delays {
	delays := make([]survey.Delays, len(tables))
	for i, t := range tables {
		poll := stretch(t, tables, Table.pollCost, c.Repair.PollShare)
		sweep := stretch(t, tables, Table.sweepCost, c.Repair.SweepShare)
		byPoll, bySweep := max(c.Pace.Poll, poll), c.Repair.Interval+sweep
		// A row that is deleted just behind a sweep is missed only at the end of the next.
		d := survey.Delays{Inserts: byPoll, Updates: byPoll, Deletes: bySweep + sweep}
		switch {
		case t.Method.Keyless:
			pass := max(c.Repair.Interval, poll, time.Duration(t.Rows)*settings.PassPerRow) + 2*t.passCost()
			d = survey.Delays{Inserts: pass, Updates: pass, Deletes: pass}
		case t.Method.Mode == settings.Bulk:
			pass := c.Repair.Interval + poll
			d = survey.Delays{Inserts: pass, Updates: pass, Deletes: pass + poll}
		case !t.Method.Mode.UsesTime():
			d.Updates = bySweep
		}
		delays[i] = d
	}
	return delays
}

// stretch returns how long a table's work takes within a share of the time. Tables take turns, so another
// holds it up by no more than its own cost.
func stretch(t Table, tables []Table, cost func(Table) time.Duration, share float64) time.Duration {
	var work time.Duration
	for _, other := range tables {
		work += min(cost(t), cost(other))
	}
	return time.Duration(float64(work) / share)
}
