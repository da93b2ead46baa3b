package kafka

import (
	"errors"

	rd "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"context"
	"fmt"
	"maps"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/backoff"
)

// Log is a compacted topic that is followed from its beginning for as long as it is open.
type Log struct {
	topic    string
	producer *Producer
	reader   *Reader
	stop     context.CancelFunc
	// following ends when the reader does, with the reason as its cause.
	following context.Context
}

// Clients holds the properties with which a log is written, read and created.
type Clients struct{ Producer, Consumer, Admin Properties }

// SameClients uses one set of properties for all three.
func SameClients(p Properties) Clients { return Clients{p, p, p} }

// OpenLog creates a compacted topic if it is missing, and refuses one that is not compacted; a topic
// given with no partitions is taken as it is. It
// passes each record to apply, on one goroutine. It does not wait for the present ones: behind a
// crashed worker's open transaction, that could last until its tasks have been started again.
func OpenLog(ctx context.Context, clients Clients, topic Topic, apply func(Message)) (*Log, error) {
	producer, err := NewProducer(clients.Producer)
	if err != nil {
		return nil, err
	}
	l, admin := &Log{topic: topic.Name, producer: producer}, producer
	if !maps.Equal(clients.Admin, clients.Producer) {
		if admin, err = NewProducer(clients.Admin); err != nil {
			producer.Close()
			return nil, err
		}
		defer admin.Close()
	}
	topic.Config = maps.Collect(maps.All(topic.Config))
	topic.Config["cleanup.policy"] = "compact"
	// A new topic takes a moment to become known to every broker.
	err = retry(ctx, func() error {
		if err := prepare(ctx, admin, topic); err != nil {
			return err
		}
		if l.reader, err = NewReader(clients.Consumer, topic.Name, false); topic.Partitions == 0 && errors.Is(err, ErrNoTopic) {
			return fmt.Errorf("topic %s %w", topic.Name, ErrNoTopic) // Waiting will not bring it.
		}
		return err
	})
	if err != nil {
		producer.Close()
		return nil, err
	}
	var running context.Context
	var ended context.CancelCauseFunc
	running, l.stop = context.WithCancel(context.Background())
	l.following, ended = context.WithCancelCause(context.Background())
	go func() { ended(l.follow(running, apply)) }()
	return l, nil
}

func prepare(ctx context.Context, admin *Producer, topic Topic) error {
	if topic.Partitions == 0 {
		return nil
	}
	if err := admin.Ensure(ctx, topic); err != nil {
		return err
	}
	policy, err := admin.setting(ctx, rd.ResourceTopic, topic.Name, "cleanup.policy")
	return errors.Join(err, CheckCompacted(topic.Name, policy))
}

// CheckCompacted refuses the cleanup.policy of a store's topic, unless it is unknown or keeps every key.
func CheckCompacted(topic, policy string) error {
	if policy != "" && policy != "compact" {
		return fmt.Errorf("topic %s has cleanup.policy=%s, so Kafka would delete what is stored there; set cleanup.policy=compact", topic, policy)
	}
	return nil
}

func (l *Log) follow(ctx context.Context, apply func(Message)) error {
	for ctx.Err() == nil {
		message, err := l.reader.Next()
		if err != nil {
			return err
		}
		if message != nil {
			apply(*message)
		}
	}
	return fmt.Errorf("topic %s is closed", l.topic)
}

// Partitions returns the topic's number of partitions.
func (l *Log) Partitions() int { return len(l.reader.positions) }

// Append writes records and waits until they are acknowledged.
func (l *Log) Append(ctx context.Context, records *Records) error {
	records.Topic = l.topic
	return l.producer.Write(ctx, records)
}

// Sync waits until everything that was written before the call has been applied.
func (l *Log) Sync(ctx context.Context) error {
	var ends []int64
	err := retry(ctx, func() (err error) {
		if ends, err = l.producer.ends(ctx, l.topic, l.Partitions()); err != nil && ctx.Err() == nil {
			// After a change of leader the client keeps asking with what it had cached, until told to look.
			_, _ = l.producer.Partitions(l.topic)
		}
		return err
	})
	if err != nil {
		return err
	}
	// One signal wakes one waiter; the ticker serves the others.
	ticker := time.NewTicker(10 * time.Millisecond)
	defer ticker.Stop()
	for !l.reader.reached(ends) {
		select {
		case <-l.reader.moved:
		case <-ticker.C:
		case <-l.following.Done():
			return context.Cause(l.following)
		case <-ctx.Done():
			return fmt.Errorf("reading topic %s: %w", l.topic, l.reader.link.explain(ctx.Err()))
		}
	}
	return nil
}

// Close stops following the topic. No other call may be under way.
func (l *Log) Close() {
	l.stop()
	<-l.following.Done()
	l.reader.Close()
	l.producer.Close()
}

// retry calls attempt until it succeeds, fails for good, or ctx ends; then it returns its last error.
func retry(ctx context.Context, attempt func() error) error {
	for n := 1; ; n++ {
		err := attempt()
		if !connector.IsRetriable(err) || backoff.Sleep(ctx, backoff.Delay(n, 20*time.Millisecond, time.Second)) != nil {
			return err
		}
	}
}
