package herd

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/base/logging"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/setup"
	"github.com/tidemark/tidemark/runtime/internal/cluster"
	"github.com/tidemark/tidemark/runtime/internal/store"
	"github.com/tidemark/tidemark/runtime/internal/task"
)

// launcher starts units. It knows nothing of those that are running.
type launcher struct {
	worker  *setup.Worker
	stores  *store.Stores
	cluster *cluster.Cluster
	log     *slog.Logger
	// changed is called when a unit's status may have changed.
	changed           func()
	connectors, tasks Starts
}

// Starts counts how often units were started, and how often one ended in failure.
type Starts struct{ Attempts, Failures atomic.Int64 }

func (l *launcher) start(ctx context.Context, id store.Unit, o order, memory *task.Memory) *unit {
	u := &unit{order: o, memory: memory, done: make(chan struct{})}
	ctx, u.cancel = context.WithCancelCause(ctx)
	keeps := id.Task == store.Itself && l.worker.Needs(o.settings).FollowsLog
	if o.target != store.Started && !keeps {
		close(u.done)
		return u
	}
	plugin, _ := l.worker.Source(o.settings["connector.class"])
	log := l.log.With(logging.NameKey, plugin.Class, "connector", id.Connector)
	starts := &l.connectors
	if id.Task != store.Itself {
		log = log.With("task", id.Task)
		starts = &l.tasks
	}
	go func() {
		defer l.changed()
		defer close(u.done)
		config, problems := l.worker.Connector(o.settings, log)
		if o.target != store.Started {
			keep(ctx, config)
			return
		}
		starts.Attempts.Add(1)
		err := problems.Err()
		if err == nil {
			err = l.run(ctx, id, u, config)
		}
		if err != nil && ctx.Err() == nil {
			starts.Failures.Add(1)
			u.failure = config.Redact(err.Error())
			config.Logger().Error("failed", "error", err)
		}
	}()
	return u
}

func (l *launcher) run(ctx context.Context, id store.Unit, u *unit, config *setup.Connector) error {
	if id.Task == store.Itself {
		var keeping sync.WaitGroup
		defer keeping.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		keeping.Go(func() { keep(ctx, config) })
		p := &planner{Connector: config, stores: l.stores, cluster: l.cluster, unit: u}
		return p.run(ctx)
	}
	confirm := func(ctx context.Context) error { return l.confirm(ctx, id, u.order) }
	t := task.New(config, task.Options{ID: id, Stores: l.stores, Memory: u.memory, Confirm: confirm, Changed: l.changed})
	u.task.Store(t)
	config.Logger().Info("task started")
	defer config.Logger().Info("task stopped")
	return t.Run(ctx)
}

// keep watches over what a connector holds on its server, until ctx ends.
func keep(ctx context.Context, config *setup.Connector) {
	if keeper, ok := config.Plugin.Source.(outlet.Keeper); ok && config.Needs.FollowsLog {
		keeper.Keep(ctx, config)
	}
}

// confirm fails unless a task is still this worker's, with the same order, by all that is stored.
func (l *launcher) confirm(ctx context.Context, id store.Unit, o order) error {
	if err := l.stores.Sync(ctx); err != nil {
		return err
	}
	if view := l.cluster.View(); view.Owner(id) != view.Self || !ordersOf(l.worker, l.stores.Configs.All())[id].equal(o) {
		return connector.Retriable(task.ErrDeposed) // The next reconciliation stops it.
	}
	return nil
}
