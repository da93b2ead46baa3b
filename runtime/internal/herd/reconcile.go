package herd

import (
	"context"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/tidemark/tidemark/runtime/internal/cluster"
	"github.com/tidemark/tidemark/runtime/internal/store"
	"github.com/tidemark/tidemark/runtime/internal/task"
)

// order is what a unit is to be doing.
type order struct {
	settings map[string]string
	target   store.Target
	// generation is set for a task that writes in transactions, which a new plan's fencing would break.
	generation int64
}

func (o order) equal(other order) bool {
	return o.target == other.target && o.generation == other.generation && maps.Equal(o.settings, other.settings)
}

// orders returns every unit that the stored configurations call for.
func (h *Herd) orders() map[store.Unit]order {
	orders := map[store.Unit]order{}
	for name, c := range h.configs.All() {
		if !h.ours(c) {
			continue
		}
		orders[store.Unit{Connector: name, Task: store.Itself}] = order{settings: c.Settings, target: c.Target}
		for i, settings := range c.Tasks {
			o := order{settings: settings, target: c.Target}
			if h.Worker.ExactlyOnce() {
				if o.generation = c.Generation; !c.Fenced && c.Target == store.Started {
					break // The tasks of the last plan may still be writing.
				}
			}
			orders[store.Unit{Connector: name, Task: i}] = o
		}
	}
	return orders
}

func (h *Herd) allUnits() []store.Unit {
	return slices.SortedFunc(maps.Keys(h.orders()), store.Unit.Compare)
}

// reconcile takes one step, without waiting, from what runs here towards what should. It publishes
// the statuses, and returns how many units are left. Once ctx has ended, nothing should run.
func (h *Herd) reconcile(ctx context.Context) int {
	orders, view := h.orders(), h.cluster.View()
	wanted := func(id store.Unit) bool {
		_, ok := orders[id]
		return ok && view.Owner(id) == view.Self && ctx.Err() == nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()

	// A table can move between tasks, so none starts while another of its connector is stopping.
	stopping := map[string]bool{}
	for id, u := range h.units {
		if !view.Joined {
			u.stop(task.ErrDeposed)
		} else if u.restart || !wanted(id) || !u.order.equal(orders[id]) {
			u.stop(nil)
		}
		if u.stopping && u.ended() {
			delete(h.units, id)
			if id.Task != store.Itself && !wanted(id) && ctx.Err() == nil {
				_ = os.RemoveAll(h.Worker.CacheFolder(id.Connector, id.Task)) // Most tasks have none.
			}
		} else if u.stopping && id.Task != store.Itself {
			stopping[id.Connector] = true
		}
	}
	maps.DeleteFunc(h.arriving, func(id store.Unit, _ time.Time) bool { return !wanted(id) || h.units[id] != nil })
	for id, o := range orders {
		if h.units[id] == nil && wanted(id) && !stopping[id.Connector] && h.handedOver(id, view) {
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
	h.sweepStatuses(orders, view, wanted)
	return len(h.units)
}

// handedOver reports whether a task's last worker has stopped it and stored its offsets, or has had
// time enough to. Starting sooner would send its last records twice.
func (h *Herd) handedOver(id store.Unit, view cluster.View) bool {
	last := h.statuses.Get(id)
	if id.Task == store.Itself || last.Worker == h.ID || last.State == store.Unassigned || !view.Has(last.Worker) {
		return true
	}
	if h.arriving[id].IsZero() {
		h.arriving[id] = time.Now()
	}
	return time.Since(h.arriving[id]) > h.stopTime()
}

// stopTime is the longest that a task takes to stop.
func (h *Herd) stopTime() time.Duration {
	return h.Worker.Millis("task.shutdown.graceful.timeout.ms") + h.Worker.Millis("offset.flush.timeout.ms") + 5*time.Second
}

// sweepStatuses corrects the statuses of units that do not run where they say. Each worker answers for
// its own, and the leader for those of workers that have gone.
func (h *Herd) sweepStatuses(orders map[store.Unit]order, view cluster.View, wanted func(store.Unit) bool) {
	for id, status := range h.statuses.All() {
		orphan := view.Leader == view.Self && !view.Has(status.Worker)
		if h.units[id] != nil || wanted(id) || status.Worker != h.ID && !orphan {
			continue
		}
		if c, stored := h.configs.Get(id.Connector); stored && !h.ours(c) {
			continue
		}
		switch _, exists := orders[id]; {
		case !exists:
			h.statuses.Put(id, store.Status{})
		case !view.Joined:
			// Written later, this could overwrite the status of the worker that has taken over.
			h.statuses.Assume(id, store.Status{State: store.Unassigned, Worker: h.ID, Trace: "the worker is out of touch with Kafka"})
		default:
			h.statuses.Put(id, store.Status{State: store.Unassigned, Worker: status.Worker})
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
