package audit

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestCountsWhatPollingCannotSee(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, e engine, db *testrig.Database) {
		settings, c := harness.Distributed(testrig.Kafka(t), harness.Registry(t)), orders(t, e, db, 30).With("message.key", "primary")
		db.Exec(t, "UPDATE t SET b = NULL WHERE id = 5")
		db.Exec(t, "UPDATE t SET b = '' WHERE id = 6")
		worker := harness.StartWorker(t, settings)
		worker.Create(t, "c", c)
		harness.OpenTopic(t, testrig.Kafka(t), c["topic.prefix"]+"t").Await(t, 30)
		worker.Stop(t)
		expect(t, counts{Rows: 30}, settings, c)

		for _, change := range []string{
			"INSERT INTO t VALUES (101, 'x', 'y', '2019-06-01 00:00:00.000'), (102, 'x', 'y', '2019-06-01 23:59:59.000')",
			"INSERT INTO t VALUES (103, 'x', 'y', NULL)",
			"UPDATE t SET a = CASE id WHEN 1 THEN 'a2' ELSE 'a1' END WHERE id IN (1, 2)",
			"UPDATE t SET a = 'b3', b = 'a3' WHERE id = 3",
			"UPDATE t SET a = 'A4' WHERE id = 4",
			"UPDATE t SET b = '' WHERE id = 5",
			"UPDATE t SET b = NULL WHERE id = 6",
			"UPDATE t SET a = 'a7 ' WHERE id = 7",
			"UPDATE t SET at = NULL WHERE id = 8",
			"DELETE FROM t WHERE id IN (9, 10)",
			"UPDATE t SET id = 111 WHERE id = 11",
			"ALTER TABLE t ADD COLUMN added INT",
		} {
			db.Exec(t, change)
		}
		got := expect(t, counts{Rows: 31, Missing: 4, Stale: 8, Extra: 3}, settings, c)
		if samples := fmt.Sprint(got.Samples); samples != "{[101 102 103 111] [1 2 3 4 5 6 7 8] [9 10 11]}" {
			t.Errorf("the samples are %s", samples)
		}
		mentions(t, got.Days, "[{ 1 0 0} {2019-06-01 2 0 0} {2020-01-01 0 1 0} ", "{2020-01-11 1 0 0}")
	})
}

// The large tables take more than one page, which Go's order of the keys would tear.
func TestKeysOfEveryKind(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, e engine, db *testrig.Database) {
		const rows = 10_050
		hash := func(i int) string { return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, i))) }
		word := func(i int) string { return fmt.Sprintf("'%c%d'", []rune("aBcD_é")[i%6], i) }
		tables := map[string]struct {
			columns string
			key     func(int) string
		}{
			"words": {"k " + e.caseless + " NOT NULL PRIMARY KEY", word},
			"blobs": {"k " + e.binary + " NOT NULL PRIMARY KEY", func(i int) string { return fmt.Sprintf(e.bytes, hash(i)[:16]) }},
			"uuids": {"k " + e.uuid + " NOT NULL PRIMARY KEY", func(i int) string {
				h := hash(i)
				return fmt.Sprintf("'%s-%s-4%s-a%s-%s'", h[:8], h[8:12], h[13:16], h[17:20], h[20:32])
			}},
			"pairs": {"k " + e.caseless + " NOT NULL, j INT NOT NULL, PRIMARY KEY (k, j)", func(i int) string { return fmt.Sprint(word(i/7), ", ", i%7) }},
		}
		for name, table := range tables {
			db.Exec(t, "CREATE TABLE "+name+" (n INT NOT NULL, v INT, "+table.columns+")")
			insert(t, db, name, rows, func(i int) string { return fmt.Sprint(i, ", 0, ", table.key(i)) })
		}
		settings := harness.Distributed(testrig.Kafka(t), harness.Registry(t))
		c := harness.Connector(db).With("name", "c", "table.whitelist", "words,blobs,uuids,pairs", "mode", "incrementing", "incrementing.column.name", "n",
			"message.key", "primary", "types", "complete", "late.lookback.ms", "0")
		worker := harness.StartWorker(t, settings)
		worker.Create(t, "c", c)
		for name := range tables {
			harness.OpenTopic(t, testrig.Kafka(t), c["topic.prefix"]+name).Await(t, rows)
		}
		worker.Stop(t)
		for name, table := range tables {
			db.Exec(t, "UPDATE "+name+" SET v = 1 WHERE n % 1000 = 0")
			db.Exec(t, "DELETE FROM "+name+" WHERE n IN (1, 2)")
			db.Exec(t, "INSERT INTO "+name+" VALUES (1, 0, "+table.key(rows+1)+")")
		}
		db.Exec(t, "UPDATE words SET k = 'A6' WHERE n = 6")
		found := auditAll(t, 1, settings, c)
		for _, got := range found {
			want := counts{Rows: rows - 1, Missing: 1, Stale: 10, Extra: 2}
			if strings.HasSuffix(got.Table, "words") {
				want.Missing, want.Extra = 2, 3
			}
			if got.counts != want {
				t.Errorf("got %+v\nwant %+v", got, want)
			}
		}
		if len(found) != len(tables) {
			t.Errorf("%d tables were audited", len(found))
		}
	})
}

func TestCleanTwentyTimesUnderContinuousWrites(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, e engine, db *testrig.Database) {
		settings := harness.Distributed(testrig.Kafka(t), harness.Registry(t))
		c := orders(t, e, db, 30).With("late.lookback.ms", "", "poll.interval.ms", "50")
		if e.name == "MySQL" {
			settings = settings.With("exactly.once.source.support", "enabled")
		}
		worker := harness.StartWorker(t, settings)
		worker.Create(t, "c", c)
		harness.OpenTopic(t, testrig.Kafka(t), c["topic.prefix"]+"t").Await(t, 30)

		var writer sync.WaitGroup
		stop := make(chan struct{})
		defer writer.Wait()
		defer close(stop)
		writer.Go(func() {
			for i := 31; ; i++ {
				now := time.Now().UTC().Format("'2006-01-02 15:04:05.000'")
				for _, write := range []string{
					fmt.Sprintf("INSERT INTO t VALUES (%d, 'new', NULL, %s)", i, now),
					fmt.Sprintf("UPDATE t SET a = 'v%d', at = %s WHERE id IN (1, %d)", i, now, 1+i*7919%(i-1)),
				} {
					if _, err := db.Admin.Exec(write); err != nil {
						t.Error(err)
						return
					}
				}
				select {
				case <-stop:
					return
				case <-time.After(10 * time.Millisecond):
				}
			}
		})
		first, last := auditAll(t, 0, settings, c)[0], table{}
		for range 19 {
			last = auditAll(t, 0, settings, c)[0]
		}
		if last.Rows <= first.Rows {
			t.Errorf("the table did not grow: %d rows, then %d", first.Rows, last.Rows)
		}
		// What is in flight hides no real loss.
		db.Exec(t, "INSERT INTO t VALUES (-1, 'lost', NULL, '2019-01-01 00:00:00.000')")
		if got := auditAll(t, 1, settings, c)[0]; fmt.Sprint(got.Samples) != "{[-1] [] []}" {
			t.Errorf("got %+v", got)
		}
	})
}

func TestAppliesTheTransformsToViewsAndQueries(t *testing.T) {
	t.Parallel()
	const smt = "org.apache.kafka.connect.transforms."
	db := testrig.Postgres(t)
	plain := orders(t, engines[2], db, 5)
	db.Exec(t, "CREATE VIEW v AS SELECT id, a, b, at FROM t")
	settings := harness.Distributed(testrig.Kafka(t), testrig.Apicurio(t))
	prefix := plain["topic.prefix"]
	connectors := map[string]harness.Settings{
		"routed": plain.With("transforms", "key,id,mask,rename,route", "key.converter", "org.apache.kafka.connect.storage.StringConverter",
			"transforms.key.type", smt+"ValueToKey", "transforms.key.fields", "id", "transforms.id.type", smt+"ExtractField$Key", "transforms.id.field", "id",
			"transforms.mask.type", smt+"MaskField$Value", "transforms.mask.fields", "b",
			"transforms.rename.type", smt+"ReplaceField$Value", "transforms.rename.renames", "a:title", "transforms.rename.exclude", "id",
			"transforms.route.type", smt+"RegexRouter", "transforms.route.regex", "(.*)t", "transforms.route.replacement", "$1routed"),
		"v":     plain.With("table.whitelist", "v", "table.types", "VIEW", "value.converter", "org.apache.kafka.connect.json.JsonConverter"),
		"query": plain.With("table.whitelist", "", "query", "SELECT id, upper(a) AS a, at FROM t WHERE id < 5", "topic.prefix", prefix+"query"),
	}
	want := map[string]counts{"routed": {Rows: 4, Stale: 1, Extra: 1}, "v": {Rows: 4, Stale: 2, Extra: 1}, "query": {Rows: 3, Stale: 1, Extra: 1}}
	worker := harness.StartWorker(t, settings)
	for name, c := range connectors {
		worker.Create(t, name, c.With("name", name))
	}
	for name := range connectors {
		harness.OpenTopic(t, testrig.Kafka(t), prefix+name).Await(t, want[name].Rows+1)
	}
	worker.Stop(t)
	db.Exec(t, "UPDATE t SET a = 'other' WHERE id = 1; UPDATE t SET b = 'other' WHERE id = 2; DELETE FROM t WHERE id = 3")
	for name, c := range connectors {
		if got := expect(t, want[name], settings, c.With("name", name)); got.Topic != prefix+name {
			t.Errorf("the topic is %s", got.Topic)
		}
	}
}
