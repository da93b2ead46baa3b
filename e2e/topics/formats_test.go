package topics

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// sum returns the total of the amounts in the data topic. Each row of the table has the amount 1.
func (s *site) sum() (total int) {
	s.t.Helper()
	for _, r := range s.open(s.dataTopic()).Records(s.t) {
		var delta struct{ Amount json.Number }
		check(s.t, json.Unmarshal(r.Value, &delta))
		amount, err := delta.Amount.Int64()
		check(s.t, err)
		total += int(amount)
	}
	return total
}

func TestDeltasWhoseTopicWasReplacedStopWithARemedyThatWorks(t *testing.T) {
	t.Parallel()
	for name, rowsMeanwhile := range map[string]bool{"while idle": false, "while rows come": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, exactlyOnce()...)
			s.start("changes.format", "delta", "changes.measures", "amount", "reconcile.interval.ms", "300",
				"value.converter", "org.apache.kafka.connect.json.JsonConverter",
				"value.converter.schemas.enable", "false", "value.converter.decimal.format", "NUMERIC")
			s.replace(s.dataTopic())
			if rowsMeanwhile {
				// The task polls sooner than it can be sure that the topic is another.
				s.insert(3)
			}
			failed := s.table("the table to fail", func(p progress.Table) bool { return p.State == "FAILED" })
			if says(failed.LeftOut, "resync") || !says(failed.LeftOut, "sums are wrong", "delete that topic again", "reset its offsets") {
				t.Fatalf("left out: %s", failed.LeftOut)
			}

			s.Call(t, 204, "PUT", "/connectors/c/stop", nil)
			s.AwaitTasks(t, "c", 0, "")
			s.remove(s.dataTopic())
			s.Call(t, 200, "DELETE", "/connectors/c/offsets", nil)
			s.Call(t, 202, "PUT", "/connectors/c/resume", nil)
			s.send(1)
			s.awaitNoLoss()
			if got := s.sum(); got != len(s.ids) {
				t.Errorf("the topic sums to %d, want %d", got, len(s.ids))
			}
		})
	}
}

func TestVersionsWhoseTopicWasDeletedAreSentAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.start("changes.format", "versioned", "reconcile.interval.ms", "300")
	s.remove(s.dataTopic())
	s.awaitLog("starting the task again")
	s.awaitPartitions(s.dataTopic(), 1)
	testrig.Eventually(t, "every row", func() bool { return slices.Equal(slices.Compact(s.sent()), s.ids) })
	s.awaitNoLoss()
}

func TestVersionsThatReachedAReplacedTopicBeforeItsLedgerAreReported(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.start("changes.format", "versioned", "reconcile.interval.ms", "300")
	s.Stop(t)
	// The first row's version was on its way as the topic was replaced, and no ledger knows it to be there.
	first := s.open(s.dataTopic()).Records(t)[0]
	s.replace(s.dataTopic())
	produce(t, testrig.Kafka(t), first)
	s.db.Exec(t, "DELETE FROM t WHERE id = 1")
	s.Start(t)
	swept := s.table("a sweep to fill the topic", func(p progress.Table) bool {
		return p.Sweep != nil && p.Sweep.Completed > 0 && !says(p.LeftOut, "was deleted")
	})
	if !says(swept.LeftOut, "may keep earlier records of rows that are deleted") {
		t.Fatalf("left out: %s", swept.LeftOut)
	}
	s.reconfigure("topic.prefix", s.connector["topic.prefix"]+"new-")
	s.ids = s.ids[1:]
	s.awaitPartitions(s.dataTopic(), 1)
	testrig.Eventually(t, "every row", func() bool { return slices.Equal(slices.Compact(s.sent()), s.ids) })
	s.awaitNoLoss()
}
