package mirror

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func isAbsent(p progress.Table) bool { return p.Table == "" }

func hasError(p progress.Table) bool { return p.Error != "" }

func hasFailed(p progress.Table) bool { return p.State == "FAILED" }

func TestTablesComeAndGoWithoutDisturbingTheOthers(t *testing.T) {
	on(t, func(t *testing.T, e engine) {
		s := quickSite(t, e, eachMethod+"CREATE TABLE steady (id {serial} PRIMARY KEY, v INT); INSERT INTO steady (v) VALUES (1), (2), (3);")
		s.begin()
		s.settle()
		s.awaitSweeps("steady")
		sweeps := s.shown("steady").Sweep.Completed

		s.exec(`DROP TABLE numbered; DROP TABLE swept; DROP TABLE keyless; ALTER TABLE named RENAME TO renamed;
			ALTER TABLE maintained ADD COLUMN extra INT DEFAULT 1;
			CREATE TABLE added (id INT PRIMARY KEY); INSERT INTO added VALUES (1);`)
		s.settle()
		for _, table := range []string{"numbered", "swept", "keyless", "named"} {
			s.awaitShown(table, "the end", isAbsent)
		}

		// Each comes back with one row as it was, which a consumer that obeyed the marker no longer has.
		s.exec(`CREATE TABLE numbered (id {serial} PRIMARY KEY, v INT, updated_at {time} DEFAULT '2020-01-01 00:00:00'); INSERT INTO numbered (v) VALUES (1);
			CREATE TABLE swept (id VARCHAR(5) NOT NULL UNIQUE, v INT); INSERT INTO swept VALUES ('a', 1);
			CREATE TABLE keyless (v INT); INSERT INTO keyless VALUES (1), (1), (2);`)
		s.settle()
		for _, table := range []string{"numbered", "swept"} {
			equal(t, "markers of "+table, s.markerTypes(table), []string{"dropped", "created"})
			s.awaitRecords(table, 4) // The two old rows, the one sent again, and a tombstone.
		}
		s.awaitRecords("keyless", 6)
		s.AwaitPoll(t, "c")
		equal(t, "markers of keyless", s.markerTypes("keyless"), []string{"pass", "dropped", "created", "pass"})

		steady := s.shown("steady")
		equal(t, "records counted for the steady table", steady.Records, 3)
		if steady.Sweep.Completed <= sweeps {
			t.Errorf("the steady table counts %d sweeps, and had %d before", steady.Sweep.Completed, sweeps)
		}
		equal(t, "starts of the task", s.taskStarts(), 1)
		equal(t, "logged advice about open transactions", strings.Count(s.Log(), "To show how long")+strings.Count(s.Log(), "To show InnoDB's"), 1)
		equal(t, "advice to reset the offsets", strings.Contains(s.Log(), "reset the connector's offsets"), false)
	}, mysql(), postgres())
}

func (s *site) awaitRecords(table string, want int) {
	s.t.Helper()
	await(s.t, fmt.Sprint(want, " records of ", table), func() string {
		if got := len(s.records(table)); got != want {
			return fmt.Sprint("it has ", got)
		}
		return ""
	})
}

func TestAKeylessTableIsSentOnlyWhenItHasChanged(t *testing.T) {
	on(t, func(t *testing.T, e engine) {
		s := quickSite(t, e, "CREATE TABLE t (v INT, w VARCHAR(5)); INSERT INTO t VALUES (1, 'a'), (1, 'a'), (2, NULL);")
		passes := func(what string, want ...int) {
			t.Helper()
			s.settle()
			s.AwaitPoll(t, "c")
			s.AwaitPoll(t, "c")
			s.copy.catchUp()
			var rows []int
			for _, m := range s.copy.markers(s.topic("t")) {
				rows = append(rows, m.Rows)
			}
			equal(t, "rows of the passes "+what, rows, want)
		}
		s.begin()
		passes("at first", 3)
		s.restart()
		passes("after a restart", 3)
		s.exec("UPDATE t SET w = 'b' WHERE v = 1") // A checksum by XOR would not see a pair change.
		passes("after an update", 3, 3)

		result := harness.Run(t, "resync", "c", "--table", "t", "--url", s.URL)
		equal(t, "exit code of resync: "+result.Stderr, result.Code, 0)
		s.awaitRecords("t", 9)
		passes("after a resync", 3, 3, 3)
		equal(t, "the job of a resync", header(s.records("t")[8], "tidemark.job"), "resync")
		equal(t, "the job of a pass", header(s.records("t")[0], "tidemark.job"), "pass")
	}, mysql(), postgres())
}

func TestATableGainsAndLosesItsKey(t *testing.T) {
	on(t, func(t *testing.T, e engine) {
		s := quickSite(t, e, `CREATE TABLE gains (id INT NOT NULL, v INT); INSERT INTO gains VALUES (1, 1), (2, 2), (3, 3);
			CREATE TABLE loses (id INT NOT NULL PRIMARY KEY, v INT); INSERT INTO loses VALUES (1, 1), (2, 2);`)
		s.begin()
		s.settle()
		s.enforceBackward()
		s.exec(`ALTER TABLE gains ADD PRIMARY KEY (id);
			mysql: ALTER TABLE loses DROP PRIMARY KEY;
			postgres: ALTER TABLE loses DROP CONSTRAINT loses_pkey;`)
		s.awaitShown("gains", "another method", func(p progress.Table) bool { return strings.HasPrefix(p.Method, "sweeps alone") || hasError(p) })
		contains(t, s.awaitShown("loses", "an error", hasError).Error, "had a key and now has none", "message.key.mapping")
		s.settle("loses")
		s.awaitRecords("gains", 6)
		equal(t, "cleanup.policy", s.cleanupPolicy(s.topic("gains")), "delete")
		contains(t, fmt.Sprint(s.shown("gains").Warnings), "set cleanup.policy=compact")
		equal(t, "records of the table that waits", len(s.records("loses")), 2)

		s.exec("DELETE FROM gains WHERE id = 1; DELETE FROM loses WHERE id = 1; ALTER TABLE loses ADD PRIMARY KEY (id);")
		s.settle()
		s.audit(0) // The old pass still has the deleted row.
	}, mysql(), postgres())
}

func TestAChangeThatAvroCannotFollowStopsItsTableAlone(t *testing.T) {
	t.Parallel()
	s := quickSite(t, mysql(), `CREATE TABLE renamed_key (id INT PRIMARY KEY); INSERT INTO renamed_key VALUES (1);
		CREATE TABLE retyped (id INT PRIMARY KEY, v INT); INSERT INTO retyped VALUES (1, 1);
		CREATE TABLE outgrown (id INT PRIMARY KEY, v BIGINT); INSERT INTO outgrown VALUES (1, 1);
		CREATE TABLE other (id INT PRIMARY KEY);`)
	s.begin()
	s.settle()
	s.enforceBackward()
	s.exec(`ALTER TABLE renamed_key RENAME COLUMN id TO number; ALTER TABLE retyped MODIFY v TEXT;
		ALTER TABLE outgrown MODIFY v BIGINT UNSIGNED; UPDATE outgrown SET v = 9223372036854775808;`)
	for table, reason := range map[string]string{"renamed_key": `field "number"`, "retyped": `field "v"`, "outgrown": "column v"} {
		contains(t, s.awaitShown(table, "a failure", hasFailed).Error, reason)
		equal(t, "records of "+table, len(s.records(table)), 1)
	}
	s.exec("INSERT INTO other VALUES (1)")
	s.settle("renamed_key", "retyped", "outgrown")
	contains(t, s.shown("outgrown").Error, "reset the", "new topic")

	s.Call(t, http.StatusNoContent, "PUT", "/connectors/c/stop", nil)
	s.AwaitTasks(t, "c", 0, "")
	s.Call(t, http.StatusOK, "DELETE", "/connectors/c/offsets", nil)
	s.connector = s.connector.With("topic.prefix", harness.Unique("anew")+"-")
	s.copy = newConsumer(t, s.connector["topic.prefix"], s.registry.URL)
	s.Call(t, http.StatusOK, "PUT", "/connectors/c/config", s.connector)
	s.Call(t, http.StatusAccepted, "PUT", "/connectors/c/resume", nil)
	s.settle()
}

func TestAnIntegerIsWidenedToADecimalWithoutAFraction(t *testing.T) {
	on(t, func(t *testing.T, e engine) {
		s := quickSite(t, e, "CREATE TABLE t (id INT PRIMARY KEY, v BIGINT); INSERT INTO t VALUES (1, 1)")
		s.begin()
		s.settle()
		s.enforceBackward()
		s.exec(`mysql: ALTER TABLE t MODIFY v DECIMAL(20, 0);
			postgres: ALTER TABLE t ALTER v TYPE numeric(20, 0);
			INSERT INTO t VALUES (2, 9223372036854775807);`)
		s.settle()
	}, mysql(), postgres())
}

func TestRowsAreSentAgainWhenAFieldGetsAnotherUnit(t *testing.T) {
	on(t, func(t *testing.T, e engine) {
		s := quickSite(t, e, "CREATE TABLE t (id INT PRIMARY KEY, v DECIMAL(8, 2), d DATE); INSERT INTO t VALUES (1, 0.86, '2020-01-01'), (2, 1, NULL)")
		s.begin()
		s.settle()
		s.enforceBackward()
		s.exec(`mysql: ALTER TABLE t MODIFY v DECIMAL(10, 2);
			postgres: ALTER TABLE t ALTER v TYPE numeric(10, 2);`)
		s.awaitSweeps("t")
		equal(t, "records after a wider precision", len(s.records("t")), 2)
		s.exec(`mysql: ALTER TABLE t MODIFY v DECIMAL(12, 4);
			postgres: ALTER TABLE t ALTER v TYPE numeric(12, 4);`)
		s.awaitRecords("t", 4)
		s.settle()
		s.exec(`mysql: ALTER TABLE t MODIFY d DATETIME(6);
			postgres: ALTER TABLE t ALTER d TYPE timestamp;`)
		s.awaitRecords("t", 6)
		s.settle()
	}, mysql(), postgres())
}

func TestOneTableGetsANewTopicThroughARouter(t *testing.T) {
	t.Parallel()
	s := quickSite(t, postgres(), `CREATE TABLE t (id serial PRIMARY KEY, v INT); INSERT INTO t (v) VALUES (1), (2);
		CREATE TABLE other (id INT PRIMARY KEY); INSERT INTO other VALUES (1);`)
	s.begin()
	s.settle()
	s.enforceBackward()
	s.exec("ALTER TABLE t ALTER v TYPE text")
	s.awaitShown("t", "a failure", hasFailed)
	s.put("transforms", "anew", "transforms.anew.type", "org.apache.kafka.connect.transforms.RegexRouter",
		"transforms.anew.regex", ".*[.]t", "transforms.anew.replacement", "$0_2")
	s.awaitRecords("t_2", 2)
	s.awaitSweeps("t", "other")
	equal(t, "troubles", s.troubles(), "")
	equal(t, "records of the other table", len(s.records("other")), 1)
	equal(t, "cleanup.policy", s.cleanupPolicy(s.topic("t_2")), "compact")
}

func TestNamesThatCollideAreRefused(t *testing.T) {
	t.Parallel()
	s := quickSite(t, postgres(), `CREATE TABLE "a b" (id INT PRIMARY KEY); INSERT INTO "a b" VALUES (1); CREATE TABLE "a.b" (id INT PRIMARY KEY);`)
	s.Start(t)
	contains(t, s.Call(t, http.StatusBadRequest, "PUT", "/connectors/c/config", s.connector).Body, "public.a b", "public.a.b", "topic")
	s.exec(`DROP TABLE "a.b"`)
	s.put()
	s.settle()

	s.unmirrored = []string{"a$b", "fields"}
	s.exec(`CREATE TABLE "a$b" (id INT PRIMARY KEY); INSERT INTO "a$b" VALUES (2);
		CREATE TABLE fields (id INT PRIMARY KEY, "x y" INT, "x-y" INT); INSERT INTO fields VALUES (1, 2, 3);`)
	contains(t, s.awaitShown("a$b", "an error", hasError).Error, "public.a b", "topic")
	contains(t, s.awaitShown("fields", "a failure", hasFailed).Error, "x y", "x-y")
	s.restart()
	s.exec(`INSERT INTO "a b" VALUES (3)`)
	s.awaitShown("a$b", "an error after a restart", hasError)
	s.awaitShown("fields", "a failure after a restart", hasFailed)
	s.awaitRecords("a b", 2)
	equal(t, "records of the table whose fields collide", len(s.records("fields")), 0)

	s.unmirrored = nil
	s.exec(`ALTER TABLE "a$b" RENAME TO c; ALTER TABLE fields RENAME "x y" TO z; ALTER TABLE fields RENAME "x-y" TO x_y`)
	s.Call(t, http.StatusNoContent, "POST", "/connectors/c/tasks/0/restart", nil)
	s.settle()
}

func TestAFailedTableIsAnnouncedAsDroppedAndCanComeBack(t *testing.T) {
	t.Parallel()
	s := quickSite(t, postgres(), "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1); CREATE TABLE other (id INT PRIMARY KEY);")
	s.begin("query.retry.attempts", "2")
	s.settle()
	s.enforceBackward()
	s.exec("ALTER TABLE t ALTER v TYPE text")
	s.awaitShown("t", "a failure", hasFailed)
	s.exec("DROP TABLE t")
	testrig.Eventually(t, "the marker", func() bool { return len(s.markerTypes("t")) > 0 })
	s.exec("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1), (2, 2);")
	s.settle()
	equal(t, "markers", s.markerTypes("t"), []string{"dropped", "created"})
}

func TestABrokenViewIsNotTakenForDropped(t *testing.T) {
	t.Parallel()
	s := quickSite(t, mysql(), `CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1); CREATE VIEW v AS SELECT id FROM t;
		CREATE TABLE other (id INT PRIMARY KEY);`)
	s.begin("table.types", "TABLE,VIEW")
	s.awaitRecords("v", 1)
	s.exec("DROP TABLE t")
	s.awaitShown("t", "the end", isAbsent)
	// The view has been broken for as long, and for longer once a second table has gone too.
	s.exec("DROP TABLE other")
	s.awaitShown("other", "the end", isAbsent)
	equal(t, "the view has an error", hasError(s.shown("v")), true)
	equal(t, "its markers", s.markerTypes("v"), []string{"pass"})
}

func TestTwoTablesThatHaveHadOneTopicInTurnAreNotBothRead(t *testing.T) {
	t.Parallel()
	s := quickSite(t, postgres(), "CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1); CREATE SCHEMA moved;")
	s.db.Grant(t, "USAGE ON SCHEMA moved")
	s.begin("topic.template", "{table}")
	s.AwaitPoll(t, "c")
	s.exec("ALTER TABLE t SET SCHEMA moved")
	s.awaitShown("t", "the end", isAbsent)
	testrig.Eventually(t, "the moved table to be read", func() bool { return s.troubles() == "" })
	s.AwaitPoll(t, "c")

	s.Stop(t)
	s.exec("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (2)")
	s.Start(t)
	testrig.Eventually(t, "both to be refused", func() bool { return strings.Count(s.troubles(), "would share one topic") == 2 })
}

func TestAColumnThatIsDroppedAndAddedAgainLosesItsValues(t *testing.T) {
	t.Parallel()
	s := quickSite(t, postgres(), "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 5);")
	s.begin()
	s.settle()
	s.exec("ALTER TABLE t DROP v; INSERT INTO t VALUES (2)")
	s.awaitRecords("t", 2)
	s.exec("ALTER TABLE t ADD v INT")
	s.awaitRecords("t", 3)
	s.settle()
}

func TestAConnectorThatBecomesAMirrorSendsItsRowsAgainWithKeys(t *testing.T) {
	t.Parallel()
	s := quickSite(t, postgres(), "CREATE TABLE t (id serial PRIMARY KEY, v INT); INSERT INTO t (v) VALUES (1), (2), (3);")
	s.begin("mode", "incrementing", "reconcile.interval.ms", "", "topic.template", "{schema}.{table}", "schema.nullability", "optional")
	s.awaitRecords("t", 3)
	s.AwaitPoll(t, "c")
	s.put("mode", "auto", "reconcile.interval.ms", "500")
	s.awaitSweeps("t")
	var keyed []bool
	for _, r := range s.records("t") {
		keyed = append(keyed, r.Key != nil)
	}
	equal(t, "records with a key", keyed, []bool{false, false, false, true, true, true})
}

func TestAnInvisibleColumnIsReported(t *testing.T) {
	t.Parallel()
	s := quickSite(t, mysql(), "CREATE TABLE t (id INT PRIMARY KEY, unseen INT INVISIBLE);")
	s.begin()
	s.awaitShown("t", "a warning", func(p progress.Table) bool {
		return strings.Contains(fmt.Sprint(p.Warnings), "column unseen is INVISIBLE")
	})
}
