package task

import (
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/setup"
)

func TestManyTablesFindTheirTopicsOnASlowBroker(t *testing.T) {
	const tables, latency = 50, 50 * time.Millisecond // Together they outlast the time-out of one request.
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "t"))
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	producer, err := kafka.NewProducer(kafka.Properties{"bootstrap.servers": broker.ListenAddrs()[0]})
	if err != nil {
		t.Fatal(err)
	}
	defer producer.Close()
	if _, err := producer.Shape(t.Context(), "t"); err != nil {
		t.Fatal(err)
	}
	broker.ControlKey(kmsg.Metadata.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		time.Sleep(latency)
		return nil, nil, false
	})
	topics := newTopics(&setup.Connector{}, 0, producer)
	var finding sync.WaitGroup
	for range tables {
		finding.Go(func() {
			if _, err := topics.find(t.Context(), "t"); err != nil {
				t.Error(err)
			}
		})
	}
	finding.Wait()
}
