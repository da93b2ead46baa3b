package herd

import (
	"context"
	"maps"
	"time"

	"github.com/tidemark/tidemark/runtime/internal/cluster"
	"github.com/tidemark/tidemark/runtime/internal/store"
	"github.com/tidemark/tidemark/runtime/internal/task"
)

// reconcile takes one step, without waiting, from what runs here towards what should. It publishes
// the statuses, and returns how many units are left. Once ctx has ended, nothing should run.
func (h *Herd) reconcile(ctx context.Context) int {
	orders, view := ordersOf(h.Worker, h.Stores.Configs.All()), h.cluster.View()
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
			if id.Task != store.Itself {
				h.cached[id] = true
				h.ended[id] = u
			}
		} else if u.stopping && id.Task != store.Itself {
			stopping[id.Connector] = true
		}
	}
	// A task may wait long to start again, and its order can change meanwhile.
	for id, u := range h.ended {
		if goesOnHere := wanted(id) && maps.Equal(u.order.settings, orders[id].settings); !goesOnHere {
			u.memory.Outdate(id.Task)
			delete(h.ended, id)
		}
	}
	h.memories.forgetDeleted(orders)
	if ctx.Err() == nil {
		h.removeCaches(orders, view)
	}
	maps.DeleteFunc(h.arriving, func(id store.Unit, _ time.Time) bool { return !wanted(id) || h.units[id] != nil })
	for id, o := range orders {
		if h.units[id] == nil && wanted(id) && !stopping[id.Connector] && h.handedOver(id, view) {
			h.units[id] = h.launcher.start(ctx, id, o, h.memories.of(id.Connector))
			delete(h.ended, id)
		}
	}
	for id, u := range h.units {
		if !u.stopping || u.restart {
			status := u.status()
			status.Worker = view.Self.ID()
			h.Stores.Statuses.Put(id, status)
		}
	}
	h.sweepStatuses(orders, view, wanted)
	return len(h.units)
}

// handedOver reports whether a task's last worker has stopped it and stored its offsets, or has had
// time enough to. Starting sooner would send its last records twice.
func (h *Herd) handedOver(id store.Unit, view cluster.View) bool {
	last := h.Stores.Statuses.Get(id)
	if id.Task == store.Itself || last.Worker == view.Self.ID() || last.State == store.Unassigned || !view.Has(last.Worker) {
		return true
	}
	if h.arriving[id].IsZero() {
		h.arriving[id] = time.Now()
	}
	return time.Since(h.arriving[id]) > h.Worker.StopTime()
}

// sweepStatuses corrects the statuses of units that do not run where they say. Each worker answers for
// its own, and the leader for those of workers that have gone.
func (h *Herd) sweepStatuses(orders map[store.Unit]order, view cluster.View, wanted func(store.Unit) bool) {
	for id, status := range h.Stores.Statuses.All() {
		orphan := view.Leader == view.Self && !view.Has(status.Worker)
		if h.units[id] != nil || wanted(id) || status.Worker != view.Self.ID() && !orphan {
			continue
		}
		if c, stored := h.Stores.Configs.Get(id.Connector); stored && !h.Worker.Runs(c.Settings) {
			continue
		}
		switch _, exists := orders[id]; {
		case !exists:
			h.Stores.Statuses.Put(id, store.Status{})
		case !view.Joined:
			// Written later, this could overwrite the status of the worker that has taken over.
			h.Stores.Statuses.Assume(id, store.Status{State: store.Unassigned, Worker: view.Self.ID(), Trace: "the worker is out of touch with Kafka"})
		default:
			h.Stores.Statuses.Put(id, store.Status{State: store.Unassigned, Worker: status.Worker})
		}
	}
}
