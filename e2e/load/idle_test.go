package load

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

const idleTables = 24

// doze starts a connector on many tables, each with the ids 1 and 3, and waits until they are idle. None of them is
// due a poll of its own within the test.
func (s *site) doze(pairs ...string) {
	s.t.Helper()
	for i := range idleTables {
		s.exec("CREATE TABLE t%d (id BIGINT NOT NULL PRIMARY KEY, ts %s NULL, rev INT NOT NULL)", i, s.stamp)
		s.exec("CREATE INDEX by_time%d ON t%[1]d (ts, id)", i)
		s.exec("INSERT INTO t%d VALUES (1, %s, 0), (3, %s, 0)", i, s.at("100"), s.at("120"))
	}
	s.connector = s.connector.With("late.lookback.ms", "3600000", "table.poll.interval.ms", "3600000", "poll.interval.ms", "200").With(pairs...)
	s.Create(s.t, "c", s.connector)
	s.polls(3)
}

func (s *site) polls(count int) {
	s.t.Helper()
	for range count {
		s.AwaitPoll(s.t, "c")
	}
}

func (s *site) awaitStates(table string, want ...state) {
	s.t.Helper()
	testrig.Eventually(s.t, fmt.Sprint("the records ", want, " of ", table), func() bool { return slices.Equal(s.sent(table), want) })
}

func (s *site) awaitLeftOut(table, text string) {
	s.t.Helper()
	s.await("c", table, text, func(p progress.Table) bool { return strings.Contains(strings.Join(p.LeftOut, " "), text) })
}

func TestIdleTablesShareTheirStatements(t *testing.T) {
	t.Parallel()
	s := newSite(t, mySQL())
	s.doze()
	// A table's own poll reads the clock, and each round of the lookout opens every table.
	counts := func() (statements, looks int) {
		check(t, s.db.Admin.QueryRow(`SELECT (SELECT SUM(COUNT_STAR) FROM performance_schema.events_statements_summary_by_user_by_event_name WHERE USER = ?),
			(SELECT SUM(COUNT_READ) FROM performance_schema.table_lock_waits_summary_by_table WHERE OBJECT_SCHEMA = ?)`, s.db.User, s.db.Name).Scan(&statements, &looks))
		return statements, looks
	}
	statementsBefore, looksBefore := counts()
	s.polls(10)
	statements, looks := counts()
	if statements, looks = statements-statementsBefore, looks-looksBefore; looks < 9*idleTables || statements > looks/2 {
		t.Errorf("%d looks into idle tables took %d statements", looks, statements)
	}
}

func TestAnIdleTableSendsNewLateAndChangedRows(t *testing.T) {
	on(t, func(t *testing.T, e engine) {
		s := newSite(t, e)
		s.doze()
		s.exec("INSERT INTO t1 VALUES (4, %s, 0)", s.now)
		s.exec("INSERT INTO t2 VALUES (2, %s, 0)", s.at("110"))
		s.exec("UPDATE t3 SET rev = 1, ts = %s WHERE id = 1", s.at("110"))
		s.exec("INSERT INTO t4 VALUES (4, %s, 0)", s.at("120"))
		s.awaitStates("t1", state{1, 0}, state{3, 0}, state{4, 0})
		s.awaitStates("t2", state{1, 0}, state{3, 0}, state{2, 0})
		s.awaitStates("t3", state{1, 0}, state{3, 0}, state{1, 1})
		s.awaitStates("t4", state{1, 0}, state{3, 0}, state{4, 0})

		s.exec("INSERT INTO t5 VALUES (4, %s, 0)", s.at("2000000000"))
		s.awaitLeftOut("t5", "lies in the future")

		s.exec("DROP TABLE t6")
		s.await("c", "t6", "a fault", func(p progress.Table) bool { return p.Error != "" })
		s.exec("INSERT INTO t7 VALUES (4, %s, 0)", s.now)
		s.awaitStates("t7", state{1, 0}, state{3, 0}, state{4, 0})
		if p := s.await("c", "t8", "its progress", func(progress.Table) bool { return true }); p.Error != "" {
			t.Errorf("another table's fault shows as its own: %s", p.Error)
		}
	}, mySQL(), mariaDB(), postgres())
}

func TestAnIdleTableInIncrementingModeFillsGapsAndNoticesIDsThatStartAgain(t *testing.T) {
	on(t, func(t *testing.T, e engine) {
		s := newSite(t, e)
		s.doze("mode", "incrementing")
		s.polls(6) // The rows at both ends are sampled by now.
		s.exec("INSERT INTO t1 VALUES (2, NULL, 0)")
		s.exec("INSERT INTO t2 VALUES (4, NULL, 0)")
		s.awaitStates("t1", state{1, 0}, state{3, 0}, state{2, 0})
		s.awaitStates("t2", state{1, 0}, state{3, 0}, state{4, 0})
		s.exec("TRUNCATE TABLE t3")
		s.exec("INSERT INTO t3 VALUES (1, NULL, 7)")
		s.await("c", "t3", "a word of the truncation", func(p progress.Table) bool {
			text := strings.Join(slices.Concat(p.LeftOut, p.Warnings), " ")
			return strings.Contains(text, "ids have started again") || strings.Contains(text, "beyond the table's highest value")
		})
	}, mySQL(), postgres())
}

func TestALockedTableHoldsUpNoOtherIdleOne(t *testing.T) {
	on(t, func(t *testing.T, e engine) {
		s := newSite(t, e)
		s.doze()
		locker, err := s.db.Admin.Conn(t.Context())
		check(t, err)
		defer locker.Close()
		lock, unlock := "LOCK TABLES t1 WRITE", "UNLOCK TABLES"
		if e.name == postgres().name {
			lock, unlock = "BEGIN; LOCK TABLE t1", "ROLLBACK"
		}
		_, err = locker.ExecContext(t.Context(), lock)
		check(t, err)
		defer func() { _, _ = locker.ExecContext(t.Context(), unlock) }()
		s.await("c", "t1", "the lock to be named", func(p progress.Table) bool { return strings.Contains(p.Waiting, "lock") })
		s.exec("INSERT INTO t2 VALUES (4, %s, 0)", s.now)
		s.awaitStates("t2", state{1, 0}, state{3, 0}, state{4, 0})
	}, mySQL(), postgres())
}
