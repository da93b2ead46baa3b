package core

import (
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// wantCheck runs check, and returns its report.
func wantCheck(t *testing.T, code int, args ...string) string {
	t.Helper()
	result := harness.Run(t, append([]string{"check"}, args...)...)
	equal(t, "exit code of "+result.Stdout+result.Stderr, result.Code, code)
	return result.Stdout
}

func TestCheckWarnsOfAReloadOnlyWhereRowsWouldBeRepeated(t *testing.T) {
	t.Parallel()
	db, s := postgres().orders(t, 2), standalone(t, "ledger.cache.dir", t.TempDir(), "offset.flush.interval.ms", "100")
	db.Exec(t, "CREATE TABLE nokey (n INT); INSERT INTO nokey VALUES (1); CREATE TABLE blank (id SERIAL PRIMARY KEY)")
	c, name, worker := harness.Connector(db).With("mode", "auto"), harness.Unique("shop"), s.workerFlag(t)
	s.Create(t, name, c)
	testrig.Eventually(t, "an offset of each table", func() bool {
		offsets := s.Call(t, http.StatusOK, "GET", "/connectors/"+name+"/offsets", nil).Body
		return strings.Contains(offsets, "nokey") && strings.Contains(offsets, "blank") && strings.Contains(offsets, `"timestamp":`)
	})
	s.command(t, 0, "delete", name)

	db.Exec(t, "CREATE TABLE later (id SERIAL PRIMARY KEY)")
	lacks(t, wantCheck(t, 0, connectorFile(t, name, c), worker), "RELOAD", "no table uses", "gives no position")
	db.Exec(t, "REVOKE ALL ON orders FROM "+db.User)
	lacks(t, wantCheck(t, 1, connectorFile(t, name, c), worker), "no table uses")
	db.Exec(t, "GRANT SELECT ON orders TO "+db.User)

	fresh := wantCheck(t, 0, connectorFile(t, harness.Unique("fresh"), c.With("topic.prefix", harness.Unique("fresh"))), worker)
	contains(t, fresh, "from the beginning")
	lacks(t, fresh, "RELOAD", name)

	heir := harness.Unique("heir")
	contains(t, wantCheck(t, 1, connectorFile(t, heir, c), worker), "FULL RELOAD", "already has records", "a worker would go ahead", "under the connector name "+name)
	s.Create(t, heir, c)
	for _, table := range s.AwaitPoll(t, heir).Tables {
		equal(t, "the error of "+table.Table, table.Error, "")
	}
}

func TestALedgerTopicThatHoldsOtherDataIsBlamed(t *testing.T) {
	t.Parallel()
	s := standalone(t, "ledger.cache.dir", t.TempDir())
	c := inMode(sqlite().orders(t, 1), "incrementing").With("reconcile.interval.ms", "60000")
	for _, policy := range []string{"compact", "delete"} {
		topic := harness.Unique("data")
		harness.CreateTopic(t, harness.Admin(t, s.kafka), topic, 1, map[string]*string{"cleanup.policy": &policy})
		must(t, harness.Client(t, s.kafka).ProduceSync(t.Context(), &kgo.Record{Topic: topic, Key: []byte("1"), Value: []byte("x")}).FirstErr())
		mistaken := c.With("ledger.topic", topic)
		report := wantCheck(t, 1, connectorFile(t, policy, mistaken), s.workerFlag(t))
		contains(t, report, "error: ledger.topic: topic "+topic+" holds records that are not a ledger's")
		lacks(t, report, "cleanup.policy")
		s.Create(t, policy, mistaken)
		s.awaitError(t, policy, "ledger.topic: topic "+topic+" may not be a ledger at all")
	}

	ledger, name := harness.Unique("ledger"), harness.Unique("sound")
	sound := c.With("ledger.topic", ledger)
	s.Create(t, name, sound)
	testrig.Eventually(t, "an entry in the ledger", func() bool {
		ends, err := harness.Admin(t, s.kafka).ListEndOffsets(t.Context(), ledger)
		return err == nil && ends[ledger][0].Offset > 0
	})
	lacks(t, wantCheck(t, 0, connectorFile(t, name, sound), s.workerFlag(t)), "ledger.topic")
}

func TestCheckRefusesALedgerTopicThatClashes(t *testing.T) {
	t.Parallel()
	plain := inMode(sqlite().orders(t, 1), "incrementing").With("topic.prefix", "one-")
	swept := plain.With("reconcile.interval.ms", "60000", "topic.prefix", "two-")
	data, squatter := connectorFile(t, "data", plain), connectorFile(t, "squatter", swept.With("ledger.topic", "one-orders"))
	contains(t, wantCheck(t, 1, data, squatter), "error: ledger.topic: topic one-orders takes the records of connector data")
	contains(t, wantCheck(t, 1, squatter, data), "set aside for the ledger of connector squatter")
	contains(t, check(t, swept.With("ledger.topic", "two-orders")).Stdout, "error: ledger.topic: ", "is not valid")

	alike := wantCheck(t, 1, connectorFile(t, "a_x", swept), connectorFile(t, "a.x", swept.With("topic.prefix", "three-")))
	contains(t, alike, "a_x is valid", "error: ledger.topic: Kafka cannot have both", "a.x is not valid")

	misnamed := check(t, swept.With("ledger.topic", "bad/topic")).Stdout
	contains(t, misnamed, "error: ledger.topic: ", "not a valid topic name")
	lacks(t, misnamed, "topic.prefix", "RegexRouter")
}

func TestCheckWithAWorkerTriesItsConvertersAndLimits(t *testing.T) {
	t.Parallel()
	db, worker := sqlite().orders(t, 1), newSite(t, testrig.Kafka(t), harness.Registry(t)).workerFlag(t)
	db.Exec(t, `UPDATE orders SET item = hex(zeroblob(1000000)); CREATE TABLE clash (id INTEGER PRIMARY KEY, "a b" INT, a_b INT)`)
	large := inMode(db, "incrementing")
	file := func(c harness.Settings) string { return connectorFile(t, "orders", c) }
	contains(t, wantCheck(t, 1, file(large), worker), "cannot be sent", "max.request.size")
	contains(t, wantCheck(t, 0, file(large.With("errors.tolerance", "all")), worker), "would be skipped")

	raised := large.With("producer.override.max.request.size", "3000000", "topic.creation.default.partitions", "1", "topic.creation.default.replication.factor", "1")
	contains(t, wantCheck(t, 1, file(raised.With("topic.creation.default.max.message.bytes", "5000")), worker), "allows 5000")
	lacks(t, wantCheck(t, 0, file(raised.With("topic.creation.default.max.message.bytes", "3000000")), worker), "cannot be sent", "not checked")

	clash := file(harness.Connector(db).With("mode", "auto", "table.whitelist", "clash"))
	contains(t, wantCheck(t, 0, clash), "converters and Kafka were not checked, as --worker would")
	contains(t, wantCheck(t, 1, clash, worker), "error: value.converter: ", "a_b")
}
