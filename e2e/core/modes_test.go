package core

import (
	"encoding/hex"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// items returns "id=item" for each record so far.
func (f feed) items(t *testing.T) (items []string) {
	for _, r := range f.Records(t) {
		row := f.avro.Row(t, r.Value)
		items = append(items, fmt.Sprint(row["id"], "=", row["item"]))
	}
	return items
}

func TestEveryModeFollowsInsertsAndUpdatesAcrossACleanRestart(t *testing.T) {
	onEveryEngine(t, func(t *testing.T, e engine) {
		db, s := e.orders(t, 2), distributed(t)
		feeds := map[string]feed{}
		for _, mode := range []string{"bulk", "incrementing", "timestamp", "timestamp+incrementing"} {
			c := inMode(db, mode)
			s.Create(t, mode, c)
			feeds[mode] = s.feed(t, c, "orders")
		}
		expect := func(table, inserts, changes []string) {
			t.Helper()
			for mode, want := range map[string][]string{"incrementing": inserts, "timestamp": changes, "timestamp+incrementing": changes} {
				feeds[mode].Await(t, len(want))
				s.AwaitPoll(t, mode)
				equal(t, mode, feeds[mode].items(t), want)
			}
			testrig.Eventually(t, "two bulk passes of the present table", func() bool {
				return strings.Contains(strings.Join(feeds["bulk"].items(t), ","), strings.Join(slices.Repeat(table, 2), ","))
			})
		}
		first := []string{"1=item 1", "2=item 2"}
		expect(first, first, first)
		row := s.avro.Row(t, feeds["timestamp"].Records(t)[1].Value)
		equal[any](t, "updated_at", row["updated_at"], time.Date(2024, 3, 1, 0, 0, 2, 0, time.UTC))

		addOrders(t, db, "orders", 3, 3)
		db.Exec(t, "UPDATE orders SET item = 'crème brûlée', updated_at = '"+stamp(4)+"' WHERE id = 1")
		table := []string{"1=crème brûlée", "2=item 2", "3=item 3"}
		if e.name == "PostgreSQL" {
			table = append(table[1:], table[0]) // An updated row moves to the end of the heap.
		}
		inserts := []string{"1=item 1", "2=item 2", "3=item 3"}
		changes := append(slices.Clone(inserts), "1=crème brûlée")
		expect(table, inserts, changes)

		s.Stop(t)
		addOrders(t, db, "orders", 5, 5)
		s.Start(t)
		expect(append(table, "5=item 5"), append(inserts, "5=item 5"), append(changes, "5=item 5"))
	})
}

func TestBulkReadsALargeTableInPagesOfItsKey(t *testing.T) {
	onEveryEngine(t, func(t *testing.T, e engine) {
		const rows = 2500
		db, s := e.open(t), standalone(t)
		db.Exec(t, "CREATE TABLE stock (site VARCHAR(20) NOT NULL, id INTEGER NOT NULL, PRIMARY KEY (site, id))")
		insert(t, db, "stock", 1, rows, func(id int) string { return fmt.Sprintf("'%s', %d", []string{"a", "B", "o''c", "é"}[id%4], id) })
		c := harness.Connector(db).With("mode", "bulk", "table.whitelist", "stock", "poll.interval.ms", "3600000")
		s.Create(t, "stock", c)
		f := s.feed(t, c, "stock")
		f.Await(t, rows)
		s.Stop(t)
		equal(t, "ids", sorted(f.ids(t)), upTo(rows))
	})
}

const pythonReader = `
import sys
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

broker, registry, topic, count = sys.argv[1:]
decode = AvroDeserializer(SchemaRegistryClient({"url": registry}))
consumer = Consumer({"bootstrap.servers": broker, "group.id": topic, "enable.auto.commit": False})
consumer.assign([TopicPartition(topic, 0, 0)])
for _ in range(int(count)):
    message = consumer.poll(60)
    key = decode(message.key(), SerializationContext(topic, MessageField.KEY))
    row = decode(message.value(), SerializationContext(topic, MessageField.VALUE))
    print(key, *(ascii(str(v)) for v in row.values()))
`

func TestPythonReadsOurRecordsThroughApicurio(t *testing.T) {
	t.Parallel()
	db, s := testrig.MySQL(t), newSite(t, testrig.Kafka(t), testrig.Apicurio(t))
	s.makeStandalone(t)
	s.Start(t)
	db.Exec(t, `CREATE TABLE orders (id BIGINT PRIMARY KEY, item VARCHAR(20), total DECIMAL(10,2), due DATE, updated_at DATETIME(3) NOT NULL);
		INSERT INTO orders VALUES (1, 'thé', -12.50, '2024-02-29', '2024-03-01 10:00:00.123'), (2, NULL, NULL, NULL, '2024-03-01 10:00:01')`)
	c := inMode(db, "timestamp+incrementing").With("message.key", "primary")
	s.Create(t, "orders", c)
	records := s.feed(t, c, "orders").Await(t, 2)

	reader := exec.CommandContext(t.Context(), testrig.Python(t), "-c", pythonReader, s.kafka, s.registry, c["topic.prefix"]+"orders", "2")
	var stderr strings.Builder
	reader.Stderr = &stderr
	out, err := reader.Output()
	if err != nil {
		t.Fatalf("%v reading %s: %s", err, hex.EncodeToString(records[0].Value), &stderr)
	}
	equal(t, "rows", string(out), `{'id': 1} '1' 'th\xe9' '-12.50' '2024-02-29' '2024-03-01 10:00:00.123000+00:00'
{'id': 2} '2' 'None' 'None' 'None' '2024-03-01 10:00:01+00:00'
`)
}
