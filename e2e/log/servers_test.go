package log

import (
	"testing"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// PostgreSQL does not start without logical decoding while it has a slot. The others may have run without their log.
func TestARestartCostsASweepOnlyWhereItMayHideAChange(t *testing.T) {
	on(t, three, func(t *testing.T, e engine) {
		s := e.openOn(t, e.private(t))
		s.follow()
		restart := func() {
			s.server.Stop(t)
			s.await("the fault to show", func(p progress.Table) bool { return p.Log.State == progress.LogStalled })
			s.server.Start(t)
			s.exec("DELETE FROM t WHERE id = 1")
		}
		if e.isPostgres() {
			s.byLog(restart)
		} else {
			s.run(s.session("SET sql_log_bin = 0"), "DELETE FROM t WHERE id = 3")
			restart()
			s.converge()
			s.insert(3, 0)
			s.converge()
		}
		sent := len(s.history())
		sweeps := s.settle().Sweep.Completed
		s.server.Kill(t)
		s.server.Start(t)
		s.exec("DELETE FROM t WHERE id = 2")
		s.converge()
		equal(t, "the records after the crash", s.history()[sent:], []string{"-2"})
		equal(t, "the sweeps after the crash", s.settle().Sweep.Completed-sweeps, 1)
	})
}

func TestAReplicaIsPromotedThatLacksTheLastChanges(t *testing.T) {
	on(t, three, func(t *testing.T, e engine) {
		s := e.openOn(t, e.private(t))
		s.db.Grant(t, e.pick("PROCESS ON *.*", "SLAVE MONITOR ON *.*", "pg_read_all_stats"))
		replica := s.server.StartReplica(t)
		address := testrig.StartProxy(t, s.db.Address())
		s.follow("connection.url", s.db.Via(address).URL())

		replica.Stop(t)
		s.byLog(func() {
			s.exec("DELETE FROM t WHERE id = 1")
			s.insert(4, 4)
		})
		s.server.Kill(t)
		replica.Start(t)
		replica.Promote(t)
		s.db = replica.Database(t, s.db)
		s.exec("UPDATE t SET n = 2 WHERE id = 2")
		address.Switch(t, s.db.Address())
		s.wantSent("-1", "4=4", "1=0", "-4", "2=2")
		s.byLog(func() { s.exec("DELETE FROM t WHERE id = 3") })
	})
}

func TestAReplicaThatLogsWhatItAppliesIsFollowed(t *testing.T) {
	t.Parallel()
	s := mysql.openOn(t, mysql.private(t))
	s.follow("connection.url", s.server.StartReplica(t).Database(t, s.db).URL())
	s.byLog(func() { s.exec("DELETE FROM t WHERE id = 1") })
}
