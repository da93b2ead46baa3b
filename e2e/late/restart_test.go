package late

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestARowThatCommitsDuringLongDowntimeIsSentOnce(t *testing.T) {
	t.Parallel()
	w := startDistributed(t)
	type scene struct {
		*table
		pairs  []pair
		commit func()
	}
	var scenes []scene
	for _, e := range engines {
		s := scene{table: e.database(t).events(t, e.fine)}
		lookback, stamp := shortLookback, time.Now()
		if e.name == sqLite.name {
			// No transaction keeps its window open until the stop, so its downtime is ten default lookbacks, by back-dating.
			lookback, stamp = nil, stamp.Add(-10*time.Minute)
		}
		s.commit = s.delay(t, s.insertion("slow", at(stamp)))
		s.insert(t, "prompt", at(stamp.Add(time.Millisecond)))
		s.pairs = []pair{w.pair(t, s.table, lookback...), w.pair(t, s.table, append([]string{"mode", "incrementing"}, lookback...)...)}
		scenes = append(scenes, s)
	}
	for _, s := range scenes {
		for _, p := range s.pairs {
			p.await(t, "prompt")
		}
	}
	w.Stop(t)
	for _, s := range scenes {
		s.commit()
	}
	time.Sleep(several)
	for _, s := range scenes {
		s.add(t, "last")
	}
	w.Start(t)
	for _, s := range scenes {
		t.Run(s.name, func(t *testing.T) {
			for _, p := range s.pairs {
				p.want(t, "slow", "prompt", "last")
			}
		})
	}
}

func TestARestartInAnOpenWindowRepeatsNothing(t *testing.T) {
	t.Parallel()
	w := startDistributed(t)
	// The table is empty at first, so the second start sees another column than the first did.
	x := sqLite.database(t).events(t, sqLite.fine)
	readers := []*reader{w.read(t, x.settings()), w.read(t, x.settings("mode", "incrementing")),
		w.read(t, x.settings("mode", "timestamp", "table.whitelist", "", "query", "SELECT ts, note FROM "+x.table))}
	for _, r := range readers {
		r.poll(t)
	}
	before := x.delay(t, x.insertion("found before", x.now))
	after := x.delay(t, x.insertion("found after", at(time.Now().Add(-time.Second))))
	x.add(t, "prompt")
	for _, r := range readers {
		r.await(t, "prompt")
	}
	before()
	for _, r := range readers {
		r.await(t, "found before")
	}
	w.Stop(t)
	w.Start(t)
	after()
	for _, r := range readers {
		r.want(t, "prompt", "found before", "found after")
	}
}

// rewrite changes every entry of one of a stopped worker's topics.
func (w worker) rewrite(t *testing.T, topic string, change func(value []byte) []byte) {
	t.Helper()
	entries := harness.OpenTopic(t, w.kafka, topic).Latest(t)
	if len(entries) == 0 {
		t.Fatalf("nothing is stored in %s", topic)
	}
	for key, value := range entries {
		record := &kgo.Record{Topic: topic, Key: []byte(key), Value: change([]byte(value))}
		check(t, harness.Client(t, w.kafka).ProduceSync(t.Context(), record).FirstErr())
	}
}

// storeJavaOffset replaces the offset of a stopped worker's only table.
func (w worker) storeJavaOffset(t *testing.T, stamp time.Time, id int) {
	t.Helper()
	w.rewrite(t, w.Settings["offset.storage.topic"], func([]byte) []byte {
		return fmt.Appendf(nil, `{"timestamp_nanos":%d,"incrementing":%d,"timestamp":%d}`, stamp.Nanosecond(), id, stamp.UnixMilli())
	})
}

func TestAllBelowAForeignOffsetCountsAsSent(t *testing.T) {
	t.Parallel()
	w := startDistributed(t)
	x, base := postgres.database(t).events(t, postgres.fine), time.Now().Add(-10*time.Second).Truncate(time.Second)
	x.insert(t, "ours", at(base))
	r := w.read(t, x.settings())
	r.await(t, "ours")
	w.Stop(t)
	x.insert(t, "sent by Java", at(base.Add(time.Second)))
	x.insert(t, "new", at(base.Add(3*time.Second)))
	w.storeJavaOffset(t, base.Add(time.Second), 2)
	w.Start(t)
	r.await(t, "new")
	x.insert(t, "late", at(base.Add(2*time.Second)))
	r.want(t, "ours", "new", "late")
}

func TestDamagedStateStopsTheTableUntilItsOffsetIsWrittenBack(t *testing.T) {
	t.Parallel()
	w := startDistributed(t)
	x, stamp := sqLite.database(t).events(t, sqLite.fine), time.Now().Truncate(time.Second)
	x.insert(t, "first", at(stamp))
	r := w.read(t, x.settings())
	r.await(t, "first")
	w.Stop(t)
	w.rewrite(t, w.Settings["offset.storage.topic"]+"-tidemark", func(state []byte) []byte {
		state[len(state)/2] ^= 1
		return state
	})
	x.add(t, "second")
	w.Start(t)
	wantText(t, "the trace", w.AwaitTasks(t, r.name, 1, "FAILED").Tasks[0].Trace, x.table, "damaged", "PATCH")
	table := r.awaitTable(t, "the table to fail", func(p progress.Table) bool { return p.State == "FAILED" })
	wantText(t, "the error", table.Error, "damaged")
	if notes := notesOf(t, r.topic); len(notes) != 1 {
		t.Errorf("the topic has %q", notes)
	}
	w.Stop(t)
	w.storeJavaOffset(t, stamp, 1)
	w.Start(t)
	r.want(t, "first", "second")
}

func TestWithoutAStateTopicARestartLosesNothing(t *testing.T) {
	t.Parallel()
	broker := testrig.StartSecureKafka(t, testrig.ACLs())
	broker.Allow(t, "connect")
	broker.Grant(t, testrig.ACL{Operation: kadm.OpWrite, Kind: kmsg.ACLResourceTypeTopic, Prefix: "db-"},
		testrig.ACL{Operation: kadm.OpCreate, Kind: kmsg.ACLResourceTypeTopic, Prefix: "db-"})
	t.Run("it repeats the window if it may not read its topic", func(t *testing.T) {
		restartWithoutState(t, broker, "history", "prompt", "slow", "prompt")
	})
	broker.Allow(t, "db-")
	t.Run("and otherwise nothing", func(t *testing.T) { restartWithoutState(t, broker, "history", "prompt", "slow") })
}

func restartWithoutState(t *testing.T, broker *testrig.SecureKafka, want ...string) {
	s := plainJSON(harness.Distributed("", "")).With("state.storage.topic", "forbidden")
	for key, value := range broker.MutualTLS("PEM") {
		s[key], s["producer."+key], s["admin."+key] = value, value, value
	}
	w := worker{harness.StartWorker(t, s), broker.Address()}

	x := sqLite.database(t).events(t, sqLite.fine)
	x.insert(t, "history", at(time.Now().Add(-time.Hour)))
	commit := x.delay(t, x.insertion("slow", x.now))
	x.add(t, "prompt")
	byTime, byID := w.read(t, x.settings()), w.read(t, x.settings("mode", "incrementing"))
	for _, r := range []*reader{byTime, byID} {
		r.await(t, "prompt")
		wantText(t, "the warnings", warnings(r.poll(t)), "no state topic", "again")
	}
	w.Stop(t)
	commit()
	w.Start(t)
	byTime.want(t, want...)
	byID.want(t, want...)
	if !strings.Contains(w.Log(), "without a state topic") {
		t.Error("the log does not say that there is no state topic")
	}
}
