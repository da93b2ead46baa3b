package herd

import (
	"context"
	"maps"
	"sync/atomic"

	"github.com/tidemark/tidemark/internal/setup"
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
func ordersOf(worker *setup.Worker, stored map[string]store.Connector) map[store.Unit]order {
	orders := map[store.Unit]order{}
	for name, c := range stored {
		if !worker.Runs(c.Settings) {
			continue
		}
		o := order{settings: c.Settings, target: c.Target}
		orders[store.Unit{Connector: name, Task: store.Itself}] = o
		if worker.ExactlyOnce() {
			if !c.Fenced && c.Target == store.Started {
				continue // The tasks of the last plan may still be writing.
			}
			o.generation = c.Generation
		}
		for i, settings := range c.Tasks {
			o.settings = settings
			orders[store.Unit{Connector: name, Task: i}] = o
		}
	}
	return orders
}

// unit is a connector or task that is placed on this worker. A paused or failed one stays, idle,
// until its order changes or it is restarted.
type unit struct {
	order  order
	cancel context.CancelCauseFunc
	done   chan struct{}
	// failure is written before done is closed.
	failure string
	task    atomic.Pointer[task.Task]
	memory  *task.Memory
	// stall is the passing fault that keeps a connector from planning its tasks.
	stall atomic.Pointer[string]

	// These are guarded by the herd's mutex.
	stopping, restart bool
}

func (u *unit) stop(cause error) {
	u.stopping = true
	u.cancel(cause)
}

func (u *unit) ended() bool {
	select {
	case <-u.done:
		return true
	default:
		return false
	}
}

func (u *unit) status() store.Status {
	switch {
	case u.restart:
		return store.Status{State: store.Restarting}
	case u.order.target == store.Paused:
		return store.Status{State: store.IsPaused}
	case u.order.target == store.Stopped:
		return store.Status{State: store.IsStopped}
	case u.ended() && u.failure != "":
		return store.Status{State: store.Failed, Trace: u.failure}
	}
	status := store.Status{State: store.Running}
	if t := u.task.Load(); t != nil {
		failure, stall := t.Trouble()
		if status.Trace = stall; failure != "" {
			return store.Status{State: store.Failed, Trace: failure}
		}
	} else if stall := u.stall.Load(); stall != nil {
		status.Trace = *stall
	}
	return status
}
