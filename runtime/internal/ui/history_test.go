package ui

import (
	"slices"
	"testing"
	"time"

	"github.com/tidemark/tidemark/runtime/internal/herd"
	"github.com/tidemark/tidemark/runtime/internal/store"
	"github.com/tidemark/tidemark/runtime/internal/task"
)

func TestHistoryAddsUpSurvivesARestartAndForgets(t *testing.T) {
	var h History
	now := time.Unix(1000, 0)
	placed := func(name string, written int64, lag time.Duration) herd.Placed {
		p := herd.Placed{Unit: store.Unit{Connector: name}, Work: task.Status{Counts: task.Counts{Written: written}, Streams: make([]task.StreamStatus, 1)}}
		p.Work.Streams[0].Position.CaughtUp = now.Add(-lag)
		return p
	}
	record := func(units ...herd.Placed) {
		h.record(now, step, units)
		now = now.Add(step)
	}
	record(placed("a", 50, time.Second), placed("b", 100, 3*time.Second))
	record(placed("a", 75, 2*time.Second), placed("b", 10, 0))
	if got, want := h.Of(""), []Sample{{1000, 30, 3}, {1005, 7, 2}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got, want := h.Of("b"), []Sample{{1000, 20, 3}, {1005, 2, 0}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	for range steps + 5 {
		record(placed("a", 75, 0))
	}
	if len(h.Of("a")) != steps || len(h.samples) != 1 {
		t.Errorf("%d samples are kept, of %d connectors", len(h.Of("a")), len(h.samples))
	}
}
