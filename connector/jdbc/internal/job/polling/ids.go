package polling

import (
	"context"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/feed"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
)

// idWatch notices when the ids of a table in incrementing mode start again, as after TRUNCATE. Rows then
// come below the cursor, where no poll looks. It compares samples of the table's two ends.
type idWatch struct {
	// last is nil before the first sample. loaded is set once the stored one has been looked for.
	last   *sample
	loaded bool
	due    time.Time
	// through is set, to the cursor of the time, while rows at or below that may be left out.
	through *int64
	// sweeps is how many the task must have completed for one to have begun after those rows came.
	sweeps int64
}

// storedIDs is an idWatch's part of the table's state.
type storedIDs struct {
	Anchor  *anchor `json:"anchor,omitempty"`
	Through *int64  `json:"through,omitempty"`
	// Top is the row that was at the cursor, if there was one.
	Top *endRow `json:"top,omitempty"`
}

// watch takes a sample if one is due, and reports whether the highest rows have gone.
func (w *idWatch) watch(ctx context.Context, c *query.Conn, out *emit.Emitter, sweeps feed.Sweeps) (fell bool, err error) {
	status, began := out.Poller.Status(), c.Tempo.Now()
	cursor, start := status.Cursor.Major, c.Table.Cursor.Initial().Cursor.Major
	// The first rows are sampled at once, or their truncation could pass unseen.
	unsampled := w.last == nil || w.last.early || w.last.Low.ID == poll.Lowest && w.last.cursor != cursor
	firstRows := c.Table.Paged && cursor > start && unsampled
	if !firstRows && began.Before(w.due) {
		return false, nil
	}
	defer func() { w.due = nextLook(c, began) }()
	var completed, next int64
	if sweeps != nil {
		completed, next = sweeps.Counts()
	}
	if !w.loaded {
		if err := w.load(out.State, cursor); err != nil {
			return false, err
		}
		w.sweeps = next
	}
	s := sampler{conn: c, status: status, wanted: func(id int64) bool { return id <= start || out.Poller.Expects(id) }}
	if cursor <= start {
		w.last, err = s.early(ctx)
		return false, err
	}
	change, err := s.compare(ctx, w.last)
	if err != nil {
		return false, err
	}
	swept := sweeps != nil && completed >= w.sweeps
	switch {
	case change.reused(s.wanted):
		w.through, w.sweeps = new(change.now.cursor), next
	case w.through != nil && (change.now.cleared(*w.through) || swept):
		w.through = nil
	}
	if w.through != nil && sweeps != nil {
		sweeps.Want(w.sweeps)
	}
	w.last = &change.now
	// Without a lookback a table has no state otherwise, and its offsets are exactly Java's.
	hasState := c.Table.Settings.Late.Lookback > 0 || w.through != nil || out.State.Has(emit.PartIDs)
	if hasState && out.KeepsState() {
		emit.Store(out.State, emit.PartIDs, w.stored())
	}
	return change.fell(), nil
}

func (w *idWatch) load(from *emit.State, cursor int64) error {
	var stored storedIDs
	if err := emit.Load(from, emit.PartIDs, &stored); err != nil {
		return err
	}
	w.loaded, w.through = true, stored.Through
	if stored.Anchor != nil {
		w.last = &sample{anchor: *stored.Anchor, cursor: cursor, top: endRow{ID: cursor}, level: true}
		if stored.Top != nil {
			w.last.cursor, w.last.top = stored.Top.ID, *stored.Top
		}
	}
	return nil
}

func (w *idWatch) stored() storedIDs {
	stored := storedIDs{Through: w.through}
	if w.last.level {
		stored.Anchor = &w.last.anchor
		if w.last.top.ID == w.last.cursor {
			stored.Top = &w.last.top
		}
	}
	return stored
}

func (w *idWatch) leftOut(sweeps bool) []string {
	if w.through == nil {
		return nil
	}
	remedy := "to send the table anew, stop the connector, remove the offset through DELETE or PATCH /connectors/{name}/offsets, " +
		"and resume it; or set reconcile.interval.ms"
	if sweeps {
		remedy = "the next sweep sends them"
	}
	return []string{fmt.Sprintf("ids have started again, as after TRUNCATE, and polls do not see new rows with ids up to %d; %s", *w.through, remedy)}
}
