// Package cluster tests several workers that share one group.
package cluster

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// startWorkers starts so many workers of one cluster at once.
func startWorkers(t *testing.T, settings harness.Settings, count int) []*harness.Worker {
	workers := make([]*harness.Worker, count)
	for i := range workers {
		workers[i] = harness.NewWorker(t, settings)
		workers[i].Launch(t)
	}
	for _, w := range workers {
		w.AwaitReady(t)
	}
	return workers
}

func idOf(w *harness.Worker) string { return w.URL[len("http://"):] }

// placement maps "connector/task" to the worker that runs it. A connector itself is task -1.
type placement map[string]string

// placed returns the running units, as a worker shows them.
func placed(t *testing.T, w *harness.Worker) placement {
	t.Helper()
	var all map[string]struct{ Status harness.Status }
	w.Call(t, 200, "GET", "/connectors?expand=status", nil).Decode(t, &all)
	p := placement{}
	for name, c := range all {
		c.Status.Connector.ID = -1
		for _, u := range append(c.Status.Tasks, c.Status.Connector) {
			if u.State == "RUNNING" {
				p[fmt.Sprintf("%s/%d", name, u.ID)] = u.Worker
			}
		}
	}
	return p
}

// awaitEven waits until all units run on the given workers, with connectors and tasks each spread
// as evenly as they can be.
func awaitEven(t *testing.T, workers []*harness.Worker, units int) (p placement) {
	t.Helper()
	testrig.Eventually(t, fmt.Sprintf("%d units spread over %d workers", units, len(workers)), func() bool {
		p = placed(t, workers[0])
		connectors, tasks := map[string]int{}, map[string]int{}
		for _, w := range workers {
			connectors[idOf(w)], tasks[idOf(w)] = 0, 0
		}
		for unit, worker := range p {
			if unit[len(unit)-2] == '-' {
				connectors[worker]++
			} else {
				tasks[worker]++
			}
		}
		even := func(loads map[string]int) bool {
			counts := slices.Sorted(maps.Values(loads))
			return len(counts) == len(workers) && counts[len(counts)-1]-counts[0] <= 1
		}
		return len(p) == units && even(connectors) && even(tasks)
	})
	return p
}

// moved returns the units that are on another worker in after.
func (before placement) moved(after placement) (units []string) {
	for unit, worker := range before {
		if after[unit] != worker {
			units = append(units, unit)
		}
	}
	return units
}

// createTables makes t0, t1 and so on, each with one row.
func createTables(t *testing.T, db *testrig.Database, count int) {
	for i := range count {
		db.Exec(t, fmt.Sprintf("CREATE TABLE t%d (id INT NOT NULL PRIMARY KEY); INSERT INTO t%d VALUES (1)", i, i))
	}
}

func byID(db *testrig.Database, tasks int) harness.Settings {
	return harness.Connector(db).With("mode", "incrementing", "incrementing.column.name", "id", "tasks.max", fmt.Sprint(tasks))
}
