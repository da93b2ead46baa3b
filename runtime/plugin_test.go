package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/converter/primitive"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
	"github.com/tidemark/tidemark/offsets"
	"github.com/tidemark/tidemark/runtime"
	"github.com/tidemark/tidemark/transform"
)

// scripts is a source whose task does what the connector's name stands for.
type scripts map[string]func(context.Context, connector.Task) error

func (scripts) Validate(_ context.Context, settings map[string]string) config.Problems {
	if settings["name"] == "panic-in-validate" {
		panic("no validation today")
	}
	return nil
}

func (scripts) Plan(_ context.Context, env connector.Environment, _ int, publish func([]map[string]string)) error {
	if settings, _ := env.Settings(); settings["name"] == "panic-in-plan" {
		panic("no plan today")
	}
	publish([]map[string]string{{}})
	return nil
}

func (s scripts) Run(ctx context.Context, task connector.Task) error {
	settings, _ := task.Settings()
	return s[settings["name"]](ctx, task)
}

// panicky is a converter that cannot plan.
type panicky struct{}

func (panicky) Plan(context.Context, string, *connector.Schema) (converter.Encoder, error) {
	panic("no encoder today")
}

func faultyConverters() []converter.Plugin {
	parts := []converter.Part{converter.Value}
	return []converter.Plugin{
		{Class: "Panicky", Parts: parts, New: func(map[string]string, converter.Part) (converter.Converter, config.Problems) { return panicky{}, nil }},
		{Class: "Unmakeable", Parts: parts, New: func(map[string]string, converter.Part) (converter.Converter, config.Problems) {
			panic("no converter today")
		}},
	}
}

// scripted is a worker in this process that runs scripts.
type scripted struct {
	harness.API
	settings harness.Settings
}

func startScripts(t *testing.T, source scripts, pairs ...string) *scripted {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "a"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(broker.Close)
	w := &scripted{settings: harness.Distributed(broker.ListenAddrs()[0], "").With("listeners", "http://127.0.0.1:0", "offset.flush.interval.ms", "10",
		"key.converter", "StringConverter", "value.converter", "StringConverter").With(pairs...)}
	w.URL = serve(t, runtime.Options{Settings: w.settings, Plugins: runtime.Plugins{
		Connectors: []connector.Plugin{{Class: "Scripts", Source: source}},
		Converters: append(primitive.Plugins(), faultyConverters()...),
		Transforms: transform.Builtin(), Predicates: transform.BuiltinPredicates(),
	}})
	return w
}

// serve runs a worker until the test ends, and returns its URL.
func serve(t *testing.T, o runtime.Options) (url string) {
	ctx, stop := context.WithCancel(context.Background())
	ready, stopped := make(chan string), make(chan error, 1)
	o.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	o.Ready = func(url string) { ready <- url }
	go func() { stopped <- runtime.Run(ctx, o) }()
	select {
	case url = <-ready:
	case err := <-stopped:
		t.Fatal(err)
	}
	t.Cleanup(func() {
		stop()
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
	return url
}

func (w *scripted) run(t *testing.T, name string, pairs ...string) {
	w.Create(t, name, harness.Settings{"connector.class": "Scripts"}.With(pairs...))
}

// offset returns what the offsets topic has for the one stream of a script.
func (w *scripted) offset(t *testing.T, name string) string {
	return harness.OpenTopic(t, w.settings["bootstrap.servers"], w.settings["offset.storage.topic"]).Latest(t)[offsets.Key(name, partition())]
}

func partition() connector.Partition { return connector.Partition{"p": "1"} }

func oneRow(topic string) connector.Batch {
	values := connector.NewVector(&connector.Schema{Type: connector.String})
	values.AppendBytes([]byte("row"))
	return connector.Batch{Topic: topic, Len: 1, Value: values}
}

func at(offset, state string) *connector.Checkpoint {
	return &connector.Checkpoint{Offset: []byte(offset), State: []byte(state)}
}

// sending sends a batch with each checkpoint, on a goroutine of the source's own, and ignores errors.
func sending(batch connector.Batch, checkpoints ...*connector.Checkpoint) func(context.Context, connector.Task) error {
	return func(ctx context.Context, task connector.Task) error {
		done := make(chan struct{})
		go func() {
			defer close(done)
			stream := task.Open("s", partition())
			for _, checkpoint := range checkpoints {
				_ = stream.Send(ctx, batch, checkpoint)
			}
		}()
		<-done
		<-ctx.Done()
		return nil
	}
}

func mentions(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%q is missing from: %s", want, text)
	}
}

func TestAPluginsMistakeFailsOnlyItsTask(t *testing.T) {
	t.Parallel()
	short := oneRow("a")
	short.Len = 2
	mistakes := []struct {
		name, says string
		run        func(context.Context, connector.Task) error
		settings   []string
	}{
		{name: "state-alone", says: "State and no Offset", run: sending(oneRow("a"), at("", "state"))},
		{name: "number", says: "not a JSON object", run: sending(oneRow("a"), at("7", "state"))},
		{name: "null", says: "not a JSON object", run: sending(oneRow("a"), at("null", "state"))},
		{name: "cut-short", says: "not a JSON object", run: sending(oneRow("a"), at(`{"n":`, ""))},
		{name: "nested", says: `member "n"`, run: sending(oneRow("a"), at(`{"n": [1]}`, ""))},
		{name: "short-vector", says: "Len 2, whose Value has 1", run: sending(short, at("{}", ""))},
		{name: "panic-in-run", says: "panic: no work today", run: func(context.Context, connector.Task) error { panic("no work today") }},
		{name: "panic-in-converter", says: "panic: no encoder today", run: sending(oneRow("a"), at("{}", "")),
			settings: []string{"value.converter", "Panicky", "errors.tolerance", "all"}},
		{name: "no-reason", says: "gave no reason", run: func(ctx context.Context, task connector.Task) error {
			task.Open("s", partition()).Fail(nil)
			<-ctx.Done()
			return nil
		}},
	}
	source := scripts{"healthy": sending(oneRow("a"), at(`{"n":1}`, ""))}
	for _, m := range mistakes {
		source[m.name] = m.run
	}
	w := startScripts(t, source)
	for _, m := range mistakes {
		w.run(t, m.name, m.settings...)
	}
	for _, m := range mistakes {
		mentions(t, w.AwaitTasks(t, m.name, 1, "FAILED").Tasks[0].Trace, m.says)
		if offset := w.offset(t, m.name); offset != "" {
			t.Errorf("%s stored the offset %s", m.name, offset)
		}
	}

	w.run(t, "panic-in-plan")
	testrig.Eventually(t, "the connector to fail", func() bool {
		return strings.Contains(w.Call(t, 200, "GET", "/connectors/panic-in-plan/status", nil).Body, "panic: no plan today")
	})
	settings := harness.Settings{"connector.class": "Scripts"}
	mentions(t, w.Call(t, 400, "PUT", "/connectors/panic-in-validate/config", settings).Body, "panic: no validation today")
	mentions(t, w.Call(t, 400, "PUT", "/connectors/c/config", settings.With("value.converter", "Unmakeable")).Body, "panic: no converter today")

	w.run(t, "healthy")
	testrig.Eventually(t, "the healthy connector's offset", func() bool { return w.offset(t, "healthy") == `{"n":1}` })
}

func TestAStreamRefusesWhatIsSentAfterRunHasReturned(t *testing.T) {
	t.Parallel()
	type kept struct {
		task   connector.Task
		stream connector.Stream
	}
	leaked := make(chan kept, 1)
	w := startScripts(t, scripts{"c": func(_ context.Context, task connector.Task) error {
		leaked <- kept{task, task.Open("s", partition())}
		return errors.New("done")
	}})
	w.run(t, "c")
	w.AwaitTasks(t, "c", 1, "FAILED")
	k := <-leaked
	for _, stream := range []connector.Stream{k.stream, k.task.Open("later", connector.Partition{"p": "2"})} {
		for _, batch := range []connector.Batch{{}, oneRow("a")} {
			mentions(t, fmt.Sprint(stream.Send(t.Context(), batch, at("{}", ""))), "after its Run had returned")
		}
	}
}

func TestAnOffsetMayBeSpacedOrHandedBackOrDeleted(t *testing.T) {
	t.Parallel()
	resumed := make(chan connector.Checkpoint)
	next := make(chan *connector.Checkpoint)
	w := startScripts(t, scripts{"c": func(ctx context.Context, task connector.Task) error {
		stream := task.Open("s", partition()).(outlet.Stream)
		stored, err := stream.Resume()
		if err != nil {
			return err
		}
		resumed <- stored
		for checkpoint := range next {
			if checkpoint == nil {
				return connector.Retriable(errors.New("start again"))
			}
			receipt, err := stream.Deliver(ctx, outlet.Delivery{Checkpoint: checkpoint})
			if err != nil {
				return err
			}
			if err := receipt.Ticket.Stored(ctx); err != nil {
				return err
			}
		}
		return nil
	}})
	defer close(next)
	w.run(t, "c")
	<-resumed
	roundTrip := func(checkpoints ...*connector.Checkpoint) connector.Checkpoint {
		for _, checkpoint := range append(checkpoints, nil) {
			next <- checkpoint
		}
		return <-resumed
	}
	stored := roundTrip(at("{ }\n", "one"))
	if string(stored.State) != "one" {
		t.Fatalf("a spaced offset came back as %s, with state %q", stored.Offset, stored.State)
	}
	if stored = roundTrip(at(string(stored.Offset), "two")); strings.Count(string(stored.Offset), "tidemark_seq") != 1 || string(stored.State) != "two" {
		t.Errorf("an offset that was handed back became %s, with state %q", stored.Offset, stored.State)
	}
	if stored = roundTrip(at("{}", "three"), &connector.Checkpoint{}); stored.Offset != nil || stored.State != nil {
		t.Errorf("a deleted offset came back as %s, with state %q", stored.Offset, stored.State)
	}
}

func TestStoredCoversACheckpointThatFollowsFilteredRows(t *testing.T) {
	for _, support := range []string{"disabled", "enabled"} {
		t.Run("exactly once "+support, func(t *testing.T) {
			t.Parallel()
			streams := make(chan outlet.Stream, 1)
			w := startScripts(t, scripts{"c": func(ctx context.Context, task connector.Task) error {
				streams <- task.Open("s", partition()).(outlet.Stream)
				<-ctx.Done()
				return ctx.Err()
			}}, "exactly.once.source.support", support)
			w.run(t, "c", "transforms", "drop", "transforms.drop.type", "Filter", "transforms.drop.predicate", "b",
				"predicates", "b", "predicates.b.type", "TopicNameMatches", "predicates.b.pattern", "b")
			stream, ctx := <-streams, t.Context()
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			expect := func(want string) {
				t.Helper()
				if got := w.offset(t, "c"); got != want {
					t.Fatalf("the stored offset is %s, want %s", got, want)
				}
			}
			deliver := func(topic, offset string) outlet.Ticket {
				t.Helper()
				receipt, err := stream.Deliver(ctx, outlet.Delivery{Rows: outlet.Rows{Batch: oneRow(topic)}, Checkpoint: at(offset, "")})
				must(err)
				return receipt.Ticket
			}
			deliver("a", `{"n":1}`)
			filtered := deliver("b", `{"n":2}`)
			must(filtered.Acknowledged(ctx))
			testrig.Eventually(t, "an offset", func() bool { return w.offset(t, "c") != "" })
			expect(`{"n":1}`) // As in Java, filtered rows alone move no offset.
			must(filtered.Stored(ctx))
			expect(`{"n":2}`)

			must(deliver("b", `{"n":3}`).Stored(ctx))
			expect(`{"n":3}`)
		})
	}
}
