package bridge

import (
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// worker writes Avro, and has the rig's drivers.
type worker struct {
	*harness.Worker
	registry string
}

// newWorker prepares one with further settings.
func newWorker(t *testing.T, pairs ...string) worker {
	t.Helper()
	registry := harness.Registry(t)
	settings := harness.Distributed(testrig.Kafka(t), registry).With("ledger.cache.dir", t.TempDir(), "session.timeout.ms", "30000")
	maps.Copy(settings, testrig.JDBCWorker(t))
	return worker{harness.NewWorker(t, settings.With(pairs...)), registry}
}

func startWorker(t *testing.T, pairs ...string) worker {
	t.Helper()
	w := newWorker(t, pairs...)
	w.Start(t)
	return w
}

// reader is a connector and its topics.
type reader struct {
	worker
	name     string
	settings harness.Settings
	decoder  *harness.Decoder
	// test is the one that the connector lasts for.
	test   *testing.T
	topics map[string]*harness.Topic
}

// newReader has a connector that is still to be created. It is deleted when the test ends.
func (w worker) newReader(t *testing.T, settings harness.Settings) *reader {
	r := &reader{worker: w, name: harness.Unique("bridged"), settings: settings, decoder: harness.NewDecoder(w.registry), test: t, topics: map[string]*harness.Topic{}}
	t.Cleanup(func() {
		// The worker may have been stopped.
		if answer, err := w.Try("GET", r.path("/progress"), nil); err == nil && t.Failed() {
			t.Logf("progress in mode %s: %.2000s", settings["mode"], answer.Body)
		}
		_, _ = w.Try("DELETE", r.path(""), nil)
	})
	return r
}

// read creates a connector.
func (w worker) read(t *testing.T, settings harness.Settings) *reader {
	t.Helper()
	r := w.newReader(t, settings)
	w.Create(t, r.name, settings)
	return r
}

func (r *reader) path(route string) string { return "/connectors/" + r.name + route }

// topicOf returns a topic by what follows the prefix.
func (r *reader) topicOf(name string) *harness.Topic {
	if r.topics[name] == nil {
		r.topics[name] = harness.OpenTopic(r.test, r.Settings["bootstrap.servers"], r.settings["topic.prefix"]+name)
	}
	return r.topics[name]
}

// topic returns that of a connector with one table, or with a query.
func (r *reader) topic() *harness.Topic { return r.topicOf(r.settings["table.whitelist"]) }

// sent returns a line for each record of the topic, in order.
func (r *reader) sent(t *testing.T, columns ...string) (lines []string) {
	t.Helper()
	for _, record := range r.topic().Records(t) {
		lines = append(lines, line(r.decoder.Fields(t, record.Value), columns))
	}
	return lines
}

// poll waits for a whole poll, in which no table may fail.
func (r *reader) poll(t *testing.T) {
	t.Helper()
	for _, table := range r.AwaitPoll(t, r.name).Tables {
		if table.State == "FAILED" {
			t.Fatalf("%s has failed: %s", table.Table, table.Error)
		}
	}
}

// settled is sent after two more polls, of which the second would bring any repeat.
func (r *reader) settled(t *testing.T, columns ...string) []string {
	t.Helper()
	r.poll(t)
	r.poll(t)
	return r.sent(t, columns...)
}

// awaitComplaint waits until the connector's progress has some words.
func (r *reader) awaitComplaint(t *testing.T, words string) (body string) {
	t.Helper()
	testrig.Eventually(t, "the progress to say: "+words, func() bool {
		body = r.Call(t, http.StatusOK, "GET", r.path("/progress"), nil).Body
		return strings.Contains(body, words)
	})
	return body
}

// awaitCopy waits until a table's compacted topic equals it in some columns.
func (r *reader) awaitCopy(t *testing.T, x table, columns ...string) {
	t.Helper()
	want := x.lines(t, columns...)
	await(t, "the topic to equal "+x.name, func() string {
		var got []string
		for _, value := range r.topicOf(x.name).Latest(t) {
			got = append(got, line(r.decoder.Fields(t, []byte(value)), columns))
		}
		slices.Sort(got)
		return cmp.Diff(want, got)
	})
}

// TestOneWorkerReadsEveryKindAtOnce has one worker, and so one JVM, for all that leaves them running.
func TestOneWorkerReadsEveryKindAtOnce(t *testing.T) {
	t.Parallel()
	// It is standalone, since a cluster would rebalance for each of some hundred connectors.
	w := startWorker(t, "group.id", "", "config.storage.topic", "", "offset.storage.topic", "", "status.storage.topic", "",
		"offset.storage.file.filename", filepath.Join(t.TempDir(), "offsets"))
	// They take turns, since the polls of waiting connectors would slow the others.
	for name, test := range map[string]func(*testing.T, worker, *testrig.JDBCDatabase){
		"the finest timestamps lose and repeat no row":  finestTimestamps,
		"only the lookback finds a late row":            lateRow,
		"audit counts what polling cannot see":          auditCounts,
		"sweeps mend updates and deletes":               sweeps,
		"a mirror follows writes and changes of tables": mirror,
	} {
		t.Run(name, func(t *testing.T) {
			onEachKind(t, func(t *testing.T, kind string) { test(t, w, testrig.JDBC(t, kind)) })
		})
	}
	t.Run("a restart of the database heals", func(t *testing.T) { databaseRestart(t, w) })
}
