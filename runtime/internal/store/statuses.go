package store

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/base/wake"
	"github.com/tidemark/tidemark/internal/kafka"
)

// State is the state of a unit, as Connect's clients know it.
type State string

// The states.
const (
	Unassigned State = "UNASSIGNED"
	Running    State = "RUNNING"
	IsPaused   State = "PAUSED"
	IsStopped  State = "STOPPED"
	Failed     State = "FAILED"
	Restarting State = "RESTARTING"
)

// Status is the status of a unit.
type Status struct {
	State  State  `json:"state"`
	Worker string `json:"worker_id"`
	Trace  string `json:"trace,omitempty"`
}

type statusRecord struct {
	State  State   `json:"state"`
	Trace  *string `json:"trace"`
	Worker string  `json:"worker_id"`
	// Generation stays 0: a high one would hide the failures of a Java worker that takes over.
	Generation int `json:"generation"`
}

type topicRecord struct {
	Topic struct {
		Name       string `json:"name"`
		Connector  string `json:"connector"`
		Task       int    `json:"task"`
		Discovered int64  `json:"discoverTimestamp"`
	} `json:"topic"`
}

const (
	connectorPrefix = "status-connector-"
	taskPrefix      = "status-task-"
	topicPrefix     = "status-topic-"
	topicInfix      = ":connector-"
	// assignmentKey is ours, and Java skips it. The state topic would not do: an open transaction of
	// a crashed worker there would hold up the very assignment that replaces that worker.
	assignmentKey = "tidemark-assignment"
)

// Statuses is the store of statuses and active topics. A change shows at once on this worker, and
// is written in the background, so an outage of Kafka neither blocks a task nor hides its failure.
type Statuses struct {
	log    Log
	logger *slog.Logger
	wake   wake.Signal

	mu     sync.Mutex
	units  map[Unit]Status
	topics map[string]map[string]bool
	// unsent holds the latest change of each key. unread counts the changes of each key that have not
	// yet come back from the log; until they have, what comes back is older than what we hold.
	unsent map[string][]byte
	unread map[string]int
}

// OpenStatuses reads the store.
func OpenStatuses(open Opener, logger *slog.Logger, events Events) (*Statuses, error) {
	s := &Statuses{logger: logger, wake: wake.New(),
		units: map[Unit]Status{}, topics: map[string]map[string]bool{}, unsent: map[string][]byte{}, unread: map[string]int{}}
	var err error
	s.log, err = open(func(m kafka.Message) {
		key := string(m.Key)
		if key == assignmentKey {
			events.Assigned(m.Value)
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.unread[key] > 1 {
			s.unread[key]--
			return
		}
		delete(s.unread, key)
		// An echo of our own is no news. Taken for some, it would have a trace that keeps changing written without pause.
		if _, newer := s.unsent[key]; !newer && s.apply(key, m.Value) {
			events.StatusChanged()
		}
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// apply takes in a record, and reports whether it has changed the status of a unit.
func (s *Statuses) apply(key string, value []byte) (changed bool) {
	if rest, ok := strings.CutPrefix(key, topicPrefix); ok {
		topic, connector, _ := strings.Cut(rest, topicInfix)
		if s.topics[connector] == nil {
			s.topics[connector] = map[string]bool{}
		}
		if s.topics[connector][topic] = true; value == nil {
			delete(s.topics[connector], topic)
		}
		return false
	}
	name, ok := strings.CutPrefix(key, connectorPrefix)
	unit := Unit{name, Itself}
	if name, isTask := strings.CutPrefix(key, taskPrefix); isTask {
		unit, ok = parseTask(name)
	}
	var status Status
	before := s.units[unit]
	switch {
	case !ok:
	case value == nil:
		delete(s.units, unit)
	case json.Unmarshal(value, &status) == nil:
		s.units[unit] = status
	}
	return s.units[unit] != before
}

func (s *Statuses) change(r record) {
	s.apply(r.key, r.value)
	s.unsent[r.key] = r.value
	s.wake.Send()
}

func (u Unit) statusKey() string {
	if u.Task == Itself {
		return connectorPrefix + u.Connector
	}
	return taskPrefix + u.taskName()
}

// Put sets a unit's status. The zero Status removes it.
func (s *Statuses) Put(unit Unit, status Status) {
	const maxTrace = 32 << 10
	status.Trace = strings.ToValidUTF8(status.Trace[:min(len(status.Trace), maxTrace)], "")
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.units[unit] == status {
		return
	}
	if status.State == "" {
		s.change(record{key: unit.statusKey()})
		return
	}
	value := statusRecord{State: status.State, Worker: status.Worker}
	if status.Trace != "" {
		value.Trace = &status.Trace
	}
	s.change(encode(unit.statusKey(), value))
}

// Assume sets a unit's status as this worker shows it, without telling the others.
func (s *Statuses) Assume(unit Unit, status Status) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.units[unit] = status
}

// PutAssignment publishes which worker runs what, and waits until it has been read back.
func (s *Statuses) PutAssignment(ctx context.Context, value []byte) error {
	return write(ctx, s.log, record{assignmentKey, value})
}

// Sync waits until everything written so far, by any worker, has been read.
func (s *Statuses) Sync(ctx context.Context) error { return s.log.Sync(ctx) }

// Get returns a unit's status, or the zero Status.
func (s *Statuses) Get(unit Unit) Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.units[unit]
}

// All returns every status.
func (s *Statuses) All() map[Unit]Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.units)
}

// AddTopic records that a task has written to a topic.
func (s *Statuses) AddTopic(unit Unit, topic string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.topics[unit.Connector][topic] {
		return
	}
	var value topicRecord
	value.Topic.Name, value.Topic.Connector, value.Topic.Task = topic, unit.Connector, unit.Task
	value.Topic.Discovered = time.Now().UnixMilli()
	s.change(encode(topicPrefix+topic+topicInfix+unit.Connector, value))
}

// Topics returns the topics that a connector has written to, sorted.
func (s *Statuses) Topics(connector string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.topics[connector]))
}

// ResetTopics forgets them.
func (s *Statuses) ResetTopics(connector string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for topic := range s.topics[connector] {
		s.change(record{key: topicPrefix + topic + topicInfix + connector})
	}
}

// Run writes changes until ctx ends.
func (s *Statuses) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
		}
		for err := s.Flush(ctx); err != nil && ctx.Err() == nil; err = s.Flush(ctx) {
			s.logger.Warn("cannot store statuses; retrying", "error", err)
			_ = backoff.Sleep(ctx, 5*time.Second)
		}
	}
}

// Flush writes the changes made so far.
func (s *Statuses) Flush(ctx context.Context) error {
	var records kafka.Records
	s.mu.Lock()
	sending := s.unsent
	s.unsent = map[string][]byte{}
	for key, value := range sending {
		records.Add([]byte(key), value)
		s.unread[key]++
	}
	s.mu.Unlock()
	err := s.log.Append(ctx, &records)
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		for key, value := range sending {
			delete(s.unread, key)
			if _, newer := s.unsent[key]; !newer {
				s.unsent[key] = value
			}
		}
	}
	return err
}
