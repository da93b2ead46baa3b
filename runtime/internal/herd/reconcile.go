package herd

import (
	"context"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/runtime/internal/store"
	"github.com/tidemark/tidemark/runtime/internal/task"
)

// order is what a unit is to be doing.
type order struct {
	settings map[string]string
	target   store.Target
}

func (o order) equal(other order) bool {
	return o.target == other.target && maps.Equal(o.settings, other.settings)
}

// orders returns every unit that the stored configurations call for.
func (h *Herd) orders() map[store.Unit]order {
	orders := map[store.Unit]order{}
	for name, c := range h.configs.All() {
		if _, ours := h.plugin(c); !ours {
			continue
		}
		orders[store.Unit{Connector: name, Task: store.Itself}] = order{c.Settings, c.Target}
		for i, settings := range c.Tasks {
			orders[store.Unit{Connector: name, Task: i}] = order{settings, c.Target}
		}
	}
	return orders
}

// reconcile takes one step, without waiting, from what runs here towards what should. It publishes
// the statuses, and returns how many units are left. Once ctx has ended, nothing should run.
func (h *Herd) reconcile(ctx context.Context) int {
	orders := h.orders()
	wanted := func(id store.Unit) bool {
		_, ok := orders[id]
		return ok && ctx.Err() == nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()

	// A table can move between tasks, so none starts while another of its connector is stopping.
	stopping := map[string]bool{}
	for id, u := range h.units {
		if u.restart || !wanted(id) || !u.order.equal(orders[id]) {
			u.stop()
		}
		switch {
		case !u.stopping:
		case !u.ended():
			stopping[id.Connector] = stopping[id.Connector] || id.Task != store.Itself
		default:
			delete(h.units, id)
			if _, exists := orders[id]; !exists {
				h.statuses.Put(id, store.Status{})
			} else if !wanted(id) {
				h.statuses.Put(id, store.Status{State: store.Unassigned, Worker: h.ID})
			}
		}
	}
	for id, o := range orders {
		if h.units[id] == nil && wanted(id) && !stopping[id.Connector] {
			h.units[id] = h.start(ctx, id, o)
		}
	}
	for id, u := range h.units {
		if !u.stopping || u.restart {
			status := u.status()
			status.Worker = h.ID
			h.statuses.Put(id, status)
		}
	}
	h.sweepStatuses(orders)
	return len(h.units)
}

// sweepStatuses removes the statuses of units that ceased to exist while no worker ran them.
func (h *Herd) sweepStatuses(orders map[store.Unit]order) {
	for id := range h.statuses.All() {
		if _, exists := orders[id]; exists || h.units[id] != nil {
			continue
		}
		c, stored := h.configs.Get(id.Connector)
		if _, ours := h.plugin(c); ours || !stored {
			h.statuses.Put(id, store.Status{})
		}
	}
}

// restartRequested marks the units here that a request covers.
func (h *Herd) restartRequested(name string, request store.Restart) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for id, u := range h.units {
		if id.Connector == name && covers(request, id, u.status().State) {
			u.restart = true
		}
	}
}

func covers(request store.Restart, id store.Unit, state store.State) bool {
	return (id.Task == store.Itself || request.IncludeTasks) && (!request.OnlyFailed || state == store.Failed)
}

// Placed is a unit that is placed on this worker.
type Placed struct {
	store.Unit
	Class string
	State store.State
	// Work is zero for a connector itself, and for a task that has not run.
	Work task.Status
}

// Placed returns the units that are placed here, in order.
func (h *Herd) Placed() []Placed {
	h.mu.Lock()
	defer h.mu.Unlock()
	placed := make([]Placed, 0, len(h.units))
	for id, u := range h.units {
		plugin, _ := h.Worker.Source(u.order.settings["connector.class"])
		p := Placed{Unit: id, Class: plugin.Class, State: u.status().State}
		if t := u.task.Load(); t != nil {
			p.Work = t.Status()
		}
		placed = append(placed, p)
	}
	slices.SortFunc(placed, func(a, b Placed) int { return a.Compare(b.Unit) })
	return placed
}
