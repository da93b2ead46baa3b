// Package herd keeps the connectors and tasks that run on this worker in line with the stored
// configurations, and carries out what the REST API asks.
package herd

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/base/logging"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/setup"
	"github.com/tidemark/tidemark/runtime/internal/cluster"
	"github.com/tidemark/tidemark/runtime/internal/store"
	"github.com/tidemark/tidemark/runtime/internal/task"
)

// Herd is a running worker, less its REST server.
type Herd struct {
	// Worker is the configuration, ID the advertised "host:port", and ClusterID Kafka's.
	Worker        *setup.Worker
	ID, ClusterID string
	Levels        *logging.Levels

	log      *slog.Logger
	configs  *store.Configs
	statuses *store.Statuses
	stores   task.Stores
	cluster  *cluster.Cluster
	closers  closers
	wake     chan struct{}
	// writing makes the check and the write of a change of configuration one step.
	writing chan struct{}

	mu    sync.Mutex
	units map[store.Unit]*unit
	// arriving holds since when a task has waited for another worker to hand it over.
	arriving map[store.Unit]time.Time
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

// Open waits for Kafka and reads the stores. url is where the other workers reach this one.
func Open(ctx context.Context, worker *setup.Worker, url string, log *slog.Logger, levels *logging.Levels) (*Herd, error) {
	h := &Herd{Worker: worker, Levels: levels, log: log, arriving: map[store.Unit]time.Time{}, units: map[store.Unit]*unit{}, starts: map[string]Starts{"connector": {}, "task": {}},
		wake: make(chan struct{}, 1), writing: make(chan struct{}, 1)}
	h.cluster = cluster.New(worker, url, log, h.poke)
	h.ID = h.cluster.View().Self.ID()
	err := h.awaitKafka(ctx)
	if err == nil && worker.Distributed() {
		err = h.takeOver(ctx)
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

// Close releases the stores. Run must have returned, and no request may be under way.
func (h *Herd) Close() { h.closers.close() }

// Run keeps the units running until ctx ends or Kafka refuses this worker, and returns when they have
// stopped cleanly.
func (h *Herd) Run(ctx context.Context) (err error) {
	// The worker stays a member until its tasks have stored their offsets, or others would start too soon.
	member, leave := context.WithCancel(context.WithoutCancel(ctx))
	writing, stopWriting := context.WithCancel(member)
	ctx, stop := context.WithCancel(ctx)
	var writer, membership sync.WaitGroup
	writer.Go(func() { h.statuses.Run(writing) })
	membership.Go(func() {
		defer stop()
		err = h.cluster.Run(member, h.statuses, h.allUnits)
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
	if err := h.statuses.Flush(last); err != nil {
		h.log.Warn("cannot store the last statuses", "error", err)
	}
	leave()
	membership.Wait()
	return err
}

// Cluster returns what this worker knows of the others.
func (h *Herd) Cluster() cluster.View { return h.cluster.View() }

// poke asks for a reconciliation.
func (h *Herd) poke() {
	select {
	case h.wake <- struct{}{}:
	default:
	}
}

// Healthy reports whether the worker is a member of its cluster, and can read its configurations and statuses.
func (h *Herd) Healthy(ctx context.Context) error {
	if !h.cluster.View().Joined {
		return errors.New("the worker is out of touch with Kafka, and runs no tasks")
	}
	if err := h.configs.Sync(ctx); err != nil {
		return err
	}
	return h.statuses.Sync(ctx)
}

// Freshen reads what other workers have just stored, so that an answer reflects a change that one of
// them has confirmed. If Kafka is slow to answer, what is known must do.
func (h *Herd) Freshen(ctx context.Context) {
	if len(h.cluster.View().Members) > 1 {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = errors.Join(h.configs.Sync(ctx), h.statuses.Sync(ctx))
	}
}
