package runtime_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter/primitive"
	"github.com/tidemark/tidemark/runtime"
)

// greeter is a source with one task, which sends one record.
type greeter struct{}

func (greeter) Validate(context.Context, map[string]string) config.Problems { return nil }

func (greeter) Plan(_ context.Context, _ connector.Environment, _ int, publish func([]map[string]string)) error {
	publish([]map[string]string{{}})
	return nil
}

func (greeter) Run(ctx context.Context, task connector.Task) error {
	values := connector.NewVector(&connector.Schema{Type: connector.String})
	values.AppendBytes([]byte("hello"))
	stream := task.Open("greetings", connector.Partition{"language": "en"})
	if err := stream.Send(ctx, connector.Batch{Topic: "greetings", Len: 1, Value: values}, nil); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// This runs a standalone worker with a source of its own, and reads what that sends. A broker in the
// same process stands in for Kafka.
func Example() {
	broker := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "greetings"))
	defer broker.Close()
	folder, err := os.MkdirTemp("", "offsets")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)

	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	defer stop()
	worker, ctx := errgroup.WithContext(ctx)
	worker.Go(func() error {
		return runtime.Run(ctx, runtime.Options{
			Settings: map[string]string{
				"bootstrap.servers":            broker.ListenAddrs()[0],
				"listeners":                    "http://127.0.0.1:0",
				"offset.storage.file.filename": filepath.Join(folder, "offsets"),
				"key.converter":                "StringConverter",
				"value.converter":              "StringConverter",
			},
			Plugins: runtime.Plugins{
				Connectors: []connector.Plugin{{Class: "Greeter", Source: greeter{}}},
				Converters: primitive.Plugins(),
			},
			Connectors: []config.Connector{{Name: "greet", Settings: map[string]string{"connector.class": "Greeter"}}},
			Logger:     slog.New(slog.DiscardHandler),
		})
	})

	consumer, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...), kgo.ConsumeTopics("greetings"))
	if err != nil {
		log.Fatal(err)
	}
	defer consumer.Close()
	for _, record := range consumer.PollFetches(ctx).Records() {
		fmt.Printf("%s: %s\n", record.Topic, record.Value)
	}

	stop()
	if err := worker.Wait(); err != nil {
		log.Fatal(err)
	}
	// Output: greetings: hello
}
