package kafka

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/bits"
	"strconv"

	rd "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/tidemark/tidemark/internal/kafka/clientprops"
)

const (
	defaultBatchBytes   = 1_000_000
	defaultRequestBytes = 1 << 20
	defaultTopicBytes   = defaultRequestBytes + 12
	// clientFraming is what the client adds to a record's parts before it compares them with its limit.
	clientFraming = 36
	batchHeader   = 61
)

// sizes are a producer's.
type sizes struct {
	request, batch int
	compresses     bool
}

func sizesOf(conf rd.ConfigMap) sizes {
	number := func(key string) int {
		n, _ := strconv.Atoi(fmt.Sprint(conf[key])) // It is a number, or absent.
		return n
	}
	codec, _ := conf["compression.type"].(string)
	request := number("message.max.bytes")
	return sizes{request: request, batch: min(cmp.Or(number("batch.size"), defaultBatchBytes), request), compresses: codec != "" && codec != "none"}
}

// BatchBytes returns the most that a batch of several records takes.
func (p *Producer) BatchBytes() int { return p.sizes.batch }

// TopicBytes returns a topic's max.message.bytes, or 0 if we may not see it.
func (p *Producer) TopicBytes(ctx context.Context, topic string) (int, error) {
	text, err := p.setting(ctx, rd.ResourceTopic, topic, "max.message.bytes")
	limit, _ := strconv.Atoi(text) // It is a number, or empty.
	return limit, err
}

// Limit is how large one record may be.
type Limit struct{ parts, batch int }

// Limit takes what TopicBytes gave.
func (p *Producer) Limit(topicBytes int) Limit { return p.sizes.limit(topicBytes) }

// LimitOf returns the Limit of a producer with some properties, without making one.
func LimitOf(properties Properties, topicBytes int) (Limit, error) {
	conf, err := properties.native(clientprops.Producer, rd.ConfigMap{})
	if err != nil {
		return Limit{}, err
	}
	return sizesOf(*conf).limit(topicBytes), nil
}

func (s sizes) limit(topicBytes int) Limit {
	l := Limit{parts: s.request - clientFraming, batch: topicBytes}
	switch {
	case s.compresses: // The broker measures what is left of the record.
		l.batch = math.MaxInt
	case topicBytes > 0:
	case s.request <= defaultRequestBytes:
		l.batch = defaultTopicBytes
	default:
		l.batch = math.MaxInt
	}
	return l
}

// Check returns an error if the producer or the broker would refuse a record.
func (l Limit) Check(r *Records, record int) error {
	// Most records are too far from the limit for their exact framing to matter.
	const mostFraming = 128
	size := r.Size(record)
	switch {
	case size > l.parts:
		return fmt.Errorf("the record takes %d bytes, more than the producer's max.request.size allows; "+
			"raise producer.override.max.request.size in the connector, and the topic's max.message.bytes", size)
	case size+mostFraming*(1+len(r.Headers)) < l.batch, batchSize(r, record) <= l.batch:
		return nil
	}
	return fmt.Errorf("the record takes %d bytes with its framing, and topic %s allows %d; raise the topic's max.message.bytes", batchSize(r, record), r.Topic, l.batch)
}

// batchSize returns that of a batch of one record, which is what a broker compares with the topic's limit.
func batchSize(r *Records, record int) int {
	const attributesAndDeltas = 3
	counted := func(n int) int { return varintSize(n) + n }
	body := attributesAndDeltas + counted(len(r.Part(record, 0))) + counted(len(r.Part(record, 1))) + varintSize(len(r.Headers))
	for i, name := range r.Headers {
		body += counted(len(name)) + counted(len(r.Part(record, 2+i)))
	}
	return batchHeader + counted(body)
}

// varintSize takes a length. One bit goes to the sign.
func varintSize(n int) int { return bits.Len(uint(n))/7 + 1 }

// Largest returns the Size of the largest record.
func (r *Records) Largest() (size int) {
	for record := range r.Len() {
		size = max(size, r.Size(record))
	}
	return size
}
