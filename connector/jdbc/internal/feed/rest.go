package feed

import (
	"cmp"
	"context"
	"time"

	"github.com/tidemark/tidemark/internal/outlet"
)

// rest waits for a table's next poll, and meanwhile takes requests and does chores. backlog is set while the
// poll has more to do. An error ends the table.
func (f *Feed) rest(ctx context.Context, until time.Time, backlog bool) error {
	for first := true; first || time.Now().Before(until); first = false {
		next, err := f.doChore(ctx, backlog, until)
		if err != nil {
			return err
		}
		if request, ok := awaitRequest(ctx, f.stream.Resyncs(), next); ok {
			err = f.answer(ctx, request)
		}
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
	}
	return nil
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
		if err := f.rest(ctx, time.Now().Add(wait), backlog); err != nil {
			return err
		}
	}
	return nil
}

// awaitRequest takes a request that is waiting even if there is no time to wait for one.
func awaitRequest(ctx context.Context, requests <-chan outlet.Request, until time.Time) (_ outlet.Request, ok bool) {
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
	for _, chore := range f.reading.jobs.Chores {
		now, next := chore.Claim(backlog)
		if now {
			return time.Time{}, f.step(ctx, chore)
		}
		if !next.IsZero() && next.Before(until) {
			until = next
		}
	}
	return until, nil
}

func (f *Feed) step(ctx context.Context, chore Chore) error {
	outcome := Outcome{More: true}
	_, err := f.connected(ctx, func() (err error) {
		outcome.More, err = chore.Step(ctx)
		return err
	})
	outcome.Took = f.took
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
