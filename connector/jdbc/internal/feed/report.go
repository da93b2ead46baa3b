package feed

import (
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/api/progress"
)

// reporter tells of a table's progress.
type reporter struct {
	reading  *reading
	progress connector.Progress
	// published is when the last report on a poll was made, and rows how many had been sent by then.
	published time.Time
	rows      int64
	// refreshed is when the last report of any kind was made.
	refreshed time.Time
	// logged holds the kinds of warning that the log has had.
	logged map[string]bool
	// faults holds the kinds of fault that the log has had since the last good poll. The first may hide a graver one.
	faults []string
}

const mostFaults = 3

// kindOf makes texts alike that differ only in their figures.
func kindOf(text string) string {
	return string(slices.DeleteFunc([]byte(text), func(c byte) bool { return '0' <= c && c <= '9' }))
}

// publish reports on a poll that began at the given time.
func (r *reporter) publish(began time.Time, more bool, fault error) {
	p, passing := &r.progress, connector.IsRetriable(fault)
	switch {
	case fault == nil && p.Fault != "":
		r.reading.Log.Info("reading again")
	case passing && !slices.Contains(r.faults, kindOf(fault.Error())) && len(r.faults) < mostFaults:
		r.faults = append(r.faults, kindOf(fault.Error()))
		r.reading.Log.Warn("cannot read; retrying", "error", fault)
	}
	if !passing {
		r.faults = nil
	}
	p.Fault = ""
	switch {
	case passing:
		p.Fault = fault.Error()
	case fault != nil:
	case more:
		p.LastPoll = began
	default:
		p.LastPoll, p.Position.CaughtUp = began, began
	}
	if out := r.reading.out; out != nil {
		r.published, r.rows = time.Now(), out.Sent()
	}
	r.refresh()
}

// stale reports whether another report is due in the middle of a poll.
func (r *reporter) stale() bool {
	// The last report stands for as long as the next statement blocks, so a load's is kept within a twentieth.
	loadHasGrown := r.progress.Load != nil && r.reading.out.Sent() >= r.rows+r.rows/20
	return loadHasGrown || time.Since(r.published) > time.Second
}

func (r *reporter) showSeeding() {
	seeding := r.progress
	seeding.Sweep = &connector.Sweep{State: progress.SweepSeeding}
	r.reading.Stream.Report(seeding)
}

// keepFresh reports on a table that follows the log, whose lag moves even while it has nothing to do. It returns
// when to call it again, or zero.
func (r *reporter) keepFresh() time.Time {
	const every = 2 * time.Second
	if r.reading.jobs.Prompt == nil {
		return time.Time{}
	}
	// All tables wake at once, which costs less than each by itself.
	if time.Now().Truncate(every).After(r.refreshed) {
		r.refresh()
	}
	return r.refreshed.Truncate(every).Add(every)
}

// refresh reports what the table's description, jobs and emitter say now.
func (r *reporter) refresh() {
	r.refreshed = time.Now()
	if r.reading.out != nil {
		r.describe(&r.progress)
	}
	r.reading.Stream.Report(r.progress)
}

func (r *reporter) describe(p *connector.Progress) {
	c, jobs := r.reading.conn, r.reading.jobs
	sight, ids := c.Clock.Sight, c.IDs.Last.Numbering
	p.Guarantee, p.Warnings, p.LeftOut = c.Table.Guarantee(sight, ids), c.Table.Advice(sight, ids), c.Table.CutShort()
	if warning := r.reading.startWarning; warning != "" {
		p.Warnings = append(p.Warnings, warning)
	}
	p.Method = c.Table.Settings.Method.String()
	p.Load, p.Sweep, p.Resyncs, p.Log = nil, nil, nil, nil
	p.Waiting, p.WaitingSince = "", time.Time{}
	if jobs.Poll != nil {
		jobs.Poll.Report(p)
	}
	r.reading.out.Report(p)
	for _, chore := range jobs.Chores {
		chore.Report(p)
	}
	if jobs.Prompt != nil {
		jobs.Prompt.Report(p)
	}
	r.logOnce(p.Warnings)
	r.logOnce(p.LeftOut)
}

// logOnce logs each kind of warning once.
func (r *reporter) logOnce(warnings []string) {
	for _, w := range warnings {
		kind := kindOf(w)
		if r.logged[kind] {
			continue
		}
		r.logged[kind] = true
		ofServer := slices.Contains(r.reading.conn.Clock.Sight.Advice, w)
		if !ofServer || r.reading.Crew.isFirstToAdvise(w) {
			r.reading.Log.Warn(w)
		}
	}
}
