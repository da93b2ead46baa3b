package feed

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/civil"
	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/handover"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/internal/java/jdbcoffset"
)

// tailPatience is how long a table waits for the last records of its topic. It has to outlast an outage, but a
// worker whose consumers can never connect must still run.
const tailPatience = 10 * time.Minute

func (r *reading) startPolling(ctx context.Context, out *emit.Emitter) error {
	cursor := r.conn.Table.Cursor
	start, pinned, err := r.start(ctx)
	if err != nil {
		return err
	}
	if r.resume.Offset != nil && !out.HasWindow() && handover.IsWanted(r.conn.Table, start) {
		if start.Inherited, err = r.inherit(ctx, start); err != nil {
			return err
		}
	}
	if r.resume.Offset != nil && start.Inherited == nil {
		o, _ := jdbcoffset.Decode(r.resume.Offset) // Finding the start has checked it.
		start = cursor.Widened(start, o)
	}
	rewound, err := out.StartPolling(start)
	if err != nil {
		return err
	}
	if rewound {
		r.Log.Warn("the stored state of the open window is not available, so the rows above the tidemark are sent again", "tidemark", cursor.Show(start.Tidemark))
	}
	if !pinned && start.Inherited == nil {
		return nil
	}
	// Worked out again later, either could skip rows.
	return out.Checkpoint(ctx)
}

// start returns where to go on, and whether that is the database's present time.
func (r *reading) start(ctx context.Context) (start poll.Start, pinned bool, err error) {
	cursor, stored := r.conn.Table.Cursor, r.resume.Offset
	if stored != nil {
		o, err := jdbcoffset.Decode(stored)
		return cursor.Start(o), false, err
	}
	start = cursor.Initial()
	if !r.settings().Cursor.StartsNow {
		return start, false, nil
	}
	now, err := r.conn.Clock.Start(ctx)
	// The present tick has not ended, and its rows are wanted.
	tick := max(cursor.Axis.Tick.Microseconds(), 1)
	start.Cursor.Major = civil.FloorDiv(now, tick) * tick
	if r.settings().Mode == settings.ByTime {
		start.Cursor.Major -= tick
	}
	return start, true, err
}

// inherit returns the window of an offset that has come without one, or nil.
func (r *reading) inherit(ctx context.Context, start poll.Start) (*poll.Inheritance, error) {
	inherited, err := handover.Inherit(ctx, r.conn, r.Stream, start)
	_, isUnread := errors.AsType[handover.Unread](err)
	if isUnread && r.tailFailed.IsZero() {
		r.tailFailed = time.Now()
	}
	isForeign, cursor := start.Tidemark == poll.Highest, r.conn.Table.Cursor
	switch {
	case err != nil && (!isUnread || ctx.Err() != nil), connector.IsRetriable(err) && time.Since(r.tailFailed) < tailPatience:
		return nil, err
	case inherited != nil:
		r.Log.Info("the offset came without its window of recent rows, so the window has been rebuilt from the topic", "tidemark", cursor.Show(inherited.Floor))
	case isUnread && isForeign:
		r.startWarning = fmt.Sprintf("the offset, %s, came without its window of recent rows, so any row that committed behind it has not been sent; "+
			"to send such rows, turn on sweeps or resync from one lookback before the offset. The window could not be rebuilt from the topic: %v", cursor.ShowBoth(start.Cursor), err)
		r.Log.Warn(r.startWarning)
	case isUnread:
		r.Log.Warn("cannot tell from the topic which rows above the tidemark have been sent", "error", err)
	}
	return inherited, nil
}
