package herd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/base/panics"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/setup"
	"github.com/tidemark/tidemark/runtime/internal/store"
)

type taskSettings = []map[string]string

// plan runs a connector itself: its plugin plans the tasks, and they are kept in the config store.
func (h *Herd) plan(ctx context.Context, u *unit, config *setup.Connector) error {
	plans := make(chan taskSettings)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return h.keepTasks(ctx, u, config, plans) })

	publish := func(own taskSettings) {
		u.stall.Store(nil)
		// Tasks get the raw settings, so that no provider's secret is ever stored.
		tasks := make(taskSettings, len(own))
		for i := range own {
			tasks[i] = maps.Clone(u.order.settings)
			maps.Copy(tasks[i], own[i])
		}
		select {
		case plans <- tasks:
		case <-ctx.Done():
		}
	}
	for attempt := 1; ; attempt++ {
		err := panics.Catch(func() error {
			return config.Plugin.Source.Plan(ctx, &planner{Connector: config, herd: h, unit: u}, config.Int("tasks.max"), publish)
		})
		if err == nil || ctx.Err() != nil {
			return group.Wait()
		}
		if !connector.IsRetriable(err) {
			cancel()
			_ = group.Wait()
			return err
		}
		stall := "stalled, and retrying: " + config.Redact(err.Error())
		if u.stall.Swap(&stall) == nil {
			config.Logger().Warn("cannot plan the tasks; retrying", "error", err)
			attempt = 1
		}
		_ = backoff.Sleep(ctx, backoff.Delay(attempt, 250*time.Millisecond, 5*time.Second))
	}
}

// keepTasks stores the latest plan whenever the stored tasks differ from it. Checking again and
// again repairs a write that failed, or that a deposed owner of the connector made.
func (h *Herd) keepTasks(ctx context.Context, u *unit, config *setup.Connector, plans <-chan taskSettings) error {
	name := config.String("name")
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var tasks taskSettings
	for {
		select {
		case <-ctx.Done():
			return nil
		case tasks = <-plans:
		case <-ticker.C:
		}
		if limit := config.Int("tasks.max"); len(tasks) > limit && config.Bool("tasks.max.enforce") {
			return fmt.Errorf("the connector planned %d tasks, more than tasks.max=%d", len(tasks), limit)
		}
		stored, _ := h.configs.Get(name)
		if tasks == nil || !u.order.equal(order{settings: stored.Settings, target: stored.Target}) {
			continue
		}
		if err := h.storeTasks(ctx, config, stored, tasks); err != nil && ctx.Err() == nil && !connector.IsRetriable(err) {
			return fmt.Errorf("cannot store the tasks: %w", err)
		}
	}
}

func (h *Herd) storeTasks(ctx context.Context, config *setup.Connector, stored store.Connector, tasks taskSettings) error {
	name := config.String("name")
	if !slices.EqualFunc(stored.Tasks, tasks, maps.Equal) {
		// A table can move to a task on another worker, so the old tasks stop before the new ones exist.
		if len(h.cluster.View().Members) > 1 {
			if len(stored.Tasks) > 0 {
				if err := h.configs.PutTasks(ctx, name, nil); err != nil {
					return err
				}
			}
			h.awaitNoTasks(ctx, name)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := h.configs.PutTasks(ctx, name, tasks); err != nil {
			return err
		}
		stored, _ = h.configs.Get(name)
	}
	if !h.Worker.ExactlyOnce() || stored.Fenced {
		return nil
	}
	return h.fence(ctx, config, stored)
}

// fence ends the producers of a connector's earlier tasks, wherever they may still be, and records
// that. A lone task that follows a lone task fences it by starting.
func (h *Herd) fence(ctx context.Context, config *setup.Connector, stored store.Connector) error {
	if stored.Producers != 1 || len(stored.Tasks) != 1 {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(8)
		for task := range stored.Producers {
			group.Go(func() error { return kafka.Fence(ctx, config.TaskProducer(task)) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	name := config.String("name")
	if err := h.configs.Sync(ctx); err != nil {
		return err
	}
	if now, _ := h.configs.Get(name); now.Generation != stored.Generation {
		return connector.Retriable(errors.New("the connector's tasks changed while they were being fenced"))
	}
	return h.configs.PutFenced(ctx, name, len(stored.Tasks))
}
