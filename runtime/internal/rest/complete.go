package rest

import (
	"time"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/runtime/internal/task"
	"github.com/tidemark/tidemark/runtime/internal/terms"
)

// completeThrough returns the moment through which a table may be called complete, or zero if there is
// none. unconfirmed is set if the only such moment would say no more than how old the table's rows are.
func completeThrough(t progress.Table, reach task.Reach, of terms.Terms) (moment time.Time, unconfirmed bool) {
	if reach.Complete.IsZero() {
		return time.Time{}, false
	}
	// A load leaves the tidemark below the newest row, however old that is. It moves up to the present
	// once the table has been watched for a lookback, unless something holds it.
	usual := terms.Tolerated(of.Interval + of.Lookback)
	justCaughtUp := reach.CaughtUp.Sub(reach.FirstCaughtUp) <= usual
	farBehind := reach.CaughtUp.Sub(reach.Settled) > usual
	if justCaughtUp && farBehind && t.HeldBy == "" {
		return time.Time{}, true
	}
	return reach.Complete.UTC().Truncate(time.Millisecond), false
}
