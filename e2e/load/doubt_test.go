package load

import (
	"cmp"
	"slices"
	"testing"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/api/progress"
)

// spoilKeys gives the table keys that do not find their rows again, or that find several. It returns a part of the reason.
func (s *site) spoilKeys() (why string) {
	switch s.name {
	case "MySQL": // The first code comes back from Unicode as 0xFA5C, which is above the second.
		s.exec("ALTER TABLE t MODIFY name VARCHAR(30) CHARACTER SET cp932 NOT NULL")
		s.exec("UPDATE t SET name = CONCAT(IF(id %% 2, _cp932 0xED40, _cp932 0xF040), name) WHERE id > 100")
		return "the character set cp932"
	case "PostgreSQL":
		s.exec("CREATE TABLE child () INHERITS (t)")
		s.exec("INSERT INTO child SELECT id + 10000 * n, name, ts, rev, '' FROM t, generate_series(1, 2) n")
		return "other tables inherit"
	}
	s.exec("UPDATE t SET name = CAST(name AS BLOB) WHERE id > 100 AND id %% 2")
	return "values of other types"
}

func byID(states []state) []state {
	return slices.SortedStableFunc(slices.Values(states), func(a, b state) int { return cmp.Compare(a.ID, b.ID) })
}

func TestPagesLeaveNoRowOutWhoseKeyIsInDoubt(t *testing.T) {
	on(t, func(t *testing.T, e engine) {
		s := newSite(t, e)
		s.fill("name", "n", "0")
		s.exec("CREATE INDEX by_time ON t (ts, name)")
		s.spoilKeys()
		common := s.connector.With("table.whitelist", "t", "poll.interval.ms", "3600000")
		for _, mode := range []string{"bulk", "timestamp"} {
			s.connector = common.With("mode", mode, "topic.prefix", common["topic.prefix"]+mode)
			s.Create(t, mode, s.connector)
			want := s.stored("id")
			s.awaitRecords(mode, len(want))
			s.wantSame(mode, byID(s.sent("t")), want)
		}
	}, mySQL(), postgres(), sqlite())
}

func TestSweepsDeleteOnlyWhatIsGoneThoughTheKeyIsInDoubt(t *testing.T) {
	on(t, func(t *testing.T, e engine) {
		s := newSite(t, e)
		s.fill("name", "n", shuffledTimes)
		s.spoilKeys()
		s.connector = s.connector.With("message.key", "primary", "deletes", "tombstone", "reconcile.interval.ms", "200", "reconcile.max.load.percent", "100")
		s.Create(t, "c", s.connector)
		swept := s.awaitSweeps("c", 2)
		s.exec("DELETE FROM t WHERE id IN (3000, 3001)")
		s.exec("UPDATE t SET rev = 1 WHERE id IN (4000, 4001)")
		swept = s.awaitSweeps("c", swept.Completed+2)
		if total := swept.Total; total.Deleted != 2 || total.Sent != 2 || swept.Last.Checked != rows-2 {
			t.Errorf("the sweeps have counted %+v", swept)
		}
		if sent := s.sent("t"); len(sent) != rows+4 {
			t.Errorf("the topic has %d records, want %d", len(sent), rows+4)
		}
	}, mySQL(), sqlite())
}

func TestALateRowWhoseKeyIsInDoubtIsFetched(t *testing.T) {
	on(t, func(t *testing.T, e engine) {
		s := newSite(t, e)
		s.fill("name", "n", shuffledTimes)
		s.exec("CREATE INDEX by_time ON t (ts, id)")
		s.spoilKeys()
		s.exec("DELETE FROM t WHERE id > 10")
		s.exec("INSERT INTO t VALUES (9000, 'prompt', %s, 0, '')", s.now)
		s.Create(t, "c", s.connector)
		s.awaitRecords("c", 12)
		key := map[string]string{"MySQL": "_cp932 0xED40", "SQLite": "CAST('late' AS BLOB)"}[e.name]
		s.exec("INSERT INTO t SELECT 8000, %s, ts, 0, '' FROM t WHERE id = 9000", key)
		s.awaitRecords("c", 13)
		s.wantSame("the rows", byID(s.sent("t")), s.stored("id"))
	}, mySQL(), sqlite())
}

func (s *site) awaitSweeps(name string, count int64) *connector.Sweep {
	s.t.Helper()
	return s.await(name, "t", "sweeps", func(p progress.Table) bool { return p.Sweep != nil && p.Sweep.Completed >= count }).Sweep
}
