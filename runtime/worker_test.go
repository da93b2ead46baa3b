package runtime_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter/primitive"
	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
	"github.com/tidemark/tidemark/offsets"
	"github.com/tidemark/tidemark/runtime"
)

// counter sends the numbers up to a limit that the test raises, to the topics "a" and "b".
type counter struct{ limit *atomic.Int64 }

func (counter) Validate(context.Context, map[string]string) config.Problems { return nil }

func (counter) Plan(_ context.Context, _ connector.Environment, _ int, publish func([]map[string]string)) error {
	publish([]map[string]string{{}})
	return nil
}

func (c counter) Run(ctx context.Context, task connector.Task) error {
	var streams sync.WaitGroup
	for _, name := range []string{"a", "b"} {
		streams.Go(func() { c.count(ctx, task.Open(name, connector.Partition{"name": name}), name) })
	}
	streams.Wait()
	return nil
}

func (c counter) count(ctx context.Context, stream connector.Stream, topic string) {
	var at struct{ N int64 }
	stored, err := stream.Resume()
	if err == nil && stored.Offset != nil {
		err = json.Unmarshal(stored.Offset, &at)
	}
	values := connector.NewVector(&connector.Schema{Type: connector.String})
	for err == nil && ctx.Err() == nil {
		if at.N == c.limit.Load() {
			_ = backoff.Sleep(ctx, time.Millisecond)
			continue
		}
		at.N++
		values.Truncate(0)
		values.AppendBytes(fmt.Append(nil, at.N))
		err = stream.Send(ctx, connector.Batch{Topic: topic, Len: 1, Value: values}, &connector.Checkpoint{Offset: fmt.Appendf(nil, `{"n":%d}`, at.N)})
	}
	<-ctx.Done()
}

// rig is a worker in this process, on a fake broker that can refuse records as no real one will on cue.
type rig struct {
	harness.API
	t        *testing.T
	broker   *kfake.Cluster
	settings harness.Settings
	limit    atomic.Int64
	// refusal, if set, is the answer to records for topic "a".
	refusal atomic.Pointer[kerr.Error]
	refused atomic.Int64
}

func start(t *testing.T, pairs ...string) *rig {
	r := &rig{t: t}
	var err error
	if r.broker, err = kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "a", "b")); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.broker.Close)
	r.broker.ControlKey(int16(kmsg.Produce), r.refuse)
	r.settings = harness.Distributed(r.broker.ListenAddrs()[0], "").With("listeners", "http://127.0.0.1:0", "offset.flush.interval.ms", "10",
		"key.converter", "StringConverter", "value.converter", "StringConverter").With(pairs...)
	r.URL = serve(t, runtime.Options{
		Settings:   r.settings,
		Plugins:    runtime.Plugins{Connectors: []connector.Plugin{{Class: "Counter", Source: counter{&r.limit}}}, Converters: primitive.Plugins()},
		Connectors: []config.Connector{{Name: "c", Settings: map[string]string{"connector.class": "Counter"}}},
	})
	return r
}

func (r *rig) refuse(request kmsg.Request) (kmsg.Response, error, bool) { //nolint:staticcheck // The broker's signature.
	r.broker.KeepControl()
	produce, refusal := request.(*kmsg.ProduceRequest), r.refusal.Load()
	if refusal == nil || produce.Topics[0].Topic != "a" {
		return nil, nil, false
	}
	r.refused.Add(1)
	response := produce.ResponseKind().(*kmsg.ProduceResponse)
	response.Topics = []kmsg.ProduceResponseTopic{{Topic: "a", Partitions: []kmsg.ProduceResponseTopicPartition{{ErrorCode: refusal.Code}}}}
	return response, nil, true
}

// awaitOffsets waits until the stored offsets of the two streams are as given.
func (r *rig) awaitOffsets(a, b int) {
	r.t.Helper()
	topic := harness.OpenTopic(r.t, r.settings["bootstrap.servers"], r.settings["offset.storage.topic"])
	testrig.Eventually(r.t, fmt.Sprintf("offsets %d and %d", a, b), func() bool {
		stored := topic.Latest(r.t)
		at := func(name string) string { return stored[offsets.Key("c", map[string]string{"name": name})] }
		return at("a") == fmt.Sprintf(`{"n":%d}`, a) && at("b") == fmt.Sprintf(`{"n":%d}`, b)
	})
}

func (r *rig) expect(topic string, want ...string) {
	r.t.Helper()
	var got []string
	for _, record := range harness.OpenTopic(r.t, r.settings["bootstrap.servers"], topic).Await(r.t, len(want)) {
		got = append(got, string(record.Value))
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("topic %s has %v, want %v", topic, got, want)
	}
}

func TestAnOffsetWaitsForItsAcknowledgementAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.limit.Store(2)
	r.awaitOffsets(2, 2)

	r.refusal.Store(kerr.NotEnoughReplicas)
	r.limit.Store(4)
	testrig.Eventually(t, "some retries", func() bool { return r.refused.Load() > 2 })
	r.awaitOffsets(2, 4)

	r.refusal.Store(nil)
	r.awaitOffsets(4, 4)
	r.expect("a", "1", "2", "3", "4")
}

func TestARefusedRecordStopsItsStreamAndNoOffsetPassesIt(t *testing.T) {
	for _, support := range []string{"disabled", "enabled"} {
		t.Run("exactly once "+support, func(t *testing.T) {
			t.Parallel()
			r := start(t, "exactly.once.source.support", support)
			r.limit.Store(2)
			r.awaitOffsets(2, 2)

			r.refusal.Store(kerr.MessageTooLarge)
			r.limit.Store(3)
			if trace := r.AwaitTasks(t, "c", 1, "FAILED").Tasks[0].Trace; !strings.Contains(trace, "a: topic a") || !strings.Contains(trace, "max.message.bytes") {
				t.Errorf("the trace names neither the stream nor the remedy: %s", trace)
			}
			r.refusal.Store(nil)
			r.limit.Store(5)
			r.awaitOffsets(2, 5)

			r.Call(t, 204, "POST", "/connectors/c/tasks/0/restart", nil)
			r.awaitOffsets(5, 5)
			r.expect("a", "1", "2", "3", "4", "5")
			r.expect("b", "1", "2", "3", "4", "5")
			r.AwaitTasks(t, "c", 1, "RUNNING")
		})
	}
}
