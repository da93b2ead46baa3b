package streams

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestARowThatTheLedgersTopicRefusesNamesThatTopic(t *testing.T) {
	t.Parallel()
	for name, worker := range map[string][]string{"at least once": plainJSON(), "exactly once": exactlyOnce(plainJSON()...)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := engines()[3]
			s := newSite(t, e.open(t), worker...)
			s.createRows(e, 1)
			ledger := harness.Unique("ledger")
			s.put("changes.format", "versioned", "reconcile.interval.ms", "100", "ledger.topic", ledger, "producer.override.max.request.size", "3000000")
			s.sweep()
			admin := harness.Admin(t, testrig.Kafka(t))
			harness.SetTopicLimit(t, admin, s.connector["topic.prefix"]+"t", "3000000")
			s.exec("UPDATE t SET a = hex(randomblob(1200000))")
			s.table("an error that names the ledger's topic", func(p progress.Table) bool {
				return strings.Contains(p.Error, ledger) && strings.Contains(p.Error, "max.message.bytes")
			})
			harness.SetTopicLimit(t, admin, ledger, "3000000")
			s.put("batch.max.rows", "5")
			s.sweep()
			records := s.records()
			equal(t, "the last record is the large one", len(records[len(records)-1].Value) > 2000000, true)
		})
	}
}

func TestDeltasOutliveMorePartitionsOfTheLedger(t *testing.T) {
	t.Parallel()
	e := engines()[3]
	s := newSite(t, e.open(t), exactlyOnce(plainJSON()...)...)
	s.exec("CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER NOT NULL, at TIMESTAMP NOT NULL)")
	s.fill(50, func(id int) string { return fmt.Sprintf("%d, 1, %s", id, old(id)) })
	ledger := harness.Unique("ledger")
	admin := harness.Admin(t, testrig.Kafka(t))
	harness.CreateTopic(t, admin, ledger, 2, map[string]*string{"cleanup.policy": new("compact")})
	s.put(summing("ledger.topic", ledger)...)
	s.sweep()
	_, err := admin.UpdatePartitions(t.Context(), 3, ledger)
	check(t, err)
	for n := 2; n <= 3; n++ {
		s.Stop(t)
		s.exec("UPDATE t SET n = %d", n)
		s.Settings["ledger.cache.dir"] = t.TempDir()
		s.Start(t)
		s.sweep()
		equal(t, "rows and sum", s.sums(), [2]int{50, 50 * n})
	}
}

func TestVersionsSayWhenTheirLedgerWasLost(t *testing.T) {
	t.Parallel()
	e := engines()[3]
	s := newSite(t, e.open(t))
	s.createRows(e, 3)
	s.put("changes.format", "versioned", "reconcile.interval.ms", "100")
	s.sweep()
	equal(t, "left out at first", s.AwaitPoll(t, "c").Tables[0].LeftOut, nil)
	s.put("ledger.topic", harness.Unique("ledger"))
	s.sweep()
	s.put("batch.max.rows", "5")
	found := regexp.MustCompile(`ledger was lost.*add (\w+) to deletes.accept`).FindStringSubmatch(fmt.Sprint(s.AwaitPoll(t, "c").Tables[0].LeftOut))
	if found == nil {
		t.Fatal("nothing is said of the loss")
	}
	s.put("deletes.accept", found[1])
	equal(t, "left out once accepted", s.AwaitPoll(t, "c").Tables[0].LeftOut, nil)
}

func TestABulkTableWithALedgerRemembersItsTopicsPartitions(t *testing.T) {
	t.Parallel()
	e := engines()[3]
	s := newSite(t, e.open(t))
	s.createRows(e, 3)
	s.put("mode", "bulk", "bulk.emit", "changes", "message.key", "primary")
	s.sweep()
	s.Stop(t)
	_, err := harness.Admin(t, testrig.Kafka(t)).UpdatePartitions(t.Context(), 7, s.connector["topic.prefix"]+"t")
	check(t, err)
	s.Start(t)
	s.table("the warning", func(p progress.Table) bool { return strings.Contains(fmt.Sprint(p.Warnings), "has gained partitions") })
}
