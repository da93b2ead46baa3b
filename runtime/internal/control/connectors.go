package control

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/setup"
	"github.com/tidemark/tidemark/runtime/internal/cluster"
	"github.com/tidemark/tidemark/runtime/internal/store"
)

// Connectors changes the stored connectors. It is safe for concurrent use.
type Connectors struct {
	worker *setup.Worker
	stores *store.Stores
	view   func() cluster.View
	log    *slog.Logger
	// writing makes the check and the write of a change of configuration one step.
	writing *semaphore.Weighted
}

// NewConnectors takes, as view, what the worker knows of its cluster.
func NewConnectors(worker *setup.Worker, stores *store.Stores, view func() cluster.View, log *slog.Logger) *Connectors {
	return &Connectors{worker: worker, stores: stores, view: view, log: log, writing: semaphore.NewWeighted(1)}
}

// Get returns a connector that must exist.
func (c *Connectors) Get(name string) (store.Connector, error) {
	stored, ok := c.stores.Configs.Get(name)
	if !ok {
		return stored, NotFound("connector %s", name)
	}
	return stored, nil
}

// change runs one change of configuration on the latest stored state. Only the leader makes changes,
// and one at a time, so what write has checked still holds when it writes.
func (c *Connectors) change(ctx context.Context, write func() error) error {
	if err := c.writing.Acquire(ctx, 1); err != nil {
		return fmt.Errorf("waiting for an earlier change to be stored: %w", err)
	}
	defer c.writing.Release(1)
	if err := c.stores.Configs.Sync(ctx); err != nil {
		return err
	}
	if view := c.view(); view.Leader != view.Self {
		return ErrElsewhere
	}
	return write()
}

// changeExisting is change for a connector that must exist, and be one that we can run.
func (c *Connectors) changeExisting(ctx context.Context, name string, write func(store.Connector) error) error {
	return c.change(ctx, func() error {
		found, err := c.Get(name)
		if err != nil {
			return err
		}
		if !c.worker.Runs(found.Settings) {
			return Invalid("connector %s is of a class that Tidemark cannot run, so it is left as it is; it can only be replaced or deleted", name)
		}
		return write(found)
	})
}

// check validates a connector, which may take as long as its database does, and returns its
// settings as they are to be stored.
func (c *Connectors) check(ctx context.Context, name string, settings map[string]string) (map[string]string, error) {
	if given, ok := settings["name"]; ok && strings.TrimSpace(given) != name {
		return nil, Invalid("the connector is named %q, but %q in its configuration", name, given)
	}
	settings = named(name, settings)
	if class := strings.TrimSpace(settings["connector.class"]); class != "" && !c.worker.Runs(settings) {
		return nil, Invalid("connector.class: %s", c.worker.UnknownSource(class))
	}
	problems := c.worker.Validate(ctx, settings)
	if problems.Err() != nil {
		return nil, reject(problems)
	}
	for _, p := range problems {
		c.log.Warn(p.String(), "connector", name)
	}
	return settings, nil
}

// named returns a copy of settings that holds the connector's name.
func named(name string, settings map[string]string) map[string]string {
	with := map[string]string{}
	maps.Copy(with, settings)
	with["name"] = name
	return with
}

// reject lists the warnings after the errors, since a misspelt key is often the cause of an error beside it.
func reject(problems config.Problems) error {
	count, warnings := 0, ""
	for _, p := range problems {
		if p.Warning {
			warnings += "\nwarning: " + p.String()
		} else {
			count++
		}
	}
	return Invalid("the connector's configuration has %d error(s):\n%v%s", count, problems.Err(), warnings)
}

// Put validates and stores a connector. An existing one is replaced if replace is set, and refused
// otherwise. As in Java, the result has the tasks from before the change: the new ones are planned later.
func (c *Connectors) Put(ctx context.Context, submitted config.Connector, replace bool) (result store.Connector, created bool, err error) {
	if submitted.Settings, err = c.check(ctx, submitted.Name, submitted.Settings); err != nil {
		return result, false, err
	}
	result, _ = c.stores.Configs.Get(submitted.Name)
	former := result
	result.Settings = submitted.Settings
	err = c.change(ctx, func() (err error) {
		created, err = c.put(ctx, submitted, replace)
		return err
	})
	if err == nil && created {
		c.awaitStatus(ctx, submitted.Name)
	}
	if err == nil && c.worker.Needs(former.Settings).Holds != c.worker.Needs(result.Settings).Holds {
		c.release(ctx, submitted.Name, former)
	}
	return result, created, err
}

// put stores a checked connector. Its initial state applies only if it is new.
func (c *Connectors) put(ctx context.Context, checked config.Connector, replace bool) (created bool, err error) {
	_, exists := c.stores.Configs.Get(checked.Name)
	if exists && !replace {
		return false, Refuse(http.StatusConflict, "connector %s already exists", checked.Name)
	}
	var target store.Target
	if !exists {
		target = store.Target(strings.Replace(checked.InitialState, "RUNNING", string(store.Started), 1))
	}
	return !exists, c.stores.Configs.Put(ctx, checked.Name, checked.Settings, target)
}

// awaitStatus waits a moment for a new connector's status, which scripts ask for next.
func (c *Connectors) awaitStatus(ctx context.Context, name string) {
	backoff.Until(ctx, time.Second, func() bool {
		return c.stores.Statuses.Get(store.Unit{Connector: name, Task: store.Itself}).State != ""
	})
}

// Delete removes a connector, waits for its tasks to stop, and releases what it held on its server. Its offsets stay,
// and so does its ledger unless withLedger is set. left describes what could not be released.
func (c *Connectors) Delete(ctx context.Context, name string, withLedger bool) (left string, err error) {
	var stored store.Connector
	err = c.change(ctx, func() (err error) {
		if stored, err = c.Get(name); err != nil {
			return err
		}
		if withLedger {
			if err := c.checkLedgerMayGo(name, stored); err != nil {
				return err
			}
		}
		return c.stores.Configs.Delete(ctx, name)
	})
	if err != nil {
		return "", err
	}
	if withLedger {
		ctx = context.WithoutCancel(ctx) // No later request could name the connector.
	}
	stopped := c.stores.AwaitNoTasks(ctx, name)
	c.stores.Statuses.ResetTopics(name)
	left = c.release(ctx, name, stored)
	if withLedger {
		err = c.deleteLedger(ctx, stored, stopped)
	}
	if err != nil && left != "" {
		err = fmt.Errorf("%w; also, %s", err, left)
	}
	return left, err
}

// release gives up what a connector held on its server, and logs and describes what is left. Nothing else would
// give it up, so it goes on if the client stops waiting.
func (c *Connectors) release(ctx context.Context, name string, former store.Connector) (left string) {
	if !c.worker.Needs(former.Settings).FollowsLog {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	config, _ := c.worker.Connector(former.Settings, c.log.With("connector", name)) // Its source judges what it needs.
	if keeper, ok := config.Plugin.Source.(outlet.Keeper); ok {
		if err := keeper.Release(ctx, config); err != nil {
			config.Logger().Error("the connector has left something on its database server", "error", err)
			return config.Redact(err.Error())
		}
	}
	return ""
}

// SetTarget pauses, resumes or stops a connector.
func (c *Connectors) SetTarget(ctx context.Context, name string, target store.Target) error {
	return c.changeExisting(ctx, name, func(found store.Connector) error {
		if found.Target == target {
			return nil
		}
		return c.stores.Configs.SetTarget(ctx, name, target)
	})
}

// Restart has every worker restart those units of a connector that the request covers.
func (c *Connectors) Restart(ctx context.Context, name string, request store.Restart) error {
	return c.changeExisting(ctx, name, func(store.Connector) error { return c.stores.Configs.RequestRestart(ctx, name, request) })
}

// CheckClasses fails if a stored connector cannot run here, and so would come to a standstill unnoticed,
// unless the user has accepted that.
func (c *Connectors) CheckClasses() error {
	var others []string
	for name, stored := range c.stores.Configs.All() {
		if !c.worker.Runs(stored.Settings) {
			others = append(others, name+" ("+stored.Settings["connector.class"]+")")
		}
	}
	if len(others) == 0 {
		return nil
	}
	slices.Sort(others)
	if c.worker.String(setup.UnknownKey) == "ignore" {
		c.log.Warn("these connectors do not run here, and their records are left as they are", "connectors", strings.Join(others, ", "))
		return nil
	}
	return fmt.Errorf("topic %s holds connectors that Tidemark cannot run: %s; move the JDBC sources to a cluster of their own with tidemark migrate, "+
		"or start with --force (%s=ignore) to leave these stored and not running", c.worker.Topic("config").Name, strings.Join(others, ", "), setup.UnknownKey)
}

// Changed validates and returns the connectors that differ from what is stored. The others need no
// check, so a worker can restart while their database is away.
func (c *Connectors) Changed(ctx context.Context, connectors []config.Connector) (changed []config.Connector, err error) {
	seen := map[string]bool{}
	for _, given := range connectors {
		if seen[given.Name] {
			return nil, fmt.Errorf("two connectors are named %s", given.Name)
		}
		seen[given.Name] = true
		settings := named(given.Name, given.Settings)
		if stored, _ := c.stores.Configs.Get(given.Name); maps.Equal(stored.Settings, settings) {
			continue
		}
		if given.Settings, err = c.check(ctx, given.Name, settings); err != nil {
			return nil, fmt.Errorf("connector %s: %w", given.Name, err)
		}
		changed = append(changed, given)
	}
	return changed, nil
}

// Admit waits until the worker has joined its cluster, and stores the connectors that Changed
// returned. Creating or replacing depends on no earlier state, so any worker may.
func (c *Connectors) Admit(ctx context.Context, changed []config.Connector) error {
	for !c.view().Joined || c.view().Leader == "" {
		if err := backoff.Sleep(ctx, 5*time.Millisecond); err != nil {
			return err
		}
	}
	for _, checked := range changed {
		if _, err := c.put(ctx, checked, true); err != nil {
			return fmt.Errorf("connector %s: %w", checked.Name, err)
		}
		c.awaitStatus(ctx, checked.Name)
	}
	return nil
}
