package offsets

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"sync"

	"github.com/tidemark/tidemark/internal/kafka"
)

// TopicConfig says where a Topic store lives.
type TopicConfig struct {
	// These hold the Java client properties with which the topic is written, read and created.
	Producer, Consumer, Admin map[string]string
	Name                      string
	// Partitions, Replication and Config apply if the topic has to be created. With no Partitions it
	// must exist.
	Partitions, Replication int
	Config                  map[string]string
	// Tunings holds settings to add to Config: the first set that the cluster's policy allows, if any.
	Tunings []map[string]string
	// Logger is told if the topic is deleted while it is open. It defaults to slog.Default().
	Logger *slog.Logger
}

// Topic is a Store in a compacted topic. If that is deleted while the store is open, the store makes it
// again with what it held.
type Topic struct {
	log     *kafka.Log
	mu      sync.Mutex
	entries map[string][]byte
}

// OpenTopic starts to follow a compacted topic, creating it if it is missing.
func OpenTopic(ctx context.Context, c TopicConfig) (*Topic, error) {
	t := &Topic{entries: map[string][]byte{}}
	spec := kafka.Topic{Name: c.Name, Partitions: c.Partitions, Replication: c.Replication, Config: c.Config, Tunings: c.Tunings}
	var err error
	clients := kafka.Clients{Producer: c.Producer, Consumer: c.Consumer, Admin: c.Admin}
	t.log, err = kafka.OpenLog(ctx, clients, spec, cmp.Or(c.Logger, slog.Default()), func(m kafka.Message) { t.apply(string(m.Key), m.Value) })
	if err != nil {
		return nil, err
	}
	return t, nil
}

func (t *Topic) apply(key string, value []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if value == nil {
		delete(t.entries, key)
	} else {
		t.entries[key] = value
	}
}

// Read implements Store. It waits for as long as Kafka is away.
func (t *Topic) Read(ctx context.Context, prefix string) (map[string][]byte, error) {
	if err := t.log.Sync(ctx); err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	found := map[string][]byte{}
	for key, value := range t.entries {
		if strings.HasPrefix(key, prefix) {
			found[key] = value
		}
	}
	return found, nil
}

// Write implements Store. It waits for as long as Kafka is away.
func (t *Topic) Write(ctx context.Context, entries []Entry) error {
	var records kafka.Records
	for _, e := range entries {
		records.Add([]byte(e.Key), e.Value)
	}
	return t.log.Append(ctx, &records)
}

// Close releases the connections. No other call may be under way.
func (t *Topic) Close() error {
	t.log.Close()
	return nil
}
