package streams

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func onEveryServer(t *testing.T, test func(*testing.T, engine)) {
	for _, e := range engines()[:3] {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			test(t, e)
		})
	}
}

// createFineKeys makes 1,000 rows whose keys lie 100 µs apart.
func (s *site) createFineKeys(e engine) {
	s.exec("CREATE TABLE t (g INTEGER NOT NULL, at %s NOT NULL, n INTEGER NOT NULL, PRIMARY KEY (g, at))", strings.Replace(e.timestamp, "3", "6", 1))
	s.fill(1000, func(id int) string { return fmt.Sprintf("1, '2020-01-01 00:00:00.%06d', %d", 100*id, id) })
}

// sums returns what the topic's deltas add up to: the rows, and their n.
func (s *site) sums() (sums [2]int) {
	for _, row := range decode[struct {
		Count int `json:"_count"`
		N     int
	}](s.t, s.records()) {
		sums[0], sums[1] = sums[0]+row.Count, sums[1]+row.N
	}
	return sums
}

func summing(more ...string) []string {
	return append([]string{"changes.format", "delta", "changes.measures", "n", "reconcile.interval.ms", "50"}, more...)
}

func TestDeltasKeepApartKeysThatRecordsDoNot(t *testing.T) {
	t.Parallel()
	onEveryEngine(t, func(t *testing.T, e engine) {
		s := newSite(t, e.open(t), exactlyOnce(plainJSON()...)...)
		s.createFineKeys(e)
		s.put(summing()...)
		s.sweep()
		equal(t, "rows and sum", s.sums(), [2]int{1000, 500500})
		s.exec("DELETE FROM t WHERE n = 10; UPDATE t SET n = 1011 WHERE n = 11")
		s.sweep()
		equal(t, "rows and sum after two changes", s.sums(), [2]int{999, 501490})
		equal(t, "records", len(s.records()), 1002)
	})
}

func TestDeltasOfAQueryKeepThemApartToo(t *testing.T) {
	t.Parallel()
	e := engines()[2]
	s := newSite(t, e.open(t), exactlyOnce(plainJSON()...)...)
	s.createFineKeys(e)
	s.exec("ALTER TABLE t RENAME TO base; CREATE VIEW t AS SELECT * FROM base")
	s.put(summing("table.types", "VIEW", "late.key", "g,at")...)
	s.sweep()
	equal(t, "rows and sum", s.sums(), [2]int{1000, 500500})
}

func TestRowsThatTheirRecordsCannotTellApartStopTheTable(t *testing.T) {
	t.Parallel()
	onEveryEngine(t, func(t *testing.T, e engine) {
		s := newSite(t, e.open(t), plainJSON()...)
		s.createFineKeys(e)
		s.exec("DELETE FROM t WHERE n <> 1")
		s.put(sweeping()...)
		s.sweep()

		// A row that takes another's place is no clash.
		s.exec("UPDATE t SET at = '2020-01-01 00:00:00.000200', n = 2")
		s.sweep()
		s.exec("INSERT INTO t VALUES (1, '2020-01-01 00:00:00.000300', 3)")
		contains(t, s.failure(), "cannot tell the two apart", "timestamp.granularity=micros_long")
		equal(t, "records", len(s.records()), 2)

		s.put("timestamp.granularity", "micros_long")
		s.sweep()
		equal(t, "the topic", slices.Sorted(maps.Values(s.topic("t").Latest(t))), []string{`{"g":1,"at":1577836800000200,"n":2}`, `{"g":1,"at":1577836800000300,"n":3}`})
	})
}

func TestKeysThatATransformNarrowsStopTheTable(t *testing.T) {
	t.Parallel()
	s := newSite(t, testrig.Postgres(t), plainJSON()...)
	s.exec("CREATE TABLE t (id BIGINT PRIMARY KEY, at timestamp); INSERT INTO t VALUES (1, %s), (4294967297, %s)", old(1), old(2))
	s.put(sweeping("transforms", "c", "transforms.c.type", transforms+"Cast$Key", "transforms.c.spec", "id:int32")...)
	contains(t, s.failure(), "id=4294967297", "let no transform narrow them")
	equal(t, "records", len(s.records()), 0)
}

func (s *site) retypeKey(e engine, to string) {
	if e.name == "PostgreSQL" {
		s.exec("ALTER TABLE t ALTER id TYPE %[1]s USING id::%[1]s", to)
	} else {
		s.exec("ALTER TABLE t MODIFY id %s NOT NULL", to)
	}
}

// changeColumns makes a change, and waits until the table has started again for it.
func (s *site) changeColumns(change func()) {
	starts := strings.Count(s.Log(), "is being described again")
	change()
	testrig.Eventually(s.t, "the table to start again", func() bool { return strings.Count(s.Log(), "is being described again") > starts })
}

func TestSumsOutliveTheKeysType(t *testing.T) {
	t.Parallel()
	onEveryServer(t, func(t *testing.T, e engine) {
		s := newSite(t, e.open(t), exactlyOnce(plainJSON()...)...)
		s.exec("CREATE TABLE t (id BIGINT PRIMARY KEY, n INTEGER NOT NULL, at %s NOT NULL)", e.timestamp)
		s.fill(1200, func(id int) string { return fmt.Sprintf("%d, 1, %s", id, old(id)) })
		s.put(summing()...)
		s.sweep()
		s.changeColumns(func() { s.retypeKey(e, "VARCHAR(20)") })
		s.exec("DELETE FROM t WHERE id = '7'; UPDATE t SET n = 5 WHERE id = '999'")
		s.sweep()
		equal(t, "rows and sum", s.sums(), [2]int{1199, 1203})

		// While the worker is down, and its cache lost.
		s.Stop(t)
		s.retypeKey(e, "BIGINT")
		s.exec("DELETE FROM t WHERE id = 8")
		s.Settings["ledger.cache.dir"] = t.TempDir()
		s.Start(t)
		s.sweep()
		equal(t, "rows and sum", s.sums(), [2]int{1198, 1202})
		equal(t, "records", len(s.records()), 1203)
	})
}

// liveIDs returns the id of each record that compaction would leave, in order.
func (s *site) liveIDs() (ids []string) {
	avro := harness.NewAvro(s.registry)
	for _, value := range s.topic("t").Latest(s.t) {
		ids = append(ids, fmt.Sprint(avro.Row(s.t, []byte(value))["id"]))
	}
	slices.Sort(ids)
	return ids
}

func (s *site) checkLiveIDs(what string) {
	s.t.Helper()
	equal(s.t, what, s.liveIDs(), slices.Sorted(slices.Values(query(s.t, s.db.Admin, "SELECT id FROM t"))))
}

func TestAKeyWhoseBytesChangeGetsATombstone(t *testing.T) {
	t.Parallel()
	onEveryServer(t, func(t *testing.T, e engine) {
		s := newSite(t, e.open(t))
		harness.API{URL: s.registry}.Call(t, http.StatusOK, "PUT", "/config", `{"compatibility":"NONE"}`)
		s.createRows(e, 600)
		s.put(sweeping("topic.creation.default.partitions", "3", "topic.creation.default.replication.factor", "1")...)
		s.sweep()
		s.changeColumns(func() { s.retypeKey(e, "BIGINT") })
		s.exec("UPDATE t SET a = 'new' WHERE id <= 20")
		s.sweep()
		equal(t, "records and tombstones", [2]int{len(s.records()), tombstones(s.records())}, [2]int{640, 20})
		s.exec("DELETE FROM t WHERE id BETWEEN 11 AND 30")
		s.sweep()
		s.checkLiveIDs("after int became bigint")

		s.changeColumns(func() { s.retypeKey(e, "VARCHAR(20)") })
		s.exec("DELETE FROM t WHERE id = '99'")
		s.sweep()
		s.checkLiveIDs("after bigint became text")
		if found := s.audit(); found.Missing+found.Stale+found.Extra > 0 {
			t.Errorf("the audit: %+v", found)
		}

		// A ledger that is seeded from those records takes no such tombstone for a deletion.
		sent := len(s.records())
		s.put("ledger.topic", harness.Unique("ledger"))
		s.sweep()
		equal(t, "records after seeding", len(s.records()), sent)
	})
}

func TestSeedingFindsTheKeysThatARowHasLeftBehind(t *testing.T) {
	t.Parallel()
	e := engines()[2]
	s := newSite(t, e.open(t))
	s.createRows(e, 30)
	s.put("message.key", "primary", "topic.creation.default.partitions", "3", "topic.creation.default.replication.factor", "1")
	s.topic("t").Await(t, 30)
	s.retypeKey(e, "BIGINT")
	s.exec("UPDATE t SET at = %s WHERE id <= 10", old(100))
	s.topic("t").Await(t, 40)
	s.exec("DELETE FROM t WHERE id <= 5")
	s.put(sweeping()...)
	s.sweep()
	s.checkLiveIDs("the live records")
}

func TestABulkTableOutlivesItsKeysType(t *testing.T) {
	t.Parallel()
	e := engines()[2]
	s := newSite(t, e.open(t), plainJSON()...)
	s.createRows(e, 100)
	s.put("mode", "bulk", "bulk.emit", "changes", "deletes", "tombstone", "message.key", "primary")
	s.sweep()
	s.changeColumns(func() { s.retypeKey(e, "TEXT") })
	s.sweep()
	equal(t, "live records", len(s.topic("t").Latest(t)), 100)
}

func TestABulkTableOutlivesAColumn(t *testing.T) {
	t.Parallel()
	onEveryEngine(t, func(t *testing.T, e engine) {
		s := newSite(t, e.open(t), plainJSON()...)
		s.createRows(e, 3)
		s.put("mode", "bulk", "bulk.emit", "changes")
		s.sweep()
		s.changeColumns(func() { s.exec("ALTER TABLE t DROP COLUMN f") })
		s.exec("UPDATE t SET a = 'later' WHERE id = 2")
		s.sweep()
		records := s.records()
		contains(t, string(records[len(records)-1].Value), "later")
	})
}

func TestAQueryWhoseTypesDependOnItsPlanIsFollowed(t *testing.T) {
	t.Parallel()
	for _, e := range engines()[:2] {
		for _, policy := range []string{"evolve", "halt"} {
			t.Run(e.name+"/"+policy, func(t *testing.T) {
				t.Parallel()
				s := newSite(t, e.open(t), plainJSON()...)
				s.exec("CREATE TABLE base (id INT PRIMARY KEY, g INT NOT NULL, amount INT NOT NULL); INSERT INTO base VALUES (1, 1, 5), (2, 2, 20)")
				s.put("mode", "bulk", "bulk.emit", "changes", "table.whitelist", "", "message.key", "g", "schema.change.policy", policy,
					"query", "SELECT g, SUM(amount) > 10 AS big FROM base GROUP BY g")
				s.sweep()
				s.exec("INSERT INTO base VALUES (3, 1, 6)")
				s.sweep()
				equal(t, "rows", decode[struct{ G, Big int }](t, s.topic("").Records(t)), []struct{ G, Big int }{{1, 0}, {2, 1}, {1, 1}})
			})
		}
	}
}

func TestSumsOutliveAFinerTimestampInTheKey(t *testing.T) {
	t.Parallel()
	s := newSite(t, testrig.Postgres(t), exactlyOnce(plainJSON()...)...)
	s.exec("CREATE TABLE t (at timestamp(6), since timestamp(3), n INT NOT NULL, PRIMARY KEY (at, since))")
	s.fill(5, func(id int) string { return fmt.Sprintf("%s, %[1]s, 1", old(id)) })
	s.put(summing()...)
	s.sweep()
	s.changeColumns(func() { s.exec("ALTER TABLE t ALTER since TYPE timestamp(6)") })
	s.sweep()
	equal(t, "records", len(s.records()), 5)
}

func TestAKeyWithAFractionIsSwept(t *testing.T) {
	t.Parallel()
	onEveryEngine(t, func(t *testing.T, e engine) {
		s := newSite(t, e.open(t))
		s.exec("CREATE TABLE t (k DECIMAL(10,2) NOT NULL PRIMARY KEY, at %s NULL)", e.timestamp)
		s.fill(100, func(id int) string { return fmt.Sprintf("%d.25, %s", id, old(id)) })
		s.put(sweeping()...)
		s.sweep()
		s.exec("DELETE FROM t WHERE k > 98")
		s.sweep()
		s.checkTombstones("of three rows", 3)
	})
}

func TestAKeyThatStopsBeingUniqueGivesNoWrongSum(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]string{
		"If the key, now (id, g), has changed": "ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, g); INSERT INTO t VALUES (1, 'b', 5)",
		"another row has the same id":          "CREATE TABLE kid () INHERITS (t); INSERT INTO kid VALUES (1, 'b', 5)",
	} {
		t.Run(want[:10], func(t *testing.T) {
			t.Parallel()
			s := newSite(t, testrig.Postgres(t), exactlyOnce(plainJSON()...)...)
			s.exec("CREATE TABLE t (id INT PRIMARY KEY, g TEXT NOT NULL, n INT NOT NULL); INSERT INTO t VALUES (1, 'a', 10), (2, 'a', 10)")
			s.put(summing("mode", "incrementing", "incrementing.column.name", "id")...)
			s.sweep()
			s.Call(t, http.StatusAccepted, "PUT", "/connectors/c/pause", nil)
			s.AwaitTasks(t, "c", 1, "PAUSED")
			s.exec("%s", change)
			s.Call(t, http.StatusAccepted, "PUT", "/connectors/c/resume", nil)
			contains(t, s.failure(), want)
			equal(t, "rows and sum", s.sums(), [2]int{2, 20})
		})
	}
}

func TestAPollDoesNotSendOneRowAsAnothersUpdate(t *testing.T) {
	t.Parallel()
	for name, index := range map[string]string{"in pages": "(at)", "in one statement": "(n)"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			onEveryServer(t, func(t *testing.T, e engine) {
				s := newSite(t, e.open(t), exactlyOnce(plainJSON()...)...)
				s.exec("CREATE TABLE t (id INT PRIMARY KEY, at %s NOT NULL, n INT NOT NULL); CREATE INDEX i ON t %s", e.timestamp, index)
				s.fill(2, func(id int) string { return fmt.Sprintf("%d, %s, 10", id, old(id)) })
				s.put("changes.format", "delta", "changes.measures", "n", "table.poll.interval.ms", "3600000")
				s.topic("t").Await(t, 2)
				drop := "DROP PRIMARY KEY"
				if e.name == "PostgreSQL" {
					drop = "DROP CONSTRAINT t_pkey"
				}
				s.exec("ALTER TABLE t %s", drop)
				s.exec("INSERT INTO t VALUES (1, %s, 5)", old(100))
				s.table("the missing key", func(p progress.Table) bool { return strings.Contains(p.Error, "no primary key") })
				equal(t, "rows and sum", s.sums(), [2]int{2, 20})

				s.exec("UPDATE t SET id = 3 WHERE n = 5")
				s.exec("ALTER TABLE t ADD PRIMARY KEY (id)")
				s.topic("t").Await(t, 3)
				equal(t, "rows and sum once the key is back", s.sums(), [2]int{3, 25})
			})
		})
	}
}

func TestRowsGoOutAgainUnderAWiderKey(t *testing.T) {
	t.Parallel()
	e := engines()[2]
	s := newSite(t, e.open(t), plainJSON()...)
	s.createRows(e, 2)
	s.put(sweeping()...)
	s.sweep()
	s.changeColumns(func() { s.exec("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, a)") })
	s.sweep()
	equal(t, "live keys", slices.Sorted(maps.Keys(s.topic("t").Latest(t))), []string{`{"id":1,"a":"a1"}`, `{"id":2,"a":"a2"}`})

	s.changeColumns(func() { s.exec("ALTER TABLE t RENAME id TO k") })
	s.sweep()
	contains(t, fmt.Sprint(s.AwaitPoll(t, "c").Tables[0].LeftOut), "its key or topic has changed", "new topic")
}

func TestAQueryWithANullLiteralIsFollowed(t *testing.T) {
	t.Parallel()
	for _, e := range engines()[:2] {
		s := newSite(t, e.open(t), plainJSON()...)
		s.exec("CREATE TABLE base (id INT); INSERT INTO base VALUES (1), (2)")
		s.put("mode", "bulk", "bulk.emit", "changes", "table.whitelist", "", "message.key", "id", "query", "SELECT id, NULL n FROM base GROUP BY id")
		s.sweep()
		equal(t, e.name+"'s records", len(s.topic("").Records(t)), 2)
	}
}
