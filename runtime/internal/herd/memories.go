package herd

import (
	"maps"

	"github.com/tidemark/tidemark/runtime/internal/store"
	"github.com/tidemark/tidemark/runtime/internal/task"
)

// memories holds, by connector, what this worker has seen of its streams. The herd's mutex guards the map.
type memories map[string]*task.Memory

func (m memories) of(connector string) *task.Memory {
	if m[connector] == nil {
		m[connector] = &task.Memory{}
	}
	return m[connector]
}

// forgetDeleted lets a new connector of the same name start from nothing.
func (m memories) forgetDeleted(orders map[store.Unit]order) {
	maps.DeleteFunc(m, func(name string, _ *task.Memory) bool {
		_, exists := orders[store.Unit{Connector: name, Task: store.Itself}]
		return !exists
	})
}

// Written returns how many records each connector has had acknowledged on this worker.
func (h *Herd) Written() map[string]int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	written := make(map[string]int64, len(h.memories))
	for name, memory := range h.memories {
		written[name] = memory.Written()
	}
	return written
}
