package log

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// pollAndTrim has some rows sent by polling alone, and their records then removed as by retention. It returns the
// settings that switch to the log.
func (s *site) pollAndTrim(rows int) (switched harness.Settings) {
	s.fill(4, rows)
	switched = s.connector
	s.put("capture", "", "capture.slot", "", "deletes", "", "late.lookback.ms", "0")
	s.topic("t").Await(s.t, rows)
	s.AwaitPoll(s.t, "c")
	admin := harness.Admin(s.t, testrig.Kafka(s.t))
	ends, err := admin.ListEndOffsets(s.t.Context(), s.connector["topic.prefix"]+"t")
	check(s.t, err)
	var deleted kadm.DeleteRecordsResponses
	deleted, err = admin.DeleteRecords(s.t.Context(), ends.Offsets())
	check(s.t, err)
	check(s.t, deleted.Error())
	return switched.With("late.lookback.ms", "0")
}

func TestSwitchingOnAndOffSendsOnlyTheChanges(t *testing.T) {
	on(t, three, func(t *testing.T, e engine) {
		const rows = 50
		s := e.open(t)
		polled := s.connector.With("capture", "", "capture.slot", "", "deletes", "", "late.lookback.ms", "0")
		s.connector = s.pollAndTrim(rows)
		s.follow("poll.interval.ms", "400")
		s.exec("DELETE FROM t WHERE id = 1")
		s.exec("UPDATE t SET n = 2 WHERE id = 2")
		s.converge()
		// The log is ahead of the polls as the task stops.
		s.follow("poll.interval.ms", "1000")
		s.AwaitPoll(t, "c")
		s.exec("UPDATE t SET n = 3, at = CURRENT_TIMESTAMP(3) WHERE id = 3")
		s.converge()
		s.connector = polled
		s.put()
		s.exec("UPDATE t SET n = 4, at = CURRENT_TIMESTAMP(3) WHERE id = 4")
		s.converge()
		table := s.AwaitPoll(t, "c").Tables[0]
		equal(t, "the records", slices.Sorted(slices.Values(s.history()[rows:])), []string{"-1", "2=2", "3=3", "4=4"})
		equal(t, "the progress of the log", table.Log, nil)
		if e.isPostgres() {
			s.awaitSlot("the slot to go", "plugin", "")
		}
	})
}

func TestTheWorkerIsKilledAtEachStepOfTheSwitch(t *testing.T) {
	on(t, three, func(t *testing.T, e engine) {
		const rows = 6000
		s := e.open(t)
		s.connector = s.pollAndTrim(rows)
		s.put("reconcile.max.load.percent", "3")
		var want []string
		for i, reached := range []func(progress.Table) bool{
			func(progress.Table) bool { return true },
			func(p progress.Table) bool { return p.Log != nil },
			func(p progress.Table) bool { return p.Log != nil && p.Log.Position != "" },
			func(p progress.Table) bool { return p.Sweep != nil && p.Sweep.Present.Checked > 0 },
			func(p progress.Table) bool { return p.Log != nil && p.Log.Position != "" && len(p.Log.Debts) == 0 },
		} {
			follows := s.await(fmt.Sprint("step ", i), reached)[0].Log
			// Rows near the end have yet to be adopted. A silent change is promised only once the log is followed.
			if low, high := 10*(i+1), rows-10*i; follows != nil && follows.Position != "" {
				s.exec("UPDATE t SET n = 1 WHERE id IN (%d, %d)", low, high)
				s.exec("DELETE FROM t WHERE id IN (%d, %d)", low+1, high-1)
				want = append(want, strings.Fields(fmt.Sprintf("%d=1 %d=1 -%d -%d", low, high, low+1, high-1))...)
			}
			s.Kill(t)
			s.exec("UPDATE t SET n = 2, at = CURRENT_TIMESTAMP(3) WHERE id = %d", i+1)
			want = append(want, fmt.Sprint(i+1, "=2"))
			s.Start(t)
		}
		s.converge()
		s.settle()
		s.AwaitPoll(t, "c")
		equal(t, "the records", slices.Sorted(slices.Values(s.history()[rows:])), slices.Sorted(slices.Values(want)))
	})
}

func TestLosingTheLogDuringAnAdoptionSendsTheAdoptedRows(t *testing.T) {
	t.Parallel()
	const rows = 6000
	s := postgres.open(t)
	s.connector = s.pollAndTrim(rows)
	s.put("reconcile.max.load.percent", "1")
	s.await("some rows to be adopted", func(p progress.Table) bool { return p.Sweep != nil && p.Sweep.Present.Checked > 0 })
	s.behind(func() {
		s.awaitSlot("the slot to be free", "active", "false")
		s.exec("UPDATE t SET n = 1 WHERE id = %d", rows)
		s.exec("SELECT pg_drop_replication_slot('%s')", s.slotName())
	})
	s.follow("reconcile.max.load.percent", "100")
	s.converge()
	equal(t, "records", len(s.history()), 2*rows)
}

func TestRowsThatPollsHadLostAreSentIfTheTopicIsWhole(t *testing.T) {
	t.Parallel()
	s := mariaDB.open(t)
	switched := s.connector
	s.put("capture", "", "deletes", "", "late.lookback.ms", "0")
	s.topic("t").Await(t, 3)
	s.exec("INSERT INTO t VALUES (4, '%s', 4); DELETE FROM t WHERE id = 1", time.Date(2019, 1, 1, 0, 0, 0, 0, time.UTC).Format(time.DateOnly))
	s.AwaitPoll(t, "c")
	s.connector = switched
	s.follow()
	s.wantSent("4=4", "-1")
}

func TestAStoppedConnectorKeepsItsLedgersCacheUntilItIsDeleted(t *testing.T) {
	t.Parallel()
	s := mariaDB.open(t)
	s.follow()
	caches := func() []string {
		found, err := filepath.Glob(filepath.Join(s.Settings["ledger.cache.dir"], "*", "c-0"))
		check(t, err)
		return found
	}
	witness := filepath.Join(caches()[0], "witness")
	check(t, os.WriteFile(witness, nil, 0o600))

	s.behind(func() { s.exec("DELETE FROM t WHERE id = 1") })
	s.wantSent("-1")
	_, err := os.Stat(witness)
	check(t, err)

	s.Call(t, http.StatusNoContent, "PUT", "/connectors/c/stop", nil)
	s.AwaitTasks(t, "c", 0, "")
	s.Stop(t)
	s.Start(t)
	equal(t, "caches after a restart", len(caches()), 1)
	s.Call(t, http.StatusNoContent, "DELETE", "/connectors/c", nil)
	testrig.Eventually(t, "the cache to go", func() bool { return len(caches()) == 0 })
}
