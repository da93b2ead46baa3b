package task

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/kafka"
)

const (
	// javaBatchBytes is Java's default, so a topic that Java has fed takes it.
	javaBatchBytes  = 16384
	leastBatchBytes = 1024
)

// limits holds the max.message.bytes of a run's topics.
type limits struct {
	mu sync.Mutex
	// byTopic has 0 for a limit that we may not see.
	byTopic map[string]int
}

func (l *limits) get(topic string) (bytes int, known bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	bytes, known = l.byTopic[topic]
	return bytes, known
}

func (r *run) readLimit(ctx context.Context, topic string) (bytes int, err error) {
	leave, err := r.topics.awaitTurn(ctx)
	if err != nil {
		return 0, err
	}
	defer leave()
	if bytes, err = r.producer.TopicBytes(ctx, topic); err != nil {
		return 0, err
	}
	r.limits.mu.Lock()
	defer r.limits.mu.Unlock()
	r.limits.byTopic[topic] = bytes
	return bytes, nil
}

func (r *run) limit(topic string) kafka.Limit {
	bytes, _ := r.limits.get(topic)
	return r.producer.Limit(bytes)
}

// freshLimit is for a record that seems too large, since the limit may have been raised a moment ago.
// Refusing the record stops its table or skips it, so only a look taken after its row was read will do.
func (r *run) freshLimit(ctx context.Context, topic string) (kafka.Limit, error) {
	_, err := r.readLimit(ctx, topic)
	if connector.IsRetriable(err) {
		return kafka.Limit{}, err
	}
	return r.limit(topic), nil // After a lasting failure, the last one stands.
}

// ensureFit makes sure of a topic, and starts the task over if its batches are too large for that. A producer has
// one batch size for all topics, and keeps it for life.
func (r *run) ensureFit(ctx context.Context, topic string) error {
	if err := r.topics.ensure(ctx, topic); err != nil {
		return err
	}
	bytes, known := r.limits.get(topic)
	if !known {
		var err error
		if bytes, err = r.readLimit(ctx, topic); connector.IsRetriable(err) {
			return err
		}
	}
	if bytes == 0 || bytes >= r.producer.BatchBytes() {
		return nil
	}
	r.shrinkBatches(bytes)
	err := connector.Retriable(fmt.Errorf("topic %s takes only %d bytes at once, so batches are made smaller", topic, bytes))
	r.abort(err)
	return err
}

// explainSize takes the broker's refusal of some records for their size. largest is the Size of their largest.
func (r *run) explainSize(err error, largest int, areRows bool) error {
	// A record that is larger than a batch travels alone.
	if batch := r.producer.BatchBytes(); largest < batch && batch > leastBatchBytes {
		r.shrinkBatches(min(batch/4, javaBatchBytes))
		return connector.Retriable(errors.New(err.Error() + ". Meanwhile batches are made smaller"))
	}
	if !areRows {
		return err
	}
	return fmt.Errorf("%w. To find out which row it is, or to skip it under errors.tolerance=all, set producer.override.max.request.size to the topic's limit", err)
}

func (t *Task) shrinkBatches(bytes int) {
	for {
		now := t.batchBytes.Load()
		if now != 0 && now <= int64(bytes) || t.batchBytes.CompareAndSwap(now, int64(bytes)) {
			return
		}
	}
}

func (t *Task) producerProperties() kafka.Properties {
	properties := t.config.TaskProducer(t.options.ID.Task)
	if bytes := t.batchBytes.Load(); bytes > 0 {
		properties["batch.size"] = strconv.FormatInt(bytes, 10)
	}
	return properties
}
