package feed

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/outlet"
)

// rest waits for a table's next poll, and meanwhile takes requests and does chores. backlog is set while the
// poll has more to do. until is asked again after each chore. An error ends the table.
func (f *Feed) rest(ctx context.Context, until func() time.Time, backlog bool) error {
	for first := true; first || time.Now().Before(until()); first = false {
		if f.isStopping() {
			return errStopping
		}
		next, err := f.doChore(ctx, backlog, until())
		if err != nil {
			return err
		}
		if request, ok := f.awaitRequest(ctx, sooner(next, f.reporter.keepFresh())); ok {
			err = f.answer(ctx, request)
		}
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
	}
	return nil
}

// nextPoll returns when that is due after a pause, or sooner if the job asks.
func (f *Feed) nextPoll(pause time.Duration, faulty bool) func() time.Time {
	due, pollBy := time.Now().Add(pause), f.reading.jobs.PollBy
	return func() time.Time {
		if pollBy == nil || faulty {
			return due
		}
		return sooner(due, pollBy())
	}
}

// sooner takes zero for never, in its second time.
func sooner(a, b time.Time) time.Time {
	if !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// awaitShare rests until a poll's debt is paid. That is shown as a wait once a poll has been left out over it.
func (f *Feed) awaitShare(ctx context.Context, tab *Tab, backlog bool) error {
	began, patience := time.Now(), max(f.reading.settings().Pace.Poll, slowWait)
	defer f.stream.showHeld(time.Time{})
	resume := f.reading.conn.Tempo.Stop()
	defer resume()
	for wait := tab.Wait(); wait > 0; wait = tab.Wait() {
		if left := patience - time.Since(began); left > 0 {
			wait = min(wait, left)
		} else {
			f.stream.showHeld(began)
		}
		until := time.Now().Add(wait)
		if err := f.rest(ctx, func() time.Time { return until }, backlog); err != nil {
			return err
		}
	}
	return nil
}

// awaitRequest takes a request that is waiting even if there is no time to wait for one.
func (f *Feed) awaitRequest(ctx context.Context, until time.Time) (_ outlet.Request, ok bool) {
	requests := f.stream.Resyncs()
	select {
	case request := <-requests:
		return request, true
	default:
	}
	if wait := time.Until(until); wait > 0 {
		select {
		case request := <-requests:
			return request, true
		case <-time.After(wait):
		case <-f.reading.jobs.Wake:
		case <-f.stopping:
		case <-ctx.Done():
		}
	}
	return outlet.Request{}, false
}

func (f *Feed) answer(ctx context.Context, request outlet.Request) error {
	var answer outlet.Answer
	_, answer.Err = f.connected(ctx, func() (err error) {
		answer.Resync, err = f.reading.jobs.Accept(ctx, request.ResyncRequest)
		return err
	})
	f.reporter.refresh()
	request.Answer <- answer
	if endsTable(answer.Err) {
		return answer.Err
	}
	return nil
}

// doChore takes one step of what is due, and returns when there may be more, or else until.
func (f *Feed) doChore(ctx context.Context, backlog bool, until time.Time) (time.Time, error) {
	for _, chore := range f.chores() {
		now, next := chore.Claim(backlog)
		if now {
			return time.Time{}, f.step(ctx, chore)
		}
		until = sooner(until, next)
	}
	return until, nil
}

// chores returns them in the order of their claims. The prompt one goes first, unless it has just finished a
// piece of work. Otherwise steady changes would starve the others.
func (f *Feed) chores() []Chore {
	jobs := f.reading.jobs
	switch {
	case jobs.Prompt == nil:
		return jobs.Chores
	case f.promptYields:
		return append(slices.Clip(jobs.Chores), jobs.Prompt)
	}
	return append([]Chore{jobs.Prompt}, jobs.Chores...)
}

func (f *Feed) step(ctx context.Context, chore Chore) error {
	outcome := Outcome{More: true}
	_, err := f.connected(ctx, func() (err error) {
		outcome.More, err = chore.Step(ctx)
		return err
	})
	outcome.Took = f.took
	f.promptYields = chore == f.reading.jobs.Prompt && !outcome.More
	if endsTable(err) || ctx.Err() != nil {
		outcome.More = true
		return cmp.Or(err, chore.Settle(ctx, outcome))
	}
	if err != nil && !f.faulty[chore] {
		f.reading.Log.Warn(chore.Name()+" cannot go on; retrying, while polling continues", "error", err)
	}
	outcome.Fault, f.faulty[chore] = err, err != nil
	if err := chore.Settle(ctx, outcome); err != nil {
		return err
	}
	f.reporter.refresh()
	return nil
}
