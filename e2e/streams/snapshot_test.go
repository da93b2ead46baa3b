package streams

import (
	"net/http"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

type passMarker struct {
	Type, Pass string
	Rows       int
}

// uncommitted waits until the table's topic has so many records, committed or not.
func (s *site) uncommitted(count int64) {
	admin, topic := harness.Admin(s.t, testrig.Kafka(s.t)), s.connector["topic.prefix"]
	testrig.Eventually(s.t, "uncommitted records", func() bool {
		ends, err := admin.ListEndOffsets(s.t.Context(), topic)
		return err == nil && ends[topic][0].Offset >= count
	})
}

// snapshots reads a query that waits at row 60 for as long as the returned lock is held.
func snapshots(t *testing.T) (s *site, lock func() (unlock func())) {
	s = newSite(t, testrig.Postgres(t), exactlyOnce(plainJSON()...)...)
	s.exec(`CREATE TABLE t (id INT PRIMARY KEY, pad TEXT); INSERT INTO t SELECT n, repeat(md5(n::text), 500) FROM generate_series(1, 100) n;
		CREATE TABLE gate (id INT);
		CREATE FUNCTION passes(id INT) RETURNS BOOLEAN LANGUAGE plpgsql AS $$ BEGIN IF id = 60 THEN PERFORM FROM gate; END IF; RETURN true; END $$`)
	s.connector = s.connector.With("mode", "bulk", "table.whitelist", "", "query", "SELECT * FROM t WHERE passes(id)", "transaction.boundary", "connector", "poll.interval.ms", "3600000")
	return s, func() func() {
		tx, err := s.db.Admin.Begin()
		check(t, err)
		_, err = tx.Exec("LOCK TABLE gate")
		check(t, err)
		unlock := func() { _ = tx.Rollback() }
		t.Cleanup(unlock)
		return unlock
	}
}

func (s *site) restartTask() {
	s.Call(s.t, http.StatusNoContent, "POST", "/connectors/c/tasks/0/restart", nil)
}

func TestAPassIsSeenWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	s, lock := snapshots(t)
	s.put()
	s.topic(".windows").Await(t, 1)

	unlock := lock()
	s.restartTask()
	s.uncommitted(120)
	s.Kill(t)
	unlock()
	equal(t, "records after a killed pass", len(s.topic("").Records(t)), 100)

	s.exec("DELETE FROM t WHERE id > 50")
	s.Start(t)
	markers := decode[passMarker](t, s.topic(".windows").Await(t, 2))
	passes := map[string]int{}
	for _, r := range s.topic("").Await(t, 150) {
		passes[r.Headers[0].Key+"="+string(r.Headers[0].Value)]++
	}
	equal(t, "records by pass", passes, map[string]int{"tidemark.pass=" + markers[0].Pass: 100, "tidemark.pass=" + markers[1].Pass: 50})
	equal(t, "markers", markers, []passMarker{{"pass", markers[0].Pass, 100}, {"pass", markers[1].Pass, 50}})
}

func TestAPassThatOutlastsItsTransactionNamesTheSetting(t *testing.T) {
	t.Parallel()
	s, lock := snapshots(t)
	s.refused("whole snapshots", "bulk.emit", "changes")
	lock()
	s.put("producer.override.transaction.timeout.ms", "3000")
	contains(t, s.failure(), "raise producer.override.transaction.timeout.ms")
	s.uncommitted(10)
	equal(t, "records", len(s.topic("").Records(t)), 0)
}

func TestTablesOfOneTaskHavePassesOfTheirOwn(t *testing.T) {
	t.Parallel()
	s := newSite(t, testrig.MySQL(t), exactlyOnce(plainJSON()...)...)
	s.exec(`CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2); CREATE TABLE empty_one (id INT);
		CREATE TABLE bad (id INT PRIMARY KEY, n BIGINT UNSIGNED); INSERT INTO bad VALUES (1, 1), (2, 18446744073709551615)`)
	s.put("mode", "bulk", "table.whitelist", "t,bad,empty_one", "transaction.boundary", "connector")
	contains(t, s.failure(), "id=2")
	before := len(s.topic("t.windows").Records(t))
	s.topic("t.windows").Await(t, before+2)
	equal(t, "rows of an empty table", decode[passMarker](t, s.topic("empty_one.windows").Await(t, 1))[0].Rows, 0)
	equal(t, "records of the failed table", len(s.topic("bad").Records(t)), 0)
}
