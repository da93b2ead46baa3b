package core

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

const builtInTransforms = "org.apache.kafka.connect.transforms."

func routedTo(topic string) []string {
	return []string{"transforms", "r", "transforms.r.type", builtInTransforms + "RegexRouter", "transforms.r.regex", ".*", "transforms.r.replacement", topic}
}

// workerFlag names the site's worker to check.
func (s *site) workerFlag(t *testing.T) string {
	return "--worker=" + harness.WriteFile(t, "worker.properties", s.Settings.Properties())
}

func TestCheckMakesTheRefusalsThatATaskWould(t *testing.T) {
	t.Parallel()
	db, s := sqlite().orders(t, 1), standalone(t, "ledger.cache.dir", t.TempDir())
	sqlite().createOrders(t, db, "returns", 1)
	db.Exec(t, "UPDATE orders SET item = 'book'")
	swept, ledger := []string{"reconcile.interval.ms", "60000"}, harness.Unique("ledger")
	byItem := []string{"transforms", "e", "transforms.e.type", "io.confluent.connect.transforms.ExtractTopic$Value", "transforms.e.field", "item"}
	for name, c := range map[string]struct {
		pairs   []string
		refusal string
	}{
		"shared-topic":      {slices.Concat(swept, routedTo(harness.Unique("all")), []string{"table.whitelist", "orders,returns"}), "takes the rows of several tables"},
		"scattered-rows":    {slices.Concat(swept, byItem), "choose each row's topic by column item"},
		"scattered-markers": {append([]string{"mode", "timestamp+incrementing", "windows.ms", "1000", "late.lookback.ms", "100", "transforms.e.skip.missing.or.null", "false"}, byItem...), "choose each row's topic by column item"},
		"lost-key": {append([]string{"transforms", "x", "transforms.x.type", builtInTransforms + "ReplaceField$Value", "transforms.x.exclude", "id"}, swept...),
			"in neither the record's key nor its value"},
		"wrong-key": {append([]string{"deletes", "tombstone", "transforms", "k", "transforms.k.type", builtInTransforms + "ValueToKey", "transforms.k.fields", "item"}, swept...),
			"deletes=tombstone needs records that are keyed by id"},
		"unmasked-late-rows": {append([]string{"late.policy", "route", "transforms", "m", "transforms.m.type", builtInTransforms + "MaskField$Value",
			"transforms.m.fields", "item", "transforms.m.predicate", "p", "predicates", "p", "predicates.p.type", builtInTransforms + "predicates.TopicNameMatches",
			"predicates.p.pattern", ".*orders"}, swept...), "but not for the late rows"},
		"reserved-topic": {append([]string{"ledger.topic", ledger}, routedTo(ledger)...), "send records elsewhere"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			settings := inMode(db, "incrementing").With(c.pairs...)
			result := check(t, settings, s.workerFlag(t), "--offline")
			equal(t, "exit code of "+result.Stdout, result.Code, 1)
			equal(t, "mentions in "+result.Stdout, strings.Count(result.Stdout, c.refusal), 1)
			connector := harness.Unique(name)
			s.Create(t, connector, settings)
			s.awaitError(t, connector, c.refusal)
		})
	}
}

func TestCheckRefusesTwoLedgersForOneTopic(t *testing.T) {
	t.Parallel()
	c := inMode(sqlite().orders(t, 1), "incrementing").With("reconcile.interval.ms", "60000")
	equal(t, "exit code for two drafts of one connector", check(t, c, connectorFile(t, "orders", c)).Code, 0)
	result := check(t, c, connectorFile(t, "second", c))
	equal(t, "exit code", result.Code, 1)
	contains(t, result.Stdout, "orders is valid", "two ledgers cannot share a topic", "second is not valid")
}

func TestCheckRefusesTopicsThatKafkaWould(t *testing.T) {
	t.Parallel()
	db, s := sqlite().orders(t, 1), newSite(t, testrig.Kafka(t), harness.Registry(t), "exactly.once.source.support", "enabled")
	db.Exec(t, `CREATE TABLE "a.b" (id INTEGER PRIMARY KEY); CREATE TABLE a_b (id INTEGER PRIMARY KEY);
		CREATE TABLE sales (id INTEGER PRIMARY KEY, amount INTEGER)`)
	written := harness.Unique("written")
	harness.CreateTopic(t, harness.Admin(t, s.kafka), written, 1, nil)
	must(t, harness.Client(t, s.kafka).ProduceSync(t.Context(), &kgo.Record{Topic: written, Value: []byte("x")}).FirstErr())
	for refusal, pairs := range map[string][]string{
		"takes a dot and an underscore for the same": {"table.whitelist", "a.b,a_b"},
		"would be created compacted": {"topic.creation.default.partitions", "1", "topic.creation.default.replication.factor", "1",
			"topic.creation.default.cleanup.policy", "compact"},
		"error: errors.deadletterqueue.topic.name: cannot create": {"errors.tolerance", "all", "errors.deadletterqueue.topic.name", harness.Unique("dead"),
			"errors.deadletterqueue.topic.replication.factor", "3"},
		"deltas would not add up": append([]string{"table.whitelist", "sales", "changes.format", "delta", "changes.measures", "amount",
			"reconcile.interval.ms", "60000"}, routedTo(written)...),
	} {
		t.Run(refusal, func(t *testing.T) {
			t.Parallel()
			result := check(t, inMode(db, "incrementing").With(pairs...), s.workerFlag(t))
			contains(t, result.Stdout, refusal, "is not valid")
		})
	}
}
