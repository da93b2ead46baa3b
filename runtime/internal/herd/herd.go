// Package herd keeps the connectors and tasks that run on this worker in line with the stored
// configurations, and carries out what the REST API asks.
package herd

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/offsets"
	"github.com/tidemark/tidemark/runtime/internal/setup"
	"github.com/tidemark/tidemark/runtime/internal/store"
	"github.com/tidemark/tidemark/runtime/internal/task"
)

// Herd is a running worker, less its REST server.
type Herd struct {
	// Worker is the configuration, ID the advertised "host:port", and ClusterID Kafka's.
	Worker        *setup.Worker
	ID, ClusterID string

	log      *slog.Logger
	configs  *store.Configs
	statuses *store.Statuses
	stores   task.Stores
	closers  []func()
	wake     chan struct{}
	// writing makes the check and the write of a change of configuration one step.
	writing chan struct{}

	mu    sync.Mutex
	units map[store.Unit]*unit
	// starts counts by kind of unit.
	starts map[string]Starts
}

// Starts counts how often units were started, and how often one ended in failure.
type Starts struct{ Attempts, Failures int64 }

// Starts returns the counts for "connector" and "task".
func (h *Herd) Starts() map[string]Starts {
	h.mu.Lock()
	defer h.mu.Unlock()
	return maps.Clone(h.starts)
}

func (h *Herd) count(id store.Unit, more Starts) {
	kind := "task"
	if id.Task == store.Itself {
		kind = "connector"
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.starts[kind] = Starts{h.starts[kind].Attempts + more.Attempts, h.starts[kind].Failures + more.Failures}
}

// Open waits for Kafka and reads the stores.
func Open(ctx context.Context, worker *setup.Worker, id string, log *slog.Logger) (*Herd, error) {
	h := &Herd{Worker: worker, ID: id, log: log, units: map[store.Unit]*unit{}, starts: map[string]Starts{"connector": {}, "task": {}},
		wake: make(chan struct{}, 1), writing: make(chan struct{}, 1)}
	err := h.awaitKafka(ctx)
	if err == nil && worker.Distributed() {
		err = h.openTopics(ctx)
	} else if err == nil {
		err = h.openFiles()
	}
	if err != nil {
		h.Close()
		return nil, err
	}
	return h, nil
}

func (h *Herd) awaitKafka(ctx context.Context) error {
	patience := time.Duration(h.Worker.Int("cub.kafka.timeout")) * time.Second
	var err error
	h.ClusterID, err = kafka.Await(ctx, h.Worker.Client(), patience, func(err error) {
		h.log.Warn("waiting for Kafka", "bootstrap.servers", h.Worker.String("bootstrap.servers"), "error", err)
	})
	if err != nil {
		return fmt.Errorf("bootstrap.servers %s: %w", h.Worker.String("bootstrap.servers"), err)
	}
	return nil
}

func (h *Herd) openFiles() error {
	path := h.Worker.String("offset.storage.file.filename")
	for _, f := range []struct {
		path  string
		store *offsets.Store
	}{{path, &h.stores.Offsets}, {path + ".state", &h.stores.State}} {
		file, err := offsets.OpenFile(f.path)
		if err != nil {
			return fmt.Errorf("offset.storage.file.filename: %w", err)
		}
		*f.store = file
		h.closeLater(file)
	}
	return h.openStores(store.InMemory, store.InMemory)
}

func (h *Herd) openTopics(ctx context.Context) error {
	stored, err := h.openOffsets(ctx, h.Worker.Client(), h.Worker.Topic("offset"))
	if err != nil {
		return fmt.Errorf("offset.storage.topic: %w", err)
	}
	h.stores.Offsets = stored
	h.closeLater(stored)

	opener := func(name string) store.Opener {
		return func(apply func(kafka.Message)) (store.Log, error) {
			log, err := kafka.OpenLog(ctx, h.Worker.Client(), h.Worker.Topic(name), apply)
			if err != nil {
				return nil, fmt.Errorf("%s.storage.topic: %w", name, err)
			}
			if name == "config" && log.Partitions() != 1 {
				log.Close()
				return nil, fmt.Errorf("config.storage.topic: topic %s has %d partitions, and must have one to keep its order", h.Worker.Topic(name).Name, log.Partitions())
			}
			return log, nil
		}
	}
	if err := h.openStores(opener("config"), opener("status")); err != nil {
		return err
	}

	switch state, err := h.openOffsets(ctx, h.Worker.Client(), h.Worker.Topic("state")); {
	case err == nil:
		h.stores.State = state
		h.closeLater(state)
	case kafka.IsForbidden(err):
		h.log.Warn("running without a state topic: no row is lost, but each restart sends the open window again", "error", err)
	default:
		return fmt.Errorf("state.storage.topic: %w", err)
	}
	return nil
}

func (h *Herd) openOffsets(ctx context.Context, client kafka.Properties, topic kafka.Topic) (*offsets.Topic, error) {
	return offsets.OpenTopic(ctx, offsets.TopicConfig{
		Client: client, Name: topic.Name, Partitions: topic.Partitions, Replication: topic.Replication, Config: topic.Config,
	})
}

func (h *Herd) openStores(configs, statuses store.Opener) (err error) {
	if h.configs, err = store.OpenConfigs(configs, h.log, store.Events{Changed: h.poke, Restart: h.restartRequested}); err != nil {
		return err
	}
	h.closers = append(h.closers, h.configs.Close)
	if h.statuses, err = store.OpenStatuses(statuses, h.log, h.poke); err != nil {
		return err
	}
	h.closers = append(h.closers, h.statuses.Close)
	return nil
}

func (h *Herd) closeLater(c io.Closer) { h.closers = append(h.closers, func() { _ = c.Close() }) }

// Close releases the stores. Run must have returned, and no request may be under way.
func (h *Herd) Close() {
	var closing sync.WaitGroup
	for _, f := range h.closers {
		closing.Go(f)
	}
	closing.Wait()
}

// Run keeps the units running until ctx ends, and returns when they have stopped cleanly.
func (h *Herd) Run(ctx context.Context) {
	writing, stopWriting := context.WithCancel(context.WithoutCancel(ctx))
	var writer sync.WaitGroup
	writer.Go(func() { h.statuses.Run(writing) })

	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for done := ctx.Done(); h.reconcile(ctx) > 0 || ctx.Err() == nil; {
		select {
		case <-h.wake:
		case <-ticker.C:
		case <-done:
			done = nil
		}
	}

	stopWriting()
	writer.Wait()
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if err := h.statuses.Flush(last); err != nil {
		h.log.Warn("cannot store the last statuses", "error", err)
	}
}

// poke asks for a reconciliation.
func (h *Herd) poke() {
	select {
	case h.wake <- struct{}{}:
	default:
	}
}

// Healthy reports whether the worker can reach its stores.
func (h *Herd) Healthy(ctx context.Context) error { return h.configs.Sync(ctx) }

// plugin returns the class of a stored connector. Others, such as a Java cluster's sinks, are left alone.
func (h *Herd) plugin(c store.Connector) (connector.Plugin, bool) {
	return h.Worker.Source(c.Settings["connector.class"])
}
