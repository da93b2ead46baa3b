package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/setup"
	"github.com/tidemark/tidemark/offsets"
)

// Stores is all that a worker stores: in topics if it is distributed, and otherwise in files and memory.
type Stores struct {
	Configs  *Configs
	Statuses *Statuses

	worker *setup.Worker
	log    *slog.Logger
	// shared is for the connectors that have no offsets topic of their own.
	shared  Checkpoints
	closers closers
}

// Checkpoints is where tasks keep their offsets and state. State is nil if there is no place for state.
type Checkpoints struct {
	Offsets, State offsets.Store
	// A transaction writes to their topics directly, and then calls Mirror if that is set.
	OffsetsTopic, StateTopic string
	Mirror                   func(context.Context, []offsets.Entry)
}

// Open returns once the configurations and statuses have been read.
func Open(ctx context.Context, worker *setup.Worker, log *slog.Logger, events Events) (_ *Stores, err error) {
	s := &Stores{worker: worker, log: log}
	configs, statuses := InMemory, InMemory
	if worker.Distributed() {
		configs, statuses = s.topic(ctx, "config"), s.topic(ctx, "status")
		s.shared, err = s.openTopics(ctx, kafka.SameClients(worker.Client()), worker.Topic("offset").Name, worker.Topic("state").Name, &s.closers)
	} else {
		err = s.openFiles()
	}
	if err == nil {
		s.Configs, err = OpenConfigs(configs, log, events)
	}
	if err == nil {
		s.Statuses, err = OpenStatuses(statuses, log, events)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close releases the stores, which nothing may be using.
func (s *Stores) Close() { s.closers.close() }

// Sync waits until all configurations and statuses written so far, by any worker, have been read.
func (s *Stores) Sync(ctx context.Context) error {
	if err := s.Configs.Sync(ctx); err != nil {
		return err
	}
	return s.Statuses.Sync(ctx)
}

// closers releases several things at once.
type closers []func()

func (c closers) close() {
	var closing sync.WaitGroup
	for _, f := range c {
		closing.Go(f)
	}
	closing.Wait()
}

func (s *Stores) openFiles() (err error) {
	open := func(suffix string) (offsets.Store, error) {
		file, err := offsets.OpenFile(s.worker.String("offset.storage.file.filename") + suffix)
		if err != nil {
			return nil, fmt.Errorf("offset.storage.file.filename: %w", err)
		}
		s.closers = append(s.closers, func() { _ = file.Close() })
		return file, nil
	}
	if s.shared.Offsets, err = open(""); err != nil {
		return err
	}
	s.shared.State, err = open(".state")
	return err
}

// topic returns the Opener of the "config" or "status" topic.
func (s *Stores) topic(ctx context.Context, store string) Opener {
	return func(apply func(kafka.Message)) (Log, error) {
		log, err := kafka.OpenLog(ctx, kafka.SameClients(s.worker.Client()), s.worker.Topic(store), s.log, apply)
		if err == nil {
			s.closers = append(s.closers, log.Close)
			err = log.Sync(ctx)
		}
		if err != nil {
			return nil, fmt.Errorf("%s.storage.topic: %w", store, err)
		}
		return log, nil
	}
}

// openTopics opens an offsets topic, and the state topic that goes with it if that is allowed.
func (s *Stores) openTopics(ctx context.Context, clients kafka.Clients, name, stateName string, opened *closers) (c Checkpoints, err error) {
	open := func(like, name string) (offsets.Store, error) {
		t := s.worker.Topic(like)
		topic, err := offsets.OpenTopic(ctx, offsets.TopicConfig{Producer: clients.Producer, Consumer: clients.Consumer, Admin: clients.Admin,
			Name: name, Partitions: t.Partitions, Replication: t.Replication, Config: t.Config, Tunings: t.Tunings, Logger: s.log})
		if err != nil {
			return nil, fmt.Errorf("%s.storage.topic: %w", like, err)
		}
		*opened = append(*opened, func() { _ = topic.Close() })
		return topic, nil
	}
	c.OffsetsTopic, c.StateTopic = name, stateName
	if c.Offsets, err = open("offset", name); err != nil {
		return c, err
	}
	if c.State, err = open("state", stateName); kafka.IsForbidden(err) {
		s.log.Warn("running without a state topic: no row is lost, but each restart sends the open window again, unless the worker is allowed to read the data topics", "error", err)
		return c, nil
	}
	return c, err
}

// Checkpoints returns those of a connector: the worker's, unless it has an offsets topic of its own.
func (s *Stores) Checkpoints(ctx context.Context, config *setup.Connector) (c Checkpoints, release func(), err error) {
	name := config.OwnOffsets()
	if name == "" {
		return s.shared, func() {}, nil
	}
	var opened closers
	if c, err = s.openTopics(ctx, config.OffsetClients(), name, name+"-tidemark", &opened); err != nil {
		opened.close()
		return c, nil, fmt.Errorf("offsets.storage.topic: %w", err)
	}
	own := layered{own: c.Offsets, shared: s.shared.Offsets}
	c.Offsets, c.Mirror = own, own.mirror
	return c, opened.close, nil
}

// AwaitNoTasks waits until no task of a connector has a status, and so all have stored their offsets.
// It reports whether that came about in the time that a task may take to stop.
func (s *Stores) AwaitNoTasks(ctx context.Context, name string) bool {
	return backoff.Until(ctx, s.worker.StopTime(), func() bool {
		for id := range s.Statuses.All() {
			if id.Connector == name && id.Task != Itself {
				return false
			}
		}
		return true
	})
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
