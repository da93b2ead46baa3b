package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark/tidemark/connector"
)

// brokers is a cluster of two, with the topic t. Each leads one of its two partitions.
type brokers struct {
	*kfake.Cluster
	t *testing.T
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newBrokers(t *testing.T, options ...kfake.Opt) brokers {
	t.Parallel()
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(2), kfake.SeedTopics(2, "t"), kfake.AllowAutoTopicCreation())...)
	must(t, err)
	t.Cleanup(cluster.Close)
	must(t, errors.Join(cluster.MoveTopicPartition("t", 0, 0), cluster.MoveTopicPartition("t", 1, 1)))
	return brokers{cluster, t}
}

func (b brokers) properties() Properties { return Properties{"bootstrap.servers": b.ListenAddrs()[0]} }

func (b brokers) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(b.ListenAddrs()...), kgo.DefaultProduceTopic("t"), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	must(b.t, err)
	b.t.Cleanup(client.Close)
	return client
}

func (b brokers) write(client *kgo.Client, partition int32, value string) {
	must(b.t, client.ProduceSync(b.t.Context(), &kgo.Record{Partition: partition, Value: []byte(value)}).FirstErr())
}

func (b brokers) reader(fromEnd bool) *Reader {
	r, err := NewReader(b.properties(), "t", fromEnd)
	must(b.t, err)
	b.t.Cleanup(r.Close)
	return r
}

// expect reads to the given ends, and compares the values that it met, sorted.
func (b brokers) expect(r *Reader, want string, ends ...int64) {
	b.t.Helper()
	var values []string
	ctx, cancel := context.WithTimeout(b.t.Context(), time.Minute)
	defer cancel()
	for r.behind(ends) >= 0 || !r.AtEnd() {
		m, err := r.Next(ctx)
		if err := errors.Join(err, ctx.Err()); err != nil {
			b.t.Fatalf("at %v, after %q: %v", r.positions, values, err)
		}
		if m != nil {
			values = append(values, string(m.Value))
		}
	}
	slices.Sort(values)
	if got := strings.Join(values, " "); got != want {
		b.t.Errorf("read %q, want %q", got, want)
	}
}

func TestAReaderPassesAbortedRecordsAndStopsAtAnOpenTransaction(t *testing.T) {
	b := newBrokers(t)
	plain, transactional := b.client(), b.client(kgo.TransactionalID("x"))
	b.write(plain, 0, "before")
	must(t, transactional.BeginTransaction())
	b.write(transactional, 0, "aborted")
	b.write(plain, 0, "behind")
	r := b.reader(false)
	b.expect(r, "before", 1, 0)
	if r.behind([]int64{3, 0}) != 0 {
		t.Error("the reader has passed an open transaction")
	}
	must(t, transactional.EndTransaction(t.Context(), kgo.TryAbort))
	b.expect(r, "behind", 4, 0)
}

func TestAReaderFollowsLeadersAndStartsWhereRetentionHasCome(t *testing.T) {
	b := newBrokers(t)
	client := b.client()
	b.write(client, 0, "removed")
	b.write(client, 0, "a")
	b.write(client, 1, "b")
	var before kadm.Offsets
	before.AddOffset("t", 0, 1, -1)
	_, err := kadm.NewClient(client).DeleteRecords(t.Context(), before)
	must(t, err)
	r, late := b.reader(false), b.reader(true)
	b.expect(r, "a b", 2, 1)

	must(t, errors.Join(b.MoveTopicPartition("t", 0, 1), b.MoveTopicPartition("t", 1, 0)))
	client = b.client()
	b.write(client, 0, "c")
	b.write(client, 1, "d")
	b.expect(r, "c d", 3, 2)
	b.expect(late, "c d", 3, 2)
}

func TestAReaderKeepsNullAndEmptyApart(t *testing.T) {
	b := newBrokers(t)
	sent := &kgo.Record{Value: []byte{}, Timestamp: time.UnixMilli(7), Headers: []kgo.RecordHeader{{Key: "null"}, {Key: "empty", Value: []byte{}}}}
	must(t, b.client().ProduceSync(t.Context(), sent).FirstErr())
	r := b.reader(false)
	var m *Message
	for err := error(nil); m == nil; must(t, err) {
		m, err = r.Next(t.Context())
	}
	if len(m.Headers) != 2 || m.Key != nil || m.Value == nil || m.Headers["null"] != nil || m.Headers["empty"] == nil || m.Time.UnixMilli() != 7 {
		t.Errorf("got %#v", m)
	}
}

// refuse has every fetch of partition 0 fail, and leaves the other broker alone.
func (b brokers) refuse(refusal *kerr.Error) {
	b.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		b.KeepControl()
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{Topic: "t", Partitions: []kmsg.FetchResponseTopicPartition{{ErrorCode: refusal.Code}}}}
		return response, nil, b.CurrentNode() == 0
	})
}

func TestABrokerThatFailsDoesNotHoldUpTheOthers(t *testing.T) {
	b := newBrokers(t)
	b.refuse(kerr.KafkaStorageError)
	r, client := b.reader(false), b.client()
	for i := range int64(3) {
		b.write(client, 1, "a")
		for r.behind([]int64{-1, i + 1}) >= 0 {
			_, err := r.Next(t.Context())
			must(t, err)
		}
	}
	if r.AtEnd() || !errors.Is(r.link.recent(), kerr.KafkaStorageError) {
		t.Errorf("at the end: %v, with the fault %v", r.AtEnd(), r.link.recent())
	}
}

func TestAFaultThatHasPassedExplainsNoLaterWait(t *testing.T) {
	b := newBrokers(t)
	b.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{Topic: "t", Partitions: []kmsg.FetchResponseTopicPartition{{ErrorCode: kerr.UnknownLeaderEpoch.Code}}}}
		return response, nil, b.CurrentNode() == 0
	})
	r, client := b.reader(false), b.client()
	// Each broker has then answered twice since the fault, and so its first answer has been dealt with.
	for i := range int64(3) {
		b.write(client, 0, "a")
		b.write(client, 1, "b")
		for r.behind([]int64{i + 1, i + 1}) >= 0 {
			_, err := r.Next(t.Context())
			must(t, err)
		}
	}
	if fault := r.link.recent(); fault != nil {
		t.Errorf("the reader still holds the fault %v", fault)
	}
}

func TestAReaderAsksForAMissingRight(t *testing.T) {
	b := newBrokers(t)
	b.refuse(kerr.TopicAuthorizationFailed)
	r := b.reader(false)
	var err error
	for err == nil {
		_, err = r.Next(t.Context())
	}
	if !IsForbidden(err) || connector.IsRetriable(err) || !strings.Contains(err.Error(), "allow Read") {
		t.Errorf("got %v", err)
	}
}

func TestAReaderDoesNotCreateAMissingTopic(t *testing.T) {
	b := newBrokers(t)
	for range 2 {
		if _, err := NewReader(b.properties(), "absent", true); !errors.Is(err, ErrNoTopic) || !connector.IsRetriable(err) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAReaderNamesARefusedLogin(t *testing.T) {
	b := newBrokers(t, kfake.EnableSASL(), kfake.Superuser("PLAIN", "ann", "right"))
	b.ControlKey(int16(kmsg.SASLAuthenticate), func(request kmsg.Request) (kmsg.Response, error, bool) {
		b.KeepControl()
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		response.ErrorCode = kerr.SaslAuthenticationFailed.Code
		return response, nil, true
	})
	_, err := NewReader(b.properties().With(Properties{"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN",
		"sasl.jaas.config": `org.apache.kafka.common.security.plain.PlainLoginModule required username="ann" password="wrong";`}), "t", false)
	if !errors.Is(err, ErrRefused) || !connector.IsRetriable(err) || !strings.Contains(fmt.Sprint(err), "cannot reach Kafka") {
		t.Errorf("got %v", err)
	}
}
