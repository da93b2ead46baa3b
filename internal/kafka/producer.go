package kafka

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	rd "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/tidemark/tidemark/internal/backoff"
	"github.com/tidemark/tidemark/internal/clientprops"
)

// Producer sends records, and tells when the brokers have them. It is safe for concurrent use.
type Producer struct {
	client          *rd.Producer
	link            link
	maxRecord       int
	transactionalID string
	drained         chan struct{}
}

// NewProducer returns a producer that keeps records in order and retries for as long as it lives,
// unless properties say otherwise.
func NewProducer(properties Properties) (*Producer, error) {
	presets := Properties{"acks": "all", "enable.idempotence": "false", "max.in.flight.requests.per.connection": "1",
		"delivery.timeout.ms": "2147483647", "buffer.memory": "33554432", "linger.ms": "5", "reconnect.backoff.max.ms": "1000"}
	if properties["transactional.id"] != "" {
		presets["max.in.flight.requests.per.connection"] = "5"
	}
	conf, err := presets.With(properties).native(clientprops.Producer, rd.ConfigMap{
		"go.delivery.report.fields": "none",
		// The client allocates these channels in full, at a million elements each by default.
		"go.events.channel.size":  4096,
		"go.produce.channel.size": 1,
		// A queued record costs some hundred bytes beyond its own, which the byte limit leaves out.
		"queue.buffering.max.messages": 40000,
	})
	if err != nil {
		return nil, err
	}
	p := &Producer{transactionalID: properties["transactional.id"], drained: make(chan struct{})}
	p.maxRecord, _ = strconv.Atoi(fmt.Sprint((*conf)["message.max.bytes"])) // Translate always sets it.
	if p.client, err = rd.NewProducer(conf); err != nil {
		return nil, err
	}
	go p.drain()
	return p, nil
}

// MaxRecord returns the most bytes that one record's key, value and headers may take.
func (p *Producer) MaxRecord() int {
	const framing = 36
	return p.maxRecord - framing
}

// Fault returns why the producer recently failed to reach a broker, or nil.
func (p *Producer) Fault() error { return p.link.recent() }

// receipt counts down the records of one Produce call.
type receipt struct {
	mu      sync.Mutex
	pending int
	err     error
	topic   string
	done    func(error)
}

func (r *receipt) settle(records int, err error) {
	r.mu.Lock()
	if r.err == nil && err != nil {
		r.err = deliveryError(r.topic, err)
	}
	r.pending -= records
	finished := r.pending == 0
	r.mu.Unlock()
	if finished {
		r.done(r.err)
	}
}

func deliveryError(topic string, err error) error {
	var remedy string
	switch code(err) {
	case rd.ErrMsgSizeTooLarge, rd.ErrRecordListTooLarge:
		remedy = "; raise the topic's max.message.bytes, or lower the producer's batch.size below it"
	case rd.ErrTopicAuthorizationFailed:
		remedy = "; allow Write on the topic"
	case rd.ErrInvalidRecord, rd.ErrInvalidMsg:
		remedy = "; if the topic is compacted its records need keys, so set message.key=primary"
	case rd.ErrNoError:
		return err
	}
	return classify(fmt.Errorf("topic %s did not take a record: %w%s", topic, err, remedy))
}

// Produce copies records into the send queue, waiting while it is full. It calls done exactly once,
// perhaps on another goroutine: with nil when all of them are acknowledged, or with the first error.
func (p *Producer) Produce(ctx context.Context, records *Records, done func(error)) {
	count := records.Len()
	r := &receipt{pending: count + 1, topic: records.Topic, done: done}
	message := rd.Message{
		TopicPartition: rd.TopicPartition{Topic: &r.topic, Partition: rd.PartitionAny},
		Headers:        make([]rd.Header, len(records.Headers)),
		Opaque:         r,
	}
	for i := range count {
		message.Key, message.Value = records.Part(i, 0), records.Part(i, 1)
		for h, name := range records.Headers {
			message.Headers[h] = rd.Header{Key: name, Value: records.Part(i, 2+h)}
		}
		if len(records.Timestamps) > 0 {
			message.Timestamp = time.UnixMilli(records.Timestamps[i])
		}
		if err := p.enqueue(ctx, &message); err != nil {
			r.settle(count-i+1, err)
			return
		}
	}
	r.settle(1, nil)
}

func (p *Producer) enqueue(ctx context.Context, message *rd.Message) error {
	for attempt := 1; ; attempt++ {
		err := p.client.Produce(message, nil)
		if err == nil || code(err) != rd.ErrQueueFull {
			return err
		}
		if err := backoff.Sleep(ctx, backoff.Delay(attempt, 2*time.Millisecond, 100*time.Millisecond)); err != nil {
			return err
		}
	}
}

// Write produces records and waits until all are acknowledged.
func (p *Producer) Write(ctx context.Context, records *Records) error {
	result := make(chan error, 1)
	p.Produce(ctx, records, func(err error) { result <- err })
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return p.link.explain(ctx.Err())
	}
}

func (p *Producer) drain() {
	defer close(p.drained)
	for event := range p.client.Events() {
		switch e := event.(type) {
		case *rd.Message:
			if r, ok := e.Opaque.(*receipt); ok {
				r.settle(1, e.TopicPartition.Error)
			}
		case rd.Error:
			p.link.note(e)
		}
	}
}

// ErrNoTopic is wrapped by the error for a topic that does not exist.
var ErrNoTopic = errors.New("does not exist")

// Partitions returns a topic's number of partitions. Asking makes the broker create the topic, if
// it is set up to.
func (p *Producer) Partitions(topic string) (int, error) {
	metadata, err := p.client.GetMetadata(&topic, false, int(callTimeout.Milliseconds()))
	if err != nil {
		return 0, p.link.explain(err)
	}
	found := metadata.Topics[topic]
	switch c := found.Error.Code(); {
	case c == rd.ErrTopicAuthorizationFailed:
		return 0, fmt.Errorf("topic %s: %w; allow Write on it", topic, found.Error)
	case c == rd.ErrUnknownTopicOrPart, c == rd.ErrNoError && len(found.Partitions) == 0:
		return 0, classify(fmt.Errorf("topic %s %w", topic, ErrNoTopic))
	case c != rd.ErrNoError:
		return 0, classify(fmt.Errorf("topic %s: %w", topic, found.Error))
	}
	return len(found.Partitions), nil
}

// Close abandons what has not been acknowledged. The done functions of those records may never be
// called. No other call may be under way.
func (p *Producer) Close() {
	p.client.Close()
	<-p.drained
}
