package herd

import (
	"os"

	"github.com/tidemark/tidemark/runtime/internal/cluster"
	"github.com/tidemark/tidemark/runtime/internal/store"
)

// recallCaches notes the copies of ledgers that stopped connectors had left here before this worker started.
func (h *Herd) recallCaches() {
	for name, c := range h.Stores.Configs.All() {
		if c.Target != store.Stopped {
			continue
		}
		for _, task := range h.Worker.CachedTasks(name) {
			h.cached[store.Unit{Connector: name, Task: task}] = true
		}
	}
}

// removeCaches removes the copies of ledgers that tasks have left behind, once it is clear that they will not run
// here next. A stopped connector would otherwise read its whole ledger again as it resumes.
func (h *Herd) removeCaches(orders map[store.Unit]order, view cluster.View) {
	for id := range h.cached {
		_, exists := orders[store.Unit{Connector: id.Connector, Task: store.Itself}]
		_, hasTasks := orders[store.Unit{Connector: id.Connector, Task: 0}]
		_, planned := orders[id]
		owner := view.Owner(id)
		switch {
		case h.units[id] != nil:
			delete(h.cached, id)
		case !exists, hasTasks && !planned, owner != "" && owner != view.Self:
			_ = os.RemoveAll(h.Worker.CacheFolder(id.Connector, id.Task)) // Most tasks have none.
			delete(h.cached, id)
		}
	}
}
