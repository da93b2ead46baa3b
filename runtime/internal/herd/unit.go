package herd

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/base/logging"
	"github.com/tidemark/tidemark/internal/setup"
	"github.com/tidemark/tidemark/runtime/internal/store"
	"github.com/tidemark/tidemark/runtime/internal/task"
)

// unit is a connector or task that is placed on this worker. A paused or failed one stays, idle,
// until its order changes or it is restarted.
type unit struct {
	order  order
	cancel context.CancelCauseFunc
	done   chan struct{}
	// failure is written before done is closed.
	failure string
	task    atomic.Pointer[task.Task]
	// stall is the passing fault that keeps a connector from planning its tasks.
	stall atomic.Pointer[string]

	// These are guarded by the herd's mutex.
	stopping, restart bool
}

func (h *Herd) start(ctx context.Context, id store.Unit, o order) *unit {
	u := &unit{order: o, done: make(chan struct{})}
	ctx, u.cancel = context.WithCancelCause(ctx)
	if o.target != store.Started {
		close(u.done)
		return u
	}
	plugin, _ := h.Worker.Source(o.settings["connector.class"])
	log := h.log.With(logging.NameKey, plugin.Class, "connector", id.Connector)
	if id.Task != store.Itself {
		log = log.With("task", id.Task)
	}
	go func() {
		defer h.poke()
		defer close(u.done)
		h.count(id, Starts{Attempts: 1})
		config, problems := h.Worker.Connector(o.settings, log)
		err := problems.Err()
		if err == nil {
			err = h.run(ctx, id, u, config)
		}
		if err != nil && ctx.Err() == nil {
			h.count(id, Starts{Failures: 1})
			u.failure = config.Redact(err.Error())
			config.Logger().Error("failed", "error", err)
		}
	}()
	return u
}

func (h *Herd) run(ctx context.Context, id store.Unit, u *unit, config *setup.Connector) error {
	if id.Task == store.Itself {
		return h.plan(ctx, u, config)
	}
	t := task.New(config, task.Options{
		ID:      id.Task,
		Stores:  func(ctx context.Context) (task.Stores, func(), error) { return h.storesFor(ctx, config) },
		Confirm: func(ctx context.Context) error { return h.confirm(ctx, id, u.order) },
		Changed: h.poke,
		Claim:   func(topic string) { h.statuses.AddTopic(id, topic) },
		Writers: func(ctx context.Context, topic string) (map[string]map[string]string, error) {
			return h.writers(ctx, id.Connector, topic)
		},
		Wrote: func(topic string) {
			if h.Worker.Bool("topic.tracking.enable") {
				h.statuses.AddTopic(id, topic)
			}
		},
	})
	u.task.Store(t)
	config.Logger().Info("task started")
	defer config.Logger().Info("task stopped")
	return t.Run(ctx)
}

// confirm fails unless a task is still this worker's, with the same order, by all that is stored.
func (h *Herd) confirm(ctx context.Context, id store.Unit, o order) error {
	if err := errors.Join(h.configs.Sync(ctx), h.statuses.Sync(ctx)); err != nil {
		return err
	}
	if view := h.cluster.View(); view.Owner(id) != view.Self || !h.orders()[id].equal(o) {
		return connector.Retriable(task.ErrDeposed) // The next reconciliation stops it.
	}
	return nil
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
		seen := t.Status()
		if status.Trace = seen.Stall; seen.Failure != "" {
			return store.Status{State: store.Failed, Trace: seen.Failure}
		}
	} else if stall := u.stall.Load(); stall != nil {
		status.Trace = *stall
	}
	return status
}
