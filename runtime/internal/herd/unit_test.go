package herd

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/setup"
	"github.com/tidemark/tidemark/runtime/internal/store"
)

func TestWhichUnitsAStoredConnectorCallsFor(t *testing.T) {
	ours, task := map[string]string{"connector.class": "Ours"}, map[string]string{"tables": "a"}
	for name, c := range map[string]struct {
		exactlyOnce string
		stored      store.Connector
		want        map[int]order
	}{
		"a class that the worker lacks": {"disabled", store.Connector{Settings: map[string]string{"connector.class": "Sink"}, Target: store.Started}, map[int]order{}},
		"at least once, no fencing is awaited": {"disabled", store.Connector{Settings: ours, Target: store.Started},
			map[int]order{store.Itself: {ours, store.Started, 0}, 0: {task, store.Started, 0}}},
		"exactly once, before the fencing": {"enabled", store.Connector{Settings: ours, Target: store.Started},
			map[int]order{store.Itself: {ours, store.Started, 0}}},
		"exactly once, after the fencing": {"enabled", store.Connector{Settings: ours, Target: store.Started, Fenced: true},
			map[int]order{store.Itself: {ours, store.Started, 0}, 0: {task, store.Started, 7}}},
		"paused, so nothing would write": {"enabled", store.Connector{Settings: ours, Target: store.Paused},
			map[int]order{store.Itself: {ours, store.Paused, 0}, 0: {task, store.Paused, 7}}},
	} {
		worker, _ := setup.NewWorker(map[string]string{"exactly.once.source.support": c.exactlyOnce}, setup.Plugins{Connectors: []connector.Plugin{{Class: "Ours"}}})
		c.stored.Tasks, c.stored.Generation = []map[string]string{task}, 7
		got := map[int]order{}
		for id, o := range ordersOf(worker, map[string]store.Connector{"c": c.stored}) {
			got[id.Task] = o
		}
		if diff := cmp.Diff(c.want, got, cmp.AllowUnexported(order{})); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
