package log

import (
	"flag"
	"fmt"
	"testing"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

var largeRows = flag.Int("rows", 20_000, "the rows of the large transaction")

func TestDeletesAndSilentUpdatesComeByTheLog(t *testing.T) {
	on(t, all, func(t *testing.T, e engine) {
		s := e.open(t)
		s.follow("late.lookback.ms", "0")
		s.byLog(func() {
			s.exec("UPDATE t SET n = 1 WHERE id = 1")
			s.exec("DELETE FROM t WHERE id = 2")
			s.exec("UPDATE t SET id = 30 WHERE id = 3")
			s.insert(4, 4)
			s.session("BEGIN", "DELETE FROM t", "ROLLBACK")
			s.session("BEGIN", "DELETE FROM t WHERE id = 4", "INSERT INTO t VALUES (4, "+longAgo+", 4)", "COMMIT")
		})
		for _, r := range s.topic("t").Records(t)[3:] {
			equal(t, "the job", jobOf(r), "log")
		}
		// The poll comes to this one too.
		s.exec("UPDATE t SET at = CURRENT_TIMESTAMP(3), n = 2 WHERE id = 1")
		s.converge()
		s.behind(func() { s.exec("DELETE FROM t WHERE id = 30") })
		s.wantSent("1=1", "-2", "-3", "30=0", "4=4", "1=2", "-30")
		equal(t, "the sweeps since the restart", s.settle().Sweep.Completed, 0)
	})
}

func TestEveryModeAndFormatFollowsTheLog(t *testing.T) {
	t.Parallel()
	for name, pairs := range map[string][]string{
		"incrementing":           {"mode", "incrementing", "incrementing.column.name", "id"},
		"timestamp+incrementing": {"mode", "timestamp+incrementing", "incrementing.column.name", "id", "late.lookback.ms", "0"},
		"bulk":                   {"mode", "bulk", "bulk.emit", "changes", "poll.interval.ms", "1000"},
		"auto":                   {"mode", "auto", "topic.template", "{table}", "timestamp.column.name", "", "reconcile.interval.ms", "1500"},
		"versioned":              {"changes.format", "versioned"},
		"a column list":          {"mode", "incrementing", "incrementing.column.name", "id", "column.exclude.list", ".*[.]at"},
		"a transform for a key":  {"message.key", "", "transforms", "k", "transforms.k.type", "org.apache.kafka.connect.transforms.ValueToKey", "transforms.k.fields", "id"},
	} {
		t.Run(name, func(t *testing.T) {
			on(t, []engine{noGTIDs, postgres}, func(t *testing.T, e engine) {
				s := e.open(t)
				s.follow(pairs...)
				s.exec("UPDATE t SET n = 1 WHERE id = 1")
				s.exec("DELETE FROM t WHERE id = 2")
				s.insert(4, 4)
				s.wantSent("1=1", "-2", "4=4")
				if log := s.settle().Log; log.Fetched != 2 {
					t.Errorf("the log shows %+v", log)
				}
			})
		})
	}
}

func TestDeltasAddUpThroughKills(t *testing.T) {
	on(t, three, func(t *testing.T, e engine) {
		s := e.open(t)
		s.follow("changes.format", "delta", "changes.measures", "n", "message.key", "")
		for round := range 2 {
			for i := range 30 {
				s.exec("UPDATE t SET n = n + %d", i)
				s.insert(100*round+10+i, i)
				s.exec("DELETE FROM t WHERE id = %d", 100*round+7+i)
			}
			s.Kill(t)
			s.exec("UPDATE t SET id = id + 1000, n = n + 1 WHERE id = %d", round+1)
			s.Start(t)
			s.settle()
		}
		sums := func() string {
			var count, sum int
			for _, r := range s.topic("t").Records(t) {
				delta := s.decode(r.Value)
				count, sum = count+delta.Count, sum+*delta.N
			}
			return fmt.Sprint(count, " ", sum)
		}
		s.AwaitPoll(t, "c")
		equal(t, "the count and the sum", sums(), s.ask("SELECT CONCAT(COUNT(*), ' ', SUM(n)) FROM t"))
	})
}

func TestAKeyThatChangesOnlyInLetterCase(t *testing.T) {
	on(t, three, func(t *testing.T, e engine) {
		s := e.open(t)
		s.exec("%s", e.pick("ALTER TABLE t MODIFY id VARCHAR(9)", "ALTER TABLE t MODIFY id VARCHAR(9)", "CREATE EXTENSION citext; ALTER TABLE t ALTER id TYPE citext"))
		s.exec("UPDATE t SET id = 'A' WHERE id = '1'")
		s.follow("types", "complete")
		s.byLog(func() { s.exec("UPDATE t SET id = 'a' WHERE id = 'A'") })
		s.wantSent("-A", "a=0")
	})
}

func TestTruncatingIsRepairedByASweep(t *testing.T) {
	on(t, three, func(t *testing.T, e engine) {
		s := e.open(t)
		s.follow()
		s.exec("TRUNCATE t")
		s.insert(4, 4)
		s.wantSent("-1", "-2", "-3", "4=4")
	})
}

func TestABulkTablePaysItsDebtBeforeItsNextPass(t *testing.T) {
	t.Parallel()
	s := mariaDB.open(t)
	s.put("mode", "bulk", "bulk.emit", "changes", "poll.interval.ms", "3600000")
	s.await("the first debt to be paid", func(p progress.Table) bool { return p.Log != nil && p.Log.Position != "" && len(p.Log.Debts) == 0 })
	s.exec("TRUNCATE t")
	s.converge()
}

func TestColumnsThatChangeWhileTheConnectorIsBehind(t *testing.T) {
	on(t, three, func(t *testing.T, e engine) {
		s := e.open(t)
		s.exec("%s", e.pick("ALTER TABLE t ADD lead_in INTEGER FIRST", "ALTER TABLE t ADD lead_in INTEGER FIRST", "ALTER TABLE t ADD lead_in INTEGER"))
		s.exec("UPDATE t SET lead_in = 3")
		s.follow()
		s.behind(func() {
			// By the later columns, these would name row 3.
			s.exec("UPDATE t SET n = 1 WHERE id = 1")
			s.exec("DELETE FROM t WHERE id = 2")
			s.exec("ALTER TABLE t DROP lead_in")
			s.exec("ALTER TABLE t ADD trailer INTEGER")
			s.exec("%s", e.pick("ALTER TABLE t MODIFY id BIGINT", "ALTER TABLE t MODIFY id BIGINT", "ALTER TABLE t ALTER id TYPE bigint"))
			s.insert(4, 4)
		})
		s.wantSent("1=1", "-2", "4=4")
		s.byLog(func() { s.exec("DELETE FROM t WHERE id = 3") })
	})
}

func TestATableThatIsSwappedByRenaming(t *testing.T) {
	on(t, three, func(t *testing.T, e engine) {
		s := e.open(t)
		s.follow()
		s.byLog(func() { s.exec("DELETE FROM t WHERE id = 3") })
		s.createTable("fresh")
		// Row 3 comes back as the last sweep saw it.
		s.exec("INSERT INTO fresh VALUES (1, %s, 0), (2, %[1]s, 0), (3, %[1]s, 0)", longAgo)
		swap := func(from, to string) {
			rename := fmt.Sprintf("RENAME TABLE t TO %s, %s TO t", to, from)
			s.exec("%s", e.pick(rename, rename, fmt.Sprintf("ALTER TABLE t RENAME TO %s; ALTER TABLE %s RENAME TO t", to, from)))
		}
		swap("fresh", "former")
		s.converge()
		s.exec("UPDATE former SET n = 9 WHERE id = 1")
		swap("former", "fresh")
		s.converge()
		s.settle()
		s.exec("DELETE FROM fresh")
		s.exec("DELETE FROM t WHERE id = 2")
		s.wantSent("-3", "3=0", "1=9", "-3", "-2")
	})
}

func TestALargeTransaction(t *testing.T) {
	on(t, three, func(t *testing.T, e engine) {
		s := e.openOn(t, e.private(t))
		s.follow()
		await := func(records int) {
			// It may take longer than any one wait.
			for seen := 0; seen < records; {
				before := seen
				testrig.Eventually(t, "more records", func() bool {
					seen = int(s.Progress(t, "c").Tables[0].Records)
					return seen > before
				})
			}
		}
		s.fill(4, 3+*largeRows)
		await(3 + *largeRows)
		s.exec("DELETE FROM t WHERE id > 3 AND id %% 10 = 0")
		deleted := (3 + *largeRows) / 10
		await(3 + *largeRows + deleted)
		s.converge()
		equal(t, "records", len(s.topic("t").Records(t)), 3+*largeRows+deleted)
		equal(t, "sweeps", s.settle().Sweep.Completed, 1)
	})
}

func TestTablesThatCannotFollowSayWhyAndAreSwept(t *testing.T) {
	on(t, three, func(t *testing.T, e engine) {
		s := e.open(t)
		s.exec("CREATE VIEW v AS SELECT * FROM t")
		s.exec("CREATE TABLE keyless AS SELECT * FROM t")
		s.exec("CREATE TABLE floating (id DOUBLE PRECISION PRIMARY KEY, at TIMESTAMP NOT NULL)")
		s.put("table.whitelist", "t,v,keyless,floating", "table.types", "TABLE,VIEW", "message.key", "id", "validate.non.null", "false", "reconcile.interval.ms", "200")
		reasons := map[string]string{}
		for _, table := range s.await("each table to say", func(p progress.Table) bool { return p.Log != nil && p.Log.State != progress.LogStarting }) {
			reasons[table.Table[len(table.Table)-2:]] = table.Log.State + " " + table.Log.Reason
		}
		contains(t, reasons[".t"], progress.LogFollowing)
		contains(t, reasons[".v"], progress.LogPolling, "view")
		contains(t, reasons["ss"], progress.LogPolling, "no primary key")
		contains(t, reasons["ng"], progress.LogPolling, "key")
		s.exec("DELETE FROM t WHERE id = 1")
		testrig.Eventually(t, "the view's tombstone", func() bool { return len(s.topic("v").Latest(t)) == 2 })
	})
}

func TestSettingsThatCannotHoldBesideTheLogAreRefused(t *testing.T) {
	t.Parallel()
	s := mariaDB.open(t)
	contains(t, s.refused("mode", "bulk"), "bulk.emit=changes")
	contains(t, s.refused("windows.ms", "1000"), "windows.ms", "capture=log")
	contains(t, s.refused("late.policy", "drop"), "late.policy", "capture=log")
	contains(t, s.refused("connection.url", testrig.SQLite(t).URL()), "no log to follow")
	plain := testrig.MariaDB(t)
	plain.Exec(t, "CREATE TABLE t (id INT PRIMARY KEY, at DATETIME NOT NULL)")
	contains(t, s.refused("connection.url", plain.URL(), "connection.user", plain.User, "connection.password", plain.Password),
		"keeps no binary log", "SET GLOBAL binlog_format", "GRANT REPLICATION SLAVE")
}
