package mirror

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

const markerSuffix = ".windows"

// consumer follows all topics of a prefix, as docs/mirror.md tells a user to.
type consumer struct {
	t      *testing.T
	prefix string
	client *kgo.Client
	admin  *kadm.Client
	avro   *harness.Avro
	// records holds what is committed, and next the offset to come, by topic. Each has one partition.
	records map[string][]*kgo.Record
	next    map[string]int64
}

func newConsumer(t *testing.T, prefix, registry string) *consumer {
	client := harness.Client(t, testrig.Kafka(t), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	c := &consumer{t: t, prefix: prefix, client: client, admin: harness.Admin(t, testrig.Kafka(t)), avro: harness.NewAvro(registry),
		records: map[string][]*kgo.Record{}, next: map[string]int64{}}
	t.Cleanup(func() { _, _ = c.admin.DeleteTopics(context.Background(), c.topics()...) }) // It only spares the shared broker.
	return c
}

func (c *consumer) topics() []string { return slices.Sorted(maps.Keys(c.next)) }

// catchUp reads all that has been committed.
func (c *consumer) catchUp() {
	c.t.Helper()
	await(c.t, "the ends of the topics", func() string {
		if err := c.read(); err != nil {
			return err.Error()
		}
		return ""
	})
}

func (c *consumer) read() error {
	ctx, cancel := context.WithTimeout(c.t.Context(), 10*time.Second)
	defer cancel()
	all, err := c.admin.ListTopics(ctx)
	if err != nil {
		return err
	}
	for topic := range all {
		if _, known := c.next[topic]; !known && strings.HasPrefix(topic, c.prefix) {
			c.next[topic] = 0
			c.client.AddConsumeTopics(topic)
		}
	}
	if len(c.next) == 0 {
		return nil
	}
	ends, err := c.admin.ListCommittedOffsets(ctx, c.topics()...)
	if err = errors.Join(err, ends.Error()); err != nil {
		return err
	}
	for topic, partitions := range ends {
		for c.next[topic] < partitions[0].Offset && ctx.Err() == nil {
			c.client.PollFetches(ctx).EachRecord(c.take)
		}
	}
	return ctx.Err()
}

func (c *consumer) take(r *kgo.Record) {
	c.next[r.Topic] = r.Offset + 1
	if !r.Attrs.IsControl() {
		c.records[r.Topic] = append(c.records[r.Topic], r)
	}
}

type marker struct {
	Type, Table, Pass string
	Rows              int
}

func (c *consumer) markers(topic string) (markers []marker) {
	for _, r := range c.records[topic+markerSuffix] {
		var m marker
		check(c.t, json.Unmarshal(r.Value, &m))
		markers = append(markers, m)
	}
	return markers
}

// standing returns the topics of the tables that are not known to be dropped.
func (c *consumer) standing() []string {
	return slices.DeleteFunc(c.topics(), func(topic string) bool {
		markers := c.markers(topic)
		return strings.HasSuffix(topic, markerSuffix) || len(markers) > 0 && markers[len(markers)-1].Type == "dropped"
	})
}

// byBytes tells keys apart as compaction does, and byValue as a consumer that decodes them does.
func (c *consumer) byBytes(key []byte) string { return string(key) }

func (c *consumer) byValue(key []byte) string {
	fields := c.avro.Row(c.t, key)
	return line(fields, slices.Sorted(maps.Keys(fields)))
}

// rows returns the copy of a table: the latest record of each key or, if there are no keys, the last marked pass.
func (c *consumer) rows(topic string, identity func(key []byte) string) (rows []map[string]any) {
	var pass string
	for _, m := range c.markers(topic) {
		if m.Type == "pass" {
			pass = m.Pass
		}
	}
	var passed [][]byte
	latest := map[string][]byte{}
	for _, r := range c.records[topic] {
		switch {
		case r.Key != nil:
			latest[identity(r.Key)] = r.Value
		case header(r, "tidemark.pass") == pass:
			passed = append(passed, r.Value)
		}
	}
	if len(latest) > 0 {
		passed = slices.Collect(maps.Values(latest))
	}
	for _, value := range passed {
		if value != nil {
			rows = append(rows, c.avro.Row(c.t, value))
		}
	}
	return rows
}

func header(r *kgo.Record, name string) string {
	for _, h := range r.Headers {
		if h.Key == name {
			return string(h.Value)
		}
	}
	return ""
}
