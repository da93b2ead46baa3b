package topics

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
)

func (s *site) awaitLoss() progress.Table {
	s.t.Helper()
	return s.table("the loss to show", func(p progress.Table) bool { return says(p.LeftOut, "topic "+s.dataTopic()+" was deleted") })
}

func (s *site) awaitNoLoss() {
	s.t.Helper()
	s.table("the loss to be made good", func(p progress.Table) bool { return p.State == "POLLING" && len(p.LeftOut) == 0 })
}

// follow runs the command that a sentence gives.
func (s *site) follow(sentence string) {
	s.t.Helper()
	command := strings.Fields(strings.Split(sentence, "`")[1])
	if result := harness.Run(s.t, append(command[1:], "--url", s.URL)...); result.Code != 0 {
		s.t.Fatalf("%s: %+v", command, result)
	}
}

func TestTheNextSweepFillsADataTopicThatWasDeleted(t *testing.T) {
	inBothModes(t, func(t *testing.T, worker []string) {
		s := newSite(t, worker...)
		s.insert(1000)
		s.start("reconcile.interval.ms", "500", "topic.creation.default.partitions", "3", "topic.creation.default.replication.factor", "1")
		s.remove(s.dataTopic())
		s.send(5)
		s.awaitPartitions(s.dataTopic(), 3)
		s.table("two sweeps", func(p progress.Table) bool { return p.Sweep != nil && p.Sweep.Completed >= 2 })
		s.awaitNoLoss()
		s.wantEveryRow()
	})
}

func TestATableLacksItsRowsUntilASweepOrResyncHasSentThem(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.start("reconcile.interval.ms", "3600000")
	s.table("a sweep", func(p progress.Table) bool { return p.Sweep != nil && p.Sweep.Completed == 1 })
	s.replace(s.dataTopic())
	s.awaitLog("starting the task again")
	s.send(1)
	if p := s.table("progress", func(p progress.Table) bool { return p.Sweep != nil }); len(p.LeftOut) > 0 {
		s.follow(p.LeftOut[0])
	}
	s.awaitNoLoss()
	s.wantEveryRow()
}

func TestWithoutALedgerADeletedTopicIsReportedUntilItIsResynced(t *testing.T) {
	inBothModes(t, func(t *testing.T, worker []string) {
		s := newSite(t, worker...)
		s.start()
		s.remove(s.dataTopic())
		s.awaitLoss()
		s.send(2)
		s.restartWorker()
		s.awaitLoss()

		s.Call(t, 202, "POST", "/connectors/c/resync", map[string]any{"from": 11})
		s.table("a part to be sent", func(p progress.Table) bool { return len(p.Resyncs) > 0 && p.Resyncs[0].State == "DONE" })
		s.restartTask()
		s.follow(s.awaitLoss().LeftOut[0])
		s.awaitNoLoss()
		s.wantEveryRow()

		// The table is idle, and what it has learnt must still be stored.
		s.restartWorker()
		if p := s.AwaitPoll(t, "c").Tables[0]; len(p.LeftOut) > 0 {
			t.Errorf("after a restart, the loss is back: %s", p.LeftOut)
		}
	})
}

func TestATopicMadeAgainWhileNoWorkerRanIsReportedUntilTheOffsetsAreReset(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.start()
	s.Kill(t)
	s.replace(s.dataTopic())
	s.Start(t)
	s.awaitLoss()

	s.Call(t, 204, "PUT", "/connectors/c/stop", nil)
	s.Call(t, 200, "DELETE", "/connectors/c/offsets", nil)
	s.Call(t, 202, "PUT", "/connectors/c/resume", nil)
	s.send(1)
	s.awaitNoLoss()
	s.wantEachRowOnce()
}

func TestAResyncRightAfterATopicWasMadeAgainCounts(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.start()
	s.beginReplacing(s.dataTopic())
	s.follow("`tidemark resync c`")
	s.awaitLog("was deleted")
	s.awaitNoLoss()
	s.wantEachRowOnce()
}

func TestADataTopicThatGainsPartitionsIsNamed(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.start()
	s.widen(s.dataTopic(), 4)
	warned := func(p progress.Table) bool { return says(p.Warnings, s.dataTopic()+" has gained partitions") }
	s.table("a warning", warned)
	s.restartWorker()
	s.table("the warning after a restart", warned)

	s.replace(s.dataTopic())
	s.follow("`tidemark resync c`")
	s.table("the warning to go", func(p progress.Table) bool { return p.State == "POLLING" && !warned(p) })
	s.wantEachRowOnce()
}

func TestPartitionsAreCountedThoughTheWorkerIsKilledBeforeItsFirstOffset(t *testing.T) {
	t.Parallel()
	s := newSite(t, "offset.flush.interval.ms", "3600000")
	s.insert(5)
	s.Create(t, "c", s.connector)
	s.open(s.dataTopic()).Await(t, 5)
	s.Kill(t)
	s.widen(s.dataTopic(), 4)
	s.Start(t)
	s.table("a warning", func(p progress.Table) bool { return says(p.Warnings, s.dataTopic()+" has gained partitions") })
}

func TestALedgerTopicThatWasDeletedIsSeededAgain(t *testing.T) {
	inBothModes(t, func(t *testing.T, worker []string) {
		s := newSite(t, worker...)
		s.start("reconcile.interval.ms", "300")
		s.remove(s.store("ledger"))
		s.awaitLog("topic " + s.store("ledger") + " was deleted")
		s.send(2)
		s.table("two sweeps", func(p progress.Table) bool { return p.Sweep != nil && p.Sweep.Completed >= 2 })
		s.wantEachRowOnce()
		if entries := len(s.open(s.store("ledger")).Latest(t)); entries <= len(s.ids) {
			t.Errorf("the ledger has %d records for %d rows", entries, len(s.ids))
		}
	})
}

func TestDeltasStopWhenTheirTopicOrLedgerIsReplaced(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"data", "ledger"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, exactlyOnce()...)
			s.start("changes.format", "delta", "changes.measures", "amount", "reconcile.interval.ms", "300")
			if name == "data" {
				s.replace(s.dataTopic())
			} else {
				s.remove(s.store("ledger"))
			}
			failed := s.table("the table to fail", func(p progress.Table) bool { return p.State == "FAILED" })
			if !strings.Contains(failed.Error, "deltas") {
				t.Errorf("the error is: %s", failed.Error)
			}
		})
	}
}

func TestARecordThatABrokerRefusesIsNamedAtOnceThoughOthersFollowIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, exactlyOnce()...)
	s.db.Exec(t, "ALTER TABLE t ADD note TEXT")
	s.insert(300)
	s.db.Exec(t, "UPDATE t SET note = hex(randomblob(700000)) WHERE id = 101")
	// The records behind it would be given up only when the transaction times out.
	s.Create(t, "c", s.connector.With("producer.override.max.request.size", "9000000", "producer.override.transaction.timeout.ms", "600000"))
	failed := s.table("the table to fail", func(p progress.Table) bool { return p.State == "FAILED" })
	if !says([]string{failed.Error}, s.dataTopic(), "max.message.bytes") {
		t.Errorf("the error is: %s", failed.Error)
	}
}

func TestASweepAlsoMakesGoodALossFromBeforeTheLedgerWasOpened(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.start("reconcile.interval.ms", "300", "table.poll.interval.ms", "3600000")
	// The table starts, and can read nothing for the moment.
	s.db.Exec(t, "ALTER TABLE t RENAME TO away")
	s.restartTask()
	s.table("the table to wait", func(p progress.Table) bool { return p.Error != "" && p.Sweep == nil })
	s.remove(s.dataTopic())
	s.awaitLoss()
	s.db.Exec(t, "ALTER TABLE away RENAME TO t")
	s.table("a sweep", func(p progress.Table) bool { return p.Sweep != nil && p.Sweep.Completed > 0 })
	s.awaitNoLoss()
	s.wantEveryRow()
}
