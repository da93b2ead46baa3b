// Package migrate tests the ways from a Java cluster and back, against the real Java worker.
package migrate

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/javaworker"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

const jsonConverter = "org.apache.kafka.connect.json.JsonConverter"

// newCluster returns settings that both kinds of worker take.
func newCluster(bootstrap string) harness.Settings {
	return harness.Distributed(bootstrap, "").With("key.converter", jsonConverter, "value.converter", jsonConverter,
		"key.converter.schema.registry.url", "", "value.converter.schema.registry.url", "", "value.converter.schemas.enable", "false",
		"session.timeout.ms", "30000") // A busy machine must not make a worker look dead.
}

func properties(t *testing.T, s harness.Settings) string {
	return harness.WriteFile(t, "file.properties", s.Properties())
}

// table is a MySQL table t, a connector that reads it, and its topic.
type table struct {
	t         *testing.T
	db        *testrig.Database
	connector harness.Settings
	topic     *harness.Topic
	// rows is the highest id; the ids have no gaps.
	rows atomic.Int64
}

func newTable(t *testing.T, name, mode string) *table {
	x := &table{t: t, db: testrig.MySQL(t)}
	x.db.Exec(t, "CREATE TABLE t (id BIGINT PRIMARY KEY, at DATETIME(6) NOT NULL, KEY (at))")
	x.db.Grant(t, "PROCESS, REPLICATION CLIENT ON *.*")
	x.connector = harness.Connector(x.db).With("name", name, "mode", mode, "incrementing.column.name", "id", "timestamp.column.name", "at", "table.whitelist", "t")
	x.topic = harness.OpenTopic(t, testrig.Kafka(t), x.connector["topic.prefix"]+"t")
	x.add(3)
	return x
}

const insert = "INSERT INTO t VALUES (?, UTC_TIMESTAMP(6))"

func (x *table) add(rows int) {
	for range rows {
		x.db.Exec(x.t, insert, x.rows.Add(1))
	}
}

// write adds rows until the returned function is called.
func (x *table) write() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var writer sync.WaitGroup
	writer.Go(func() {
		for backoff.Sleep(ctx, 20*time.Millisecond) == nil {
			if _, err := x.db.Admin.Exec(insert, x.rows.Load()+1); err != nil {
				x.t.Error(err)
				return
			}
			x.rows.Add(1)
		}
	})
	stop = func() {
		cancel()
		writer.Wait()
	}
	x.t.Cleanup(stop)
	return stop
}

// counts returns how often the topic has each id.
func (x *table) counts() map[int64]int {
	counts := map[int64]int{}
	for _, r := range x.topic.Records(x.t) {
		var row struct{ ID int64 }
		if err := json.Unmarshal(r.Value, &row); err != nil {
			x.t.Fatal(err)
		}
		counts[row.ID]++
	}
	return counts
}

// await waits until the topic has the row with an id.
func (x *table) await(id int64) {
	x.t.Helper()
	testrig.Eventually(x.t, fmt.Sprint("row ", id), func() bool { return x.counts()[id] > 0 })
}

// expectOnce waits for the last row, and expects each row exactly once.
func (x *table) expectOnce() {
	x.t.Helper()
	x.await(x.rows.Load())
	counts := x.counts()
	for id := int64(1); id <= x.rows.Load(); id++ {
		if counts[id] != 1 {
			x.t.Fatalf("the topic has row %d of %d %d times", id, x.rows.Load(), counts[id])
		}
	}
}

// expect runs the binary, and expects an exit code and some texts in what it prints.
func expect(t *testing.T, code int, args []string, texts ...string) string {
	t.Helper()
	result := harness.Run(t, args...)
	if result.Code != code {
		t.Fatalf("%v exited with %d, want %d:\n%s%s", args, result.Code, code, result.Stdout, result.Stderr)
	}
	contains(t, result.Stdout+result.Stderr, texts...)
	return result.Stdout
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func move(name string, from, to harness.API, flags ...string) []string {
	return append([]string{"migrate", name, "--from", from.URL, "--to", to.URL}, flags...)
}

// startSink has a Java worker consume a topic, and returns what its task has been through.
func startSink(t *testing.T, java *javaworker.Worker, topic string) (diary func() string) {
	file := filepath.Join(t.TempDir(), "diary")
	java.Create(t, harness.Unique("sink"), harness.Settings{"connector.class": javaworker.Sink, "topics": topic, "file": file})
	diary = func() string {
		text, _ := os.ReadFile(file) // There is none before the task starts.
		return string(text)
	}
	testrig.Eventually(t, "the sink's first record", func() bool { return strings.Contains(diary(), "record") })
	return diary
}
