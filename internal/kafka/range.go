package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/tidemark/tidemark/connector"
)

const (
	// rangeBytes is the most to fetch at once, before it is decompressed.
	rangeBytes = 1 << 20
	// rangePatience outlasts the election of a new leader.
	rangePatience = 30 * time.Second
)

// ErrTrimmed means that retention has removed the records that were asked for.
var ErrTrimmed = errors.New("the records have been removed")

// Ranges reads chosen ranges of partitions, for one goroutine. Unlike Reader it takes whole fetches
// rather than one message for each call into C, knows its exact position, and needs no group.
type Ranges struct {
	client       *kgo.Client
	decompressor kgo.Decompressor
	// leaders holds the broker of each partition, by topic.
	leaders map[string][]int32
}

// NewRanges returns one that connects as the other clients do.
func NewRanges(properties Properties) (*Ranges, error) {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(int16(kmsg.Fetch), 12) // Later ones name topics by id.
	client, err := secondClient(properties, versions)
	if err != nil {
		return nil, err
	}
	return &Ranges{client, kgo.DefaultDecompressor(), map[string][]int32{}}, nil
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
		admin := kadm.NewClient(r.client)
		if starts, err = r.list(ctx, topic, admin.ListStartOffsets); err == nil {
			ends, err = r.list(ctx, topic, admin.ListEndOffsets)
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
		leaders := make([]int32, max(len(t.Partitions), len(r.leaders[topic])))
		for _, p := range t.Partitions {
			if int(p.Partition) < len(leaders) {
				leaders[p.Partition] = p.Leader
			}
		}
		r.leaders[topic] = leaders
	}
	return nil
}

func (r *Ranges) list(ctx context.Context, topic string, list func(context.Context, ...string) (kadm.ListedOffsets, error)) ([]int64, error) {
	listed, err := list(ctx, topic)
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
	var fetched kgo.FetchPartition
	again := false
	err = persist(ctx, topic, func(ctx context.Context) (err error) {
		if again {
			if err := r.locate(ctx, topic); err != nil {
				return err
			}
		}
		again = true
		fetched, next, err = r.fetch(ctx, topic, int32(partition), from)
		return err
	})
	if errors.Is(err, kerr.OffsetOutOfRange) {
		return from, fmt.Errorf("topic %s, partition %d, offset %d: %w", topic, partition, from, ErrTrimmed)
	} else if err != nil {
		return from, err
	}
	var m Message
	for _, record := range fetched.Records {
		m = Message{Partition: partition, Offset: record.Offset, Time: record.Timestamp, Key: record.Key, Value: record.Value}
		if err := visit(&m); err != nil {
			return from, err
		}
	}
	return next, nil
}

func (r *Ranges) fetch(ctx context.Context, topic string, partition int32, from int64) (fetched kgo.FetchPartition, next int64, err error) {
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition, from, rangeBytes
	request := kmsg.NewPtrFetchRequest()
	request.MaxBytes, request.IsolationLevel, request.MaxWaitMillis, request.MinBytes = rangeBytes, 1, 100, 1
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	response, err := request.RequestWith(ctx, r.client.Broker(int(r.leaders[topic][partition])))
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil || len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 { // A throttled answer is empty.
		return fetched, from, err
	}
	options := kgo.ProcessFetchPartitionOpts{Offset: from, IsolationLevel: kgo.ReadCommitted(), Topic: topic, Partition: partition}
	fetched, next = kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], r.decompressor, nil)
	return fetched, next, fetched.Err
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
		select {
		case <-time.After(200 * time.Millisecond):
		case <-limited.Done():
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return connector.Retriable(fmt.Errorf("cannot read topic %s: %w", topic, cause))
}
