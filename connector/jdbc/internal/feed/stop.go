package feed

import (
	"context"
	"errors"
	"time"

	"github.com/tidemark/tidemark/internal/base/backoff"
)

// stopGrace is how long a table that follows the log may go on after its task has been told to stop.
const stopGrace = 3 * time.Second

// errStopping ends the reading of such a table between two steps.
var errStopping = errors.New("the task is stopping")

// withGrace returns a context that ends stopGrace after its parent.
func withGrace(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	unwatch := context.AfterFunc(parent, func() {
		_ = backoff.Sleep(ctx, stopGrace)
		cancel()
	})
	return ctx, func() {
		unwatch()
		cancel()
	}
}

func (f *Feed) isStopping() bool {
	select {
	case <-f.stopping:
		return true
	default:
		return false
	}
}

// pollOnceMore moves the cursor over the rows that the log has sent. A successor without the ledger, such as
// Java, would send them again.
func (f *Feed) pollOnceMore(ctx context.Context) {
	out := f.reading.out
	if out == nil || out.Poller == nil || !out.Ahead {
		return
	}
	// The present tick of a timestamp is read only once it has ended.
	err := backoff.Sleep(ctx, min(f.reading.conn.Table.Cursor.Axis.Tick, time.Second))
	for more := true; more && err == nil; {
		more, _, err = f.poll(ctx)
	}
	if err != nil {
		f.reading.Log.Warn("the last poll before stopping did not finish, so a connector that takes over without the ledger would repeat some rows", "error", err)
	}
}
