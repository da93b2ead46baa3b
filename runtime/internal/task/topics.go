package task

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/backoff"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/setup"
)

// topics makes sure of each topic before its first record is queued. Records for a missing topic
// would otherwise fill the queue that all of the task's streams share.
type topics struct {
	config   *setup.Connector
	producer *kafka.Producer
	ready    sync.Map

	mu    sync.Mutex
	admin *kafka.Producer
}

func (t *topics) ensure(ctx context.Context, name string) error {
	if _, ok := t.ready.Load(name); ok {
		return nil
	}
	if err := setup.CheckTopic(name); err != nil {
		return err
	}
	if own := t.config.String("offsets.storage.topic"); t.config.Worker.Stores(name) || name == own || name == own+"-tidemark" || name == t.config.LedgerTopic().Name {
		return fmt.Errorf("topic %s holds the worker's offsets, state or configuration; send records elsewhere", name)
	}
	if t.config.Topics != nil {
		if err := t.create(ctx, t.config.Topics.Topic(name)); err != nil {
			return err
		}
	}
	// The first request sets off the broker's own creation, which takes a moment.
	for attempt := 1; ; attempt++ {
		_, err := t.producer.Partitions(name)
		switch {
		case err == nil:
			t.ready.Store(name, true)
			return nil
		case !errors.Is(err, kafka.ErrNoTopic):
			return err
		case attempt > 7 || backoff.Sleep(ctx, backoff.Delay(attempt, 20*time.Millisecond, time.Second)) != nil:
			return fmt.Errorf("%w; create it, or set topic.creation.default.partitions and .replication.factor", err)
		}
	}
}

func (t *topics) create(ctx context.Context, topic kafka.Topic) (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.admin == nil {
		if t.admin, err = kafka.NewProducer(t.config.Admin); err != nil {
			return err
		}
	}
	return t.admin.Ensure(ctx, topic)
}

func (t *topics) close() {
	if t.admin != nil {
		t.admin.Close()
	}
}
