// Package topics tests what a worker does when its topics are deleted, made again or given more partitions.
package topics

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// site is a worker that writes JSON, and a connector "c" on a table t. Its ids have gaps, which only the state remembers.
type site struct {
	*harness.Worker
	t         *testing.T
	db        *testrig.Database
	admin     *kadm.Client
	connector harness.Settings
	// ids holds those of the table.
	ids []int
}

func newSite(t *testing.T, worker ...string) *site {
	const converter = "org.apache.kafka.connect.json.JsonConverter"
	s := &site{t: t, db: testrig.SQLite(t), admin: harness.Admin(t, testrig.Kafka(t))}
	s.db.Exec(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, amount INTEGER NOT NULL DEFAULT 1)")
	s.connector = harness.Connector(s.db).With("table.whitelist", "t", "mode", "incrementing", "incrementing.column.name", "id",
		"late.lookback.ms", "3600000", "message.key", "primary", "reconcile.max.load.percent", "100")
	s.Worker = harness.StartWorker(t, harness.Distributed(testrig.Kafka(t), "").With("ledger.cache.dir", t.TempDir(), "session.timeout.ms", "10000",
		"key.converter", converter, "value.converter", converter, "key.converter.schemas.enable", "false", "value.converter.schemas.enable", "false",
		"state.storage.partitions", "2").With(worker...))
	return s
}

func exactlyOnce() []string { return []string{"exactly.once.source.support", "enabled"} }

func inBothModes(t *testing.T, test func(t *testing.T, worker []string)) {
	t.Parallel()
	for name, worker := range map[string][]string{"at least once": nil, "exactly once": exactlyOnce()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, worker)
		})
	}
}

// start creates the connector, and waits for some first rows.
func (s *site) start(pairs ...string) {
	s.t.Helper()
	s.connector = s.connector.With(pairs...)
	s.Create(s.t, "c", s.connector)
	s.send(5)
}

// insert adds rows, and returns the last id.
func (s *site) insert(count int) int {
	s.t.Helper()
	values := make([]string, count)
	for i := range values {
		s.ids = append(s.ids, 2*len(s.ids)+1)
		values[i] = fmt.Sprintf("(%d)", s.ids[len(s.ids)-1])
	}
	s.db.Exec(s.t, "INSERT INTO t (id) VALUES "+strings.Join(values, ","))
	return s.ids[len(s.ids)-1]
}

// send adds rows, and waits until the worker gives their offset.
func (s *site) send(count int) {
	s.t.Helper()
	want := fmt.Sprintf(`"incrementing":%d,`, s.insert(count))
	testrig.Eventually(s.t, "the offset "+want, func() bool {
		answer, err := s.Try("GET", "/connectors/c/offsets", nil)
		return err == nil && strings.Contains(answer.Body, want)
	})
}

func (s *site) dataTopic() string { return s.connector["topic.prefix"] + "t" }

// store returns the topic of "offset", "state", "config", "status" or "ledger".
func (s *site) store(name string) string {
	switch name {
	case "state":
		return s.store("offset") + "-tidemark"
	case "ledger":
		return s.store("offset") + "-ledger-c"
	}
	return s.Settings[name+".storage.topic"]
}

func (s *site) open(topic string) *harness.Topic {
	return harness.OpenTopic(s.t, testrig.Kafka(s.t), topic)
}

// sent returns the ids in the data topic, sorted.
func (s *site) sent() (ids []int) {
	s.t.Helper()
	for _, r := range s.open(s.dataTopic()).Records(s.t) {
		var row struct{ ID int }
		check(s.t, json.Unmarshal(r.Value, &row))
		ids = append(ids, row.ID)
	}
	slices.Sort(ids)
	return ids
}

func (s *site) wantEachRowOnce() {
	s.t.Helper()
	if got := s.sent(); !slices.Equal(got, s.ids) {
		s.t.Errorf("the topic has the ids %v, want %v", got, s.ids)
	}
}

func (s *site) wantEveryRow() {
	s.t.Helper()
	if got := slices.Compact(s.sent()); !slices.Equal(got, s.ids) {
		s.t.Errorf("the topic has the ids %v, want %v", got, s.ids)
	}
}

func (s *site) describe(topic string) kadm.TopicDetail {
	s.t.Helper()
	// A new client has nothing cached.
	client := harness.Admin(s.t, testrig.Kafka(s.t))
	defer client.Close()
	topics, err := client.ListTopics(s.t.Context(), topic)
	check(s.t, err)
	return topics[topic]
}

// remove deletes a topic, and waits until it is gone or has been made again.
func (s *site) remove(topic string) {
	s.t.Helper()
	id := s.describe(topic).ID
	_, err := s.admin.DeleteTopic(s.t.Context(), topic)
	check(s.t, err)
	testrig.Eventually(s.t, topic+" to be deleted", func() bool { return s.describe(topic).ID != id })
}

// replace deletes a topic and makes it again, unless the worker is faster.
func (s *site) replace(topic string) {
	s.t.Helper()
	s.beginReplacing(topic)
	harness.AwaitServed(s.t, s.admin, topic)
}

// beginReplacing does not wait for the new topic, which leaves the worker the least time to notice.
func (s *site) beginReplacing(topic string) {
	s.t.Helper()
	s.remove(topic)
	if _, err := s.admin.CreateTopic(s.t.Context(), 1, 1, nil, topic); !errors.Is(err, kerr.TopicAlreadyExists) {
		check(s.t, err)
	}
}

func (s *site) widen(topic string, partitions int) {
	s.t.Helper()
	results, err := s.admin.UpdatePartitions(s.t.Context(), partitions, topic)
	check(s.t, errors.Join(err, results.Error()))
	s.awaitPartitions(topic, partitions)
}

func (s *site) awaitPartitions(topic string, count int) {
	s.t.Helper()
	testrig.Eventually(s.t, fmt.Sprint(topic, " to have ", count, " partitions"), func() bool { return len(s.describe(topic).Partitions) == count })
}

func (s *site) awaitLog(text string) {
	s.t.Helper()
	testrig.Eventually(s.t, "the log to say: "+text, func() bool { return strings.Contains(s.Log(), text) })
}

func (s *site) restartTask() {
	s.t.Helper()
	s.Call(s.t, 204, "POST", "/connectors/c/tasks/0/restart", nil)
}

func (s *site) restartWorker() {
	s.t.Helper()
	s.Stop(s.t)
	s.Start(s.t)
}

// table waits until the table's progress meets a condition.
func (s *site) table(what string, holds func(progress.Table) bool) (found progress.Table) {
	s.t.Helper()
	testrig.Eventually(s.t, what, func() bool {
		tables := s.Progress(s.t, "c").Tables
		if len(tables) == 0 {
			return false
		}
		found = tables[0]
		return holds(found)
	})
	return found
}

func (s *site) awaitTrace(text string) {
	s.t.Helper()
	testrig.Eventually(s.t, "the task's trace to say: "+text, func() bool {
		tasks := s.Status(s.t, "c").Tasks
		return len(tasks) > 0 && strings.Contains(tasks[0].Trace, text)
	})
}

func says(sentences []string, parts ...string) bool {
	text := strings.Join(sentences, "\n")
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *site) reconfigure(pairs ...string) {
	s.t.Helper()
	s.connector = s.connector.With(pairs...)
	s.Call(s.t, 200, "PUT", "/connectors/c/config", s.connector)
}

// produce writes copies of records, each to the topic and partition that it came from.
func produce(t *testing.T, bootstrap string, records ...*kgo.Record) {
	t.Helper()
	var copies []*kgo.Record
	for _, r := range records {
		copies = append(copies, &kgo.Record{Topic: r.Topic, Partition: r.Partition, Key: r.Key, Value: r.Value, Timestamp: r.Timestamp})
	}
	client := harness.Client(t, bootstrap, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	check(t, client.ProduceSync(t.Context(), copies...).FirstErr())
}
