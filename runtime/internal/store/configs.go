package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/setup"
)

// Target is the state that a connector has been told to be in.
type Target string

// The targets.
const (
	Started Target = "STARTED"
	Paused  Target = "PAUSED"
	Stopped Target = "STOPPED"
)

// Connector is what is stored of one connector. Its maps and slices are never changed.
type Connector struct {
	Settings map[string]string
	Target   Target
	// Tasks holds each task's settings. It is empty from a change of Settings until the next plan.
	Tasks []map[string]string
	// Generation identifies the plan that Tasks came from. Fenced is set once the producers of earlier
	// plans have been fenced, and Producers is how many tasks there were at the last fencing.
	Generation int64
	Fenced     bool
	Producers  int
}

// Restart asks for a connector, or its tasks too, to be started again.
type Restart struct {
	IncludeTasks bool `json:"include-tasks"`
	OnlyFailed   bool `json:"only-failed"`
}

// Covers reports whether the request restarts a unit that is in the given state.
func (r Restart) Covers(id Unit, state State) bool {
	return (id.Task == Itself || r.IncludeTasks) && (!r.OnlyFailed || state == Failed)
}

// Events is told of records as they are read. Its functions must not block.
type Events struct {
	// Changed is called for each record of the config topic, StatusChanged for each status, and
	// Assigned with each assignment.
	Changed, StatusChanged func()
	Assigned               func([]byte)
	// These are not called for requests that were made before the store was opened.
	Restart func(connector string, request Restart)
	Level   func(logger, level string)
}

type properties struct {
	Properties map[string]string `json:"properties"`
}

type targetRecord struct {
	// State is for workers that do not know STOPPED.
	State Target `json:"state"`
	V2    Target `json:"state.v2"`
}

type commitRecord struct {
	Tasks int `json:"tasks"`
}

type fencingRecord struct {
	Tasks int `json:"task-count"`
}

type levelRecord struct {
	Level string `json:"level"`
}

// Configs is the store of connector configurations.
type Configs struct {
	log    Log
	logger *slog.Logger
	events Events

	mu   sync.Mutex
	live bool
	// connectors also holds entries without Settings, since compaction can reorder a connector's records.
	connectors  map[string]Connector
	uncommitted map[Unit]map[string]string
}

// OpenConfigs reads the store.
func OpenConfigs(open Opener, logger *slog.Logger, events Events) (*Configs, error) {
	c := &Configs{logger: logger, events: events, connectors: map[string]Connector{}, uncommitted: map[Unit]map[string]string{}}
	var err error
	if c.log, err = open(c.apply); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.live = true
	return c, nil
}

func (c *Configs) apply(m kafka.Message) {
	key := string(m.Key)
	c.mu.Lock()
	live, err := c.live, c.update(key, m)
	c.mu.Unlock()
	if err != nil {
		// The decoder's message could quote a password.
		c.logger.Error("ignoring a record of the config topic that is not in Connect's format", "key", key, "offset", m.Offset)
	}
	if !live {
		return
	}
	var request Restart
	if name, ok := strings.CutPrefix(key, "restart-connector-"); ok && json.Unmarshal(m.Value, &request) == nil {
		c.events.Restart(name, request)
	}
	var level levelRecord
	if name, ok := strings.CutPrefix(key, "logger-cluster-"); ok && json.Unmarshal(m.Value, &level) == nil {
		c.events.Level(name, level.Level)
	}
	c.events.Changed()
}

func (c *Configs) update(key string, m kafka.Message) error {
	if name, ok := strings.CutPrefix(key, "connector-"); ok {
		return c.updateSettings(name, m.Value)
	}
	if m.Value == nil {
		return nil
	}
	if name, ok := strings.CutPrefix(key, "target-state-"); ok {
		return change(c, name, m.Value, func(entry *Connector, r targetRecord) { entry.Target = cmp.Or(r.V2, r.State) })
	}
	if name, ok := strings.CutPrefix(key, "commit-"); ok {
		return change(c, name, m.Value, func(entry *Connector, r commitRecord) {
			entry.Tasks, entry.Generation, entry.Fenced = c.takeTasks(name, r.Tasks), m.Offset, false
		})
	}
	if name, ok := strings.CutPrefix(key, "tasks-fencing-"); ok {
		return change(c, name, m.Value, func(entry *Connector, r fencingRecord) { entry.Producers, entry.Fenced = r.Tasks, true })
	}
	if name, ok := strings.CutPrefix(key, "task-"); ok {
		var r properties
		if err := json.Unmarshal(m.Value, &r); err != nil {
			return err
		}
		if unit, ok := parseTask(name); ok {
			c.uncommitted[unit] = r.Properties
		}
	}
	return nil
}

// change applies a record to a connector's entry.
func change[R any](c *Configs, name string, value []byte, apply func(*Connector, R)) error {
	var record R
	if err := json.Unmarshal(value, &record); err != nil {
		return err
	}
	entry := c.connectors[name]
	apply(&entry, record)
	c.connectors[name] = entry
	return nil
}

func (c *Configs) updateSettings(name string, value []byte) error {
	if value == nil {
		entry := c.connectors[name]
		entry.Settings, entry.Target, entry.Tasks = nil, "", nil
		c.connectors[name] = entry
		return nil
	}
	return change(c, name, value, func(entry *Connector, r properties) {
		if entry.Settings != nil && !maps.Equal(entry.Settings, r.Properties) {
			entry.Tasks = nil
		}
		entry.Settings = r.Properties
	})
}

// takeTasks returns the buffered tasks of a commit, or none if one of them is missing.
func (c *Configs) takeTasks(name string, count int) []map[string]string {
	defer maps.DeleteFunc(c.uncommitted, func(u Unit, _ map[string]string) bool { return u.Connector == name })
	var tasks []map[string]string
	for i := range count {
		settings := c.uncommitted[Unit{name, i}]
		if settings == nil {
			return nil
		}
		tasks = append(tasks, settings)
	}
	return tasks
}

// All returns every connector, by name.
func (c *Configs) All() map[string]Connector {
	c.mu.Lock()
	defer c.mu.Unlock()
	all := make(map[string]Connector, len(c.connectors))
	for name, entry := range c.connectors {
		if entry.Settings != nil {
			all[name] = entry.view()
		}
	}
	return all
}

// Get returns one connector.
func (c *Configs) Get(name string) (Connector, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry := c.connectors[name]
	return entry.view(), entry.Settings != nil
}

func (entry Connector) view() Connector {
	if entry.Target = cmp.Or(entry.Target, Started); entry.Target == Stopped {
		entry.Tasks = nil
	}
	return entry
}

// Sync waits until everything written so far, by any worker, has been read.
func (c *Configs) Sync(ctx context.Context) error { return c.log.Sync(ctx) }

func encodeTarget(name string, target Target) record {
	value := targetRecord{target, target}
	if target == Stopped {
		value.State = Paused
	}
	return encode("target-state-"+name, value)
}

func encodeCommit(name string, tasks int) record { return encode("commit-"+name, commitRecord{tasks}) }

// Put stores a connector's settings and, unless it is empty, its target.
func (c *Configs) Put(ctx context.Context, name string, settings map[string]string, target Target) error {
	r := encode("connector-"+name, properties{settings})
	if target == "" {
		return write(ctx, c.log, r)
	}
	return write(ctx, c.log, encodeTarget(name, target), r)
}

// SetTarget stores a connector's target.
func (c *Configs) SetTarget(ctx context.Context, name string, target Target) error {
	if target == Stopped {
		return write(ctx, c.log, encodeCommit(name, 0), encodeTarget(name, target))
	}
	return write(ctx, c.log, encodeTarget(name, target))
}

// PutTasks stores the settings of all of a connector's tasks.
func (c *Configs) PutTasks(ctx context.Context, name string, tasks []map[string]string) error {
	var records []record
	for i, settings := range tasks {
		records = append(records, encode("task-"+Unit{name, i}.taskName(), properties{settings}))
	}
	return write(ctx, c.log, append(records, encodeCommit(name, len(tasks)))...)
}

// Fence ends the producers of a connector's earlier tasks, wherever they may still be, and records
// that. It has nothing to do without exactly-once, or if stored is already fenced.
func (c *Configs) Fence(ctx context.Context, config *setup.Connector, stored Connector) error {
	if !config.Worker.ExactlyOnce() || stored.Fenced {
		return nil
	}
	// A lone task that follows a lone task fences it by starting.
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
	if err := c.Sync(ctx); err != nil {
		return err
	}
	if now, _ := c.Get(name); now.Generation != stored.Generation {
		return connector.Retriable(errors.New("the connector's tasks changed while they were being fenced"))
	}
	return write(ctx, c.log, encode("tasks-fencing-"+name, fencingRecord{len(stored.Tasks)}))
}

// RequestLevel asks every worker to set the level of a logger.
func (c *Configs) RequestLevel(ctx context.Context, logger, level string) error {
	return write(ctx, c.log, encode("logger-cluster-"+logger, levelRecord{level}))
}

// Delete removes a connector. Its offsets stay.
func (c *Configs) Delete(ctx context.Context, name string) error {
	// Without the commit its tasks would come back with the name, once compaction has removed the tombstone.
	return write(ctx, c.log, encodeCommit(name, 0), record{key: "connector-" + name}, record{key: "target-state-" + name})
}

// RequestRestart asks every worker to restart what it runs of a connector.
func (c *Configs) RequestRestart(ctx context.Context, name string, request Restart) error {
	return write(ctx, c.log, encode("restart-connector-"+name, request))
}
