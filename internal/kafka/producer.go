package kafka

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	rd "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/kafka/clientprops"
)

// Producer sends records, and tells when the brokers have them. It is safe for concurrent use.
type Producer struct {
	client          *rd.Producer
	shim            *shim // Nil if the client's public API is used.
	deliveries      deliveries
	link            link
	sizes           sizes
	transactionalID string
	drained         chan struct{}
}

// NewProducer returns a producer that keeps records in order and retries for as long as it lives,
// unless properties say otherwise. It never has the brokers create a topic: one that was deleted would come
// back with their settings in place of its own.
func NewProducer(properties Properties) (*Producer, error) { return newProducer(properties, false) }

// NewSummoner returns a producer whose Partitions has the brokers create a missing topic their own way, if
// they are set up to.
func NewSummoner(properties Properties) (*Producer, error) { return newProducer(properties, true) }

func newProducer(properties Properties, createsTopics bool) (*Producer, error) {
	presets := Properties{"acks": "all", "enable.idempotence": "false", "max.in.flight.requests.per.connection": "1",
		"delivery.timeout.ms": "2147483647", "buffer.memory": "33554432", "linger.ms": "5", "reconnect.backoff.max.ms": "1000"}
	if properties["transactional.id"] != "" {
		presets["max.in.flight.requests.per.connection"] = "5"
	}
	conf, err := presets.With(properties).native(clientprops.Producer, rd.ConfigMap{
		// The client allocates these channels in full, at a million elements each by default.
		"go.events.channel.size":  64,
		"go.produce.channel.size": 1,
		// A report need not bring a copy of its record.
		"go.delivery.report.fields": "none",
		// A queued record costs some hundred bytes beyond its own, which the byte limit leaves out.
		"queue.buffering.max.messages": 40000,
		"allow.auto.create.topics":     createsTopics,
	})
	if err != nil {
		return nil, err
	}
	p := &Producer{transactionalID: properties["transactional.id"], drained: make(chan struct{})}
	p.sizes = sizesOf(*conf)
	if p.client, err = rd.NewProducer(conf); err != nil {
		return nil, reword(err)
	}
	p.deliveries = deliveries{fatal: p.client.GetFatalError, receipts: map[uintptr]*receipt{}}
	if shimFits() {
		p.shim = newShim(p)
	}
	go p.drain()
	return p, nil
}

// Fault returns why the producer recently failed to reach a broker, or nil.
func (p *Producer) Fault() error { return p.link.recent() }

func deliveryError(topic string, err error) error {
	var remedy string
	switch code(err) {
	case rd.ErrMsgSizeTooLarge, rd.ErrRecordListTooLarge:
		remedy = "; raise the topic's max.message.bytes"
	case rd.ErrTopicAuthorizationFailed:
		remedy = "; allow Write on the topic"
	case rd.ErrInvalidRecord, rd.ErrInvalidMsg:
		remedy = "; if the topic is compacted its records need keys, so set message.key=primary"
	case rd.ErrNoError:
		return err
	}
	return classify(fmt.Errorf("topic %s did not take a record: %w%s", topic, err, remedy))
}

// IsTooLarge reports whether a broker refused records for their size.
func IsTooLarge(err error) bool {
	return code(err) == rd.ErrMsgSizeTooLarge || code(err) == rd.ErrRecordListTooLarge
}

// Produce copies records into the send queue, waiting while it is full. It calls done exactly once,
// perhaps on another goroutine: with nil when all of them are acknowledged, or with the first error.
func (p *Producer) Produce(ctx context.Context, records *Records, done func(error)) {
	if p.client.IsClosed() {
		done(deliveryError(records.Topic, rd.NewError(rd.ErrState, "the producer is closed", false)))
		return
	}
	count := records.Len()
	receipt := p.deliveries.open(&receipt{pending: count, topic: records.Topic, done: done})
	var err error
	queued := 0
	for attempt := 1; queued < count && err == nil; attempt++ {
		before := queued
		if queued, err = p.enqueue(records, queued, receipt); code(err) == rd.ErrQueueFull {
			if queued > before {
				attempt = 1
			}
			err = backoff.Sleep(ctx, backoff.Delay(attempt, 2*time.Millisecond, 100*time.Millisecond))
		}
	}
	p.deliveries.settle(receipt, count-queued, err, true)
}

// enqueue copies records into the send queue, starting at one of them. It returns the first that it
// did not take, and why.
func (p *Producer) enqueue(records *Records, from int, receipt uintptr) (int, error) {
	if strings.Contains(records.Topic+strings.Join(records.Headers, ""), "\x00") {
		return from, rd.NewError(rd.ErrInvalidArg, "the name of the topic or of a header holds a zero byte", false)
	}
	partition := rd.PartitionAny
	if records.Partition != nil {
		partition = int32(*records.Partition)
	}
	if p.shim != nil {
		return p.shim.enqueue(records, from, partition, receipt)
	}
	m := rd.Message{TopicPartition: rd.TopicPartition{Topic: &records.Topic, Partition: partition}, Opaque: receipt}
	for i := from; i < records.Len(); i++ {
		m.Key, m.Value, m.Headers = records.Part(i, 0), records.Part(i, 1), m.Headers[:0]
		for h, name := range records.Headers {
			m.Headers = append(m.Headers, rd.Header{Key: name, Value: records.Part(i, 2+h)})
		}
		if len(records.Timestamps) > 0 {
			m.Timestamp = time.UnixMilli(records.Timestamps[i])
		}
		if err := p.client.Produce(&m, nil); err != nil {
			return i, err
		}
	}
	return records.Len(), nil
}

// Write produces records and waits until all are acknowledged.
func (p *Producer) Write(ctx context.Context, runs ...*Records) error {
	results := make(chan error, len(runs))
	for _, records := range runs {
		p.Produce(ctx, records, func(err error) { results <- err })
	}
	for range runs {
		select {
		case err := <-results:
			if err != nil {
				return err
			}
		case <-ctx.Done():
			return p.link.explain(ctx.Err())
		}
	}
	return nil
}

// drain takes the client's events. A shim takes over at the first record.
func (p *Producer) drain() {
	defer close(p.drained)
	for event := range p.client.Events() {
		switch e := event.(type) {
		case rd.Error:
			p.link.note(e)
		case *rd.Message:
			p.deliveries.settle(e.Opaque.(uintptr), 1, e.TopicPartition.Error, false)
		}
	}
}

// ErrNoTopic is wrapped by the error for a topic that does not exist.
var ErrNoTopic = errors.New("does not exist")

// Partitions returns a topic's number of partitions, and brings what the producer knows of it up to date.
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
	if p.shim != nil {
		p.shim.close()
	}
	p.client.Close()
	<-p.drained
}
