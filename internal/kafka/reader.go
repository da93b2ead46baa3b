package kafka

import (
	"fmt"
	"sync"
	"time"

	rd "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/kafka/clientprops"
)

// Message is a record that was read.
type Message struct {
	Partition  int
	Offset     int64
	Time       time.Time
	Key, Value []byte
	Headers    map[string][]byte
}

// Reader reads the committed records of every partition of a topic, outside any group.
type Reader struct {
	consumer *rd.Consumer
	topic    string
	link     link

	mu sync.Mutex
	// positions holds the next offset of each partition, or -1 until it is known.
	positions []int64
	// handed is the last message returned. It counts as read once the caller comes back for more.
	handed *Message
	moved  chan struct{}
	// unfinished holds the partitions whose end has not been seen yet.
	unfinished map[int32]bool
}

// NewReader starts reading a topic from its beginning, or with fromEnd from its present end.
func NewReader(properties Properties, topic string, fromEnd bool) (*Reader, error) {
	conf, err := Properties{"reconnect.backoff.max.ms": "1000"}.With(properties).native(clientprops.Consumer, rd.ConfigMap{
		// The client insists on a group, though it neither joins it nor commits to it.
		"group.id":                   "tidemark-reader",
		"enable.auto.commit":         false,
		"enable.auto.offset.store":   false,
		"enable.partition.eof":       true,
		"auto.offset.reset":          "earliest",
		"isolation.level":            "read_committed",
		"fetch.wait.max.ms":          200,
		"fetch.queue.backoff.ms":     10,
		"queued.max.messages.kbytes": 8192,
	})
	if err != nil {
		return nil, err
	}
	r := &Reader{topic: topic, moved: make(chan struct{}), unfinished: map[int32]bool{}}
	if r.consumer, err = rd.NewConsumer(conf); err != nil {
		return nil, err
	}
	if err := r.assign(fromEnd); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Reader) assign(fromEnd bool) error {
	metadata, err := r.consumer.GetMetadata(&r.topic, false, int(2*callTimeout.Milliseconds()))
	if err != nil {
		for event := r.consumer.Poll(0); event != nil; event = r.consumer.Poll(0) {
			if e, ok := event.(rd.Error); ok {
				r.link.note(e)
			}
		}
		return r.link.explain(err)
	}
	topic := metadata.Topics[r.topic]
	if c := topic.Error.Code(); c == rd.ErrUnknownTopicOrPart || c == rd.ErrNoError && len(topic.Partitions) == 0 {
		return classify(fmt.Errorf("topic %s %w", r.topic, ErrNoTopic))
	} else if c != rd.ErrNoError {
		return classify(fmt.Errorf("topic %s: %w", r.topic, topic.Error))
	}
	start := rd.OffsetBeginning
	if fromEnd {
		start = rd.OffsetEnd
	}
	var assignment []rd.TopicPartition
	for i := range int32(len(topic.Partitions)) {
		assignment = append(assignment, rd.TopicPartition{Topic: &r.topic, Partition: i, Offset: start})
		r.positions = append(r.positions, -1)
		r.unfinished[i] = true
	}
	return r.consumer.Assign(assignment)
}

// Next returns the next message, or nil if none comes within a tenth of a second. An error is
// permanent: outages are waited out.
func (r *Reader) Next() (*Message, error) {
	if r.handed != nil {
		r.advance(r.handed.Partition, r.handed.Offset+1)
		r.handed = nil
	}
	switch e := r.consumer.Poll(100).(type) {
	case *rd.Message:
		if e.TopicPartition.Error != nil {
			return nil, r.fault(e.TopicPartition.Error)
		}
		r.handed = &Message{Partition: int(e.TopicPartition.Partition), Offset: int64(e.TopicPartition.Offset),
			Time: e.Timestamp, Key: e.Key, Value: e.Value}
		if len(e.Headers) > 0 {
			r.handed.Headers = make(map[string][]byte, len(e.Headers))
		}
		for _, h := range e.Headers {
			r.handed.Headers[h.Key] = h.Value
		}
	case rd.PartitionEOF:
		// Transaction markers are never delivered, so only this shows that they were passed.
		r.advance(int(e.Partition), int64(e.Offset))
		delete(r.unfinished, e.Partition)
	case rd.Error:
		r.link.note(e)
		return nil, r.fault(e)
	}
	return r.handed, nil
}

func (r *Reader) fault(err error) error {
	if code(err) == rd.ErrGroupAuthorizationFailed || connector.IsRetriable(classify(err)) {
		return nil
	}
	return fmt.Errorf("cannot read topic %s: %w; allow Read on it", r.topic, err)
}

// AtEnd reports whether the end of every partition has been seen. Call it from Next's goroutine.
func (r *Reader) AtEnd() bool { return len(r.unfinished) == 0 }

func (r *Reader) advance(partition int, position int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.positions[partition] = position
	select {
	case r.moved <- struct{}{}:
	default:
	}
}

// behind returns a partition that has not been read up to its end, or -1. An empty one counts as read once
// a fetch has shown that, so that a missing right is found before anything is written.
func (r *Reader) behind(ends []int64) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, end := range ends {
		if r.positions[i] < end {
			return i
		}
	}
	return -1
}

// Close releases the connections.
func (r *Reader) Close() { _ = r.consumer.Close() }
