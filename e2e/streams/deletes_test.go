package streams

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// held waits until so many deletions are held, and returns why, and the token that accepts them.
func (s *site) held(rows int64) (why, token string) {
	s.t.Helper()
	why = s.table("held deletes", func(p progress.Table) bool { return p.Sweep != nil && p.Sweep.State == "HELD" && p.Sweep.Held == rows }).Sweep.Error
	found := regexp.MustCompile(`add (\w+) to deletes.accept`).FindStringSubmatch(why)
	if found == nil {
		s.t.Fatalf("no token in: %s", why)
	}
	return why, found[1]
}

func (s *site) checkTombstones(what string, want int) {
	s.t.Helper()
	equal(s.t, "tombstones "+what, tombstones(s.records()), want)
}

func TestRowSecurityHoldsDeletesUntilTheyAreAccepted(t *testing.T) {
	t.Parallel()
	for name, source := range map[string][]string{
		"table": nil,
		"query": {"table.whitelist", "", "query", "SELECT * FROM v", "message.key", "id"},
		"bulk":  {"mode", "bulk", "bulk.emit", "changes"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := engines()[2]
			s := newSite(t, e.open(t))
			s.createRows(e, 10)
			s.exec("CREATE VIEW v WITH (security_invoker) AS SELECT * FROM t")
			s.topics[s.connector["topic.prefix"]+"t"] = s.topic(map[bool]string{true: "", false: "t"}[name == "query"])
			s.put(sweeping(source...)...)
			s.sweep()

			s.exec("ALTER TABLE t ENABLE ROW LEVEL SECURITY")
			why, _ := s.held(10)
			contains(t, why, "row-level security on t")
			contains(t, fmt.Sprint(s.AwaitPoll(t, "c").Tables[0].Warnings), "row-level security is active on t")
			s.exec("ALTER TABLE t DISABLE ROW LEVEL SECURITY")
			equal(t, "held once that is undone", s.sweep().Held, 0)

			s.exec("CREATE POLICY p ON t USING (id <= 7); ALTER TABLE t ENABLE ROW LEVEL SECURITY")
			_, token := s.held(3)
			s.Stop(t)
			s.Start(t)
			_, again := s.held(3)
			equal(t, "the token after a restart", again, token)
			s.checkTombstones("while held", 0)
			s.put("deletes.accept", token)
			s.sweep()
			s.checkTombstones("once accepted", 3)

			// The policy now stands.
			s.exec("DELETE FROM t WHERE id = 1")
			s.sweep()
			s.checkTombstones("under a standing policy", 4)
			s.exec("ALTER POLICY p ON t USING (id <= 5)")
			s.held(2)
			s.checkTombstones("under a narrower one", 4)
		})
	}
}

func TestAStandingPolicyHoldsNothingUntilItsSettingChanges(t *testing.T) {
	t.Parallel()
	e := engines()[2]
	s := newSite(t, e.open(t))
	s.createRows(e, 10)
	s.exec("CREATE POLICY p ON t USING (id <= current_setting('app.most')::int); ALTER TABLE t ENABLE ROW LEVEL SECURITY")
	s.put(sweeping("connection.options", "-c app.most=8")...)
	s.topic("t").Await(t, 8)
	s.exec("DELETE FROM t WHERE id = 1")
	s.sweep()
	s.checkTombstones("under a standing policy", 1)
	contains(t, harness.Run(t, "check", harness.WriteFile(t, "c.properties", s.connector.Properties())).Stdout, "row-level security is active on t")

	s.put("connection.options", "-c app.most=6")
	s.held(2)
	// Nor does a new ledger believe that the rows of the topic are gone.
	s.put("ledger.topic", harness.Unique("ledger"))
	s.held(2)
	s.checkTombstones("in the end", 1)
}

func TestARowThatWasSentWhileAPolicyWasOffIsNotDeleted(t *testing.T) {
	t.Parallel()
	e := engines()[2]
	s := newSite(t, e.open(t))
	s.createRows(e, 10)
	s.exec("CREATE POLICY p ON t USING (id <= 8); ALTER TABLE t ENABLE ROW LEVEL SECURITY")
	s.put(sweeping()...)
	s.sweep()
	s.exec("ALTER TABLE t DISABLE ROW LEVEL SECURITY")
	s.topic("t").Await(t, 10)
	s.exec("ALTER TABLE t ENABLE ROW LEVEL SECURITY")
	s.held(2)
	s.checkTombstones("in the end", 0)
}

func TestWhateverAPolicyDependsOnHoldsDeletes(t *testing.T) {
	t.Parallel()
	const enable = "ALTER TABLE t ENABLE ROW LEVEL SECURITY"
	inner := func(most int) string {
		return fmt.Sprintf("CREATE OR REPLACE FUNCTION most() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN %d; END'", most)
	}
	for name, c := range map[string]struct{ before, query, change string }{
		"a role": {"GRANT pg_signal_backend TO READER; CREATE POLICY p ON t USING (id <= 3 OR pg_has_role('pg_signal_backend', 'member'));" + enable,
			"", "REVOKE pg_signal_backend FROM READER"},
		"a function's function": {inner(9) + "; CREATE FUNCTION shown(n int) RETURNS bool LANGUAGE plpgsql AS 'BEGIN RETURN n <= most(); END';" +
			"CREATE POLICY p ON t USING (shown(id));" + enable, "", inner(3)},
		"a view": {"CREATE VIEW v AS SELECT 9 AS n; CREATE POLICY p ON t USING (id <= (SELECT n FROM v));" + enable, "", "CREATE OR REPLACE VIEW v AS SELECT 3 AS n"},
		"a table behind a function": {"CREATE FUNCTION all_rows() RETURNS SETOF t LANGUAGE plpgsql AS 'BEGIN RETURN QUERY SELECT * FROM t; END'",
			"SELECT * FROM all_rows()", "CREATE POLICY p ON t USING (id <= 3);" + enable},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := engines()[2]
			s := newSite(t, e.open(t))
			s.createRows(e, 5)
			s.exec("%s", strings.ReplaceAll(c.before, "READER", s.db.User))
			if c.query != "" {
				s.connector = s.connector.With("table.whitelist", "", "query", c.query)
			}
			s.put(sweeping("message.key", "id")...)
			s.sweep()
			s.exec("%s", strings.ReplaceAll(c.change, "READER", s.db.User))
			s.held(2)
		})
	}
}

func TestATableThatIsReplacedWholeIsAMassDeletion(t *testing.T) {
	t.Parallel()
	e := engines()[2]
	s := newSite(t, e.open(t))
	s.createRows(e, 1100)
	s.put(sweeping("deletes.max.percent", "50")...)
	s.sweep()
	s.exec("TRUNCATE t; INSERT INTO t (id, at) SELECT n, %s FROM generate_series(5001, 8000) n", old(5000))
	s.held(1100)
	s.put("batch.max.rows", "500")
	equal(t, "held after a restart and further sweeps", s.sweep().Held, 1100)
	s.checkTombstones("in the end", 0)
}

func TestARewriteUnderRepeatableReadDeletesNothing(t *testing.T) {
	t.Parallel()
	e := engines()[2]
	s := newSite(t, e.open(t))
	s.createRows(e, 20)
	s.exec("ALTER TABLE t RENAME TO base; CREATE VIEW t AS SELECT * FROM base; CREATE TABLE copy AS SELECT * FROM base")
	s.put("mode", "bulk", "bulk.emit", "changes", "deletes", "tombstone", "message.key", "id", "table.types", "VIEW",
		"transaction.isolation.mode", "REPEATABLE_READ", "poll.interval.ms", "10")
	s.sweep()
	for _, rewrite := range []string{"TRUNCATE base; INSERT INTO base SELECT * FROM copy", "ALTER TABLE base ADD extra FLOAT DEFAULT random(); ALTER TABLE base DROP extra"} {
		for range 3 {
			tx, err := s.db.Admin.Begin()
			check(t, err)
			_, err = tx.Exec(rewrite)
			check(t, err)
			testrig.Eventually(t, "a statement to wait for the rewrite", func() bool {
				return len(query(t, s.db.Admin, "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'")) > 0
			})
			check(t, tx.Commit())
		}
	}
	s.sweep()
	equal(t, "records and tombstones", [2]int{len(s.records()), tombstones(s.records())}, [2]int{20, 0})
}

func TestAMassDeletionIsReportedAndCanBeHeld(t *testing.T) {
	t.Parallel()
	onEveryEngine(t, func(t *testing.T, e engine) {
		s := newSite(t, e.open(t))
		s.createRows(e, 4000)
		s.put(sweeping("deletes.max.percent", "25")...)
		s.sweep()
		s.exec("DELETE FROM t WHERE id %% 40 = 0")
		s.sweep()
		s.checkTombstones("below the limit", 100)

		s.exec("DELETE FROM t WHERE id <= 1200")
		why, token := s.held(1170)
		contains(t, why, "1170 of 3900", "deletes.max.percent=25")
		s.checkTombstones("while held", 100)
		s.put("deletes.accept", token)
		s.sweep()
		s.checkTombstones("once accepted", 1270)

		// The token is spent.
		s.exec("DELETE FROM t WHERE id <= 2200")
		_, token = s.held(975)
		// Nor does one cover far more than was reported.
		s.exec("DELETE FROM t")
		s.put("deletes.accept", token)
		s.held(2730)
		s.checkTombstones("while held again", 1270)
		s.put("deletes.max.percent", "")
		equal(t, "mass deletions", s.sweep().MassDeletions, 1)
		s.checkTombstones("without a limit", 4000)
		contains(t, s.Log(), "most of the table's rows gone")
	})
}

func TestASecondLedgerOnATopicIsRefused(t *testing.T) {
	t.Parallel()
	e := engines()[3]
	s := newSite(t, e.open(t))
	s.createRows(e, 5)
	s.put(sweeping()...)
	s.sweep()
	other := e.open(t)
	other.Exec(t, "CREATE TABLE t (id INTEGER NOT NULL PRIMARY KEY, a VARCHAR(20), b VARCHAR(20), f FLOAT, at TIMESTAMP NULL); INSERT INTO t (id, at) VALUES (100, "+old(1)+")")
	second := s.connector.With("name", "d", "connection.url", other.URL())
	s.Create(t, "d", second)
	contains(t, s.AwaitTasks(t, "d", 1, "FAILED").Tasks[0].Trace, "two ledgers cannot share a topic", "connector c")
	s.put("batch.max.rows", "7")
	s.sweep()
	equal(t, "records", len(s.records()), 5)

	// Without a ledger it may write there, and its rows are not taken for deleted ones.
	s.Call(t, http.StatusOK, "PUT", "/connectors/d/config", second.With("reconcile.interval.ms", "", "deletes", ""))
	s.topic("t").Await(t, 6)
	s.put("batch.max.rows", "8", "ledger.topic", harness.Unique("ledger"))
	why, _ := s.held(1)
	contains(t, why, "connector d")
	s.checkTombstones("in the end", 0)
}

func TestANewTopicIsFilledWithoutWaitingForTheNextSweep(t *testing.T) {
	t.Parallel()
	e := engines()[3]
	s := newSite(t, e.open(t))
	s.createRows(e, 5)
	s.put("changes.format", "versioned", "reconcile.interval.ms", "3600000")
	s.table("the first sweep", func(p progress.Table) bool { return p.Sweep != nil && p.Sweep.Completed > 0 })
	s.put("topic.prefix", harness.Unique("other"))
	s.topic("t").Await(t, 5)
}

func TestRowsThatANewTopicLacksAreNotLate(t *testing.T) {
	t.Parallel()
	e := engines()[3]
	s := newSite(t, e.open(t))
	s.createRows(e, 5)
	s.put(sweeping("late.policy", "route")...)
	s.sweep()
	s.put("topic.prefix", harness.Unique("other"))
	s.sweep()
	s.exec("INSERT INTO t (id, at) VALUES (6, %s)", old(0))
	s.topic("t.late").Await(t, 1)
	equal(t, "records, and late ones", [2]int{len(s.records()), len(s.topic("t.late").Records(t))}, [2]int{5, 1})
}
