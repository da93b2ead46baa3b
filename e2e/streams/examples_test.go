package streams

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestTheExamplesGiveTheirResults(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"snapshots", "enforced-schema", "deltas", "versions", "windows"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			runExample(t, name)
		})
	}
}

func runExample(t *testing.T, name string) {
	read := func(path ...string) string {
		text, err := os.ReadFile(filepath.Join(append([]string{"../../examples"}, path...)...))
		check(t, err)
		return string(text)
	}
	source, warehouse := testrig.Postgres(t), testrig.Postgres(t)
	source.Exec(t, read(name, "source.sql"))
	warehouse.Exec(t, read(name, "downstream.sql"))
	// Only the addresses, and the names that must differ on a shared broker, are replaced.
	settings, err := config.ParseProperties([]byte(strings.ReplaceAll(read("streams.properties"), "=streams", "="+harness.Unique("streams"))))
	check(t, err)
	c, err := config.ParseConnector([]byte(read(name, "connector.json")))
	check(t, err)
	s := &site{t: t, topics: map[string]*harness.Topic{}}
	s.connector = harness.Settings(c.Settings).With("connection.url", source.URL(), "connection.user", source.User, "topic.prefix", harness.Unique(name))
	s.Worker = harness.NewWorker(t, harness.Settings(settings).With("bootstrap.servers", testrig.Kafka(t), "ledger.cache.dir", t.TempDir(), "offset.storage.partitions", "1"))
	s.Env = []string{"SHOP_PASSWORD=" + source.Password}
	s.Start(t)
	s.put()
	table := c.Settings["table.whitelist"]
	s.topic(table).Await(t, 3)
	if source.Exec(t, read(name, "changes.sql")); name == "enforced-schema" {
		contains(t, s.failure(), "column amount was numeric(10,2)", "is now text")
	}
	testrig.Eventually(t, "the expected result", func() bool {
		if strings.Contains(read(name, "downstream.sql"), "TABLE markers") {
			load(t, warehouse, "markers", s.topic(table+".windows").Records(t))
		}
		load(t, warehouse, "records", s.topic(table).Records(t))
		return strings.Join(query(t, warehouse.Admin, "SELECT * FROM result"), "\n")+"\n" == read(name, "expected.txt")
	})
}
