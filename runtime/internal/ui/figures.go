package ui

import (
	"time"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/runtime/internal/task"
)

// Moment is in epoch milliseconds, or 0 if it is not known.
type Moment int64

// MomentOf converts a time, which may be zero.
func MomentOf(t time.Time) Moment {
	if t.IsZero() {
		return 0
	}
	return Moment(t.UnixMilli())
}

// Figures are a table's counts and moments. Unlike those of its progress, they outlast its task.
type Figures struct {
	// Records and Late count from Since.
	Since   Moment        `json:"since,omitempty"`
	Records int64         `json:"records"`
	Late    progress.Late `json:"late"`
	// Lag is only a lower bound while CaughtUp is not known.
	Lag      *int64 `json:"lag_ms,omitempty"`
	CaughtUp Moment `json:"caught_up,omitempty"`
}

// FiguresOf returns a stream's figures, given its total of late rows as progress writes it.
func FiguresOf(s task.StreamStatus, late progress.Late) Figures {
	f := Figures{Since: MomentOf(s.Trail.Since), Records: s.TotalRecords(), Late: late, CaughtUp: MomentOf(s.Trail.CaughtUp)}
	if since := s.BehindSince(); !since.IsZero() {
		f.Lag = new(max(time.Since(since).Milliseconds(), 0))
	}
	return f
}
