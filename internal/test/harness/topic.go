package harness

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark/tidemark/internal/test/testrig"
)

// Admin returns an administrative client that lasts as long as the test.
func Admin(t testing.TB, bootstrap string) *kadm.Client { return kadm.NewClient(Client(t, bootstrap)) }

// Client returns a Kafka client that lasts as long as the test.
func Client(t testing.TB, bootstrap string, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(bootstrap), kgo.MetadataMinAge(50*time.Millisecond), kgo.FetchMaxWait(100*time.Millisecond))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

// CreateTopic makes a topic, and waits until it is served.
func CreateTopic(t testing.TB, admin *kadm.Client, topic string, partitions int32, settings map[string]*string) {
	t.Helper()
	if _, err := admin.CreateTopic(t.Context(), partitions, 1, settings, topic); err != nil {
		t.Fatal(err)
	}
	AwaitServed(t, admin, topic)
}

// AwaitServed waits until the broker leads a new topic, of which it hears after the controller has answered.
func AwaitServed(t testing.TB, admin *kadm.Client, topic string) {
	t.Helper()
	testrig.Eventually(t, "the broker to serve "+topic, func() bool {
		ends, err := admin.ListEndOffsets(t.Context(), topic)
		return err == nil && len(ends[topic]) > 0 && ends.Error() == nil
	})
}

// SetTopicLimit sets a topic's max.message.bytes. It waits for the broker, which hears of it after the controller has answered.
func SetTopicLimit(t testing.TB, admin *kadm.Client, topic, bytes string) {
	t.Helper()
	const key = "max.message.bytes"
	altered, err := admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: key, Value: &bytes}}, topic)
	if err == nil {
		err = altered[0].Err
	}
	if err != nil {
		t.Fatal(err)
	}
	testrig.Eventually(t, "the broker to have the new limit of "+topic, func() bool {
		described, err := admin.DescribeTopicConfigs(t.Context(), topic)
		if err != nil {
			t.Fatal(err)
		}
		return slices.ContainsFunc(described[0].Configs, func(c kadm.Config) bool { return c.Key == key && c.MaybeValue() == bytes })
	})
}

// Topic collects the committed records of a topic.
type Topic struct {
	bootstrap, name string
	admin           *kadm.Client
	consumer        *kgo.Client
	next            map[int32]int64
	records         []*kgo.Record
}

// OpenTopic follows a topic, which need not exist yet.
func OpenTopic(t testing.TB, bootstrap, name string) *Topic {
	return &Topic{bootstrap: bootstrap, name: name, admin: Admin(t, bootstrap), next: map[int32]int64{}}
}

// Records returns every record that had been committed when it was called.
func (p *Topic) Records(t testing.TB) []*kgo.Record {
	t.Helper()
	testrig.Eventually(t, "the end of topic "+p.name, func() bool { return p.catchUp(t) == nil })
	return p.records
}

func (p *Topic) catchUp(t testing.TB) error {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	ends, err := p.admin.ListCommittedOffsets(ctx, p.name)
	if err = errors.Join(err, ends.Error()); errors.Is(err, kerr.UnknownTopicOrPartition) && p.consumer == nil {
		return nil
	} else if err != nil {
		return err
	}
	if p.consumer == nil {
		p.consumer = Client(t, p.bootstrap, kgo.ConsumeTopics(p.name), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	}
	for partition, end := range ends[p.name] {
		for p.next[partition] < end.Offset && ctx.Err() == nil {
			p.consumer.PollFetches(ctx).EachRecord(func(r *kgo.Record) {
				if p.next[r.Partition] = r.Offset + 1; !r.Attrs.IsControl() {
					p.records = append(p.records, r)
				}
			})
		}
	}
	return ctx.Err()
}

// Await waits until the topic has at least count records, and returns all that it has.
func (p *Topic) Await(t testing.TB, count int) []*kgo.Record {
	t.Helper()
	testrig.Eventually(t, fmt.Sprintf("%d records in %s", count, p.name), func() bool { return len(p.Records(t)) >= count })
	return p.records
}

// Latest returns the last value of each key, less the deleted ones, as compaction would leave them.
func (p *Topic) Latest(t testing.TB) map[string]string {
	t.Helper()
	latest := map[string]string{}
	for _, r := range p.Records(t) {
		if latest[string(r.Key)] = string(r.Value); r.Value == nil {
			delete(latest, string(r.Key))
		}
	}
	return latest
}

// Avro decodes records by the schemas of a registry.
type Avro struct {
	registry API
	codecs   map[uint32]*goavro.Codec
}

// NewAvro returns a decoder.
func NewAvro(registryURL string) *Avro {
	return &Avro{registry: API{URL: registryURL}, codecs: map[uint32]*goavro.Codec{}}
}

// SchemaID returns the id in a record's frame.
func SchemaID(t testing.TB, data []byte) uint32 {
	t.Helper()
	if len(data) < 5 || data[0] != 0 {
		t.Fatalf("%x is not in the registry's wire format", data)
	}
	return binary.BigEndian.Uint32(data[1:])
}

// Schema returns the registered text of a record's schema.
func (a *Avro) Schema(t testing.TB, data []byte) string {
	t.Helper()
	var found struct{ Schema string }
	a.registry.Call(t, http.StatusOK, "GET", fmt.Sprintf("/schemas/ids/%d", SchemaID(t, data)), nil).Decode(t, &found)
	return found.Schema
}

// Row decodes a record, and unwraps its optional fields.
func (a *Avro) Row(t testing.TB, data []byte) map[string]any {
	t.Helper()
	id := SchemaID(t, data)
	var err error
	if a.codecs[id] == nil {
		if a.codecs[id], err = goavro.NewCodec(a.Schema(t, data)); err != nil {
			t.Fatal(err)
		}
	}
	value, rest, err := a.codecs[id].NativeFromBinary(data[5:])
	row, ok := value.(map[string]any)
	if err != nil || len(rest) > 0 || !ok {
		t.Fatalf("%x decodes to %v with %d bytes left: %v", data, value, len(rest), err)
	}
	for name, field := range row {
		if union, ok := field.(map[string]any); ok && len(union) == 1 {
			for _, inner := range union {
				row[name] = inner
			}
		}
	}
	return row
}

// Ints returns an integer field of each record's value, in order.
func (a *Avro) Ints(t testing.TB, records []*kgo.Record, field string) []int64 {
	t.Helper()
	values := make([]int64, len(records))
	for i, r := range records {
		switch n := a.Row(t, r.Value)[field].(type) {
		case int32:
			values[i] = int64(n)
		case int64:
			values[i] = n
		default:
			t.Fatalf("field %s is %v, not an integer", field, n)
		}
	}
	return values
}
