package streams

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

const sweptRows = 1300

// sweeping are the settings that turn on sweeps and deletes.
func sweeping(more ...string) []string {
	return append([]string{"reconcile.interval.ms", "100", "deletes", "tombstone", "message.key", "primary"}, more...)
}

func (s *site) createRows(e engine, count int) {
	s.exec("CREATE TABLE t (id INTEGER NOT NULL PRIMARY KEY, a VARCHAR(20), b VARCHAR(20), f FLOAT, at %s NULL); CREATE INDEX by_time ON t (at)", e.timestamp)
	s.fill(count, func(id int) string { return fmt.Sprintf("%d, 'a%d', 'b%d', 1234567, %s", id, id, id, old(id)) })
}

// damage makes changes that no poll sees, and returns what an audit should find.
func (s *site) damage() audited {
	s.exec(`INSERT INTO t VALUES (5001, 'back', 'dated', 0, %s), (5002, 'no', 'time', 0, NULL), (-1, 'before', 'all', 0, %[1]s);
		UPDATE t SET a = 'b10', b = 'a10' WHERE id = 10;
		UPDATE t SET a = 'a21' WHERE id = 20; UPDATE t SET a = 'a20' WHERE id = 21;
		UPDATE t SET a = 'A600' WHERE id = 600; UPDATE t SET a = 'a700 ' WHERE id = 700;
		UPDATE t SET a = '' WHERE id = 800; UPDATE t SET f = 1234568 WHERE id = 900;
		UPDATE t SET a = 'a1000b', b = '1000' WHERE id = 1000; UPDATE t SET at = NULL WHERE id = 1100;
		DELETE FROM t WHERE id IN (1, 532, 533); UPDATE t SET id = 6000 WHERE id = 1200`, old(0))
	return audited{Missing: 4, Stale: 9, Extra: 4}
}

func TestASweepSendsExactlyWhatDiffers(t *testing.T) {
	t.Parallel()
	onEveryEngine(t, func(t *testing.T, e engine) {
		s := newSite(t, e.open(t))
		s.createRows(e, sweptRows)
		s.exec("UPDATE t SET a = NULL WHERE id = 800")
		s.put("message.key", "primary")
		s.topic("t").Await(t, sweptRows)
		want := s.damage()
		equal(t, "the audit before", s.audit(), want)

		// The ledger is seeded from the topic, so only the differences are sent.
		s.put(sweeping()...)
		total := s.sweep().Total
		equal(t, "sent and deleted", [2]int64{total.Sent, total.Deleted}, [2]int64{13, 4})
		equal(t, "records and tombstones", [2]int{len(s.records()), tombstones(s.records())}, [2]int{sweptRows + 17, 4})
		equal(t, "the audit after", s.audit(), audited{})
		if last := s.sweep().Last; last.Checked != sweptRows || last.Fetched != 0 {
			t.Errorf("a clean sweep: %+v", last)
		}

		// Each of these is in a range whose checksum is known, and has to change it by itself.
		sent := len(s.records())
		for _, change := range []string{"a = 'b10', b = 'a10' WHERE id = 11", "a = 'a10', b = 'b10' WHERE id = 11", "a = NULL WHERE id = 800", "a = '' WHERE id = 800",
			"a = NULL, b = '' WHERE id = 800", "a = '', b = NULL WHERE id = 800", "a = 'a600' WHERE id = 600", "a = 'a700' WHERE id = 700", "f = 1234567 WHERE id = 900",
			"a = 'a1000', b = 'b1000' WHERE id = 1000"} {
			s.exec("UPDATE t SET %s", change)
			sent++
			s.topic("t").Await(t, sent)
		}
		s.exec("UPDATE t SET a = CASE id WHEN 20 THEN 'a20' ELSE 'a21' END WHERE id IN (20, 21)")
		s.sweep()
		equal(t, "records", len(s.records()), sent+2)

		// A row that comes and goes between two sweeps leaves its range's checksum as it was.
		s.put("reconcile.interval.ms", "3600000")
		s.exec("INSERT INTO t VALUES (532, 'short', 'lived', 0, %s)", stamp(time.Now().Add(-time.Second)))
		s.topic("t").Await(t, sent+3)
		s.exec("DELETE FROM t WHERE id = 532")
		s.put("reconcile.interval.ms", "100")
		s.sweep()
		equal(t, "tombstones", tombstones(s.records()), 5)
		if found := s.audit(); found.Missing+found.Stale+found.Extra > 0 {
			t.Errorf("the last audit: %+v", found)
		}
	})
}

func TestTheDatabaseOrdersEveryKindOfKey(t *testing.T) {
	t.Parallel()
	onEveryEngine(t, func(t *testing.T, e engine) {
		s := newSite(t, e.open(t))
		s.exec("CREATE TABLE t (name VARCHAR(20) NOT NULL, raw %s NOT NULL, u %s NOT NULL, n INTEGER NOT NULL, v INTEGER, at %s NOT NULL, PRIMARY KEY (name, raw, u))", e.binary, e.uuid, e.timestamp)
		names := []string{"a", "B", "c", "D", "é", "o''k", "_", "Z"}
		s.fill(700, func(id int) string {
			return fmt.Sprintf("'%s', "+e.blob+", '%08x-0000-4000-8000-000000000000', %d, 0, %s", names[id%len(names)], fmt.Sprintf("%02x00", id%3*120), uint32(id)*2654435761, id, old(id))
		})
		s.put(sweeping()...)
		s.sweep()
		s.exec("UPDATE t SET v = 1 WHERE n %% 100 = 7; DELETE FROM t WHERE n %% 100 = 13; UPDATE t SET name = 'A' WHERE n = 16")
		s.sweep()
		equal(t, "records and tombstones", [2]int{len(s.records()), tombstones(s.records())}, [2]int{700 + 7 + 7 + 2, 8})
		equal(t, "the audit", s.audit(), audited{})

		s.Call(t, http.StatusAccepted, "POST", "/connectors/c/resync", `{"from":["o'k","7800"],"to":["o'k","7800"]}`)
		done := s.table("the resync", func(p progress.Table) bool { return len(p.Resyncs) == 1 && p.Resyncs[0].State == "DONE" })
		equal(t, "rows sent again", []string{fmt.Sprint(done.Resyncs[0].Rows)}, query(t, s.db.Admin, "SELECT COUNT(*) FROM t WHERE name = 'o''k' AND raw = "+fmt.Sprintf(e.blob, "7800")))
	})
}

func TestATopicOfJavasIsSeededThroughItsTransforms(t *testing.T) {
	t.Parallel()
	e := engines()[0]
	s := newSite(t, e.open(t), plainJSON()...)
	s.createRows(e, 100)
	s.put("topic.creation.default.partitions", "3", "topic.creation.default.replication.factor", "1", "producer.override.batch.size", "200",
		"transforms", "mask", "transforms.mask.type", transforms+"MaskField$Value", "transforms.mask.fields", "b")
	s.topic("t").Await(t, 100)
	s.exec("UPDATE t SET a = 'polled', at = %s WHERE id <= 30", old(500))
	s.topic("t").Await(t, 130)
	s.exec("UPDATE t SET a = 'silent' WHERE id = 40; UPDATE t SET b = 'masked' WHERE id = 41; DELETE FROM t WHERE id = 42")
	s.refused("message.key=primary", "reconcile.interval.ms", "100", "deletes", "tombstone", "transforms", "")
	s.refused("reconcile.interval.ms", "deletes", "tombstone", "message.key", "primary")
	s.put("reconcile.interval.ms", "100", "deletes", "tombstone")
	contains(t, s.failure(), "keyed by id")

	s.put("transforms", "mask,key,id", "transforms.key.type", transforms+"ValueToKey", "transforms.key.fields", "id",
		"transforms.id.type", transforms+"ExtractField$Key", "transforms.id.field", "id")
	s.sweep()
	equal(t, "records", len(s.records()), 131)
	contains(t, fmt.Sprint(s.AwaitPoll(t, "c").Tables[0].Warnings), "1 deleted rows got no tombstone")
	s.exec("DELETE FROM t WHERE id = 43")
	equal(t, "the tombstone's key", string(s.topic("t").Await(t, 132)[131].Key), "43")

	// Neither a column that is null nor one that is dropped changes what was sent.
	s.exec("ALTER TABLE t ADD COLUMN note TEXT, DROP COLUMN f")
	testrig.Eventually(t, "the table to start again", func() bool { return strings.Contains(s.Log(), "is being described again") })
	s.exec("UPDATE t SET note = 'new' WHERE id = 44")
	s.topic("t").Await(t, 133)
	s.sweep()
	equal(t, "records", len(s.records()), 133)
}

func TestWhatCannotHaveALedgerIsToldWhy(t *testing.T) {
	t.Parallel()
	s := newSite(t, testrig.SQLite(t))
	s.exec("CREATE TABLE t (n INTEGER, at TIMESTAMP); INSERT INTO t VALUES (1, %s), (1, %s); CREATE TABLE u (n INTEGER, at TIMESTAMP)", old(1), old(2))
	s.refused("name the columns that tell them apart in late.key", "reconcile.interval.ms", "100")
	s.refused("epoch milliseconds", "reconcile.interval.ms", "100", "late.key", "n", "timestamp.initial", "-1")
	s.refused("in late.key", "changes.format", "versioned", "message.key", "n")
	s.put("reconcile.interval.ms", "100", "late.key", "n")
	contains(t, s.failure(), "another row has the same n")
	s.put("table.whitelist", "t,u", "transforms", "r", "transforms.r.type", "org.apache.kafka.connect.transforms.RegexRouter", "transforms.r.regex", "(.*).", "transforms.r.replacement", "$1")
	contains(t, s.failure(), "several tables")
}

func TestABulkQuerySendsOnlyChangesAndDeletesOnlyIfAsked(t *testing.T) {
	t.Parallel()
	e := engines()[2]
	s := newSite(t, e.open(t))
	s.createRows(e, 50)
	s.put("mode", "bulk", "bulk.emit", "changes", "table.whitelist", "", "query", "SELECT id, a FROM t WHERE b <> 'out'", "message.key", "id", "topic.prefix", s.connector["topic.prefix"]+"t")
	s.sweep()
	s.exec("UPDATE t SET a = 'new' WHERE id = 1; UPDATE t SET b = 'out' WHERE id = 2; UPDATE t SET f = 0")
	s.sweep()
	records := s.topic("").Records(t)
	equal(t, "records and tombstones", [2]int{len(records), tombstones(records)}, [2]int{51, 0})
	s.put("deletes", "tombstone")
	s.sweep()
	records = s.topic("").Records(t)
	equal(t, "records and tombstones", [2]int{len(records), tombstones(records)}, [2]int{52, 1})

	// A result that breaks off says nothing of the rows that it did not reach.
	s.put("query", "SELECT id, a FROM t WHERE b <> 'out' AND 1/(id-30+f) <> 7 ORDER BY id")
	contains(t, s.failure(), "division by zero")
	equal(t, "tombstones", tombstones(s.topic("").Records(t)), 1)
}

func TestASweepNeverSendsAnOlderStateAfterANewer(t *testing.T) {
	t.Parallel()
	s := newSite(t, testrig.MySQL(t), exactlyOnce(plainJSON()...)...)
	s.exec("CREATE TABLE t (id INT PRIMARY KEY, n INT NOT NULL, at DATETIME(6) NOT NULL, KEY (at))")
	s.fill(600, func(id int) string { return fmt.Sprintf("%d, 0, %s", id, old(id)) })
	s.put(sweeping("reconcile.interval.ms", "1")...)
	random, swept := rand.New(rand.NewPCG(1, 2)), s.sweep().Completed
	for n := 0; n < 600 || s.Progress(t, "c").Tables[0].Sweep.Completed < swept+10; n++ {
		s.exec("UPDATE t SET n = n + 1, at = IF(%d, UTC_TIMESTAMP(6), at) WHERE id = %d", random.IntN(2), 1+25*random.IntN(24))
	}
	s.sweep()
	latest := map[int]int{}
	for _, row := range decode[struct{ ID, N int }](t, s.records()) {
		if before, sent := latest[row.ID]; sent && row.N <= before {
			t.Errorf("row %d has state %d after %d", row.ID, row.N, before)
		}
		latest[row.ID] = row.N
	}
	equal(t, "the audit", s.audit(), audited{})
}

func TestALedgerKeepsNoRowFromAPollThatShouldSendIt(t *testing.T) {
	t.Parallel()
	e := engines()[2]
	s := newSite(t, e.open(t))
	s.createRows(e, 5)
	s.put(sweeping()...)
	s.sweep()
	s.exec("UPDATE t SET a = 'silent' WHERE id = 1")
	s.topic("t").Await(t, 6)
	s.Call(t, http.StatusNoContent, "PUT", "/connectors/c/stop", nil)
	s.Call(t, http.StatusOK, "DELETE", "/connectors/c/offsets", nil)
	s.Call(t, http.StatusAccepted, "PUT", "/connectors/c/resume", nil)
	s.sweep()
	equal(t, "records after a reset of the offsets", len(s.records()), 11)

	// The policy is for late rows, and one of the future is not.
	s.put("late.policy", "route")
	s.exec("INSERT INTO t (id, at) VALUES (6, %s), (7, %s)", stamp(time.Now().Add(time.Hour)), old(0))
	s.sweep()
	equal(t, "routed rows", harness.NewAvro(s.registry).Ints(t, s.topic("t.late").Records(t), "id"), []int64{7})
}

func TestASweepWaitsOnAnotherReplicaEvenAfterARestart(t *testing.T) {
	t.Parallel()
	primary := testrig.StartPostgres(t)
	s := newSite(t, primary.NewDatabase(t))
	s.createRows(engines()[2], 5)
	replica := primary.StartReplica(t)
	replica.Stall(t)
	s.exec("INSERT INTO t (id, at) VALUES (6, %s)", old(6))
	link := testrig.StartProxy(t, primary.Address())
	s.put(sweeping("connection.url", s.db.Via(link).URL())...)
	s.sweep()
	s.Stop(t)
	link.Switch(t, replica.Address())
	s.Start(t)
	contains(t, s.table("the sweep to wait", func(p progress.Table) bool { return p.Sweep != nil && p.Sweep.State == "STALLED" }).Sweep.Error, "another server")
	equal(t, "tombstones", tombstones(s.records()), 0)
}
