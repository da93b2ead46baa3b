package streams

import (
	"regexp"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestASchemaChangeStopsItsTableBeforeOneRecord(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"evolve", "halt"} {
		t.Run(policy, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, testrig.MySQL(t))
			s.exec("CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 1); CREATE TABLE u LIKE t")
			s.put("mode", "incrementing", "incrementing.column.name", "id", "table.whitelist", "t,u", "schema.change.policy", policy)
			s.topic("t").Await(t, 1)
			accept := func(change string) {
				token := regexp.MustCompile(`add (\w+) to schema.change.accept`).FindStringSubmatch(s.failure())
				contains(t, s.failure(), change)
				s.put("schema.change.accept", token[1])
			}

			s.exec("ALTER TABLE t ADD COLUMN note TEXT; INSERT INTO t VALUES (2, 2, 'new')")
			if policy == "halt" {
				accept("column note (TEXT) is new")
			}
			s.topic("t").Await(t, 2)

			// The change is seen even if it is made while the worker is down.
			s.Stop(t)
			s.exec("ALTER TABLE t MODIFY n VARCHAR(10); INSERT INTO t VALUES (3, 'three', NULL)")
			s.Start(t)
			contains(t, s.failure(), map[string][]string{"evolve": {`field "n" was`, "int", "string", "compatibility level"}, "halt": {"column n was INT", "is now VARCHAR", "undo the change"}}[policy]...)
			s.AwaitTasks(t, "c", 1, "FAILED")
			s.exec("INSERT INTO u VALUES (1, 1)")
			s.topic("u").Await(t, 1)
			equal(t, "records", len(s.records()), 2)

			s.exec("UPDATE t SET n = '3' WHERE id = 3; ALTER TABLE t MODIFY n INT; INSERT INTO t VALUES (4, 4, NULL)")
			s.restartTask()
			equal(t, "n", harness.NewAvro(s.registry).Ints(t, s.topic("t").Await(t, 4), "n"), []int64{1, 2, 3, 4})
		})
	}
}

func TestHaltRemembersTheColumnsOfAnIdleTable(t *testing.T) {
	t.Parallel()
	s := newSite(t, testrig.SQLite(t))
	s.exec("CREATE TABLE t (id INTEGER PRIMARY KEY)")
	s.put("mode", "bulk", "schema.change.policy", "halt")
	s.AwaitPoll(t, "c")
	s.Stop(t)
	s.exec("ALTER TABLE t ADD COLUMN note TEXT; INSERT INTO t VALUES (1, 'new')")
	s.Start(t)
	contains(t, s.failure(), "column note (TEXT) is new")
}
