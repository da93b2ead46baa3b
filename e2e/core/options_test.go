package core

import (
	"encoding/json"
	"fmt"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

const avroConverter = "io.confluent.connect.avro.AvroConverter"

func TestAivensClassTakesItsKeysAndGivesItsDecimals(t *testing.T) {
	t.Parallel()
	db, s := testrig.Postgres(t), standalone(t)
	db.Exec(t, "CREATE TABLE orders (id INT PRIMARY KEY, total NUMERIC(8,2), updated_at TIMESTAMP NOT NULL)")
	insert(t, db, "orders", 1, 4, func(id int) string { return fmt.Sprintf("%d, 1.5, '%s'", id, stamp(id)) })
	aiven := []string{"connector.class", "io.aiven.connect.jdbc.JdbcSourceConnector", "sql.quote.identifiers", "false", "table.names.qualify", "false"}
	ids := inMode(db, "incrementing").With(aiven...).With("incrementing.initial", "2")
	times := inMode(db, "timestamp").With(aiven...).With("timestamp.initial.ms", "1709251203000")
	s.Create(t, "ids", ids)
	s.Create(t, "times", times)
	f := s.feed(t, ids, "orders")
	f.awaitIDs(t, 3, 4)
	s.feed(t, times, "orders").awaitIDs(t, 4)
	schema := s.avro.Schema(t, f.Records(t)[0].Value)
	contains(t, schema, `"connect.parameters":{"scale":"2"}`)
	contains(t, s.Call(t, 200, "GET", "/connectors/ids/tasks", nil).Body, "io.aiven.connect.jdbc.source.JdbcSourceTask")
	s.Stop(t)
	contains(t, readFile(t, s.Settings["offset.storage.file.filename"]), `["ids",{"protocol":"1","table":"orders"}]`)
	lacks(t, s.Log(), "is not a known key")
}

func TestARowIsSkippedOnlyUnderErrorsToleranceAll(t *testing.T) {
	t.Parallel()
	db, s := testrig.SQLite(t), standalone(t)
	db.Exec(t, "CREATE TABLE orders (id INTEGER PRIMARY KEY, amount TEXT); INSERT INTO orders VALUES (1, '10'), (2, 'many'), (3, '30')")
	cast := []string{"transforms", "cast", "transforms.cast.type", "org.apache.kafka.connect.transforms.Cast$Value", "transforms.cast.spec", "amount:int32"}
	strict, tolerant := byID(db).With(cast...), byID(db).With(cast...).With("errors.tolerance", "all")
	s.Create(t, "strict", strict)
	s.Create(t, "tolerant", tolerant)

	contains(t, s.AwaitTasks(t, "strict", 1, "FAILED").Tasks[0].Trace, "orders", "id=2", "amount")
	s.feed(t, tolerant, "orders").awaitIDs(t, 1, 3)
	table := s.AwaitPoll(t, "tolerant").Tables[0]
	equal(t, "records and skipped rows", []int64{table.Records, table.Skipped}, []int64{2, 1})
	contains(t, s.Log(), "skipped a row")

	db.Exec(t, "UPDATE orders SET amount = '20' WHERE id = 2")
	s.Call(t, 204, "POST", "/connectors/strict/tasks/0/restart", nil)
	s.feed(t, strict, "orders").awaitIDs(t, 1, 2, 3)
}

func TestTopicsAreCreatedAsTheirGroupSays(t *testing.T) {
	t.Parallel()
	db, s := sqlite().orders(t, 1), standalone(t)
	sqlite().createOrders(t, db, "customers", 1)
	c := byID(db).With("message.key", "primary", "topic.creation.groups", "keyed",
		"topic.creation.default.partitions", "3", "topic.creation.default.replication.factor", "-1", "topic.creation.default.retention.ms", "7200000",
		"topic.creation.keyed.include", ".*customers", "topic.creation.keyed.partitions", "2", "topic.creation.keyed.cleanup.policy", "compact")
	s.Create(t, "all", c)
	for table, want := range map[string]string{"orders": "3 delete", "customers": "2 compact"} {
		s.feed(t, c, table).awaitIDs(t, 1)
		name := c["topic.prefix"] + table
		topics, err := harness.Admin(t, s.kafka).ListTopics(t.Context(), name)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, table, fmt.Sprint(len(topics[name].Partitions), " ", topicSetting(t, s.kafka, name, "cleanup.policy")), want)
	}
	equal(t, "retention.ms", topicSetting(t, s.kafka, c["topic.prefix"]+"orders", "retention.ms"), "7200000")

	contains(t, s.refused(t, c.With("topic.creation.default.replication.factor", "")), "topic.creation.default.replication.factor: is required")
	s.Create(t, "replicated", byID(db).With("topic.creation.default.partitions", "1", "topic.creation.default.replication.factor", "3"))
	contains(t, strings.ToLower(s.awaitError(t, "replicated", "eplication")), "replication factor")
}

func TestClientOverridesApplyAsFarAsThePolicyAllows(t *testing.T) {
	t.Parallel()
	db := sqlite().orders(t, 0)
	insert(t, db, "orders", 1, 50, func(id int) string { return fmt.Sprintf("%d, '%s', '%s'", id, strings.Repeat("x", 200), stamp(id)) })
	s := standalone(t, "connector.client.config.override.policy", "Allowlist", "connector.client.config.override.allowlist", "compression.type", "producer.compression.type", "lz4")
	const gzip, lz4 = 1, 3
	for codec, c := range map[uint8]harness.Settings{lz4: byID(db), gzip: byID(db).With("producer.override.compression.type", "gzip")} {
		s.Create(t, fmt.Sprint("codec", codec), c)
		equal(t, "compression", s.feed(t, c, "orders").Await(t, 50)[0].Attrs.CompressionType(), codec)
	}
	contains(t, s.refused(t, byID(db).With("producer.override.linger.ms", "5")), "producer.override.linger.ms: is not allowed", "connector.client.config.override.policy")
}

func TestMessageKeyAndCompleteTypes(t *testing.T) {
	t.Parallel()
	db, s := testrig.Postgres(t), standalone(t)
	db.Exec(t, `CREATE TABLE orders (site TEXT, id INT, tags TEXT[], wait INTERVAL, amount NUMERIC, seen TIMESTAMP(6), PRIMARY KEY (site, id));
		INSERT INTO orders VALUES ('north', 1, '{a,b}', '2 days', 0.125, '2024-03-01 00:00:00.123456')`)
	java, complete := byID(db).With("message.key", "id"), byID(db).With("message.key", "primary", "types", "complete")
	s.Create(t, "java", java)
	s.Create(t, "complete", complete)

	r := s.feed(t, java, "orders").Await(t, 1)[0]
	equal(t, "key", s.avro.Row(t, r.Key), map[string]any{"id": int32(1)})
	lacks(t, s.avro.Schema(t, r.Value), "tags", "wait")
	contains(t, strings.Join(s.AwaitPoll(t, "java").Tables[0].Warnings, "\n"), "column tags is left out", "column wait is left out", "types=complete")

	r = s.feed(t, complete, "orders").Await(t, 1)[0]
	equal(t, "key", s.avro.Row(t, r.Key), map[string]any{"site": "north", "id": int32(1)})
	row := s.avro.Row(t, r.Value)
	equal(t, "tags", fmt.Sprint(row["tags"]), "[map[string:a] map[string:b]]")
	contains(t, fmt.Sprint(row["wait"]), "2")
	amount, _ := new(big.Rat).SetString(fmt.Sprint(row["amount"]))
	equal(t, "amount", fmt.Sprint(amount), "1/8")
	equal[any](t, "seen", row["seen"], time.Date(2024, 3, 1, 0, 0, 0, 123456000, time.UTC))
}

func TestUseLatestVersionFillsFieldsByName(t *testing.T) {
	t.Parallel()
	db, s := testrig.MySQL(t), standalone(t)
	db.Exec(t, "CREATE TABLE people (id INT PRIMARY KEY, given VARCHAR(9) NOT NULL, family VARCHAR(9) NOT NULL); INSERT INTO people VALUES (1, 'Ada', 'Lovelace')")
	c := byID(db).With("value.converter", avroConverter, "value.converter.schema.registry.url", s.registry,
		"value.converter.auto.register.schemas", "false", "value.converter.use.latest.version", "true", "value.converter.connect.meta.data", "false")
	const schema = `{"type":"record","name":"people","fields":[{"name":"family","type":"string"},{"name":"given","type":"string"},{"name":"id","type":"int"}]}`
	versions, registry := "/subjects/"+c["topic.prefix"]+"people-value/versions", harness.API{URL: s.registry}
	registry.Call(t, 200, "POST", versions, map[string]string{"schema": schema})
	s.Create(t, "people", c)
	value := s.feed(t, c, "people").Await(t, 1)[0].Value
	equal(t, "row", s.avro.Row(t, value), map[string]any{"id": int32(1), "given": "Ada", "family": "Lovelace"})
	var registered []json.Number
	registry.Call(t, 200, "GET", versions, nil).Decode(t, &registered)
	equal(t, "versions", len(registered), 1)
}

func TestARunningConnectorWarnsOfFutureRowsAndAnOffsetBeyondItsTable(t *testing.T) {
	t.Parallel()
	db, s := mysql().orders(t, 3), standalone(t)
	warnings := func(name string) string { return strings.Join(s.AwaitPoll(t, name).Tables[0].Warnings, "\n") }
	s.Create(t, "ids", inMode(db, "incrementing"))
	lacks(t, warnings("ids"), "beyond")
	db.Exec(t, "DELETE FROM orders WHERE id > 1")
	s.Call(t, 204, "POST", "/connectors/ids/tasks/0/restart", nil)
	contains(t, warnings("ids"), "the stored offset, 3, is beyond the table's highest value")

	db.Exec(t, "INSERT INTO orders VALUES (2, 'from India', UTC_TIMESTAMP() + INTERVAL 330 MINUTE)")
	s.Create(t, "times", inMode(db, "timestamp"))
	contains(t, warnings("times"), "lies in the future", "UTC+05:30", "db.timezone")
	contains(t, s.Log(), "is beyond the table's highest value", "lies in the future")
}
