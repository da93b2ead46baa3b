package ui

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tidemark/tidemark/runtime/internal/herd"
	"github.com/tidemark/tidemark/runtime/internal/store"
	"github.com/tidemark/tidemark/runtime/internal/task"
)

func reading(connector string, reach task.Reach) herd.Placed {
	return herd.Placed{Unit: store.Unit{Connector: connector}, Work: task.Status{Streams: []task.StreamStatus{{Trail: task.Trail{Reach: reach}}}}}
}

func TestHistoryAddsUpAndForgets(t *testing.T) {
	var h History
	now := time.Unix(1000, 0)
	behind := func(name string, lag time.Duration) herd.Placed {
		return reading(name, task.Reach{CaughtUp: now.Add(-lag)})
	}
	record := func(written map[string]int64, units ...herd.Placed) {
		h.record(now, step, units, written)
		now = now.Add(step)
	}
	record(map[string]int64{"a": 50, "b": 100}, behind("a", time.Second), behind("b", 3*time.Second))
	record(map[string]int64{"a": 75, "b": 10}, behind("a", 2*time.Second), behind("b", 0))
	if diff := cmp.Diff([]Sample{{1000, 30, new(float32(3))}, {1005, 7, new(float32(2))}}, h.Of("")); diff != "" {
		t.Errorf("all connectors (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff([]Sample{{1000, 20, new(float32(3))}, {1005, 2, new(float32(0))}}, h.Of("b")); diff != "" {
		t.Errorf("one connector (-want +got):\n%s", diff)
	}
	for range steps + 5 {
		record(map[string]int64{"a": 75}, behind("a", 0))
	}
	if len(h.Of("a")) != steps || len(h.samples) != 1 {
		t.Errorf("%d samples are kept, of %d connectors", len(h.Of("a")), len(h.samples))
	}
}

func TestTheGreatestLagCountsTablesThatAreNotBeingRead(t *testing.T) {
	now := time.Unix(1000, 0)
	before := now.Add(-time.Minute)
	missing := reading("c", task.Reach{Opened: before})
	missing.Work.Streams[0].Missing = true
	for name, c := range map[string]struct {
		placed herd.Placed
		want   *float32
	}{
		"paused":          {herd.Placed{State: store.IsPaused, Remembered: reading("c", task.Reach{CaughtUp: before}).Work.Streams}, new(float32(60))},
		"never caught up": {reading("c", task.Reach{Opened: before}), new(float32(60))},
		"never there":     {missing, nil},
		"stopped":         {herd.Placed{State: store.IsStopped}, nil},
	} {
		var h History
		h.record(now, step, []herd.Placed{c.placed}, nil)
		if diff := cmp.Diff(c.want, h.Of("")[0].LagSeconds); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
