package harness

import (
	"crypto/rand"
	"maps"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/registry"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// Settings are those of a worker or a connector.
type Settings map[string]string

// With returns a copy with keys set, given as key, value, key, value. An empty value removes its key.
func (s Settings) With(pairs ...string) Settings {
	more := maps.Clone(s)
	for pair := range slices.Chunk(pairs, 2) {
		if more[pair[0]] = pair[1]; pair[1] == "" {
			delete(more, pair[0])
		}
	}
	return more
}

// Properties returns the text of a properties file.
func (s Settings) Properties() string {
	escape := strings.NewReplacer(`\`, `\\`, "\n", `\n`)
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(s)) {
		text.WriteString(key + "=" + escape.Replace(s[key]) + "\n")
	}
	return text.String()
}

// Unique returns a name that no other test uses, for what lives on a shared server.
func Unique(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:8]) }

// Registry starts an embedded Schema Registry for the test, and returns its URL.
func Registry(t testing.TB) string {
	server := httptest.NewServer(registry.New())
	t.Cleanup(server.Close)
	return server.URL
}

// Distributed returns the settings of a worker that writes Avro, in a cluster of its own.
func Distributed(bootstrap, registryURL string) Settings {
	group := Unique("connect")
	s := Settings{"bootstrap.servers": bootstrap, "group.id": group, "offset.flush.interval.ms": "200",
		"session.timeout.ms": "6000", "heartbeat.interval.ms": "300", "scheduled.rebalance.max.delay.ms": "0",
		"offset.storage.partitions": "2", "status.storage.partitions": "1", "state.storage.partitions": "1"}
	for _, store := range []string{"config", "offset", "status"} {
		s[store+".storage.topic"], s[store+".storage.replication.factor"] = group+"-"+store, "1"
	}
	for _, part := range []string{"key", "value"} {
		s[part+".converter"], s[part+".converter.schema.registry.url"] = "io.confluent.connect.avro.AvroConverter", registryURL
	}
	return s
}

// Connector returns the settings of a connector to a database, with a topic.prefix of its own. The
// caller adds the mode and what to read.
func Connector(db *testrig.Database) Settings {
	return Settings{"connector.class": "io.confluent.connect.jdbc.JdbcSourceConnector", "connection.url": db.URL(),
		"topic.prefix": Unique("db") + "-", "poll.interval.ms": "100"}.With("connection.user", db.User, "connection.password", db.Password)
}
