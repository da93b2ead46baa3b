package load

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

const shuffledTimes = "n * 7919 % 6007"

// interrupt begins a load in key order that stops at the row with some id, which is too large for Kafka.
func (s *site) interrupt(id int) {
	s.t.Helper()
	s.exec("UPDATE t SET pad = %s WHERE id = %d", fmt.Sprintf(s.letters, 1_200_000), id)
	s.Create(s.t, "c", s.connector.With("load.order", "key"))
	s.await("c", "t", "the load to stop", hasFailed)
	s.exec("UPDATE t SET pad = '' WHERE id = %d", id)
}

// wantEachStateOnce fails unless the topic ends in the table's states, and has none twice or after a newer one.
func (s *site) wantEachStateOnce() {
	s.t.Helper()
	last := map[int64]int64{}
	for i, row := range s.sent("t") {
		if rev, ok := last[row.ID]; ok && rev >= row.Rev {
			s.t.Fatalf("record %d is %+v, after revision %d", i, row, rev)
		}
		last[row.ID] = row.Rev
	}
	for _, row := range s.stored("id") {
		if rev, ok := last[row.ID]; !ok || rev != row.Rev {
			s.t.Fatalf("the topic lacks %+v", row)
		}
	}
}

func TestALoadInKeyOrderGoesOnWhereItStopped(t *testing.T) {
	on(t, func(t *testing.T, e engine) {
		// Each database has another kind of key, and half of them are killed under exactly-once.
		key := map[string]string{"MySQL": "id", "MariaDB": "name", "PostgreSQL": "id, name", "SQLite": "id"}[e.name]
		killed := e.name == "PostgreSQL" || e.name == "MariaDB"
		var worker []string
		if killed {
			worker = []string{"exactly.once.source.support", "enabled"}
		}
		s := newSite(t, e, worker...)
		s.fill(key, "n", shuffledTimes)
		s.interrupt(3500)
		var offsets string
		testrig.Eventually(t, "an offset", func() bool {
			offsets = s.Call(t, 200, "GET", "/connectors/c/offsets", nil).Body
			return strings.Contains(offsets, "tidemark_seq") && len(s.sent("t")) > 2000
		})
		if strings.Contains(offsets, "timestamp") || strings.Contains(offsets, "incrementing") {
			t.Errorf("Java would go on from %s", offsets)
		}
		before := s.sent("t")
		s.wantSame("the first part", before, s.stored("id")[:len(before)])

		s.exec("UPDATE t SET rev = 1, ts = %s WHERE id IN (5, 1500, 3600, 5999)", s.now)
		s.exec("INSERT INTO t VALUES (-1, '0', %s, 0, '')", s.now)
		if killed {
			s.Kill(t)
		} else {
			s.Stop(t)
		}
		s.Start(t)
		s.AwaitPoll(t, "c")
		s.wantEachStateOnce()
		if sent := len(s.sent("t")); sent != rows+3 {
			t.Errorf("%d records, want each row, two that changed behind the load, and a new one", sent)
		}
	}, mySQL(), mariaDB(), postgres(), sqlite())
}

func TestARowThatCommitsBehindALoadInKeyOrderIsSent(t *testing.T) {
	on(t, func(t *testing.T, e engine) {
		s := newSite(t, e)
		s.fill("id", "n", shuffledTimes)
		open, err := s.db.Admin.Begin()
		check(t, err)
		defer func() { _ = open.Rollback() }()
		_, err = open.Exec("UPDATE t SET rev = 1, ts = " + s.now + " WHERE id = 7")
		check(t, err)
		s.exec("UPDATE t SET rev = 1, ts = %s WHERE id = 8", s.now) // The load's cursor ends above the open change.
		s.interrupt(3500)
		check(t, open.Commit())
		s.Stop(t)
		s.Start(t)
		s.await("c", "t", "the late row", func(p progress.Table) bool { return p.Late.Rows == 1 })
		s.AwaitPoll(t, "c")
		s.wantEachStateOnce()
	}, mySQL(), postgres())
}

func TestRowsThatChangeDuringALoadEndInTheirLastState(t *testing.T) {
	on(t, func(t *testing.T, e engine) {
		s := newSite(t, e)
		s.fill("id", "n", shuffledTimes)
		s.exec("CREATE INDEX by_time ON t (ts, id)")
		for _, order := range []string{"key", "cursor"} {
			s.connector = s.connector.With("load.order", order, "topic.prefix", harness.Unique(order))
			s.Create(t, order, s.connector)
			for n, loaded := 0, false; !loaded; n++ {
				s.exec("UPDATE t SET rev = rev + 1, ts = %s WHERE id = %d", s.now, n*1237%rows)
				tables := s.Progress(t, order).Tables
				loaded = len(tables) > 0 && tables[0].Records >= rows
			}
			s.AwaitPoll(t, order)
			s.wantEachStateOnce()
		}
	}, mySQL(), postgres())
}

func TestAKeyThatCannotBePagedByIsNotFollowed(t *testing.T) {
	on(t, func(t *testing.T, e engine) {
		s := newSite(t, e)
		s.fill("name", "n", shuffledTimes)
		why := s.spoilKeys()
		s.Create(t, "c", s.connector.With("load.order", "key", "table.whitelist", "t"))
		s.await("c", "t", "a warning", func(p progress.Table) bool {
			return slices.ContainsFunc(p.Warnings, func(w string) bool {
				return strings.HasPrefix(w, "load.order=key has no effect") && strings.Contains(w, why)
			})
		})
		s.AwaitPoll(t, "c")
		s.wantSame("the load", s.sent("t"), s.stored("ts, id"))
	}, mySQL(), postgres(), sqlite())
}

func TestTheFirstSweepFetchesOnlyWhatTheLoadLeftOut(t *testing.T) {
	on(t, func(t *testing.T, e engine) {
		s := newSite(t, e)
		s.fill("id", "n", shuffledTimes)
		s.exec("UPDATE t SET ts = NULL WHERE id = 2500")
		for name, mode := range map[string]string{"time": "timestamp+incrementing", "id": "incrementing"} {
			s.connector = s.connector.With("mode", mode, "topic.prefix", harness.Unique(name), "load.order", "key", "message.key", "primary",
				"deletes", "tombstone", "reconcile.interval.ms", "200", "reconcile.max.load.percent", "100")
			s.Create(t, name, s.connector)
			swept := s.await(name, "t", "three sweeps", func(p progress.Table) bool { return p.Sweep != nil && p.Sweep.Completed >= 3 }).Sweep
			if most := map[string]int64{"time": 1500, "id": 0}[name]; swept.Total.Fetched > most || swept.Last.Checked != rows {
				t.Errorf("%s: the sweeps have counted %+v", mode, swept)
			}
			if sent := len(s.sent("t")); sent != rows {
				t.Errorf("%s: %d records for %d rows", mode, sent, rows)
			}
		}
		s.exec("UPDATE t SET rev = 1 WHERE id = 100")
		s.exec("DELETE FROM t WHERE id = 4000")
		testrig.Eventually(t, "the changes", func() bool { return len(s.sent("t")) >= rows+2 })
		if last := s.sent("t")[rows:]; !slices.Contains(last, state{100, 1}) || !slices.Contains(last, state{4000, -1}) || len(last) != 2 {
			t.Errorf("a silent update and a delete gave %+v", last)
		}
	}, mySQL(), postgres(), sqlite())
}
