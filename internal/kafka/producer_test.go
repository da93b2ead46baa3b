package kafka_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

type opener func(t *testing.T, bootstrap string, more kafka.Properties) *kafka.Producer

// onBothPaths runs a test with producers that use the shim, and with ones that use the client's public API.
func onBothPaths(t *testing.T, test func(*testing.T, opener)) {
	t.Parallel()
	for name, shim := range map[string]bool{"shim": true, "public": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, func(t *testing.T, bootstrap string, more kafka.Properties) *kafka.Producer {
				t.Helper()
				p, err := kafka.NewProducer(more.With(kafka.Properties{"bootstrap.servers": bootstrap}))
				if err != nil {
					t.Fatal(err)
				}
				p.UseShim(shim)
				t.Cleanup(p.Close)
				return p
			})
		})
	}
}

func newTopic(t *testing.T, partitions int32, settings map[string]*string) string {
	t.Helper()
	topic := harness.Unique("produced")
	harness.CreateTopic(t, harness.Admin(t, testrig.Kafka(t)), topic, partitions, settings)
	return topic
}

func numbered(topic string, from, to int) *kafka.Records {
	records := &kafka.Records{Topic: topic}
	for i := from; i < to; i++ {
		records.Add(fmt.Append(nil, i), fmt.Appendf(nil, "%0100d", i))
	}
	return records
}

func TestNullAndEmptyPartsArriveAsTheyAre(t *testing.T) {
	onBothPaths(t, func(t *testing.T, newProducer opener) {
		topic := newTopic(t, 1, nil)
		want := [][][]byte{{nil, nil, nil, nil}, {{}, {}, {}, {}}, {[]byte("key"), []byte("va\x00lue"), nil, []byte("b")}, {nil, []byte("v"), []byte("a"), {}}}
		p := newProducer(t, testrig.Kafka(t), nil)
		// The first run has no bytes at all.
		for first := 0; first < len(want); first += 2 {
			records := &kafka.Records{Topic: topic, Headers: []string{"one", ""}, Timestamps: []int64{int64(1000 + first), int64(1001 + first)}}
			for _, parts := range want[first : first+2] {
				for _, part := range parts {
					records.Data = append(records.Data, part...)
					records.EndPart(part == nil)
				}
			}
			if err := p.Write(t.Context(), records); err != nil {
				t.Fatal(err)
			}
		}
		var got [][][]byte
		for i, r := range harness.OpenTopic(t, testrig.Kafka(t), topic).Await(t, len(want)) {
			if len(r.Headers) != 2 || r.Headers[0].Key != "one" || r.Headers[1].Key != "" || r.Timestamp.UnixMilli() != int64(1000+i) {
				t.Fatalf("record %d has the headers %q and the time %d", i, r.Headers, r.Timestamp.UnixMilli())
			}
			got = append(got, [][]byte{r.Key, r.Value, r.Headers[0].Value, r.Headers[1].Value})
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	})
}

func TestARunLargerThanTheQueueIsDoneOnlyWhenEveryPartitionHasIt(t *testing.T) {
	onBothPaths(t, func(t *testing.T, newProducer opener) {
		const runs, each = 4, 1500
		topic := newTopic(t, 3, nil)
		p, admin := newProducer(t, testrig.Kafka(t), kafka.Properties{"buffer.memory": "65536"}), harness.Admin(t, testrig.Kafka(t))
		for run := range runs {
			if err := p.Write(t.Context(), numbered(topic, run*each, (run+1)*each)); err != nil {
				t.Fatal(err)
			}
			ends, err := admin.ListEndOffsets(t.Context(), topic)
			if have := ends[topic][0].Offset + ends[topic][1].Offset + ends[topic][2].Offset; err != nil || have != int64((run+1)*each) {
				t.Fatalf("after run %d the broker has %d records: %v", run, have, err)
			}
		}
		last := map[int32]*kgo.Record{}
		for _, r := range harness.OpenTopic(t, testrig.Kafka(t), topic).Await(t, runs*each) {
			if before := last[r.Partition]; before != nil && string(before.Value) >= string(r.Value) {
				t.Fatalf("record %s follows %s", r.Key, before.Key)
			}
			last[r.Partition] = r
		}
	})
}

func TestOneRefusedRecordFailsItsRunAndNoOther(t *testing.T) {
	onBothPaths(t, func(t *testing.T, newProducer opener) {
		topic := newTopic(t, 1, map[string]*string{"max.message.bytes": new("2000")})
		p := newProducer(t, testrig.Kafka(t), kafka.Properties{"batch.size": "1000", "max.request.size": "10000"})
		// The broker refuses the first size, and the client the second.
		for _, size := range []int{5000, 20000} {
			bad := numbered(topic, 0, 20)
			bad.Add(nil, make([]byte, size))
			bad.Add(nil, []byte("after"))
			runs := []*kafka.Records{numbered(topic, 0, 20), bad, numbered(topic, 0, 20), {Topic: topic}}
			results := make([]chan error, len(runs))
			for i, records := range runs {
				results[i] = make(chan error, 1)
				p.Produce(t.Context(), records, func(err error) { results[i] <- err })
			}
			for i, records := range runs {
				err := <-results[i]
				if records != bad && err != nil || records == bad && (err == nil || connector.IsRetriable(err) || !strings.Contains(err.Error(), "max.message.bytes")) {
					t.Errorf("%d bytes, run %d: %v", size, i, err)
				}
			}
		}
	})
}

func TestNothingIsAcknowledgedWithoutABroker(t *testing.T) {
	onBothPaths(t, func(t *testing.T, newProducer opener) {
		gone := testrig.StartProxy(t, testrig.Kafka(t))
		gone.Cut()
		p := newProducer(t, gone.Address(), kafka.Properties{"buffer.memory": "65536"})
		var acknowledged atomic.Bool
		p.Produce(t.Context(), numbered("nowhere", 0, 10), func(err error) { acknowledged.Store(err == nil) })
		ctx, cancel := context.WithCancel(t.Context())
		full := make(chan error)
		go func() { full <- p.Write(ctx, numbered("nowhere", 0, 1000)) }()
		cancel()
		if err := <-full; !errors.Is(err, context.Canceled) {
			t.Errorf("waiting for room ended with %v", err)
		}
		if p.Close(); acknowledged.Load() {
			t.Error("the records were acknowledged")
		}
		if err := p.Write(t.Context(), numbered("nowhere", 0, 1)); err == nil || !strings.Contains(err.Error(), "closed") {
			t.Errorf("a closed producer gave %v", err)
		}
	})
}

func TestAFencedProducerFailsAndOnlyCommittedRecordsAreRead(t *testing.T) {
	onBothPaths(t, func(t *testing.T, newProducer opener) {
		topic := newTopic(t, 1, nil)
		write := func(from, to int) *kafka.Producer {
			p := newProducer(t, testrig.Kafka(t), kafka.Properties{"transactional.id": topic, "enable.idempotence": "true"})
			if err := errors.Join(p.InitTransactions(t.Context()), p.Begin(), p.Write(t.Context(), numbered(topic, from, to))); err != nil {
				t.Fatal(err)
			}
			return p
		}
		fenced := write(0, 5)
		if err := write(5, 7).Commit(t.Context()); err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(fenced.Write(t.Context(), numbered(topic, 7, 9)), fenced.Commit(t.Context())); err == nil || !strings.Contains(err.Error(), "fenced") {
			t.Errorf("the fenced producer gave %v", err)
		}
		if got := harness.OpenTopic(t, testrig.Kafka(t), topic).Await(t, 2); len(got) != 2 || string(got[0].Key) != "5" {
			t.Errorf("read %d records, from key %s on", len(got), got[0].Key)
		}
	})
}

func TestANameWithAZeroByteIsRefused(t *testing.T) {
	onBothPaths(t, func(t *testing.T, newProducer opener) {
		err := newProducer(t, testrig.Kafka(t), nil).Write(t.Context(), numbered("a\x00b", 0, 1))
		if err == nil || connector.IsRetriable(err) || !strings.Contains(err.Error(), "zero byte") {
			t.Errorf("got %v", err)
		}
	})
}
