package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/setup"
)

// topics makes sure of each topic before its first record is queued. Records for a missing topic
// would otherwise fill the queue that all of the task's streams share.
type topics struct {
	config   *setup.Connector
	task     int
	producer *kafka.Producer

	mu   sync.Mutex
	used map[string]usedTopic

	// creating guards the clients that create topics, and have the brokers do so. Each is nil until needed.
	creating        sync.Mutex
	admin, summoner *kafka.Producer
	// finding has a place for each look for a topic. A broker answers a connection's requests in order, so
	// those of many tables would outlast their time-out together, and again at each retry.
	finding chan struct{}
}

func newTopics(config *setup.Connector, task int, producer *kafka.Producer) topics {
	return topics{config: config, task: task, producer: producer, used: map[string]usedTopic{}, finding: make(chan struct{}, 2)}
}

// usedTopic is a topic that the run writes to.
type usedTopic struct {
	// shape is zero until the topic has been seen.
	shape kafka.Shape
	// ready is set once ensure has passed it.
	ready bool
}

func (t *topics) get(name string) usedTopic {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.used[name]
}

// use notes a topic. The shape in which it was first seen stands, since it may have been written to since.
func (t *topics) use(name string, shape kafka.Shape, ready bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	used := t.used[name]
	t.used[name] = usedTopic{shape: cmp.Or(used.shape, shape), ready: used.ready || ready}
}

// ofRows returns the shape of a topic, unless it is one that the task keeps something other than rows in.
func (t *topics) ofRows(name string) (shape kafka.Shape, ok bool) {
	used := t.get(name)
	deadLetters, _ := t.config.DeadLetterTopic()
	return used.shape, used.ready && name != deadLetters.Name
}

func (t *topics) addShapes(shapes map[string]kafka.Shape) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for name, used := range t.used {
		shapes[name] = used.shape
	}
}

// observe takes in the present shapes of some topics, and names one that is not the topic that was used.
func (t *topics) observe(shapes map[string]kafka.Shape) (name string, deleted bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for name, used := range t.used {
		now, seen := shapes[name]
		if !seen {
			continue
		}
		if used.shape.Exists() && !now.Continues(used.shape) {
			return name, true
		}
		t.used[name] = usedTopic{shape: now, ready: used.ready}
	}
	return "", false
}

// watch has a topic looked at from now on.
func (t *topics) watch(ctx context.Context, name string) {
	shape, _ := t.producer.Shape(ctx, name) // The first look that works will do instead.
	t.use(name, shape, false)
}

func (t *topics) ensure(ctx context.Context, name string) error {
	return t.ensureAs(ctx, name, t.config.Topics.Topic)
}

// ensureAs creates a missing topic as describe says, unless that is left to the brokers.
func (t *topics) ensureAs(ctx context.Context, name string, describe func(name string) kafka.Topic) error {
	if t.get(name).ready {
		return nil
	}
	if err := t.config.CheckDestination(name); err != nil {
		return err
	}
	if t.config.Topics != nil {
		if err := t.createOnly(ctx, describe(name)); err != nil {
			return err
		}
	}
	// The brokers take a moment to create a topic, and to learn of it.
	for attempt := 1; ; attempt++ {
		shape, err := t.find(ctx, name)
		switch {
		case err == nil:
			t.use(name, shape, true)
			return nil
		case !errors.Is(err, kafka.ErrNoTopic):
			return err
		case attempt > 7 || backoff.Sleep(ctx, backoff.Delay(attempt, 20*time.Millisecond, time.Second)) != nil:
			if t.config.Topics != nil {
				return fmt.Errorf("%w yet on every broker, though it has been created", err)
			}
			return fmt.Errorf("%w; %s", err, t.config.CreationRemedy())
		}
	}
}

// awaitTurn takes a place among the looks for topics.
func (t *topics) awaitTurn(ctx context.Context) (leave func(), _ error) {
	select {
	case t.finding <- struct{}{}:
		return func() { <-t.finding }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// find returns the shape of a topic that the producer knows. It has the brokers create a missing one, if
// the connector leaves that to them.
func (t *topics) find(ctx context.Context, name string) (kafka.Shape, error) {
	leave, err := t.awaitTurn(ctx)
	if err != nil {
		return kafka.Shape{}, err
	}
	defer leave()
	_, err = t.producer.Partitions(name)
	if errors.Is(err, kafka.ErrNoTopic) && t.config.Topics == nil {
		return kafka.Shape{}, cmp.Or(t.summon(name), err)
	}
	if err != nil {
		return kafka.Shape{}, err
	}
	shape, err := t.producer.Shape(ctx, name)
	if err == nil && !shape.Exists() {
		err = connector.Retriable(fmt.Errorf("topic %s %w", name, kafka.ErrNoTopic))
	}
	return shape, err
}

func (t *topics) summon(name string) (err error) {
	t.creating.Lock()
	if t.summoner == nil {
		properties := t.config.TaskProducer(t.task)
		delete(properties, "transactional.id")
		delete(properties, "enable.idempotence")
		t.summoner, err = kafka.NewSummoner(properties)
	}
	summoner := t.summoner
	t.creating.Unlock()
	if err == nil {
		_, err = summoner.Partitions(name)
	}
	return err
}

// create makes sure of a topic of the task's own, and watches it.
func (t *topics) create(ctx context.Context, topic kafka.Topic) error {
	if err := t.createOnly(ctx, topic); err != nil {
		return err
	}
	t.watch(ctx, topic.Name)
	return nil
}

func (t *topics) createOnly(ctx context.Context, topic kafka.Topic) (err error) {
	t.creating.Lock()
	defer t.creating.Unlock()
	if t.admin == nil {
		if t.admin, err = kafka.NewProducer(t.config.Admin); err != nil {
			return err
		}
	}
	return t.admin.Ensure(ctx, topic)
}

func (t *topics) close() {
	for _, client := range []*kafka.Producer{t.admin, t.summoner} {
		if client != nil {
			client.Close()
		}
	}
}
