package jdbc

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/ledger"
	"github.com/tidemark/tidemark/internal/outlet"
)

// rest waits for a table's next poll, and meanwhile takes requests, resyncs and sweeps. These run
// between polls, on the same goroutine, so what they send is never older than what a poll has sent.
// backlog is set while the poll has more to do. An error ends the table.
func (r *reader) rest(ctx context.Context, until time.Time, backlog bool) error {
	for first := true; first || time.Now().Before(until); first = false {
		next, err := r.chore(ctx, backlog)
		if err != nil {
			return err
		}
		if next.IsZero() || next.After(until) {
			next = until
		}
		// A request that is waiting is taken even if there is no time to wait for one.
		select {
		case request := <-r.stream.Resyncs():
			err = r.answer(ctx, request)
		default:
			if wait := time.Until(next); wait > 0 {
				select {
				case request := <-r.stream.Resyncs():
					err = r.answer(ctx, request)
				case <-time.After(wait):
				case <-ctx.Done():
				}
			}
		}
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
	}
	return nil
}

// endsTable reports whether a chore's error is more than a fault of that chore.
func endsTable(err error) bool {
	_, broken := errors.AsType[undeliverable](err)
	return broken || restartsTask(err)
}

func restartsTask(err error) bool {
	return errors.Is(err, errReshaped) || errors.Is(err, ledger.ErrReshaped) || errors.Is(err, ledger.ErrCache)
}

func (r *reader) answer(ctx context.Context, request outlet.Request) error {
	var answer outlet.Answer
	_, answer.Err = r.connected(ctx, func(a *access) (err error) {
		answer.Resync, err = r.accept(ctx, a, request.ResyncRequest)
		return err
	})
	r.publishChores()
	if request.Answer <- answer; endsTable(answer.Err) {
		return answer.Err
	}
	return nil
}

// chore takes one step of what is due, and returns when there may be more, or zero.
func (r *reader) chore(ctx context.Context, backlog bool) (next time.Time, err error) {
	if r.layout == nil {
		return time.Time{}, nil
	}
	retry := func(faults int) time.Time {
		return time.Now().Add(backoff.Delay(faults, 250*time.Millisecond, max(r.Millis("connection.backoff.ms"), 250*time.Millisecond)))
	}
	if s := r.nextResync(); s != nil && !time.Now().Before(r.resyncDue) {
		if _, err = r.connected(ctx, func(a *access) error { return r.resyncStep(ctx, a, s) }); endsTable(err) {
			return next, err
		}
		switch s.fault = r.noteFault("a resync", s.fault, err); {
		case err != nil && s.repeats:
			r.resyncDue = time.Now().Add(time.Hour)
			s.fault += "; another try repeats what was sent, so the next is in an hour, or when the resync is asked for again"
		case err != nil:
			r.resyncDue = retry(5)
		}
		r.publishChores()
		return time.Now(), nil
	} else if s != nil {
		next = r.resyncDue
	}
	s := r.sweeper
	if !r.sweeps || backlog {
		return next, nil
	}
	if !time.Now().Before(s.due) {
		if s.due = r.throttle.take(); s.due.IsZero() {
			err = r.sweepOnce(ctx, retry)
		}
	}
	if next.IsZero() || s.due.Before(next) {
		next = s.due
	}
	return next, err
}

func (r *reader) sweepOnce(ctx context.Context, retry func(faults int) time.Time) error {
	s, ended, took := r.sweeper, false, time.Duration(0)
	_, err := r.connected(ctx, func(a *access) (err error) {
		began := time.Now()
		ended, err = r.sweepStep(ctx, a)
		// Resting in proportion to an outage or a lock would take hours.
		took = max(time.Since(began)-r.lease.Stood(), 0)
		return err
	})
	if r.throttle.done(took, r.Int("reconcile.max.load.percent")); endsTable(err) {
		return err
	}
	if ended && err == nil {
		// Whoever sees that a sweep has ended may rely on its records.
		if err := r.stream.Stored(ctx); err != nil {
			return err
		}
	}
	switch s.report.Error = r.noteFault("the sweep", s.report.Error, err); {
	case err != nil:
		s.faults++
		s.due = retry(s.faults)
	case ended:
		s.faults, s.due = 0, time.Now().Add(r.Millis("reconcile.interval.ms"))
	default:
		s.faults, s.due = 0, time.Now()
	}
	r.publishChores()
	return nil
}

// noteFault logs the first of a run of faults, and returns the text to show.
func (r *reader) noteFault(what, before string, err error) string {
	if err == nil || errors.Is(err, context.Canceled) {
		return ""
	}
	if before == "" {
		r.log.Warn(what+" cannot go on; retrying, while polling continues", "error", err)
	}
	return err.Error()
}

// checkpoint stores the table's state without sending a row.
func (r *reader) checkpoint(ctx context.Context) error {
	if r.poller != nil {
		return r.poller.Checkpoint(ctx)
	}
	return r.buffer.Send(ctx, 0, 0, false, nil)
}

// describeChores adds the sweep and the resyncs to a report.
func (r *reader) describeChores(p *connector.Progress) {
	p.Sweep, p.Resyncs = nil, nil
	r.describeLedger(p)
	if !r.stream.KeepsState() && (r.String("schema.change.policy") == "halt" || r.Int64("windows.ms") > 0) {
		p.Warnings = append(p.Warnings, "without a state topic, a restart forgets the columns of schema.change.policy=halt, and the counts of windows")
	}
	for _, s := range r.resyncs {
		p.Resyncs = append(p.Resyncs, s.progress(s == r.nextResync()))
	}
}

func (r *reader) publishChores() {
	if r.layout != nil {
		r.describeProgress(&r.report.progress)
		r.stream.Report(r.report.progress)
	}
}
