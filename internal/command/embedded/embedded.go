// Package embedded runs a Kafka broker and a Schema Registry inside the process, on loopback. They
// are for trying things out and for quick tests.
package embedded

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/tidemark/tidemark/internal/registry"
)

// Options says where the servers listen and keep their data.
type Options struct {
	// A port of 0 takes a free one.
	KafkaPort, RegistryPort int
	// Dir is empty to keep everything in memory.
	Dir string
}

// Servers is a running broker and registry.
type Servers struct {
	Bootstrap, RegistryURL string

	broker   *kfake.Cluster
	registry *http.Server
	served   chan struct{}
}

// Start starts both.
func Start(o Options) (*Servers, error) {
	options := []kfake.Opt{kfake.Ports(o.KafkaPort), kfake.AllowAutoTopicCreation(), kfake.DefaultNumPartitions(1)}
	schemas := registry.New()
	if o.Dir != "" {
		err := os.MkdirAll(o.Dir, 0o700)
		if err == nil {
			schemas, err = registry.Open(filepath.Join(o.Dir, "registry.json"))
		}
		if err != nil {
			return nil, err
		}
		options = append(options, kfake.DataDir(filepath.Join(o.Dir, "kafka")))
	}
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(o.RegistryPort)))
	if err != nil {
		return nil, fmt.Errorf("cannot start the embedded registry: %w", err)
	}
	s := &Servers{RegistryURL: "http://" + listener.Addr().String(), served: make(chan struct{}),
		registry: &http.Server{Handler: schemas, ReadHeaderTimeout: 10 * time.Second}}
	if s.broker, err = kfake.NewCluster(options...); err != nil {
		_ = listener.Close()
		return nil, fmt.Errorf("cannot start the embedded broker: %w", err)
	}
	s.Bootstrap = s.broker.ListenAddrs()[0]
	go func() {
		defer close(s.served)
		_ = s.registry.Serve(listener) // It returns when the server is closed.
	}()
	return s, nil
}

// Worker returns the settings of a worker that writes Avro to these servers, and listens on a free port.
func (s *Servers) Worker() map[string]string {
	settings := map[string]string{"bootstrap.servers": s.Bootstrap, "group.id": "tidemark", "listeners": "http://127.0.0.1:0",
		"offset.storage.partitions": "1", "status.storage.partitions": "1", "state.storage.partitions": "1"}
	for _, store := range []string{"config", "offset", "status"} {
		settings[store+".storage.topic"], settings[store+".storage.replication.factor"] = "_connect-"+store, "1"
	}
	for _, part := range []string{"key", "value"} {
		settings[part+".converter"], settings[part+".converter.schema.registry.url"] = "io.confluent.connect.avro.AvroConverter", s.RegistryURL
	}
	return settings
}

// Close stops both.
func (s *Servers) Close() {
	_ = s.registry.Close()
	<-s.served
	s.broker.Close()
}
