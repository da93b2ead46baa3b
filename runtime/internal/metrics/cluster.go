package metrics

import (
	"time"

	"github.com/tidemark/tidemark/internal/setup"
	"github.com/tidemark/tidemark/runtime/internal/cluster"
	"github.com/tidemark/tidemark/runtime/internal/store"
)

func (s series) cluster(view cluster.View) {
	const prefix = "kafka_connect_worker_rebalance_"
	s.gauge(prefix+"rebalancing", "1 while this worker knows of no leader.", flag(view.Leader == ""))
	s.counter(prefix+"completed_rebalances_total", "Changes in the list of workers.", view.Rebalances)
	s.gauge(prefix+"epoch", "The number of the present assignment.", float64(view.Epoch))
	s.with("leader_name", view.Leader.URL()).gauge(prefix+"leader_name", "The leader's URL.", 1)
	if !view.Rebalanced.IsZero() {
		s.gauge(prefix+"time_since_last_rebalance_ms", "Time since the list of workers changed.", float64(time.Since(view.Rebalanced).Milliseconds()))
	}
	s.gauge("tidemark_cluster_workers", "Workers in the cluster, or 0 while this one is out of touch.", float64(len(view.Members)))
	s.gauge("tidemark_cluster_leader", "1 on the worker that leads.", flag(view.Leader == view.Self))
}

// unassigned counts the work that no live worker has. Nobody reports its tables, so their series
// vanish rather than rise, and only the leader can speak for it.
func (s series) unassigned(worker *setup.Worker, view cluster.View, stored map[string]store.Connector) {
	for name, c := range stored {
		if !worker.Runs(c.Settings) || c.Target != store.Started {
			continue
		}
		waiting := flag(view.Owner(store.Unit{Connector: name, Task: store.Itself}) == "")
		for task := range c.Tasks {
			waiting += flag(view.Owner(store.Unit{Connector: name, Task: task}) == "")
		}
		s.with("connector", name).gauge("tidemark_cluster_unassigned", "The connector and its tasks, as far as they wait for a worker.", waiting)
	}
}
