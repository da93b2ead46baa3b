package jdbc

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
)

// report is what a reader remembers in order to tell of its progress.
type report struct {
	progress connector.Progress
	// loading is set until a table that began without a lower bound has caught up.
	loading bool
	// loaded is how many rows that load had.
	loaded int64
	// low is the first cursor that was published, and high the highest value at the last survey.
	low, high int64
	surveyed  time.Time
	// published is when the last report was made, and rows how many had been sent by then.
	published time.Time
	rows      int64
	// oddities is what that survey found, and logged the warnings that the log has had.
	oddities []string
	logged   map[string]bool
	// unreached is what the last search for rows that polls miss found, and zoneAdvice what the clock showed.
	unreached, zoneAdvice []string
	// searchDue, sampleDue and surveyDue are when that search, a sample of the ids and a survey may next be made.
	searchDue, sampleDue, surveyDue time.Time
}

// survey looks now and then for what polls cannot see.
func (r *reader) survey(ctx context.Context, a *access) error {
	if a.clock != nil {
		r.report.zoneAdvice = a.zoneAdvice()
	}
	r.watchPolicy()
	if r.mode == modeID {
		if err := r.sampleIfDue(ctx, a, r.poller.Status().Cursor.Major); err != nil {
			return err
		}
	}
	if began := time.Now(); !r.poller.Backlog() && began.After(r.report.searchDue) {
		err := r.search(ctx, a)
		r.report.searchDue = a.nextLook(began)
		if err != nil {
			return err
		}
	}
	return r.surveyHighest(ctx, a)
}

func (r *reader) sampleIfDue(ctx context.Context, a *access, cursor int64) error {
	// The first rows are sampled at once, or their truncation could pass unseen.
	last, began := r.recall.reuse.last, time.Now()
	unsampled := last == nil || last.early || last.Low.ID == poll.Lowest && last.cursor != cursor
	firstRows := a.paged() && cursor > a.start(a.initialOffset()).Cursor.Major && unsampled
	if !firstRows && began.Before(r.report.sampleDue) {
		return nil
	}
	err := r.watchIDs(ctx, a)
	r.report.sampleDue = a.nextLook(began)
	return err
}

// nextLook returns when to repeat a look that began at some time, and has just ended: after a few polls,
// or a few seconds. Without an index it may have read everything, and gets a fiftieth of the time.
func (l *layout) nextLook(began time.Time) time.Time {
	const polls, longest, share = 5, 8 * time.Second, 50
	pause := min(polls*l.Millis("poll.interval.ms"), longest)
	if !l.paged() {
		pause = max(pause, share*time.Since(began))
	}
	return began.Add(pause)
}

// surveyHighest looks at the table's highest value, which shows a wrong zone or a stale offset.
func (r *reader) surveyHighest(ctx context.Context, a *access) (err error) {
	began := time.Now()
	if !r.report.surveyed.IsZero() && began.Before(r.report.surveyDue) {
		return nil
	}
	cursor := r.poller.Status().Cursor.Major
	if r.report.high, r.report.oddities, err = a.survey(ctx, cursor); err != nil {
		return err
	}
	r.report.surveyed = time.Now()
	switch {
	case len(r.report.oddities) > 0:
		r.report.surveyDue = a.nextLook(began) // A warning must not outlive its cause.
	case a.paged():
		r.report.surveyDue = began.Add(10 * time.Minute)
	default:
		r.report.surveyDue = began.Add(24 * time.Hour)
	}
	return nil
}

// publish reports on a turn that began at the given time.
func (r *reader) publish(began time.Time, more bool, fault error) {
	p := &r.report.progress
	switch {
	case fault == nil && p.Fault != "":
		r.log.Info("reading again")
	case fault != nil && p.Fault == "" && connector.IsRetriable(fault):
		r.log.Warn("cannot read; retrying", "error", fault)
	}
	if p.Fault = ""; connector.IsRetriable(fault) {
		p.Fault = fault.Error()
	} else if fault == nil {
		if p.LastPoll = began; !more {
			if r.report.loading {
				r.report.loaded = r.buffer.rows
			}
			p.Position.CaughtUp, r.report.loading = began, false
		}
	}
	if r.layout != nil {
		r.describeProgress(p)
		r.report.published, r.report.rows = time.Now(), r.buffer.rows
	}
	r.stream.Report(*p)
}

// publishMidway reports on a turn that is still sending, as one that streams a view may be for hours.
func (r *reader) publishMidway() {
	if r.polling && (time.Since(r.report.published) > time.Second || r.report.loading && r.buffer.rows >= 2*r.report.rows) {
		r.publish(time.Now(), true, nil)
	}
}

func (r *reader) describeProgress(p *connector.Progress) {
	l := r.layout
	p.Guarantee, p.Load = l.guarantee(r.sight, r.recall.numbering), nil
	p.Warnings = slices.Concat(l.advice(r.sight, r.recall.numbering), r.report.zoneAdvice, r.report.oddities)
	p.LeftOut = slices.Concat(r.cutShort(), r.report.unreached, r.recall.reuse.leftOut(r.sweeps))
	if r.buffer.record != nil {
		p.Warnings = append(p.Warnings, omissions(r.buffer.record)...)
	}
	if r.poller != nil {
		s := r.poller.Status()
		if !r.buffer.undelivered {
			p.Position.Cursor, p.Position.Tidemark, p.Position.Complete = l.showCursor(s.Cursor), l.show(s.Tidemark), s.Complete
			if !s.Primary && l.usesTime() && p.Position.Tidemark != "" {
				p.Position.Complete = time.UnixMicro(l.instant(s.Tidemark))
			}
		}
		p.Late, p.HeldBy = addLateness(s.Late, r.buffer.out.stragglers), ""
		if lookback := l.Millis("late.lookback.ms"); lookback > 0 && s.Tidemark < s.Cursor.Major {
			if p.HeldBy = s.HeldBy; p.HeldBy == "" && !s.Primary {
				p.HeldBy = "the server is a replica, or may be, so only newer rows can move the tidemark"
			}
		}
		if r.report.loading {
			p.Load = &connector.Load{Rows: r.buffer.rows}
			if r.report.low == poll.Lowest {
				r.report.low = s.Cursor.Major
			}
			if low, high := float64(r.report.low), float64(r.report.high); high > low && !r.report.surveyed.IsZero() {
				p.Load.Fraction = min(max((float64(s.Cursor.Major)-low)/(high-low), 0), 1)
			}
		}
		p.Warnings = append(p.Warnings, r.windowWarnings(s)...)
	}
	r.describeChores(p)
	r.logWarnings(p.Warnings)
	r.logWarnings(p.LeftOut)
}

func addLateness(a, b connector.Lateness) connector.Lateness {
	a.Rows, a.Sum, a.Max = a.Rows+b.Rows, a.Sum+b.Sum, max(a.Max, b.Max)
	for i := range a.Buckets {
		a.Buckets[i] += b.Buckets[i]
	}
	return a
}

func (r *reader) windowWarnings(s poll.Status) (warnings []string) {
	lookback := r.Millis("late.lookback.ms")
	if lookback > 0 && !r.stream.KeepsState() {
		warnings = append(warnings, "the worker has no state topic, so each restart sends the rows above the tidemark again")
	}
	if s.Late.Max > lookback*3/4 {
		warnings = append(warnings, fmt.Sprintf("a row was found %s late, against a lookback of %s; unless a long transaction, a stalled replica or downtime explains that, raise late.lookback.ms",
			s.Late.Max.Round(time.Millisecond), lookback))
	}
	if s.Summarized {
		warnings = append(warnings, "the open window holds more rows than are remembered one by one; if its oldest part changes, that part is sent once more")
	}
	if s.Repeated > 0 {
		warnings = append(warnings, fmt.Sprintf("%d rows were sent again, because a part of the window that was too large to remember had changed", s.Repeated))
	}
	if s.Forgotten > 0 {
		warnings = append(warnings, fmt.Sprintf("%d gaps between ids were given up before the lookback had passed, because too many were open; use timestamp+incrementing mode", s.Forgotten))
	}
	return warnings
}

// logWarnings logs each kind of warning once. Those that differ only in their figures are one kind.
func (r *reader) logWarnings(warnings []string) {
	for _, w := range warnings {
		kind := string(slices.DeleteFunc([]byte(w), func(c byte) bool { return '0' <= c && c <= '9' }))
		if !r.report.logged[kind] {
			if r.report.logged == nil {
				r.report.logged = map[string]bool{}
			}
			r.report.logged[kind] = true
			r.log.Warn(w)
		}
	}
}
