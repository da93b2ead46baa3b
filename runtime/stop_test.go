package runtime_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter/primitive"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
	"github.com/tidemark/tidemark/runtime"
)

// These end workers in awkward states. TestMain then looks for the goroutines that they have left.

func TestAWorkerStopsWhileKafkaIsAway(t *testing.T) {
	for _, support := range []string{"disabled", "enabled"} {
		t.Run("exactly once "+support, func(t *testing.T) {
			t.Parallel()
			r := start(t, "exactly.once.source.support", support, "task.shutdown.graceful.timeout.ms", "200", "offset.flush.timeout.ms", "200")
			r.limit.Store(2)
			r.awaitOffsets(2, 2)
			r.broker.Close()
			r.limit.Store(4)
			testrig.Eventually(t, "the worker to notice", func() bool {
				tasks := r.Status(t, "c").Tasks
				return len(tasks) == 1 && tasks[0].State == "UNASSIGNED"
			})
		})
	}
}

func TestTwoWorkersShareAndStopThroughDeletedTopics(t *testing.T) {
	t.Parallel()
	topic := harness.Unique("rows")
	source := scripts{"one": sending(oneRow(topic), at(`{"n":1}`, "state")), "two": sending(oneRow(topic), at(`{"n":2}`, "state"))}
	settings := harness.Distributed(testrig.Kafka(t), "").With("key.converter", "StringConverter", "value.converter", "StringConverter", "session.timeout.ms", "10000")
	plugins := runtime.Plugins{Connectors: []connector.Plugin{{Class: "Scripts", Source: source}}, Converters: primitive.Plugins()}
	var workers []*scripted
	for range 2 {
		w := &scripted{settings: settings.With("listeners", fmt.Sprintf("http://127.0.0.1:%d", testrig.FreePort(t)))}
		w.URL = serve(t, runtime.Options{Settings: w.settings, Plugins: plugins})
		workers = append(workers, w)
	}
	workers[0].run(t, "one")
	workers[1].run(t, "two", "offsets.storage.topic", harness.Unique("own"))
	testrig.Eventually(t, "the offsets", func() bool { return workers[0].offset(t, "one") != "" && workers[0].offset(t, "two") != "" })

	_, err := harness.Admin(t, testrig.Kafka(t)).DeleteTopics(t.Context(), settings["config.storage.topic"], settings["status.storage.topic"], topic)
	if err != nil {
		t.Fatal(err)
	}
	for i, name := range []string{"one", "two"} {
		testrig.Eventually(t, "a leader to take a change", func() bool {
			answer, err := workers[i].Try("PUT", "/connectors/"+name+"/pause", nil)
			return err == nil && answer.Code == 202
		})
		workers[1-i].AwaitTasks(t, name, 1, "PAUSED")
	}
	workers[0].Call(t, 200, "GET", "/metrics", nil)
}

func TestAWorkerThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "not-compacted"))
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	settings := harness.Distributed(broker.ListenAddrs()[0], "").With("listeners", "http://127.0.0.1:0", "key.converter", "StringConverter", "value.converter", "StringConverter")
	for want, o := range map[string]runtime.Options{
		"in use":         {Settings: settings.With("listeners", "http://127.0.0.1:0,http://"+taken.Addr().String())},
		"cleanup.policy": {Settings: settings.With("status.storage.topic", "not-compacted")},
		"Unknown":        {Settings: settings, Connectors: []config.Connector{{Name: "c", Settings: map[string]string{"connector.class": "Unknown"}}}},
	} {
		o.Plugins.Converters, o.Logger = primitive.Plugins(), slog.New(slog.NewTextHandler(t.Output(), nil))
		ctx, stop := context.WithCancel(t.Context())
		o.Ready = func(string) { stop() }
		mentions(t, fmt.Sprint(runtime.Run(ctx, o)), want)
		stop()
	}
}
