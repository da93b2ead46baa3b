package herd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/runtime/internal/store"
)

// The kinds of refusal. Errors wrap them.
var (
	ErrNotFound = errors.New("not found")
	ErrExists   = errors.New("already exists")
	// ErrElsewhere means that nothing was done, because it is for another worker to do.
	ErrElsewhere = errors.New("the cluster is rebalancing, or out of touch with Kafka; try again")
	ErrInvalid   = errors.New("invalid")
)

// refusal is an error of one of those kinds, with a message of its own.
type refusal struct {
	kind    error
	message string
}

func (r refusal) Error() string { return r.message }
func (r refusal) Unwrap() error { return r.kind }

// Invalid returns an error that wraps ErrInvalid.
func Invalid(format string, args ...any) error {
	return refusal{ErrInvalid, fmt.Sprintf(format, args...)}
}

// Connectors returns every stored connector, by name.
func (h *Herd) Connectors() map[string]store.Connector { return h.configs.All() }

// Connector returns one.
func (h *Herd) Connector(name string) (store.Connector, error) {
	c, ok := h.configs.Get(name)
	if !ok {
		return c, fmt.Errorf("connector %s %w", name, ErrNotFound)
	}
	return c, nil
}

// Statuses returns the store of statuses.
func (h *Herd) Statuses() *store.Statuses { return h.statuses }

// Check validates a connector, which may take as long as its database does, and returns its
// settings as they are to be stored.
func (h *Herd) Check(ctx context.Context, name string, settings map[string]string) (map[string]string, error) {
	if given, ok := settings["name"]; ok && strings.TrimSpace(given) != name {
		return nil, Invalid("the connector is named %q, but %q in its configuration", name, given)
	}
	settings = maps.Clone(settings)
	settings["name"] = name
	if class := strings.TrimSpace(settings["connector.class"]); class != "" {
		if _, known := h.Worker.Source(class); !known {
			return nil, Invalid("connector.class: %s", h.Worker.UnknownSource(class))
		}
	}
	problems := h.Worker.Validate(ctx, settings)
	if err := problems.Err(); err != nil {
		count := len(slices.DeleteFunc(slices.Clone(problems), func(p config.Problem) bool { return p.Warning }))
		return nil, Invalid("the connector's configuration has %d error(s):\n%v%s", count, err, hints(problems))
	}
	for _, p := range problems {
		h.log.Warn(p.String(), "connector", name)
	}
	return settings, nil
}

// hints lists the warnings, since a misspelt key is often the cause of an error beside it.
func hints(problems config.Problems) (text string) {
	for _, p := range problems {
		if p.Warning {
			text += "\nwarning: " + p.String()
		}
	}
	return text
}

// change runs one change of configuration on the latest stored state. Only the leader makes changes,
// and one at a time, so what write has checked still holds when it writes.
func (h *Herd) change(ctx context.Context, write func() error) error {
	select {
	case h.writing <- struct{}{}:
		defer func() { <-h.writing }()
	case <-ctx.Done():
		return fmt.Errorf("waiting for an earlier change to be stored: %w", ctx.Err())
	}
	if err := h.configs.Sync(ctx); err != nil {
		return err
	}
	if view := h.cluster.View(); view.Leader != view.Self {
		return ErrElsewhere
	}
	return write()
}

// changeExisting is change for a connector that must exist, and be one that we can run.
func (h *Herd) changeExisting(ctx context.Context, name string, write func(store.Connector) error) error {
	return h.change(ctx, func() error {
		c, err := h.Connector(name)
		if err != nil {
			return err
		}
		if !h.ours(c) {
			return Invalid("connector %s is of a class that Tidemark cannot run, so it is left as it is; it can only be replaced or deleted", name)
		}
		return write(c)
	})
}

// Put stores settings that Check returned. initialState applies to a new connector. An existing one
// is replaced if replace is set, and refused otherwise.
func (h *Herd) Put(ctx context.Context, settings map[string]string, initialState string, replace bool) (created bool, err error) {
	name := settings["name"]
	err = h.change(ctx, func() error {
		target := targetOf(initialState)
		if _, exists := h.configs.Get(name); exists && !replace {
			return fmt.Errorf("connector %s %w", name, ErrExists)
		} else if created = !exists; exists {
			target = ""
		}
		return h.configs.Put(ctx, name, settings, target)
	})
	if err == nil && created {
		h.awaitStatus(ctx, name)
	}
	return created, err
}

func targetOf(initialState string) store.Target {
	return store.Target(strings.Replace(initialState, "RUNNING", string(store.Started), 1))
}

// awaitStatus waits a moment for a new connector's status, which scripts ask for next.
func (h *Herd) awaitStatus(ctx context.Context, name string) {
	h.await(ctx, time.Second, func() bool {
		return h.statuses.Get(store.Unit{Connector: name, Task: store.Itself}).State != ""
	})
}

// await waits until done holds, and reports whether it did within the time.
func (h *Herd) await(ctx context.Context, limit time.Duration, done func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for !done() {
		if backoff.Sleep(ctx, 5*time.Millisecond) != nil {
			return false
		}
	}
	return true
}

// awaitNoTasks waits until no task of a connector has a status, and so all have stored their offsets.
func (h *Herd) awaitNoTasks(ctx context.Context, name string) bool {
	return h.await(ctx, h.stopTime(), func() bool {
		for id := range h.statuses.All() {
			if id.Connector == name && id.Task != store.Itself {
				return false
			}
		}
		return true
	})
}

// Delete removes a connector, and waits for its tasks to stop. Its offsets stay.
func (h *Herd) Delete(ctx context.Context, name string) error {
	err := h.change(ctx, func() error {
		if _, err := h.Connector(name); err != nil {
			return err
		}
		return h.configs.Delete(ctx, name)
	})
	if err == nil {
		h.awaitNoTasks(ctx, name)
		h.statuses.ResetTopics(name)
	}
	return err
}

// SetTarget pauses, resumes or stops a connector.
func (h *Herd) SetTarget(ctx context.Context, name string, target store.Target) error {
	return h.changeExisting(ctx, name, func(c store.Connector) error {
		if c.Target == target {
			return nil
		}
		return h.configs.SetTarget(ctx, name, target)
	})
}

// Restart restarts the units of a connector that the request covers, and returns them.
func (h *Herd) Restart(ctx context.Context, name string, request store.Restart) (covered []store.Unit, err error) {
	err = h.changeExisting(ctx, name, func(store.Connector) error {
		for id, status := range h.statuses.All() {
			if id.Connector == name && covers(request, id, status.State) {
				covered = append(covered, id)
			}
		}
		return h.configs.RequestRestart(ctx, name, request)
	})
	return covered, err
}

// RestartTask restarts a task that is placed here, and waits for it to stop.
func (h *Herd) RestartTask(ctx context.Context, id store.Unit) error {
	h.mu.Lock()
	u := h.units[id]
	if u != nil {
		u.restart = true
	}
	h.mu.Unlock()
	if u == nil {
		return ErrElsewhere
	}
	h.poke()
	h.await(ctx, time.Minute, func() bool {
		h.mu.Lock()
		defer h.mu.Unlock()
		return h.units[id] != u
	})
	return nil
}

// SetLevel sets the level of a logger on every worker.
func (h *Herd) SetLevel(ctx context.Context, logger, level string) error {
	return h.configs.RequestLevel(ctx, logger, level)
}

// Admit waits until the worker has joined its cluster, and stores the connectors of its command
// line, which Check has passed. Creating or replacing depends on no earlier state, so any worker may.
func (h *Herd) Admit(ctx context.Context, connectors []config.Connector) error {
	for !h.cluster.View().Joined || h.cluster.View().Leader == "" {
		if err := backoff.Sleep(ctx, 5*time.Millisecond); err != nil {
			return err
		}
	}
	for _, c := range connectors {
		var target store.Target
		if _, exists := h.configs.Get(c.Name); !exists {
			target = targetOf(c.InitialState)
		}
		if err := h.configs.Put(ctx, c.Name, c.Settings, target); err != nil {
			return fmt.Errorf("connector %s: %w", c.Name, err)
		}
		h.awaitStatus(ctx, c.Name)
	}
	return nil
}
