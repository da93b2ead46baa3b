package migrate

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/javaworker"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestCheckRehearsesWithTheWorkersOffsetsAndRegistry(t *testing.T) {
	t.Parallel()
	for name, registry := range map[string]string{"embedded": harness.Registry(t), "Apicurio": testrig.Apicurio(t)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rehearse(t, registry)
		})
	}
}

func rehearse(t *testing.T, registry string) {
	settings, x := harness.Distributed(testrig.Kafka(t), registry), newTable(t, "orders", "timestamp+incrementing")
	x.db.Exec(t, "ALTER TABLE t ADD COLUMN quantity INT")
	check := func(c harness.Settings, flags ...string) []string {
		return append([]string{"check", properties(t, c), "--worker", properties(t, settings)}, flags...)
	}
	api, subject := harness.API{URL: registry}, x.connector["topic.prefix"]+"t-value"

	expect(t, 0, check(x.connector), "from the beginning", "is new, and would be registered", "is new, and would be created")
	expect(t, 0, check(x.connector, "--json"), `"resume": "FULL RELOAD"`, `"full_reload": true`)
	topics, err := harness.Admin(t, testrig.Kafka(t)).ListTopics(t.Context())
	if err != nil || slices.ContainsFunc(topics.Names(), func(name string) bool {
		return strings.HasPrefix(name, settings["group.id"]) || strings.HasPrefix(name, x.connector["topic.prefix"])
	}) {
		t.Errorf("check created a topic: %v", err)
	}
	api.Call(t, http.StatusNotFound, "GET", "/subjects/"+subject+"/versions/latest", nil)

	worker := harness.StartWorker(t, settings)
	worker.Create(t, "orders", x.connector)
	x.topic.Await(t, 3)
	worker.Stop(t)
	api.Call(t, http.StatusOK, "PUT", "/config/"+subject, map[string]string{"compatibility": "BACKWARD"})
	if out := expect(t, 0, check(x.connector), "after the stored offset", "id=3", "the same as the latest, version 1", "exists, with"); strings.Contains(out, "RELOAD") {
		t.Errorf("a connector with offsets would reload:\n%s", out)
	}
	expect(t, 0, check(x.connector, "--json"), `"full_reload": false`, `"incrementing": 3`)

	renamed := x.connector.With("name", "orders-v2")
	expect(t, 1, check(renamed), "error: "+x.db.Name+".t: FULL RELOAD", "already has records", "under the connector name orders")
	expect(t, 1, check(renamed.With("timestamp.initial", "-1")), "never sent", "under the connector name orders")
	expect(t, 0, check(renamed, "--offline"), "is valid")

	copied := testrig.MySQL(t)
	copied.Exec(t, "CREATE TABLE t LIKE "+x.db.Name+".t")
	expect(t, 1, check(x.connector.With("connection.url", copied.URL(), "connection.user", copied.User, "connection.password", copied.Password)),
		"FULL RELOAD", `under {"protocol":"1","table":"`+x.db.Name+`.t"}`, `to {"protocol":"1","table":"`+copied.Name+`.t"}`)

	x.db.Exec(t, "ALTER TABLE t MODIFY quantity BIGINT")
	expect(t, 0, check(x.connector), "warning: value.converter", "would get a new version", `"quantity" was`, "int", "long")
	x.db.Exec(t, "ALTER TABLE t MODIFY quantity VARCHAR(10)")
	expect(t, 1, check(x.connector), "error: value.converter", "incompatible", `"quantity" was`, "string")
	if versions := api.Call(t, http.StatusOK, "GET", "/subjects/"+subject+"/versions", nil).Body; strings.TrimSpace(versions) != "[1]" {
		t.Errorf("the subject has the versions %s", versions)
	}

	settings = settings.With("bootstrap.servers", fmt.Sprint("127.0.0.1:", testrig.FreePort(t)))
	expect(t, 1, check(x.connector), "error: worker: bootstrap.servers: cannot reach Kafka", "incompatible")
}

func TestCheckGoesThroughARunningJavaCluster(t *testing.T) {
	t.Parallel()
	settings := newCluster(testrig.Kafka(t))
	java, x := javaworker.Start(t, settings), newTable(t, "orders", "incrementing")
	java.Create(t, "orders", x.connector)
	startSink(t, java, x.connector["topic.prefix"]+"t")
	testrig.Eventually(t, "an offset", func() bool {
		return strings.Contains(java.Call(t, http.StatusOK, "GET", "/connectors/orders/offsets", nil).Body, `"incrementing":3`)
	})
	check := []string{"check", "--from", java.URL, "--worker", properties(t, newCluster(testrig.Kafka(t)))}
	expect(t, 0, check, "after the stored offset, 3", "orders is valid", "stays where it is: Tidemark cannot run "+javaworker.Sink)
	expect(t, 0, check, "the last 3 are what their rows would give")
	expect(t, 0, append(check, properties(t, x.connector.With("db.timezone", "Asia/Tokyo"))), "at would differ in 3 of the topic's last 3", "db.timezone")
	expect(t, 1, append(check, properties(t, x.connector.With("name", "new"))), "FULL RELOAD", "under the connector name orders")
	elsewhere := x.connector.With("name", "new", "topic.prefix", harness.Unique("elsewhere"))
	expect(t, 0, append(check, properties(t, elsewhere)), "FULL RELOAD", "under the connector name orders")
	expect(t, 1, []string{"check", properties(t, x.connector.With("name", "new")), "--worker", properties(t, settings)}, "FULL RELOAD", "has Java workers")
	expect(t, 1, append(check, properties(t, x.connector.With("mode", "timestamp"))), "FULL RELOAD", "gives no position in timestamp mode")
	expect(t, 1, append(check, properties(t, x.connector.With("value.converter", "io.confluent.connect.protobuf.ProtobufConverter", "transforms", "a", "transforms.a.type", "com.example.Scrub"))),
		"ProtobufConverter is not a converter that Tidemark has", "com.example.Scrub")
	expect(t, 0, []string{"check", properties(t, x.connector), "--worker", properties(t, settings)}, "after the stored offset, 3", "has Java workers")
}

func TestCheckKnowsAJavaConnectorThatHasNotFlushed(t *testing.T) {
	t.Parallel()
	java := javaworker.Start(t, newCluster(testrig.Kafka(t)).With("offset.flush.interval.ms", "3600000"))
	x := newTable(t, "orders", "incrementing")
	java.Create(t, "orders", x.connector)
	x.await(3)
	out := expect(t, 0, []string{"check", "--from", java.URL, "--worker", properties(t, newCluster(testrig.Kafka(t)))}, "orders is valid")
	if strings.Contains(out, "FULL RELOAD") {
		t.Errorf("it would store its offset as it stops:\n%s", out)
	}
}

func TestCheckPointsOnlyToTheQueryConnectorThatWroteTheTopic(t *testing.T) {
	t.Parallel()
	settings, x := newCluster(testrig.Kafka(t)), newTable(t, "first", "incrementing")
	first := x.connector.With("table.whitelist", "", "query", "SELECT * FROM t")
	worker := harness.StartWorker(t, settings)
	worker.Create(t, "first", first)
	worker.AwaitPoll(t, "first")
	worker.Stop(t)
	check := func(c harness.Settings) []string {
		return []string{"check", properties(t, c), "--worker", properties(t, settings)}
	}
	expect(t, 1, check(first.With("name", "renamed")), "under the connector name first")
	if out := expect(t, 0, check(first.With("name", "second", "topic.prefix", harness.Unique("second")))); strings.Contains(out, "first") {
		t.Errorf("an unrelated connector is named:\n%s", out)
	}
}
