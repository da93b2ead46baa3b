package task

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/kafka"
)

// errTopicDeleted ends a run that has written to a topic that is gone. What its producer, its ledger and
// its list of created topics know is then no longer true.
var errTopicDeleted = errors.New("was deleted")

const (
	// lookPerTopic lengthens the time between two looks, so that many topics cost little more than few.
	lookPerTopic = 10 * time.Millisecond
	// propagation is the time that a broker is given to learn of a new topic.
	propagation = 500 * time.Millisecond
)

// watchTopics looks at the run's topics regularly, until ctx ends or one has been deleted.
func (r *run) watchTopics(ctx context.Context) {
	for pause := kafka.LookEvery; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		case <-r.doubt:
		}
		began, known := time.Now(), r.knownShapes()
		pause = kafka.LookEvery + time.Duration(len(known))*lookPerTopic
		shapes, err := r.look(ctx, known)
		if err != nil {
			continue // An outage shows as soon as there is something to send.
		}
		if name, deleted := r.topics.observe(shapes); deleted {
			r.abort(connector.Retriable(fmt.Errorf("topic %s %w", name, errTopicDeleted)))
			return
		}
		if due := r.mendHistories(began); due != nil && r.Worker.ExactlyOnce() {
			r.beginTransaction(ctx, due)
		}
	}
}

// knownShapes returns the topics that this run uses, and those that its streams have used before.
func (r *run) knownShapes() map[string]kafka.Shape {
	known := map[string]kafka.Shape{}
	r.mu.Lock()
	for _, h := range r.histories.open {
		h.addShapes(known)
	}
	r.mu.Unlock()
	r.topics.addShapes(known)
	return known
}

// look returns the present shapes of some topics, and tells the histories.
func (r *run) look(ctx context.Context, known map[string]kafka.Shape) (map[string]kafka.Shape, error) {
	names := slices.Collect(maps.Keys(known))
	shapes, err := r.producer.Shapes(ctx, names)
	lost := func(name string) bool {
		now, seen := shapes[name]
		return seen && known[name].Exists() && !now.Continues(known[name])
	}
	// The broker that answered may be behind the others.
	if err == nil && slices.ContainsFunc(names, lost) {
		if err = backoff.Sleep(ctx, propagation); err == nil {
			shapes, err = r.producer.Shapes(ctx, names)
		}
	}
	if err != nil {
		return nil, err
	}
	// One that was missing before may have been made, and written to, since the broker answered.
	maps.DeleteFunc(shapes, func(name string, now kafka.Shape) bool { return !now.Exists() && !known[name].Exists() })
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, h := range r.histories.byKey {
		h.observe(shapes)
	}
	return shapes, nil
}

// mendHistories follows a look that began at the given time. It returns a stream whose history is to be
// stored, or nil.
func (r *run) mendHistories(looked time.Time) (due *stream) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.looked = looked
	for s, h := range r.histories.open {
		h.mend(&s.status.Progress)
		if r.isDue(h) && s.status.Failure == nil {
			due = s
		}
	}
	return due
}

// beginTransaction queues an empty chunk, since an idle task commits nothing without one.
func (r *run) beginTransaction(ctx context.Context, s *stream) {
	c := &chunk{stream: s, weight: chunkOverhead, waiting: 1}
	if !r.room.TryAcquire(c.weight) {
		return // The task is busy, and so commits anyway.
	}
	err := r.gate.pass(ctx, func(context.Context) error { return s.admit(c) })
	if err != nil {
		r.room.Release(c.weight)
	}
}
