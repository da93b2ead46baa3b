package mirror

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/api/progress"
)

const threeTables = `CREATE TABLE a (id INT PRIMARY KEY, code TEXT NOT NULL, v INT NOT NULL, at timestamp NOT NULL);
	INSERT INTO a VALUES (1, 'x', 1, '2020-01-01'), (2, 'y', 2, '2020-01-02');
	CREATE TABLE b (LIKE a INCLUDING ALL); INSERT INTO b SELECT * FROM a;
	CREATE TABLE c (LIKE a INCLUDING ALL); INSERT INTO c SELECT * FROM a;`

// timestampSite is a connector that is no mirror, but has a mirror's topics.
func timestampSite(t *testing.T) *site {
	s := quickSite(t, postgres(), threeTables)
	s.connector = s.connector.With("mode", "timestamp", "timestamp.column.name", "at", "topic.template", "{schema}.{table}", "message.key", "primary", "deletes", "tombstone")
	return s
}

func TestTheFirstMatchingItemOfAKeyMappingWins(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"timestamp", "auto"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			s := timestampSite(t)
			s.begin("mode", mode, "message.key.mapping", `public\.a:[code],.*\.(a|b):[code|v]`)
			s.settle()
			for table, want := range map[string]string{"a": `code="x" `, "b": `code="x" v="1" `, "c": `id="1" `} {
				equal(t, "the first key of "+table, s.copy.byValue(s.records(table)[0].Key), want)
			}
			s.exec("UPDATE a SET code = 'z' WHERE id = 1; UPDATE b SET v = 5 WHERE id = 1; DELETE FROM a WHERE id = 2; DELETE FROM c WHERE id = 2")
			s.settle()
		})
	}
}

func TestOptionalFieldsLetAnyModeFollowAMigration(t *testing.T) {
	t.Parallel()
	s := timestampSite(t)
	s.begin("schema.nullability", "optional", "table.whitelist", "a,b,c")
	s.settle()
	s.enforceBackward()
	contains(t, s.copy.avro.Schema(t, s.records("a")[0].Value), `{"name":"id","type":"int"}`, `{"name":"v","type":["null","int"],"default":null}`)
	s.exec("ALTER TABLE a ADD COLUMN extra INT NOT NULL DEFAULT 3; ALTER TABLE b RENAME v TO w")
	s.settle()
}

func TestHeadersNameTheTableAndTheJob(t *testing.T) {
	t.Parallel()
	for format, keys := range map[string][]string{"row": nil, "versioned": {"changes.format", "versioned"}} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			s := timestampSite(t)
			s.Settings = s.Settings.With("exactly.once.source.support", "enabled")
			s.begin(append(keys, "record.headers", "true", "table.whitelist", "a")...)
			s.awaitRecords("a", 2)
			s.awaitSweeps("a")
			s.exec("UPDATE a SET v = 3 WHERE id = 1")
			s.awaitSweeps("a")
			s.exec("DELETE FROM a WHERE id = 2")
			s.awaitSweeps("a")
			var headers []string
			for _, r := range s.records("a") {
				headers = append(headers, header(r, "tidemark.table")+" "+header(r, "tidemark.job"))
			}
			equal(t, "headers", strings.Join(headers, ", "), "public.a poll, public.a poll, public.a sweep, public.a sweep")
		})
	}
}

func TestATableKeepsItsKeyWhileAnIndexMakesItOne(t *testing.T) {
	on(t, func(t *testing.T, e engine) {
		s := quickSite(t, e, `CREATE TABLE t (a INT NOT NULL, b INT NOT NULL, c INT NOT NULL); INSERT INTO t VALUES (1, 1, 1), (2, 2, 2), (3, 3, 3);
			CREATE UNIQUE INDEX by_a ON t (a); CREATE UNIQUE INDEX by_b ON t (b);`)
		s.begin()
		s.settle()
		s.enforceBackward()
		s.exec(`CREATE UNIQUE INDEX by_a_again ON t (a);
			mysql: DROP INDEX by_a ON t;
			postgres: DROP INDEX by_a;
			DELETE FROM t WHERE a = 1;`)
		s.settle()
		s.exec("ALTER TABLE t ADD PRIMARY KEY (c); DELETE FROM t WHERE a = 2")
		s.settle()
		s.restart()
		s.awaitSweeps("t")
		s.settle()
		equal(t, "rows and tombstones", len(s.records("t")), 5)
	}, mysql(), postgres())
}

func TestMaskingTheKeyOfARunningTableNamesTheListThatWorks(t *testing.T) {
	t.Parallel()
	s := quickSite(t, postgres(), "CREATE TABLE t (email TEXT PRIMARY KEY, v INT); INSERT INTO t VALUES ('in the clear', 1)")
	s.begin()
	s.settle()
	s.put("column.mask.list", ".*email")
	contains(t, s.awaitShown("t", "an error", hasError).Error, "column email of its key is masked", "column.hash.list")
	s.put("column.mask.list", "", "column.hash.list", ".*email", "column.hash.salt", "a-salt-for-tests")
	// Both a sweep and the resync may send the row under its new key.
	await(t, "the hashed key to replace the other", func() string {
		liveByClear := map[bool]bool{}
		for _, r := range s.records("t") {
			liveByClear[bytes.Contains(r.Key, []byte("in the clear"))] = r.Value != nil
		}
		if liveByClear[true] || !liveByClear[false] {
			return fmt.Sprint("live, by whether the key is in the clear: ", liveByClear)
		}
		return ""
	})
}

func TestAKeyKeepsItsBytesWhenItsIndexGetsAnotherOrder(t *testing.T) {
	on(t, func(t *testing.T, e engine) {
		s := quickSite(t, e, "CREATE TABLE t (a INT, b INT, v INT, PRIMARY KEY (a, b)); INSERT INTO t VALUES (1, 2, 0), (3, 4, 0), (5, 6, 0)")
		s.begin()
		s.settle()
		s.exec(`mysql: ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (b, a);
			postgres: ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (b, a);
			UPDATE t SET v = 1 WHERE a = 1;
			DELETE FROM t WHERE a = 3;`)
		s.settle()
		s.restart()
		s.exec("UPDATE t SET v = 2")
		s.settle()
		keys := map[string]bool{}
		for _, r := range s.records("t") {
			keys[string(r.Key)] = true
		}
		equal(t, "distinct keys", len(keys), 3)
	}, mysql(), postgres())
}

func TestATableWhoseKeyIsExcludedTakesALaterPrimaryKey(t *testing.T) {
	t.Parallel()
	s := quickSite(t, postgres(), "CREATE TABLE t (id INT NOT NULL, email TEXT NOT NULL UNIQUE); INSERT INTO t VALUES (1, 'a')")
	s.begin("column.exclude.list", ".*email")
	s.awaitRecords("t", 1)
	s.exec("ALTER TABLE t ADD PRIMARY KEY (id)")
	s.awaitShown("t", "another method", func(p progress.Table) bool { return strings.HasPrefix(p.Method, "sweeps alone") })
}

func TestALabelOfAnEnumInTheKeyIsRenamed(t *testing.T) {
	t.Parallel()
	s := quickSite(t, postgres(), `CREATE TYPE step AS ENUM ('new', 'paid', 'done'); CREATE TABLE t (s step, n INT, PRIMARY KEY (s, n));
		INSERT INTO t SELECT unnest(enum_range(NULL::step)), n FROM generate_series(1, 700) n;`)
	s.begin()
	s.settle()
	s.awaitSweeps("t")
	s.exec("ALTER TYPE step RENAME VALUE 'new' TO 'fresh'")
	s.settle()
	s.exec("ALTER TYPE step ADD VALUE 'lost' BEFORE 'paid'")
	s.awaitSweeps("t")
	equal(t, "rows, and those of the label twice more", len(s.records("t")), 2100+2*700)
}
