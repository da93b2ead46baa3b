package topics

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func (s *site) awaitRestored(topic string) {
	s.t.Helper()
	testrig.Eventually(s.t, topic+" to be restored", func() bool {
		return slices.ContainsFunc(strings.Split(s.Log(), "\n"), func(line string) bool { return says([]string{line}, "written again from memory", topic+" ") })
	})
}

// fillGap inserts a late row, which is found only if the state has lasted, and is then all that is sent.
func (s *site) fillGap() {
	s.t.Helper()
	s.db.Exec(s.t, "INSERT INTO t (id) VALUES (2)")
	s.open(s.dataTopic()).Await(s.t, len(s.ids)+1)
	s.AwaitPoll(s.t, "c")
	s.ids = slices.Insert(s.ids, 1, 2)
}

func TestTheWorkersTopicsComeBackWithWhatTheyHeld(t *testing.T) {
	inBothModes(t, func(t *testing.T, worker []string) {
		s := newSite(t, worker...)
		s.start()
		for _, store := range []string{"state", "offset", "status", "config"} {
			s.remove(s.store(store))
		}
		for _, store := range []string{"state", "offset", "status", "config"} {
			s.awaitRestored(s.store(store))
		}
		s.awaitPartitions(s.store("state"), 2)
		s.send(3)
		// Only a leader can do this.
		s.Call(t, 202, "PUT", "/connectors/c/pause", nil)
		s.AwaitTasks(t, "c", 1, "PAUSED")
		s.Call(t, 202, "PUT", "/connectors/c/resume", nil)
		s.send(3)

		s.restartWorker() // It would refuse a topic that is not compacted.
		s.send(3)
		s.fillGap()
		s.wantEachRowOnce()
	})
}

func TestRowsKeepComingWhileTheStateTopicIsDeleted(t *testing.T) {
	inBothModes(t, func(t *testing.T, worker []string) {
		s := newSite(t, worker...)
		s.start()
		s.remove(s.store("state"))
		s.send(3)
		s.restartTask()
		s.send(3)
		s.awaitPartitions(s.store("state"), 2)
		s.fillGap()
		s.wantEachRowOnce()
	})
}

func TestAConnectorsOwnTopicsComeBackToo(t *testing.T) {
	inBothModes(t, func(t *testing.T, worker []string) {
		s, own := newSite(t, worker...), harness.Unique("own")
		s.start("offsets.storage.topic", own)
		s.remove(own)
		s.remove(own + "-tidemark")
		s.awaitRestored(own)
		s.awaitRestored(own + "-tidemark")
		s.send(3)
		s.restartTask()
		s.send(3)
		s.fillGap()
		s.wantEachRowOnce()
	})
}

func TestAStateTopicMadeAgainWithoutCompactionSaysSoAndHeals(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.start()
	s.Signal(t, syscall.SIGSTOP)
	s.replace(s.store("state"))
	s.Signal(t, syscall.SIGCONT)
	s.awaitLog("needs attention")
	s.restartTask()
	s.awaitTrace("set cleanup.policy=compact")

	_, err := s.admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact")}}, s.store("state"))
	check(t, err)
	s.send(3)
	s.fillGap()
	s.wantEachRowOnce()
}

func TestStateThatWasDeletedWhileNoWorkerRanIsReported(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.start()
	s.Stop(t)
	s.remove(s.store("state"))
	s.Start(t)
	s.table("a warning", func(p progress.Table) bool { return says(p.Warnings, "state topic was deleted") })
	s.send(3)
	s.wantEveryRow()
}

func TestAddedPartitionsRepeatNoRow(t *testing.T) {
	inBothModes(t, func(t *testing.T, worker []string) {
		s := newSite(t, worker...)
		s.start()
		// With each count, nearly every key moves.
		for _, partitions := range []int{7, 11, 13} {
			for _, store := range []string{"state", "offset", "status", "config"} {
				s.widen(s.store(store), partitions)
			}
			for range 2 {
				s.restartTask()
				s.send(2)
			}
		}
		s.Call(t, 202, "PUT", "/connectors/c/resume", nil)
		s.restartWorker()
		s.send(2)
		s.fillGap()
		s.wantEachRowOnce()

		// Whichever records compaction removes, no partition may bring a deleted offset back.
		s.Call(t, 204, "PUT", "/connectors/c/stop", nil)
		s.Call(t, 200, "DELETE", "/connectors/c/offsets", nil)
		last := map[int32][]byte{}
		for _, r := range s.open(s.store("offset")).Records(t) {
			last[r.Partition] = r.Value
		}
		if len(last) < 2 {
			t.Errorf("the offset never moved to another partition")
		}
		for partition, value := range last {
			if value != nil {
				t.Errorf("partition %d still has the offset %s", partition, value)
			}
		}
	})
}

func TestATaskThatCannotStartNamesWhatItWaitsFor(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	other := harness.Client(t, testrig.Kafka(t), kgo.TransactionalID(harness.Unique("other")))
	check(t, other.BeginTransaction())
	check(t, other.ProduceSync(t.Context(), &kgo.Record{Topic: s.store("state"), Key: []byte("other"), Value: []byte("x")}).FirstErr())
	s.Create(t, "c", s.connector)
	s.awaitTrace("waiting for its state: reading topic " + s.store("state"))
	s.awaitTrace("open transaction")

	check(t, other.EndTransaction(t.Context(), kgo.TryAbort))
	s.send(3)
	testrig.Eventually(t, "the trace to go", func() bool { return s.Status(t, "c").Tasks[0].Trace == "" })
}
