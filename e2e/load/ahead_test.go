package load

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// Ids that are dense, then sparse, and then far away; timestamps with runs both shorter and longer than a page.
const (
	skewedIDs = "CASE WHEN n < 2000 THEN n - 500 WHEN n < 4000 THEN n * 1000 ELSE 4000000000000000000 + n END"
	tiedTimes = "CASE WHEN n < 1000 THEN n WHEN n < 3000 THEN n - n % 200 WHEN n < 4500 THEN 3000 ELSE n * 100 END"
)

// connections counts the account's, on a server.
func (s *site) connections() (count int) {
	s.t.Helper()
	query := "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE USER = '" + s.db.User + "'"
	if s.name == postgres().name {
		query = "SELECT COUNT(*) FROM pg_stat_activity WHERE usename = '" + s.db.User + "'"
	}
	check(s.t, s.db.Admin.QueryRow(query).Scan(&count))
	return count
}

func TestPagesThatAreReadAheadAreSentOnceAndInOrder(t *testing.T) {
	on(t, func(t *testing.T, e engine) {
		s := newSite(t, e)
		s.fill("id", skewedIDs, tiedTimes)
		s.exec("CREATE INDEX by_time ON t (ts, id)")
		for name, mode := range map[string]string{"id": "incrementing", "both": "timestamp+incrementing", "time": "timestamp", "bulk": "bulk"} {
			s.connector = s.connector.With("mode", mode, "topic.prefix", harness.Unique(name), "poll.interval.ms", "3600000")
			s.Create(t, name, s.connector)
			s.awaitRecords(name, rows)
			got := s.sent("t")
			if mode == "timestamp" { // The rows of one timestamp have no order.
				slices.SortFunc(got, func(a, b state) int { return cmp.Compare(a.ID, b.ID) })
			}
			s.wantSame(mode, got, s.stored("id"))
		}
		if e.name == sqlite().name {
			return
		}
		if open := s.connections(); open < 2 || open > 5 {
			t.Errorf("loads on up to four connections have left %d open", open)
		}
	}, mySQL(), mariaDB(), postgres(), sqlite())
}

func TestALoadMakesDoWithTheConnectionsThatItCanHave(t *testing.T) {
	t.Parallel()
	for name, worker := range map[string][]string{"under the worker's cap": {"jdbc.connections.per.server", "1"}, "under the account's limit": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, mySQL(), worker...)
			s.fill("id", "n", "n")
			if worker == nil {
				s.exec("ALTER USER '%s'@'%%' WITH MAX_USER_CONNECTIONS 2", s.db.User)
			}
			s.Create(t, "c", s.connector.With("mode", "incrementing"))
			s.awaitRecords("c", rows)
			s.wantSame("the load", s.sent("t"), s.stored("id"))
			if told := strings.Contains(s.Log(), "fewer connections than load.connections allows"); told != (worker == nil) {
				t.Errorf("whether the log tells of a refused connection: %t", told)
			}
		})
	}
}

func TestARowThatCannotBeReadStopsALoadRightBeforeIt(t *testing.T) {
	t.Parallel()
	for _, order := range []string{"cursor", "key"} {
		t.Run(order, func(t *testing.T) {
			t.Parallel()
			const bad = 4321
			s := newSite(t, mySQL())
			s.fill("id", "n", "n")
			s.exec("ALTER TABLE t ADD INDEX (ts), ADD big BIGINT UNSIGNED NOT NULL DEFAULT 0")
			s.exec("UPDATE t SET big = 18446744073709551615 WHERE id = %d", bad)
			s.Create(t, "c", s.connector.With("load.order", order))
			if p := s.await("c", "t", "a failure", hasFailed); !strings.Contains(p.Error, "row id=4321: column big") {
				t.Errorf("the error is %q", p.Error)
			}
			testrig.Eventually(t, "the rows before it", func() bool { return len(s.sent("t")) >= bad-1 })
			s.exec("UPDATE t SET big = 0")
			s.Stop(t)
			s.Start(t)
			s.AwaitPoll(t, "c")
			s.wantSame("after the mend", s.sent("t"), s.stored("id"))
		})
	}
}

func hasFailed(p progress.Table) bool { return p.State == "FAILED" }
