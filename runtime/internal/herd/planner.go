package herd

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/base/panics"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/setup"
	"github.com/tidemark/tidemark/runtime/internal/cluster"
	"github.com/tidemark/tidemark/runtime/internal/store"
)

type taskSettings = []map[string]string

var _ outlet.Planner = (*planner)(nil)

// planner runs a connector itself. It is the environment in which the plugin plans the tasks, and
// keeps them in the config store.
type planner struct {
	*setup.Connector
	stores  *store.Stores
	cluster *cluster.Cluster
	unit    *unit

	// mu guards shown, the wait that was last put in the unit's status.
	mu    sync.Mutex
	shown *string
}

func (p *planner) Stored() (settings map[string]string, tasks []map[string]string) {
	stored, _ := p.stores.Configs.Get(p.String("name"))
	return p.unit.order.settings, stored.Tasks
}

// Waiting leaves alone a fault that is being shown, which says more.
func (p *planner) Waiting(what string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var text *string
	if what != "" {
		text = new("the search for tables is waiting for " + p.Redact(what))
	}
	if p.unit.stall.CompareAndSwap(p.shown, text) {
		p.shown = text
	} else {
		p.shown = nil
	}
}

func (p *planner) run(ctx context.Context) error {
	plans := make(chan taskSettings)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return p.keepTasks(ctx, plans) })

	publish := func(own taskSettings) {
		p.unit.stall.Store(nil)
		// Tasks get the raw settings, so that no provider's secret is ever stored.
		tasks := make(taskSettings, len(own))
		for i := range own {
			tasks[i] = maps.Clone(p.unit.order.settings)
			maps.Copy(tasks[i], own[i])
		}
		select {
		case plans <- tasks:
		case <-ctx.Done():
		}
	}
	for attempt := 1; ; attempt++ {
		err := panics.Catch(func() error {
			return p.Plugin.Source.Plan(ctx, p, p.Int("tasks.max"), publish)
		})
		if err == nil || ctx.Err() != nil {
			return group.Wait()
		}
		if !connector.IsRetriable(err) {
			cancel()
			_ = group.Wait()
			return err
		}
		stall := "stalled, and retrying: " + p.Redact(err.Error())
		if p.unit.stall.Swap(&stall) == nil {
			p.Logger().Warn("cannot plan the tasks; retrying", "error", err)
			attempt = 1
		}
		_ = backoff.Sleep(ctx, backoff.Delay(attempt, 250*time.Millisecond, 5*time.Second))
	}
}

// keepTasks stores the latest plan whenever the stored tasks differ from it. Checking again and
// again repairs a write that failed, or that a deposed owner of the connector made.
func (p *planner) keepTasks(ctx context.Context, plans <-chan taskSettings) error {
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
		if limit := p.Int("tasks.max"); len(tasks) > limit && p.Bool("tasks.max.enforce") {
			return fmt.Errorf("the connector planned %d tasks, more than tasks.max=%d", len(tasks), limit)
		}
		stored, _ := p.stores.Configs.Get(p.String("name"))
		if tasks == nil || !p.unit.order.equal(order{settings: stored.Settings, target: stored.Target}) {
			continue
		}
		if err := p.storeTasks(ctx, stored, tasks); err != nil && ctx.Err() == nil && !connector.IsRetriable(err) {
			return fmt.Errorf("cannot store the tasks: %w", err)
		}
	}
}

func (p *planner) storeTasks(ctx context.Context, stored store.Connector, tasks taskSettings) error {
	name := p.String("name")
	if !slices.EqualFunc(stored.Tasks, tasks, maps.Equal) {
		// A table can move to a task on another worker, so the old tasks stop before the new ones exist.
		if len(p.cluster.View().Members) > 1 {
			if len(stored.Tasks) > 0 {
				if err := p.stores.Configs.PutTasks(ctx, name, nil); err != nil {
					return err
				}
			}
			p.stores.AwaitNoTasks(ctx, name)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := p.stores.Configs.PutTasks(ctx, name, tasks); err != nil {
			return err
		}
		stored, _ = p.stores.Configs.Get(name)
	}
	return p.stores.Configs.Fence(ctx, p.Connector, stored)
}
