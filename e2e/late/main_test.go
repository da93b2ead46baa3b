package late

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

const (
	// short is the lookback where a test has to outlast it, and several is by how much it does.
	short   = time.Second
	several = 4 * short
)

var shortLookback = []string{"late.lookback.ms", fmt.Sprint(short.Milliseconds())}

// worker is a worker that writes plain JSON, and the broker as the test reaches it.
type worker struct {
	*harness.Worker
	kafka string
}

func plainJSON(s harness.Settings) harness.Settings {
	for _, part := range []string{"key", "value"} {
		s = s.With(part+".converter", "org.apache.kafka.connect.json.JsonConverter", part+".converter.schemas.enable", "false",
			part+".converter.schema.registry.url", "")
	}
	return s
}

func standalone(t *testing.T) harness.Settings {
	t.Helper()
	return plainJSON(harness.Settings{"bootstrap.servers": testrig.Kafka(t), "offset.flush.interval.ms": "200",
		"offset.storage.file.filename": filepath.Join(t.TempDir(), "offsets")})
}

func startStandalone(t *testing.T, more ...string) worker {
	t.Helper()
	return worker{harness.StartWorker(t, standalone(t).With(more...)), testrig.Kafka(t)}
}

func startDistributed(t *testing.T) worker {
	t.Helper()
	return worker{harness.StartWorker(t, plainJSON(harness.Distributed(testrig.Kafka(t), ""))), testrig.Kafka(t)}
}

// settings returns those of a connector to the table, in timestamp+incrementing mode unless more says otherwise.
func (x *table) settings(more ...string) harness.Settings {
	s := harness.Connector(x.Database).With("table.whitelist", x.table, "mode", "timestamp+incrementing",
		"timestamp.column.name", "ts", "incrementing.column.name", "id", "connection.backoff.ms", "200").With(more...)
	switch s["mode"] {
	case "timestamp":
		delete(s, "incrementing.column.name")
	case "incrementing":
		delete(s, "timestamp.column.name")
	}
	return s
}

// reader is a connector that reads one table, and its topic.
type reader struct {
	worker
	name, topicName string
	topic           *harness.Topic
}

func (w worker) read(t *testing.T, s harness.Settings) *reader {
	t.Helper()
	r := &reader{worker: w, name: harness.Unique("late"), topicName: s["topic.prefix"] + s["table.whitelist"]}
	r.topic = harness.OpenTopic(t, w.kafka, r.topicName)
	w.Create(t, r.name, s)
	t.Cleanup(func() {
		if t.Failed() {
			answer, _ := w.Try("GET", r.path("progress"), nil)
			t.Logf("progress with late.lookback.ms=%s: %s", s["late.lookback.ms"], answer.Body)
		}
		_, _ = w.Try("DELETE", "/connectors/"+r.name, nil) // The worker may have been stopped.
	})
	return r
}

func (r *reader) path(route string) string { return "/connectors/" + r.name + "/" + route }

func notesOf(t *testing.T, topic *harness.Topic) (notes []string) {
	t.Helper()
	for _, record := range topic.Records(t) {
		var row struct{ Note string }
		check(t, json.Unmarshal(record.Value, &row))
		notes = append(notes, row.Note)
	}
	return notes
}

// await waits until the topic has a note.
func (r *reader) await(t *testing.T, note string) {
	t.Helper()
	testrig.Eventually(t, fmt.Sprintf("the row %q", note), func() bool { return slices.Contains(notesOf(t, r.topic), note) })
}

// awaitTable waits until the table's progress meets a condition, and returns it.
func (r *reader) awaitTable(t *testing.T, what string, met func(progress.Table) bool) (table progress.Table) {
	t.Helper()
	testrig.Eventually(t, what, func() bool {
		tables := r.Progress(t, r.name).Tables
		if len(tables) == 1 {
			table = tables[0]
		}
		return len(tables) == 1 && met(table)
	})
	return table
}

// poll waits for a whole poll, and returns the table's progress.
func (r *reader) poll(t *testing.T) progress.Table {
	t.Helper()
	table := r.AwaitPoll(t, r.name).Tables[0]
	if table.State == "FAILED" {
		t.Fatal(table.Error)
	}
	return table
}

// awaitClosed waits until the tidemark has caught up with the cursor.
func (r *reader) awaitClosed(t *testing.T) progress.Table {
	t.Helper()
	r.poll(t)
	return r.awaitTable(t, "the window to close", func(p progress.Table) bool {
		return p.Tidemark != "" && strings.Fields(p.Cursor)[0] == p.Tidemark
	})
}

// want checks that the topic comes to hold each of some notes as often as it is given, in any order, and no others.
func (r *reader) want(t *testing.T, notes ...string) {
	t.Helper()
	r.topic.Await(t, len(notes))
	r.poll(t)
	r.poll(t)
	if got := notesOf(t, r.topic); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(notes))) {
		t.Errorf("the topic has %q, want %q", got, notes)
	}
}

func (r *reader) stop(t *testing.T) {
	t.Helper()
	r.Call(t, http.StatusNoContent, "PUT", r.path("stop"), nil)
	r.AwaitTasks(t, r.name, 0, "")
}

// pair is two connectors side by side: naive has no lookback.
type pair struct{ naive, careful *reader }

func (w worker) pair(t *testing.T, x *table, more ...string) pair {
	t.Helper()
	return pair{w.read(t, x.settings(more...).With("late.lookback.ms", "0")), w.read(t, x.settings(more...))}
}

func (p pair) await(t *testing.T, note string) {
	t.Helper()
	p.naive.await(t, note)
	p.careful.await(t, note)
}

func (p pair) poll(t *testing.T) {
	t.Helper()
	p.naive.poll(t)
	p.careful.poll(t)
}

// want checks that both have sent the punctual rows, and that only the lookback has found the late one.
func (p pair) want(t *testing.T, late string, punctual ...string) {
	t.Helper()
	p.careful.want(t, append(slices.Clone(punctual), late)...)
	p.naive.want(t, punctual...)
}

func wantText(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q:\n%s", what, part, text)
		}
	}
}

func warnings(p progress.Table) string { return strings.Join(p.Warnings, "\n") }
