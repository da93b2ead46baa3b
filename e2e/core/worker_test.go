package core

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestAConnectorsLifeThroughREST(t *testing.T) {
	t.Parallel()
	db, s := mysql().orders(t, 1), distributed(t)
	const path = "/connectors/orders"
	body := func(path string) string { return strings.TrimSpace(s.Call(t, 200, "GET", path, nil).Body) }
	contains(t, body("/"), `"version":"`, `"commit":"`, `"kafka_cluster_id":"`)
	contains(t, body("/health"), `"status":"healthy"`)
	equal(t, "list", body("/connectors"), "[]")

	c := inMode(db, "incrementing")
	created := s.Call(t, 201, "POST", "/connectors", map[string]any{"name": "orders", "config": c})
	equal(t, "location", created.Header.Get("Location"), s.URL+path)
	s.Call(t, 409, "POST", "/connectors", map[string]any{"name": "orders", "config": c})
	f := s.feed(t, c, "orders")
	f.awaitIDs(t, 1)
	status := s.AwaitTasks(t, "orders", 1, "RUNNING")
	equal(t, "connector", status.Connector, harness.UnitStatus{State: "RUNNING", Worker: strings.TrimPrefix(s.URL, "http://")})
	equal(t, "list", body("/connectors"), `["orders"]`)
	contains(t, body(path), `"name":"orders"`, `"tasks":[{"connector":"orders","task":0}]`, `"type":"source"`)
	contains(t, body("/connectors?expand=status&expand=info"), `"orders":{"status":{`, `"info":{`)
	var stored harness.Settings
	s.Call(t, 200, "GET", path+"/config", nil).Decode(t, &stored)
	equal(t, "config", stored, c.With("name", "orders"))

	s.Call(t, 202, "PUT", path+"/pause", nil)
	s.AwaitTasks(t, "orders", 1, "PAUSED")
	addOrders(t, db, "orders", 2, 2)
	s.Stop(t)
	s.Start(t)
	s.AwaitTasks(t, "orders", 1, "PAUSED")
	f.awaitIDs(t, 1)
	s.Call(t, 202, "PUT", path+"/resume", nil)
	f.awaitIDs(t, 1, 2)

	s.Call(t, 204, "POST", path+"/restart", nil)
	s.Call(t, 202, "POST", path+"/restart?includeTasks=true", nil)
	s.AwaitTasks(t, "orders", 1, "RUNNING")
	s.Call(t, 204, "POST", path+"/tasks/0/restart", nil)
	s.Call(t, 404, "POST", path+"/tasks/1/restart", nil)
	addOrders(t, db, "orders", 3, 3)
	f.awaitIDs(t, 1, 2, 3)

	// A refused update changes nothing, and an accepted one keeps the offsets.
	s.Call(t, 400, "PUT", path+"/config", c.With("mode", "sometimes"))
	contains(t, body(path+"/config"), `"mode":"incrementing"`)
	mysql().createOrders(t, db, "returns", 1)
	c = c.With("table.whitelist", "orders,returns")
	s.Call(t, 200, "PUT", path+"/config", c)
	s.feed(t, c, "returns").awaitIDs(t, 1)

	s.Call(t, 204, "DELETE", path, nil)
	for _, route := range []string{"", "/status", "/config", "/tasks"} {
		contains(t, s.Call(t, 404, "GET", path+route, nil).Body, `"error_code":404`, "orders")
	}
	s.Call(t, 404, "DELETE", path, nil)
	addOrders(t, db, "orders", 4, 4)
	s.Call(t, 201, "PUT", path+"/config", c)
	f.awaitIDs(t, 1, 2, 3, 4)
}

func TestVariablesAloneConfigureAWorker(t *testing.T) {
	t.Parallel()
	db, s := sqlite().orders(t, 2), newSite(t, testrig.Kafka(t), harness.Registry(t))
	c := inMode(db, "incrementing")
	command := harness.Command(t, "worker", connectorFile(t, "orders", c))
	for key, value := range s.Settings {
		command.Env = append(command.Env, "CONNECT_"+strings.ToUpper(strings.ReplaceAll(key, ".", "_"))+"="+value)
	}
	p := start(t, command)
	s.feed(t, c, "orders").awaitIDs(t, 1, 2)
	s.AwaitTasks(t, "orders", 1, "RUNNING")
	p.stop(t)
	equal(t, "offsets", len(harness.OpenTopic(t, s.kafka, s.Settings["offset.storage.topic"]).Latest(t)), 1)
}

func TestTheThreeTopicsHoldJavasRecords(t *testing.T) {
	t.Parallel()
	db, s := mysql().orders(t, 2), distributed(t, "offset.storage.partitions", "7")
	c := inMode(db, "timestamp+incrementing")
	s.Create(t, "orders", c)
	s.feed(t, c, "orders").awaitIDs(t, 1, 2)
	s.Call(t, 202, "PUT", "/connectors/orders/pause", nil)
	s.AwaitTasks(t, "orders", 1, "PAUSED")
	topic := func(store string) *harness.Topic {
		name := s.Settings[store+".storage.topic"]
		equal(t, "cleanup.policy", topicSetting(t, s.kafka, name, "cleanup.policy"), "compact")
		return harness.OpenTopic(t, s.kafka, name)
	}
	configs, offsets, statuses := topic("config"), topic("offset"), topic("status")

	properties := func(key string) harness.Settings {
		var record struct{ Properties harness.Settings }
		if err := json.Unmarshal([]byte(configs.Latest(t)[key]), &record); err != nil {
			t.Fatal(key, err)
		}
		return record.Properties
	}
	equal(t, "connector", properties("connector-orders"), c.With("name", "orders"))
	task := properties("task-orders-0")
	equal(t, "task", []string{task["task.class"], task["tables"], task["mode"]},
		[]string{"io.confluent.connect.jdbc.source.JdbcSourceTask", "`" + db.Name + "`.`orders`", c["mode"]})
	equal(t, "commit", configs.Latest(t)["commit-orders"], `{"tasks":1}`)
	equal(t, "target", configs.Latest(t)["target-state-orders"], `{"state":"PAUSED","state.v2":"PAUSED"}`)

	paused := `{"state":"PAUSED","trace":null,"worker_id":"` + strings.TrimPrefix(s.URL, "http://") + `","generation":`
	used := "status-topic-" + c["topic.prefix"] + "orders:connector-orders"
	testrig.Eventually(t, "the statuses", func() bool {
		latest := statuses.Latest(t)
		return strings.HasPrefix(latest["status-connector-orders"], paused) && strings.HasPrefix(latest["status-task-orders-0"], paused) && latest[used] != ""
	})
	contains(t, statuses.Latest(t)[used], `{"topic":{"name":"`+c["topic.prefix"]+`orders","connector":"orders","task":0,"discoverTimestamp":1`)

	key := `["orders",{"protocol":"1","table":"` + db.Name + `.orders"}]`
	equal(t, "offsets", len(offsets.Latest(t)), 1)
	contains(t, offsets.Latest(t)[key], `{"timestamp_nanos":0,"incrementing":2,"timestamp":1709251202000`)
	murmur2 := kgo.StickyKeyPartitioner(nil).ForTopic("")
	for _, r := range offsets.Records(t) {
		equal(t, "partition", int(r.Partition), murmur2.Partition(r, 7))
	}

	s.Call(t, 204, "DELETE", "/connectors/orders", nil)
	lacks(t, fmt.Sprint(configs.Latest(t)), "connector-orders:", "target-state-orders:")
	testrig.Eventually(t, "the statuses to be deleted", func() bool { return !strings.Contains(fmt.Sprint(statuses.Latest(t)), "status-") })
	equal(t, "offsets", len(offsets.Latest(t)), 1)
}

func topicSetting(t *testing.T, kafka, topic, name string) string {
	t.Helper()
	var value string
	admin := harness.Admin(t, kafka)
	testrig.Eventually(t, "the settings of "+topic, func() bool {
		found, err := admin.DescribeTopicConfigs(t.Context(), topic)
		if err != nil || found[0].Err != nil {
			return false
		}
		for _, c := range found[0].Configs {
			if c.Key == name {
				value = c.MaybeValue()
			}
		}
		return true
	})
	return value
}

func TestAStandaloneWorkerResumesFromItsOffsetsFile(t *testing.T) {
	t.Parallel()
	db, s := sqlite().orders(t, 2), newSite(t, testrig.Kafka(t), harness.Registry(t))
	s.makeStandalone(t)
	c := inMode(db, "timestamp+incrementing").With("name", "orders")
	s.Files = []string{harness.WriteFile(t, "orders.properties", c.Properties())}
	s.Start(t)
	f := s.feed(t, c, "orders")
	f.awaitIDs(t, 1, 2)
	s.Stop(t)

	file := s.Settings["offset.storage.file.filename"]
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	contains(t, string(data), "\xac\xed\x00\x05sr\x00\x11java.util.HashMap", `["orders",{"protocol":"1","table":"orders"}]`, `"incrementing":2`)
	addOrders(t, db, "orders", 3, 3)
	s.Start(t)
	f.awaitIDs(t, 1, 2, 3)
	s.Stop(t)

	// A file that cannot be read is not taken for an empty one.
	if err := os.WriteFile(file, data[:len(data)/2], 0o600); err != nil {
		t.Fatal(err)
	}
	before := len(s.Log())
	s.Launch(t)
	equal(t, "exit code", s.Wait(t), 3)
	contains(t, s.Log()[before:], file)
	f.awaitIDs(t, 1, 2, 3)
}

func TestBadInputGetsOneClearMessageAndLeavesNoConnector(t *testing.T) {
	t.Parallel()
	db, s := mysql().orders(t, 1), distributed(t)
	good := inMode(db, "timestamp+incrementing")
	closed := fmt.Sprintf("127.0.0.1:%d", testrig.FreePort(t))
	for _, c := range []struct{ key, value, cause string }{
		{"mode", "incremental", "use one of bulk, incrementing"},
		{"table.whitelist", "order", "the nearest are orders"},
		{"incrementing.column.name", "idd", "has no column idd; did you mean id?"},
		{"timestamp.column.name", "updated", "has no column updated; did you mean updated_at?"},
		{"connection.password", "wrong-secret", "login refused"},
		{"connection.url", "jdbc:mysql://" + closed + "/shop?password=wrong-secret", closed},
		{"tasks.max", "0", "at least 1"},
	} {
		message := s.refused(t, good.With(c.key, c.value))
		contains(t, message, "has 1 error(s)", "\n"+c.key+": ", c.cause)
		lacks(t, message, "wrong-secret", db.Password)
	}
	contains(t, s.Call(t, 400, "POST", "/connectors", "{\"name\": \"refused\",\n \"config\": {\"mode\" \"bulk\"}}").Body, "line 2, column 20")
	equal(t, "list", strings.TrimSpace(s.Call(t, 200, "GET", "/connectors", nil).Body), "[]")

	// One bad file keeps the good one beside it from being stored too.
	s.Stop(t)
	s.Files = []string{connectorFile(t, "good", good), connectorFile(t, "refused", good.With("mode", "incremental"))}
	s.Launch(t)
	if s.Wait(t) == 0 {
		t.Error("the worker exited with code 0")
	}
	contains(t, s.Log(), "connector refused", `mode: "incremental"`)
	lacks(t, s.Log(), "wrong-secret", db.Password)
	for _, store := range []string{"config", "status", "offset"} {
		lacks(t, fmt.Sprint(harness.OpenTopic(t, s.kafka, s.Settings[store+".storage.topic"]).Latest(t)), "refused", "good")
	}
}

func TestAWorkerThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	kafka, uncompacted := testrig.Kafka(t), harness.Unique("offsets")
	harness.CreateTopic(t, harness.Admin(t, kafka), uncompacted, 1, nil)
	equal(t, "cleanup.policy", topicSetting(t, kafka, uncompacted, "cleanup.policy"), "delete")
	closed := fmt.Sprintf("127.0.0.1:%d", testrig.FreePort(t))
	for _, c := range []struct {
		pairs, want []string
		code        int
	}{
		{[]string{"offset.storage.topic", uncompacted}, []string{uncompacted, "cleanup.policy", "compact"}, 3},
		{[]string{"bootstrap.servers", closed, "cub.kafka.timeout", "1"}, []string{closed}, 3},
		{[]string{"status.storage.topic", ""}, []string{"status.storage.topic", "required"}, 2},
		{[]string{"security.protocol", "SASL_PLAINTEXT", "sasl.mechanism", "GSSAPI"}, []string{"sasl.mechanism", "Kerberos"}, 2},
	} {
		s := newSite(t, kafka, harness.Registry(t), c.pairs...)
		result := harness.Run(t, "worker", harness.WriteFile(t, "worker.properties", s.Settings.Properties()))
		_, message, _ := strings.Cut("\n"+result.Stderr, "\ntidemark: ")
		contains(t, message, c.want...)
		equal(t, "exit code after "+message, result.Code, c.code)
	}
}
