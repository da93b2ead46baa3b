package herd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/setup"
	"github.com/tidemark/tidemark/offsets"
	"github.com/tidemark/tidemark/runtime/internal/store"
	"github.com/tidemark/tidemark/runtime/internal/task"
)

// closers releases several things at once.
type closers []func()

func (c *closers) add(closer io.Closer) { *c = append(*c, func() { _ = closer.Close() }) }

func (c closers) close() {
	var closing sync.WaitGroup
	for _, f := range c {
		closing.Go(f)
	}
	closing.Wait()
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
		h.closers.add(file)
	}
	return h.openLogs(store.InMemory, store.InMemory)
}

func (h *Herd) openTopics(ctx context.Context) (err error) {
	clients := kafka.SameClients(h.Worker.Client())
	if h.stores, err = h.openOffsets(ctx, clients, h.Worker.Topic("offset").Name, h.Worker.Topic("state").Name, &h.closers); err != nil {
		return err
	}
	opener := func(name string) store.Opener {
		return func(apply func(kafka.Message)) (store.Log, error) {
			log, err := kafka.OpenLog(ctx, clients, h.Worker.Topic(name), h.log, apply)
			if err != nil {
				return nil, fmt.Errorf("%s.storage.topic: %w", name, err)
			}
			if err := log.Sync(ctx); err != nil {
				log.Close()
				return nil, fmt.Errorf("%s.storage.topic: %w", name, err)
			}
			return log, nil
		}
	}
	return h.openLogs(opener("config"), opener("status"))
}

// openOffsets opens an offsets topic, and the state topic that goes with it if that is allowed.
func (h *Herd) openOffsets(ctx context.Context, clients kafka.Clients, name, stateName string, opened *closers) (task.Stores, error) {
	open := func(like, name string) (*offsets.Topic, error) {
		t := h.Worker.Topic(like)
		topic, err := offsets.OpenTopic(ctx, offsets.TopicConfig{Producer: clients.Producer, Consumer: clients.Consumer, Admin: clients.Admin,
			Name: name, Partitions: t.Partitions, Replication: t.Replication, Config: t.Config, Logger: h.log})
		if err != nil {
			return nil, fmt.Errorf("%s.storage.topic: %w", like, err)
		}
		opened.add(topic)
		return topic, nil
	}
	stored, err := open("offset", name)
	if err != nil {
		return task.Stores{}, err
	}
	stores := task.Stores{Offsets: stored, OffsetsTopic: name, StateTopic: stateName}
	state, err := open("state", stateName)
	if kafka.IsForbidden(err) {
		h.log.Warn("running without a state topic: no row is lost, but each restart sends the open window again", "error", err)
		return stores, nil
	}
	stores.State = state
	return stores, err
}

func (h *Herd) openLogs(configs, statuses store.Opener) (err error) {
	h.configs, err = store.OpenConfigs(configs, h.log, store.Events{
		Restart: h.restartRequested,
		Level:   func(name, level string) { h.Levels.Set(name, level) },
		Changed: func() {
			h.cluster.Poke()
			h.poke()
		},
	})
	if err != nil {
		return err
	}
	h.closers = append(h.closers, h.configs.Close)
	if h.statuses, err = store.OpenStatuses(statuses, h.log, h.poke, h.cluster.Read); err != nil {
		return err
	}
	h.closers = append(h.closers, h.statuses.Close)
	return nil
}

// storesFor returns the stores of a connector: the worker's, unless it has an offsets topic of its own.
func (h *Herd) storesFor(ctx context.Context, c *setup.Connector) (stores task.Stores, release func(), err error) {
	name := c.OwnOffsets()
	if name == "" {
		return h.stores, func() {}, nil
	}
	var opened closers
	if stores, err = h.openOffsets(ctx, c.OffsetClients(), name, name+"-tidemark", &opened); err != nil {
		opened.close()
		return stores, nil, fmt.Errorf("offsets.storage.topic: %w", err)
	}
	own := layered{own: stores.Offsets, shared: h.stores.Offsets}
	stores.Offsets, stores.Mirror = own, own.mirror
	return stores, opened.close, nil
}

// layered is a connector's own offsets over the worker's. The worker's are kept up to date too, as
// far as possible, so that the connector can do without its own again.
type layered struct{ own, shared offsets.Store }

func (l layered) Read(ctx context.Context, prefix string) (map[string][]byte, error) {
	entries, err := l.shared.Read(ctx, prefix)
	own, ownErr := l.own.Read(ctx, prefix)
	if err := errors.Join(err, ownErr); err != nil {
		return nil, err
	}
	maps.Copy(entries, own)
	return entries, nil
}

func (l layered) Write(ctx context.Context, entries []offsets.Entry) error {
	// Unless a deletion reaches the worker's first, the offset there would show through.
	if slices.ContainsFunc(entries, func(e offsets.Entry) bool { return e.Value == nil }) {
		if err := l.shared.Write(ctx, entries); err != nil {
			return err
		}
		return l.own.Write(ctx, entries)
	}
	err := l.own.Write(ctx, entries)
	if err == nil {
		l.mirror(ctx, entries)
	}
	return err
}

func (l layered) mirror(ctx context.Context, entries []offsets.Entry) {
	ctx, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	_ = l.shared.Write(ctx, entries) // The producer goes on trying, and an older offset there is safe.
}
