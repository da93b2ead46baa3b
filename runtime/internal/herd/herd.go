package herd

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/base/logging"
	"github.com/tidemark/tidemark/internal/base/wake"
	"github.com/tidemark/tidemark/internal/setup"
	"github.com/tidemark/tidemark/runtime/internal/cluster"
	"github.com/tidemark/tidemark/runtime/internal/store"
	"github.com/tidemark/tidemark/runtime/internal/task"
)

// Herd is this worker's share of the connectors and tasks.
type Herd struct {
	Worker *setup.Worker
	// Stores is for the caller to close, once Run has returned.
	Stores *store.Stores

	log      *slog.Logger
	cluster  *cluster.Cluster
	launcher launcher
	// wake asks for a reconciliation.
	wake wake.Signal

	mu    sync.Mutex
	units map[store.Unit]*unit
	// arriving holds since when a task has waited for another worker to hand it over.
	arriving map[store.Unit]time.Time
	// cached holds the tasks that have ended here, and may have left a copy of a ledger.
	cached   map[store.Unit]bool
	memories memories
	// ended holds the tasks that have ended here, while they may go on from what is remembered of them.
	ended map[store.Unit]*unit
}

// Open reads the stores, unless Java workers are using them. url is where the other workers reach this one.
func Open(ctx context.Context, worker *setup.Worker, url string, log *slog.Logger, levels *logging.Levels) (_ *Herd, err error) {
	h := &Herd{Worker: worker, log: log, wake: wake.New(), units: map[store.Unit]*unit{}, arriving: map[store.Unit]time.Time{},
		cached: map[store.Unit]bool{}, memories: memories{}, ended: map[store.Unit]*unit{}}
	h.cluster = cluster.New(worker, url, log, h.wake.Send)
	if worker.Distributed() {
		if err := h.cluster.AwaitSuccession(ctx); err != nil {
			return nil, err
		}
	}
	h.Stores, err = store.Open(ctx, worker, log, store.Events{
		Changed: func() {
			h.cluster.Poke()
			h.wake.Send()
		},
		StatusChanged: h.wake.Send,
		Assigned:      h.cluster.Read,
		Restart:       h.restartRequested,
		Level:         func(name, level string) { levels.Set(name, level) },
	})
	if err != nil {
		return nil, err
	}
	h.recallCaches()
	h.launcher = launcher{worker: worker, stores: h.Stores, cluster: h.cluster, log: log, changed: h.wake.Send}
	return h, nil
}

// Run keeps the units running until ctx ends or Kafka refuses this worker, and returns when they have
// stopped cleanly.
func (h *Herd) Run(ctx context.Context) (err error) {
	// The worker stays a member until its tasks have stored their offsets, or others would start too soon.
	member, leave := context.WithCancel(context.WithoutCancel(ctx))
	writing, stopWriting := context.WithCancel(member)
	ctx, stop := context.WithCancel(ctx)
	var writer, membership sync.WaitGroup
	writer.Go(func() { h.Stores.Statuses.Run(writing) })
	membership.Go(func() {
		defer stop()
		err = h.cluster.Run(member, h.Stores.Statuses, func() []store.Unit {
			return slices.SortedFunc(maps.Keys(ordersOf(h.Worker, h.Stores.Configs.All())), store.Unit.Compare)
		})
	})

	ticker := time.NewTicker(500 * time.Millisecond)
	defer ticker.Stop()
	for done := ctx.Done(); h.reconcile(ctx) > 0 || ctx.Err() == nil; {
		select {
		case <-h.wake:
		case <-ticker.C:
		case <-done:
			done = nil
		}
		// Many changes come at once, and each step looks at every unit.
		time.Sleep(2 * time.Millisecond)
	}

	stopWriting()
	writer.Wait()
	last, cancel := context.WithTimeout(member, 2*time.Second)
	defer cancel()
	if err := h.Stores.Statuses.Flush(last); err != nil {
		h.log.Warn("cannot store the last statuses", "error", err)
	}
	leave()
	membership.Wait()
	return err
}

// Cluster returns what this worker knows of the others.
func (h *Herd) Cluster() cluster.View { return h.cluster.View() }

// Starts returns the counts for "connector" and "task".
func (h *Herd) Starts() map[string]*Starts {
	return map[string]*Starts{"connector": &h.launcher.connectors, "task": &h.launcher.tasks}
}

// Task returns a task that has been started here, or nil.
func (h *Herd) Task(id store.Unit) *task.Task {
	h.mu.Lock()
	defer h.mu.Unlock()
	if u := h.units[id]; u != nil {
		return u.task.Load()
	}
	return nil
}

// RestartTask restarts a task, and waits for it to stop. It returns false if the task is not placed here.
func (h *Herd) RestartTask(ctx context.Context, id store.Unit) bool {
	h.mu.Lock()
	u := h.units[id]
	if u == nil {
		h.mu.Unlock()
		return false
	}
	u.restart = true
	h.mu.Unlock()
	h.wake.Send()
	backoff.Until(ctx, time.Minute, func() bool {
		h.mu.Lock()
		defer h.mu.Unlock()
		return h.units[id] != u
	})
	return true
}

// restartRequested marks the units here that a request covers.
func (h *Herd) restartRequested(name string, request store.Restart) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for id, u := range h.units {
		if id.Connector == name && request.Covers(id, u.status().State) {
			u.restart = true
		}
	}
}

// Placed is a unit that is placed on this worker.
type Placed struct {
	store.Unit
	Class string
	State store.State
	Trace string
	// Work is zero for a connector itself, and for a task that has not run.
	Work task.Status
	// Remembered holds the streams of a task that has none open, as they were last seen here.
	Remembered []task.StreamStatus
}

// Streams returns those that are open or, failing any, those that are remembered.
func (p Placed) Streams() []task.StreamStatus {
	if len(p.Work.Streams) > 0 {
		return p.Work.Streams
	}
	return p.Remembered
}

// Placed returns the units that are placed here, in order.
func (h *Herd) Placed() []Placed {
	h.mu.Lock()
	defer h.mu.Unlock()
	placed := make([]Placed, 0, len(h.units))
	for id, u := range h.units {
		plugin, _ := h.Worker.Source(u.order.settings["connector.class"])
		status := u.status()
		p := Placed{Unit: id, Class: plugin.Class, State: status.State, Trace: status.Trace}
		if t := u.task.Load(); t != nil {
			p.Work = t.Status()
		}
		if id.Task != store.Itself && len(p.Work.Streams) == 0 {
			p.Remembered = u.memory.Streams(id.Task)
		}
		placed = append(placed, p)
	}
	slices.SortFunc(placed, func(a, b Placed) int { return a.Compare(b.Unit) })
	return placed
}
