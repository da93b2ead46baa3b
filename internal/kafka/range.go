package kafka

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/kafka/clientprops"
)

const (
	// partitionBytes and fetchBytes are the most to fetch at once, before it is decompressed, of one partition and in all.
	partitionBytes = 1 << 20
	fetchBytes     = 8 << 20
	// readCommitted is the protocol's number for that isolation level.
	readCommitted = 1
	// rangePatience outlasts the election of a new leader.
	rangePatience = 30 * time.Second
)

// ErrTrimmed means that retention has removed the records that were asked for.
var ErrTrimmed = errors.New("the records have been removed")

// Message is a record that was read.
type Message struct {
	Partition  int
	Offset     int64
	Time       time.Time
	Key, Value []byte
	Headers    map[string][]byte
	// fetched stands in for Headers in a message of Ranges, whose readers seldom want any.
	fetched []kgo.RecordHeader
}

// Header returns the value of a header, or nil.
func (m *Message) Header(name string) []byte {
	for _, h := range m.fetched {
		if h.Key == name {
			return h.Value
		}
	}
	return m.Headers[name]
}

// Ranges reads chosen ranges of partitions, for one goroutine. It makes its own fetch requests, because
// franz-go's consumer does not tell how far it has come past aborted and compacted records.
type Ranges struct {
	client       *kgo.Client
	settings     settings
	decompressor kgo.Decompressor
	// leaders holds that of each partition, by topic.
	leaders map[string][]leader
}

// leader is a partition's broker. The epoch makes a deposed one refuse a fetch, which it would serve as a replica.
type leader struct{ broker, epoch int32 }

// NewRanges returns one that connects as the other clients do.
func NewRanges(properties Properties) (*Ranges, error) {
	client, native, err := franzClient(properties, clientprops.Consumer)
	if err != nil {
		return nil, err
	}
	return &Ranges{client, native, kgo.DefaultDecompressor(), map[string][]leader{}}, nil
}

// Close releases the connections.
func (r *Ranges) Close() { r.client.Close() }

// Bounds returns each partition's first offset, and the one after its last, committed or not. A topic
// that does not exist has no partitions.
func (r *Ranges) Bounds(ctx context.Context, topic string) (starts, ends []int64, err error) {
	err = persist(ctx, topic, func(ctx context.Context) (err error) {
		if starts, ends, err = nil, nil, r.locate(ctx, topic); err != nil || len(r.leaders[topic]) == 0 {
			return err
		}
		if starts, err = r.list(ctx, topic, (*kadm.Client).ListStartOffsets); err == nil {
			ends, err = r.list(ctx, topic, (*kadm.Client).ListEndOffsets)
		}
		return err
	})
	return starts, ends, err
}

func (r *Ranges) locate(ctx context.Context, topic string) error {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics, request.AllowAutoTopicCreation = []kmsg.MetadataRequestTopic{{Topic: &topic}}, false
	response, err := request.RequestWith(ctx, r.client)
	if err != nil {
		return err
	}
	for _, t := range response.Topics {
		err := kerr.ErrorForCode(t.ErrorCode)
		if err != nil && (!errors.Is(err, kerr.UnknownTopicOrPartition) || len(r.leaders[topic]) > 0) {
			return err
		}
		leaders := make([]leader, max(len(t.Partitions), len(r.leaders[topic])))
		for _, p := range t.Partitions {
			if int(p.Partition) < len(leaders) {
				leaders[p.Partition] = leader{p.Leader, p.LeaderEpoch}
			}
		}
		r.leaders[topic] = leaders
	}
	return nil
}

func (r *Ranges) list(ctx context.Context, topic string, list func(*kadm.Client, context.Context, ...string) (kadm.ListedOffsets, error)) ([]int64, error) {
	listed, err := list(kadm.NewClient(r.client), ctx, topic)
	if err != nil {
		return nil, err
	}
	offsets := make([]int64, len(r.leaders[topic]))
	for i := range offsets {
		found, ok := listed.Lookup(topic, int32(i))
		if !ok {
			return nil, kerr.UnknownTopicOrPartition
		} else if found.Err != nil {
			return nil, found.Err
		}
		offsets[i] = found.Offset
	}
	return offsets, nil
}

// Fetch visits some of the committed records from an offset on, of a partition that Bounds has shown.
// It returns the offset to go on from, which is the same if an open transaction, or the end, is there.
// Messages have no headers, and are valid during the visit.
func (r *Ranges) Fetch(ctx context.Context, topic string, partition int, from int64, visit func(*Message) error) (next int64, err error) {
	var got fetched
	again := false
	err = persist(ctx, topic, func(ctx context.Context) error {
		if again {
			if err := r.locate(ctx, topic); err != nil {
				return err
			}
		}
		again = true
		answers, err := r.fetch(ctx, topic, positions{int32(partition): from}, 100*time.Millisecond)
		if len(answers) == 0 {
			got = fetched{next: from}
			return err
		}
		got = answers[0]
		return got.Err
	})
	if errors.Is(err, kerr.OffsetOutOfRange) {
		return from, fmt.Errorf("topic %s, partition %d, offset %d: %w", topic, partition, from, ErrTrimmed)
	} else if err != nil {
		return from, err
	}
	var m Message
	for _, record := range got.Records {
		m = Message{Partition: partition, Offset: record.Offset, Time: record.Timestamp, Key: record.Key, Value: record.Value, fetched: record.Headers}
		if err := visit(&m); err != nil {
			return from, err
		}
	}
	return got.next, nil
}

// positions holds the next offset to fetch of some partitions.
type positions map[int32]int64

// fetched is one partition's committed records or its error, and the offset to go on from.
type fetched struct {
	kgo.FetchPartition
	next int64
}

// fetch makes one request for partitions that have the same leader. It changes nothing in r. The answer
// of a broker that throttles us is empty.
func (r *Ranges) fetch(ctx context.Context, topic string, from positions, wait time.Duration) ([]fetched, error) {
	var at leader
	wanted := kmsg.FetchRequestTopic{Topic: topic}
	for partition, offset := range from { // In a changing order, so that none always comes after the size limit.
		at = r.leaders[topic][partition]
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.CurrentLeaderEpoch, p.FetchOffset = partition, at.epoch, offset
		p.PartitionMaxBytes = r.settings.number("max.partition.fetch.bytes", partitionBytes)
		wanted.Partitions = append(wanted.Partitions, p)
	}
	request := kmsg.NewPtrFetchRequest()
	request.Topics, request.IsolationLevel, request.MaxWaitMillis = []kmsg.FetchRequestTopic{wanted}, readCommitted, int32(wait.Milliseconds())
	request.MinBytes, request.MaxBytes = r.settings.number("fetch.min.bytes", 1), r.settings.number("fetch.max.bytes", fetchBytes)
	response, err := request.RequestWith(ctx, r.client.Broker(int(at.broker)))
	if err != nil {
		return nil, err
	}
	var answers []fetched
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			options := kgo.ProcessFetchPartitionOpts{Topic: topic, Partition: p.Partition, Offset: from[p.Partition],
				IsolationLevel: kgo.ReadCommitted(), DisableCRCValidation: strings.EqualFold(r.settings["check.crcs"], "false")}
			records, next := kgo.ProcessFetchPartition(options, &p, r.decompressor, nil)
			answers = append(answers, fetched{records, next})
		}
	}
	return answers, kerr.ErrorForCode(response.ErrorCode)
}

// persist tries a call until it works, is refused for good, or patience ends. It reports the last cause.
func persist(ctx context.Context, topic string, call func(context.Context) error) (cause error) {
	limited, cancel := context.WithTimeout(ctx, rangePatience)
	defer cancel()
	for limited.Err() == nil {
		err := call(limited)
		refusal, refused := errors.AsType[*kerr.Error](err)
		_, forbidden := errors.AsType[*kadm.AuthError](err)
		switch {
		case err == nil:
			return nil
		case forbidden || refusal == kerr.TopicAuthorizationFailed:
			return fmt.Errorf("cannot read topic %s: %w; allow Read on it", topic, err)
		case refused && !refusal.Retriable:
			return fmt.Errorf("cannot read topic %s: %w", topic, err)
		case cause == nil || limited.Err() == nil:
			cause = err
		}
		_ = backoff.Sleep(limited, 200*time.Millisecond)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return connector.Retriable(fmt.Errorf("cannot read topic %s: %w", topic, cause))
}
