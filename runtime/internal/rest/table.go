package rest

import (
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/runtime/internal/herd"
	"github.com/tidemark/tidemark/runtime/internal/store"
	"github.com/tidemark/tidemark/runtime/internal/task"
	"github.com/tidemark/tidemark/runtime/internal/terms"
)

// tablesOf returns a table for each of a unit's streams, open or remembered.
func (c call) tablesOf(placed herd.Placed) []progress.Table {
	streams := placed.Streams()
	if len(streams) == 0 {
		return nil
	}
	stored, _ := c.Herd.Stores.Configs.Get(placed.Connector) // One that has just been deleted has no terms.
	connectorTerms := terms.Of(c.Settings, stored.Settings)
	self := c.Herd.Cluster().Self.ID()
	tables := make([]progress.Table, len(streams))
	for i, stream := range streams {
		var t progress.Table
		if len(placed.Remembered) > 0 {
			t = restingTableOf(stream, placed)
		} else {
			t = tableOf(stream)
		}
		t.Task, t.Worker = placed.Task, self
		t.CompleteThrough, t.Unconfirmed = completeThrough(t, stream.Reach(), connectorTerms)
		tables[i] = t
	}
	return tables
}

// restingTableOf is tableOf for a task that is paused, or has not opened its streams again.
func restingTableOf(s task.StreamStatus, placed herd.Placed) progress.Table {
	t := tableOf(s.Resting())
	switch placed.State {
	case store.IsPaused:
		t.State = progress.Paused
		if s.Failure != nil {
			t.Error = "it had failed before the pause: " + s.Failure.Error()
		}
	case store.Failed:
		t.State, t.Error = "FAILED", placed.Trace
	default:
		t.State = "STARTING"
	}
	return t
}

func tableOf(s task.StreamStatus) progress.Table {
	since := func(moment time.Time) *int64 {
		if moment.IsZero() {
			return nil
		}
		return new(max(time.Since(moment).Milliseconds(), 0))
	}
	t := progress.Table{
		Table: s.Name, State: "POLLING", Method: s.Method, Guarantee: s.Guarantee, Cursor: s.Position.Cursor, Tidemark: s.Position.Tidemark,
		TidemarkAge: since(s.Position.Complete), HeldBy: s.HeldBy, Lag: since(s.Position.CaughtUp), LastPoll: s.LastPoll.UTC(),
		Error: s.Fault, Records: s.Records, Skipped: s.StillSkipped(), FirstLoad: s.Load, Sweep: s.Sweep, Resyncs: s.Resyncs, Warnings: orEmpty(s.Warnings),
		Missing: s.Missing, Waiting: s.Waiting, WaitingFor: s.Waited().Milliseconds(), LeftOut: s.LeftOut, Late: lateOf(s.Late),
	}
	if s.Log != nil {
		t.Log = &progress.Log{Log: *s.Log, Lag: since(s.Log.CaughtUp)}
	}
	switch {
	case s.Failure != nil:
		t.State, t.Error = "FAILED", s.Failure.Error()
	case s.Fault != "":
		t.State = "RETRYING"
	case s.Load != nil:
		t.State = "LOADING"
	case s.LastPoll.IsZero():
		t.State = "STARTING"
	}
	return t
}

func lateOf(l connector.Lateness) progress.Late {
	late := progress.Late{Rows: l.Rows, Mean: l.Sum.Milliseconds() / max(l.Rows, 1), Max: l.Max.Milliseconds(), Buckets: []progress.Bucket{}}
	for i, rows := range l.Buckets {
		if rows > 0 {
			late.Buckets = append(late.Buckets, progress.Bucket{UpTo: connector.LatenessBound(i).Milliseconds(), Rows: rows})
		}
	}
	return late
}
