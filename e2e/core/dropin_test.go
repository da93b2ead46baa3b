package core

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestAWorkerTakesTheVariablesOfDebeziumsImage(t *testing.T) {
	t.Parallel()
	group, kafka := harness.Unique("debezium"), testrig.Kafka(t)
	w := harness.NewWorker(t, harness.Settings{})
	w.Env = []string{"BOOTSTRAP_SERVERS=" + kafka, "GROUP_ID=" + group, "CONFIG_STORAGE_TOPIC=" + group + "-c", "OFFSET_STORAGE_TOPIC=" + group + "-o",
		"STATUS_STORAGE_TOPIC=" + group + "-s", "CONNECT_REST_PORT=1", "CONNECT_KEY_CONVERTER=org.apache.kafka.connect.storage.StringConverter"}
	w.Start(t)
	c := byID(sqlite().orders(t, 1))
	w.Create(t, "orders", c)
	contains(t, string(harness.OpenTopic(t, kafka, c["topic.prefix"]+"orders").Await(t, 1)[0].Value), `"payload":{"id":1`)
	harness.OpenTopic(t, kafka, group+"-o").Await(t, 1)
	contains(t, w.Log(), "listeners=http://:1", "without KEY_CONVERTER")
}

func TestAStandaloneWorkerIgnoresLeftovers(t *testing.T) {
	t.Parallel()
	s := newSite(t, testrig.Kafka(t), harness.Registry(t), "value.converter.rule.service.loader.enable", "false")
	s.makeStandalone(t)
	s.Settings["group.id"], s.Env = "leftover", []string{"OFFSET_STORAGE_TOPIC=another-program's", "BOOTSTRAP_SERVERS=127.0.0.1:1"}
	s.Start(t)
	c := byID(sqlite().orders(t, 1))
	s.Create(t, "orders", c)
	s.feed(t, c, "orders").awaitIDs(t, 1)
	contains(t, s.Log(), "group.id: has no effect")
}

func (s *site) warnings(t *testing.T, name string) string {
	return fmt.Sprint(s.AwaitPoll(t, name).Tables[0].Warnings)
}

func TestNumbersAndDatesAsCursors(t *testing.T) {
	t.Parallel()
	s := standalone(t)
	for _, e := range []engine{mysql(), postgres()} {
		db, now := e.orders(t, 0), time.Now()
		db.Exec(t, fmt.Sprintf(`CREATE TABLE visits (id INT PRIMARY KEY, n BIGINT NOT NULL, d DATE NOT NULL, word VARCHAR(9) NOT NULL DEFAULT '');
			CREATE INDEX by_n ON visits (n); INSERT INTO visits (id, n, d) VALUES (1, %d, '2020-01-01'), (3, %d, '2020-01-02'), (9, %d, '2999-01-01')`,
			now.Add(-time.Hour).UnixMilli(), now.UnixMilli(), now.Add(time.Hour).UnixMilli()))
		var feeds []feed
		for _, column := range []string{"n", "d"} {
			for _, mode := range []string{"timestamp", "timestamp+incrementing"} {
				c := inMode(db, mode).With("table.whitelist", "visits", "timestamp.column.name", column, "timestamp.column.unit", "milliseconds")
				s.Create(t, c["topic.prefix"], c)
				feeds = append(feeds, s.feed(t, c, "visits"))
				feeds[len(feeds)-1].awaitIDs(t, 1, 3)
				equal(t, "a warning of whole days", strings.Contains(s.warnings(t, c["topic.prefix"]), "whole days"), column == "d")
			}
		}
		db.Exec(t, fmt.Sprintf("INSERT INTO visits (id, n, d) VALUES (2, %d, '2020-01-02')", now.UnixMilli()-1))
		for _, f := range feeds {
			f.awaitIDs(t, 1, 3, 2)
		}
		c := inMode(db, "timestamp").With("table.whitelist", "visits")
		// These have the same account as the others, and must not get their unit.
		for unit, date := range map[string]string{"seconds": "after the year 9999", "microseconds": "1970-01-"} {
			wrong := c.With("timestamp.column.name", "n", "timestamp.column.unit", unit, "topic.prefix", harness.Unique(unit))
			s.Create(t, wrong["topic.prefix"], wrong)
			contains(t, s.warnings(t, wrong["topic.prefix"]), "under timestamp.column.unit the newest row is dated "+date)
		}
		contains(t, s.refused(t, c.With("timestamp.column.name", "n")), "timestamp.column.unit")
		contains(t, s.refused(t, c.With("timestamp.column.name", "word")), "with a cast")
		contains(t, s.refused(t, c.With("mode", "incrementing", "incrementing.column.name", "word")), "bulk.emit=changes")
	}
}

func TestMySQLsInvisibleKeysAndDecimals(t *testing.T) {
	t.Parallel()
	s, db := standalone(t), testrig.MySQL(t)
	db.Exec(t, `SET sql_generate_invisible_primary_key = ON; CREATE TABLE notes (id INT, price DECIMAL(6,2), secret INT INVISIBLE);
		SET sql_generate_invisible_primary_key = OFF; INSERT INTO notes VALUES (7, 1), (8, 1)`)
	keyed := byID(db).With("mode", "bulk", "bulk.emit", "changes", "deletes", "tombstone", "message.key", "primary", "numeric.mapping", "best_fit",
		"key.converter", avroConverter, "key.converter.schema.registry.url", s.registry)
	counted := byID(db).With("incrementing.column.name", "", "reconcile.interval.ms", "100")
	for name, c := range map[string]harness.Settings{"keyed": keyed, "counted": counted} {
		s.Create(t, name, c)
		f := s.feed(t, c, "notes")
		f.awaitIDs(t, 7, 8)
		equal(t, "the key", s.avro.Ints(t, f.Records(t), "my_row_id"), []int64{1, 2})
		lacks(t, s.avro.Schema(t, f.Records(t)[0].Value), "secret")
		contains(t, s.warnings(t, name), "column secret is INVISIBLE")
		lacks(t, s.warnings(t, name), "my_row_id")
	}
	contains(t, s.warnings(t, "keyed"), "decimal.format=NUMERIC")
	db.Exec(t, "DELETE FROM notes WHERE id = 7")
	tombstone := s.feed(t, keyed, "notes").Await(t, 3)[2]
	equal(t, "the tombstone", fmt.Sprint(s.avro.Row(t, tombstone.Key), tombstone.Value == nil), "map[my_row_id:1] true")
	contains(t, s.refused(t, keyed.With("column.exclude.list", ".*price")), "my_row_id is INVISIBLE")
}

func TestPostgreSQLsConfigurations(t *testing.T) {
	t.Parallel()
	s, db := standalone(t), testrig.Postgres(t)
	db.Exec(t, `CREATE TABLE events (id INT PRIMARY KEY, body JSONB, at TIMESTAMP) PARTITION BY RANGE (id); CREATE TABLE rest PARTITION OF events DEFAULT;
		INSERT INTO events VALUES (1, '{"tag": 1}', '2021-01-01'), (2, '{}', '2021-01-01'), (3, '{"tag": 1}', '2019-01-01');
		CREATE VIEW v AS SELECT id FROM events; CREATE TABLE prices (id INT PRIMARY KEY, amount NUMERIC)`)
	c := byID(db).With("table.whitelist", "events", "quote.sql.identifiers", "never")
	s.Create(t, "partitioned", c)
	s.feed(t, c, "events").awaitIDs(t, 1, 2, 3)
	contains(t, s.Call(t, http.StatusOK, "GET", "/connectors/partitioned/tasks", nil).Body, `"tables":"public.events"`)
	contains(t, s.refused(t, c.With("table.whitelist", "v")), "is a VIEW; add that to table.types, which is TABLE")

	c = byID(db).With("query", "SELECT id FROM events WHERE body ?? 'tag' AND at > {ts '2020-01-01 00:00:00'}")
	s.Create(t, "escapes", c)
	s.AwaitPoll(t, "escapes")
	s.feed(t, c, "").awaitIDs(t, 1)
	contains(t, s.refused(t, c.With("query", "SELECT * FROM events WHERE id > ? ORDER BY id LIMIT 100 --")), "cannot have ? parameters")

	s.Create(t, "prices", byID(db).With("table.whitelist", "prices"))
	contains(t, s.warnings(t, "prices"), "precision 0", "types=complete")
}

func TestRowsNameTheirTopics(t *testing.T) {
	t.Parallel()
	s, db := standalone(t), testrig.Postgres(t)
	c := byID(db).With("transforms", "to", "transforms.to.type", "io.confluent.connect.transforms.ExtractTopic$Value", "transforms.to.field", "destination")
	db.Exec(t, strings.ReplaceAll(`CREATE TABLE outbox (id INT PRIMARY KEY, destination TEXT);
		INSERT INTO outbox VALUES (1, '@a'), (2, '@b'), (3, '@a'), (4, NULL), (5, '@a')`, "@", c["topic.prefix"]))
	s.Create(t, "strict", c.With("transforms", "to,away", "transforms.away.type", "org.apache.kafka.connect.transforms.RegexRouter",
		"transforms.away.regex", ".*", "transforms.away.replacement", "$0-strict"))
	contains(t, s.awaitError(t, "strict", "id=4"), "skip.missing.or.null")
	s.Create(t, "outbox", c.With("transforms.to.skip.missing.or.null", "true"))
	s.feed(t, c, "a").awaitIDs(t, 1, 3, 5)
	s.feed(t, c, "b").awaitIDs(t, 2)
	s.feed(t, c, "outbox").awaitIDs(t, 4)
	s.AwaitPoll(t, "outbox")
	db.Exec(t, "INSERT INTO outbox VALUES (6, 'no name!'), (7, $1)", c["topic.prefix"]+"b")
	contains(t, s.awaitError(t, "outbox", "id=6"), `names the topic "no name!"`)
	s.Call(t, http.StatusOK, "PATCH", "/connectors/outbox/config", harness.Settings{"errors.tolerance": "all"})
	s.feed(t, c, "b").awaitIDs(t, 2, 7)
	s.Create(t, "swept", c.With("reconcile.interval.ms", "100"))
	s.awaitError(t, "swept", "choose each row's topic by column destination")
}

func TestAnAuditKnowsWhenPollsWillComeToARow(t *testing.T) {
	t.Parallel()
	s, db := distributed(t), testrig.Postgres(t)
	db.Exec(t, `CREATE TABLE t (id INT PRIMARY KEY, d DATE NOT NULL, n BIGINT NOT NULL DEFAULT 1600000000000);
		INSERT INTO t VALUES (1, '2020-01-01'), (2, (now() - interval '5 minutes')::date)`)
	daily := byID(db).With("mode", "timestamp", "timestamp.column.name", "d")
	wrong := daily.With("timestamp.column.name", "n", "timestamp.column.unit", "seconds", "topic.prefix", harness.Unique("wrong"))
	for code, c := range []harness.Settings{daily, wrong} {
		name := fmt.Sprint("c", code)
		s.Create(t, name, c)
		s.AwaitPoll(t, name)
		result := harness.Run(t, "audit", connectorFile(t, name, c), "--worker", harness.WriteFile(t, "worker.properties", s.Settings.Properties()))
		equal(t, result.Stdout+result.Stderr, result.Code, code)
	}
}
