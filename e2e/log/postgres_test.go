package log

import (
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func (s *site) slotName() string { return "tidemark_" + s.db.Name }

func (s *site) slot(column string) string {
	return s.ask("SELECT %s FROM pg_replication_slots WHERE slot_name = '%s'", column, s.slotName())
}

func (s *site) awaitSlot(what, column, want string) {
	s.t.Helper()
	testrig.Eventually(s.t, what, func() bool { return s.slot(column) == want })
}

// writeElsewhere fills the log with what is no change of this database.
func (s *site) writeElsewhere(megabytes int) {
	_, err := s.server.Admin.Exec("SELECT pg_logical_emit_message(true, '', repeat('x', $1 << 20))", megabytes)
	check(s.t, err)
}

func TestALostSlotHealsByItself(t *testing.T) {
	t.Parallel()
	s := postgres.openOn(t, postgres.private(t, testrig.Setting("wal_keep_size", "0"), testrig.Setting("max_slot_wal_keep_size", "16MB")))
	s.follow()
	var want []string
	for _, c := range []struct {
		change, event, cause string
		lose                 func()
	}{
		{"DELETE FROM t WHERE id = 1", "-1", "has been dropped", func() { s.exec("SELECT pg_drop_replication_slot('%s')", s.slotName()) }},
		{"UPDATE t SET n = 2 WHERE id = 2", "2=2", "has been advanced", func() { s.exec("SELECT pg_replication_slot_advance('%s', pg_current_wal_lsn())", s.slotName()) }},
		{"DELETE FROM t WHERE id = 3", "-3", "has invalidated", func() {
			testrig.Eventually(t, "the slot to be lost", func() bool {
				s.writeElsewhere(1)
				s.exec("SELECT pg_switch_wal(); CHECKPOINT")
				return s.slot("wal_status") == "lost"
			})
		}},
	} {
		s.behind(func() {
			s.awaitSlot("the slot to be free", "active", "false")
			s.exec("%s", c.change)
			c.lose()
		})
		want = append(want, c.event)
		s.wantSent(want...)
		contains(t, s.Log(), c.cause)
	}
	s.byLog(func() { s.exec("DELETE FROM t") })
}

func TestAnIdleSlotAdvances(t *testing.T) {
	t.Parallel()
	s := postgres.open(t)
	s.follow()
	s.writeElsewhere(1)
	s.awaitSlot("the slot to pass another database's writes", "confirmed_flush_lsn >= '"+s.ask("SELECT pg_current_wal_lsn()")+"'", "true")
	if s.settle().Log.Retained == 0 {
		t.Error("the progress shows no retained log")
	}
}

func TestASlotIsGivenUpBeforeItFillsTheDiskAndDroppedWithItsConnector(t *testing.T) {
	t.Parallel()
	s := postgres.openOn(t, postgres.private(t))
	s.follow("capture.slot.max.bytes", "4000000", "table.poll.interval.ms", "200")
	s.behind(func() {
		s.exec("DELETE FROM t WHERE id = 1")
		equal(t, "the slot below its limit", s.slot("plugin"), "pgoutput")
		s.writeElsewhere(5)
		s.awaitSlot("the stopped connector's slot to go", "plugin", "")
	})
	s.wantSent("-1")

	// An open transaction holds the log back, however much is confirmed.
	writer := s.session("BEGIN", "DELETE FROM t WHERE id = 2")
	s.writeElsewhere(5)
	s.await("a new slot to wait for it", func(p progress.Table) bool { return strings.Contains(p.Waiting, "transactions that were writing") })
	s.run(writer, "COMMIT")
	s.wantSent("-1", "-2")

	s.Call(t, http.StatusNoContent, "DELETE", "/connectors/c", nil)
	equal(t, "the deleted connector's slot", s.slot("plugin"), "")
}

func TestASlotGoesWithTheKeyThatNamedIt(t *testing.T) {
	t.Parallel()
	s := postgres.open(t)
	s.follow()
	other := "SELECT plugin FROM pg_replication_slots WHERE slot_name = '" + s.slotName() + "_2'"
	s.follow("capture.slot", s.slotName()+"_2")
	s.awaitSlot("the former slot to go", "plugin", "")
	equal(t, "the new slot", s.ask("%s", other), "pgoutput")
	s.behind(func() {
		s.Call(t, http.StatusOK, "PUT", "/connectors/c/config", s.connector.With("capture", "", "capture.slot", "", "deletes", ""))
		equal(t, "the slot of a stopped connector that only polls", s.ask("%s", other), "")
	})
}

func TestASlotIsDroppedWhenItsConnectorMovesOn(t *testing.T) {
	t.Parallel()
	s := postgres.open(t)
	s.follow()
	s.behind(func() {
		s.connector["capture.slot"] += "_2"
		s.Call(t, http.StatusOK, "PUT", "/connectors/c/config", s.connector)
		equal(t, "the former slot of a stopped connector", s.slot("plugin"), "")
	})
	s.follow("capture.slot", s.slotName())

	other := s.server.NewDatabase(t)
	other.Exec(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, at timestamp(3) NOT NULL); CREATE PUBLICATION tidemark FOR ALL TABLES")
	other.LetReadLog(t)
	s.follow("connection.url", other.URL(), "connection.user", other.User, "connection.password", other.Password, "capture.slot", "tidemark_"+other.Name)
	equal(t, "the slot in the former database", s.slot("plugin"), "")
}

func TestASlotThatAnotherReadsIsLeftAlone(t *testing.T) {
	t.Parallel()
	s := postgres.open(t)
	contains(t, s.refused("capture.slot", "debezium"), "must begin with tidemark_")
	s.follow()
	reader := s.slot("active_pid")
	s.Create(t, "twin", s.connector.With("name", "twin", "topic.template", "twin-{table}"))
	s.Call(t, http.StatusNoContent, "DELETE", "/connectors/twin", nil)
	equal(t, "the slot's reader", s.slot("active_pid"), reader)
	s.byLog(func() { s.exec("DELETE FROM t WHERE id = 1") })
}

func TestDevNeitherTakesASlotNorLeavesOne(t *testing.T) {
	t.Parallel()
	s := postgres.open(t)
	s.follow()
	others := func() string {
		return s.ask("SELECT count(*) FROM pg_replication_slots WHERE database = current_database() AND slot_name <> '%s'", s.slotName())
	}
	file := harness.WriteFile(t, "c.properties", s.connector.Properties())
	dev := harness.Command(t, "dev", file, "--port", "0", "--kafka-port", "0", "--registry-port", "0")
	check(t, dev.Start())
	end := sync.OnceFunc(func() {
		_ = dev.Process.Kill()
		_ = dev.Wait() // It has been killed.
	})
	defer end()
	testrig.Eventually(t, "a slot of its own", func() bool { return others() == "1" })
	s.byLog(func() { s.exec("DELETE FROM t WHERE id = 1") })
	end()
	testrig.Eventually(t, "that slot to go", func() bool { return others() == "0" })
}

func TestPartitionsThatComeAndGo(t *testing.T) {
	t.Parallel()
	for _, viaRoot := range []string{"true", "false"} {
		t.Run("via the root: "+viaRoot, func(t *testing.T) {
			t.Parallel()
			s := postgres.open(t)
			s.exec(`DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY, at timestamp NOT NULL, n int) PARTITION BY RANGE (id);
				CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10); CREATE TABLE mid PARTITION OF t FOR VALUES FROM (10) TO (20);
				CREATE TABLE high (n int, at timestamp NOT NULL, id int PRIMARY KEY); INSERT INTO high VALUES (0, %s, 20), (0, %[1]s, 21);
				DROP PUBLICATION tidemark; CREATE PUBLICATION tidemark FOR TABLE t WITH (publish_via_partition_root = %s)`, longAgo, viaRoot)
			s.fill(1, 3)
			s.follow("table.types", "PARTITIONED TABLE", "late.lookback.ms", "0")
			s.byLog(func() { s.exec("UPDATE t SET id = 13 WHERE id = 3") })
			s.exec("ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (20) TO (30)")
			s.converge()
			s.byLog(func() { s.exec("DELETE FROM high WHERE id = 21") })
			for _, change := range []string{"ALTER TABLE t DETACH PARTITION high", "TRUNCATE mid"} {
				s.exec("%s", change)
				s.converge()
			}
			s.wantSent("-3", "13=0", "20=0", "21=0", "-21", "-20", "-13")
		})
	}
}

func TestAKeyThatIsStoredOutOfLine(t *testing.T) {
	t.Parallel()
	s := postgres.open(t)
	s.exec("ALTER TABLE t ALTER id TYPE text, ALTER id SET STORAGE EXTERNAL; UPDATE t SET id = repeat(id, 2500)")
	s.follow()
	s.byLog(func() { s.exec("UPDATE t SET n = 1") })
	s.exec("ALTER TABLE t REPLICA IDENTITY FULL")
	s.byLog(func() { s.exec("UPDATE t SET n = 2; DELETE FROM t WHERE id LIKE '1%%'") })
}

func TestThePublicationIsTheUsersToMake(t *testing.T) {
	t.Parallel()
	s := postgres.open(t)
	s.exec("DROP PUBLICATION tidemark; ALTER ROLE %s NOREPLICATION; CREATE TABLE keyless AS SELECT * FROM t", s.db.User)
	s.createTable("u")
	contains(t, s.refused(), `CREATE PUBLICATION \"tidemark\" FOR TABLE public.t;`, "ALTER ROLE "+s.db.User+" REPLICATION;", "max_slot_wal_keep_size")
	equal(t, "publications", s.ask("SELECT count(*) FROM pg_publication"), "0")

	proposed := harness.Run(t, "init", s.db.URL(), "--user", s.db.User, "--password", s.db.Password, "--follow-log", "--sql")
	equal(t, "the exit code of init", proposed.Code, 1)
	for _, statement := range regexp.MustCompile(`(?m)^(?:CREATE PUBLICATION|ALTER ROLE).*`).FindAllString(proposed.Stdout, -1) {
		s.exec("%s", statement)
	}
	equal(t, "the published tables", s.ask("SELECT string_agg(tablename, ' ' ORDER BY tablename) FROM pg_publication_tables"), "t u")
	s.follow()

	s.exec("ALTER PUBLICATION tidemark ADD TABLE keyless")
	checked := harness.Run(t, "check", harness.WriteFile(t, "c.properties", s.connector.Properties()), "--worker", harness.WriteFile(t, "w.properties", s.Settings.Properties()))
	contains(t, checked.Stdout, "refuse the application's updates and deletes of public.keyless")

	s.exec("ALTER PUBLICATION tidemark DROP TABLE t; DELETE FROM t WHERE id = 1")
	s.await("the reason", func(p progress.Table) bool {
		return strings.Contains(p.Log.Reason, `ALTER PUBLICATION "tidemark" ADD TABLE public.t`)
	})
	s.converge()
	// A transaction that is open as the table is added is not published.
	writer := s.session("BEGIN", "UPDATE t SET n = 2 WHERE id = 2")
	s.exec("ALTER PUBLICATION tidemark ADD TABLE t")
	s.await("the debt to wait for it", func(p progress.Table) bool { return strings.Contains(p.Waiting, "the sweep that it owes") })
	s.run(writer, "COMMIT")
	s.wantSent("-1", "2=2")

	s.behind(func() {
		s.exec("DROP PUBLICATION tidemark; DELETE FROM t WHERE id = 3; CREATE TABLE w (id int PRIMARY KEY)")
	})
	s.await("the fault", func(p progress.Table) bool { return p.Log != nil && strings.Contains(p.Log.Error, "no publication") })
	s.exec("CREATE PUBLICATION tidemark FOR TABLE t")
	s.wantSent("-1", "2=2", "-3")
}

func TestRowLevelSecurityIsLeftToSweeps(t *testing.T) {
	t.Parallel()
	s := postgres.open(t)
	s.follow("table.poll.interval.ms", "200")
	s.exec("ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY later ON t USING (id > 1)")
	s.await("the reason, and a hold", func(p progress.Table) bool {
		return strings.Contains(p.Log.Reason, "row-level security") && p.HoldsDeletes()
	})
	s.exec("ALTER TABLE t DISABLE ROW LEVEL SECURITY; DELETE FROM t WHERE id = 3")
	s.wantSent("-3")
}

func TestDeleteNamesASlotThatItCouldNotDrop(t *testing.T) {
	t.Parallel()
	s := postgres.open(t)
	s.follow()
	s.exec("ALTER ROLE %s NOLOGIN", s.db.User)
	result := harness.Run(t, "delete", "c", "--url", s.URL)
	equal(t, "the exit code", result.Code, 1)
	drop := regexp.MustCompile(`SELECT pg_drop_replication_slot\(.*?\);`).FindString(result.Stdout)
	contains(t, drop, s.slotName())
	equal(t, "the slot that is left", s.slot("plugin"), "pgoutput")
	s.awaitSlot("its reader to go", "active", "false")
	s.exec("%s", drop)
	equal(t, "the slot after that SQL", s.slot("plugin"), "")
}
