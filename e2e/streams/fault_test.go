package streams

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestASweepSurvivesCrashesMovesAndFailingQueries(t *testing.T) {
	t.Parallel()
	const rows = 6000
	e := engines()[2]
	db := e.open(t)
	link := testrig.StartProxy(t, db.Address())
	s := newSite(t, db, plainJSON()...)
	s.createRows(e, rows)
	s.put(sweeping("connection.url", db.Via(link).URL())...)
	s.sweep()
	deleted, round := map[string]bool{}, 0
	damage := func() {
		round++
		s.exec("UPDATE t SET a = 'round %d' WHERE id %% 10 = 0; DELETE FROM t WHERE id = %d", round, 1000*round-999)
		deleted[fmt.Sprintf(`{"id":%d}`, 1000*round-999)] = true
	}
	settle := func(what string) {
		t.Helper()
		s.sweep()
		for _, r := range s.records() {
			if r.Value == nil && !deleted[string(r.Key)] {
				t.Fatalf("%s: a false tombstone for %s", what, r.Key)
			}
		}
		if found := s.audit(); found.Missing+found.Stale+found.Extra > 0 {
			t.Fatalf("%s: %+v", what, found)
		}
	}

	// Throttled, the sweep is still under way when its first record arrives.
	s.put("reconcile.max.load.percent", "2")
	sent := len(s.records())
	damage()
	s.topic("t").Await(t, sent+1)
	s.Kill(t)
	// Only the topic knows that the first of these was sent.
	s.exec("UPDATE t SET a = 'a' || id WHERE id %% 10 = 0")
	s.Start(t)
	s.put("reconcile.max.load.percent", "100")
	settle("kill -9")

	s.Stop(t)
	sent = len(s.records())
	s.Start(t)
	if total := s.sweep().Total; total.Fetched > 0 || len(s.records()) != sent {
		t.Errorf("after a clean stop the cache was not used: %+v", total)
	}
	check(t, os.RemoveAll(s.Settings["ledger.cache.dir"]))
	damage()
	testrig.Eventually(t, "the cache to be missed", func() bool { return strings.Contains(s.Log(), "the ledger's cache has failed") })
	s.topic("t").Await(t, sent+rows/10+1)
	settle("a deleted cache")

	// With the records gone from the table's topic, only the ledger's can tell the next worker what was sent.
	other := harness.StartWorker(t, s.Settings.With("ledger.cache.dir", t.TempDir()))
	s.Stop(t)
	other.Stop(t)
	admin, topic := harness.Admin(t, testrig.Kafka(t)), s.connector["topic.prefix"]+"t"
	sent = len(s.records())
	ends, err := admin.ListEndOffsets(t.Context(), topic)
	check(t, err)
	_, err = admin.DeleteRecords(t.Context(), ends.Offsets())
	check(t, err)
	damage()
	s.Worker = other
	s.Start(t)
	s.sweep()
	equal(t, "records after a move", len(s.records()), sent+rows/10+1)

	sent = len(s.records())
	link.Cut()
	s.table("the outage", func(p progress.Table) bool { return p.Error != "" })
	link.Restore(t)
	s.sweep()
	// Polling needs no hash, so only the sweep is forbidden.
	s.exec("REVOKE EXECUTE ON FUNCTION pg_catalog.hashtextextended FROM PUBLIC")
	stalled := s.table("the sweep to stall", func(p progress.Table) bool { return p.Sweep.State == "STALLED" })
	contains(t, stalled.Sweep.Error, "permission denied")
	testrig.Eventually(t, "the status to show it", func() bool { return strings.Contains(s.Status(t, "c").Tasks[0].Trace, "the sweep: ") })
	s.exec("INSERT INTO t VALUES (9000, '', '', 0, %s)", old(9000))
	s.topic("t").Await(t, sent+1)
	s.exec("GRANT EXECUTE ON FUNCTION pg_catalog.hashtextextended TO PUBLIC")
	s.sweep()
	equal(t, "records after failing queries", len(s.records()), sent+1)
}

// The ledger here is larger than a fetch from Kafka, and than what the cache holds in memory. It runs
// alone, since it needs the processors.
func TestALargeLedgerIsReadWhole(t *testing.T) {
	const rows = 8000
	s := newSite(t, testrig.Postgres(t), exactlyOnce()...)
	s.exec("CREATE TABLE t (id INT PRIMARY KEY, n INT, pad TEXT, at timestamp NOT NULL); CREATE INDEX ON t (at)")
	s.exec("INSERT INTO t SELECT n, n, repeat(md5(n::text), 80), %s::timestamp + n * interval '1s' FROM generate_series(1, %d) n", old(0), rows)
	s.put("changes.format", "delta", "changes.measures", "n", "reconcile.interval.ms", "100")
	equal(t, "rows sent by the first sweeps", s.sweep().Total.Sent, 0)
	for _, cache := range []string{s.Settings["ledger.cache.dir"], t.TempDir()} {
		s.Stop(t)
		s.Settings["ledger.cache.dir"] = cache
		s.Start(t)
		equal(t, "rows sent after a restart", s.sweep().Total.Sent, 0)
	}

	s.Stop(t)
	topic := s.Settings["offset.storage.topic"] + "-ledger-c"
	entry := harness.OpenTopic(t, testrig.Kafka(t), topic).Records(t)[100]
	check(t, harness.Client(t, testrig.Kafka(t)).ProduceSync(t.Context(), &kgo.Record{Topic: topic, Key: entry.Key}).FirstErr())
	s.Start(t)
	contains(t, s.failure(), "has 7999 entries for this table, and should have 8000")
	equal(t, "records", len(s.records()), rows)
}
