package feed

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/outlet"
)

// ErrDropped ends the feed of a mirror's table that is gone. That has been announced, and its stream retired.
var ErrDropped = errors.New("the table has been dropped")

// Run polls until ctx ends or the table fails for good. An error other than ErrDropped has the whole task
// started again.
func (f *Feed) Run(ctx context.Context) error {
	resume, err := f.stream.Resume()
	return f.live(ctx, resume, err)
}

// RunAgain is Run for a stream that an earlier feed has used.
func (f *Feed) RunAgain(ctx context.Context) error {
	resume, err := f.rewind(ctx)
	return f.live(ctx, resume, err)
}

// live reads from a checkpoint, and from the latest one again whenever the table has changed its shape.
func (f *Feed) live(ctx context.Context, resume connector.Checkpoint, err error) error {
	f.crew.feeds.Add(1)
	defer f.crew.feeds.Add(-1)
	if f.reading.Settings.Capture.Log {
		var end context.CancelFunc
		f.stopping = ctx.Done()
		ctx, end = withGrace(ctx)
		defer end()
	}
	for reshapings := 0; err == nil; reshapings++ {
		began := time.Now()
		err = f.read(ctx, resume)
		if !errors.Is(err, table.ErrReshaped) || emit.IsFatal(err) {
			break
		}
		f.reading.Log.Info(err.Error())
		if time.Since(began) > time.Minute {
			reshapings = 0
		}
		if err = f.pauseAfter(ctx, reshapings, err); err == nil {
			resume, err = f.rewind(ctx)
		}
	}
	if errors.Is(err, errStopping) {
		f.pollOnceMore(ctx)
		return nil
	}
	if errors.Is(err, ErrDropped) {
		err = f.retire(ctx)
	}
	return f.end(ctx, err)
}

// pauseAfter slows down a table that keeps changing its shape, and shows that as its fault.
func (f *Feed) pauseAfter(ctx context.Context, reshapings int, cause error) error {
	const ordinary = 3
	if reshapings < ordinary {
		return nil
	}
	f.reporter.publish(time.Now(), false, connector.Retriable(cause))
	return backoff.Sleep(ctx, backoff.Delay(reshapings-ordinary+1, 100*time.Millisecond, 10*time.Second))
}

func (f *Feed) rewind(ctx context.Context) (connector.Checkpoint, error) {
	f.reset(f.reading.Options, f.reading.suited)
	return f.stream.Rewind(ctx)
}

func (f *Feed) retire(ctx context.Context) error {
	if f.reading.out != nil || f.reading.mirrored.Stands() {
		stored, err := f.rewind(ctx)
		if err == nil {
			err = emit.AnnounceDrop(ctx, f.stream, f.reading.Target.Name, stored)
		}
		if err != nil {
			return err
		}
		f.reading.Log.Warn("the table has been dropped; a marker says so, and its topic keeps what was sent")
	}
	f.reporter.progress = connector.Progress{}
	f.stream.Retire()
	f.stream.Report(f.reporter.progress)
	return ErrDropped
}

// end stops the table for good, or returns the error that is for the task.
func (f *Feed) end(ctx context.Context, err error) error {
	_, gaveUp := errors.AsType[givenUp](err)
	switch {
	case ctx.Err() != nil || f.isStopping():
		return nil //nolint:nilerr // Being stopped is no failure.
	case errors.Is(err, ErrDropped):
		return err
	case gaveUp:
	case errors.Is(err, table.ErrReshaped) || errors.Is(err, outlet.ErrRestart) || connector.IsRetriable(err):
		return connector.Retriable(fmt.Errorf("%s: %w", f.reading.Target.Name, err))
	default:
		f.reporter.progress.Missing = false
		f.reporter.publish(time.Now(), false, err)
	}
	f.stream.Fail(err)
	return nil
}

// DropGrace is how long a mirror's table must be missing before it counts as dropped, and not as being swapped.
const DropGrace = 10 * time.Second

// absence follows how long a table has been missing.
type absence struct{ since time.Time }

// isFinal takes the outcome of a poll, and reports whether a mirror is to give the table up.
func (a *absence) isFinal(r *reading, missing bool) bool {
	if !missing || !r.Settings.Auto {
		a.since = time.Time{}
		return false
	}
	if a.since.IsZero() {
		a.since = time.Now()
	}
	unknownDownstream := r.out == nil && !r.mirrored.Stands()
	// MySQL says of a broken view too that it does not exist.
	return !r.Listed() && (unknownDownstream || time.Since(a.since) >= DropGrace)
}
