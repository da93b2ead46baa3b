package core

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// process is a command that runs until it is stopped.
type process struct {
	*exec.Cmd
	log string
}

func start(t *testing.T, command *exec.Cmd) process {
	p := process{command, filepath.Join(t.TempDir(), "output")}
	log, err := os.Create(p.log)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	command.Stdout, command.Stderr = log, log
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if command.ProcessState == nil {
			_ = command.Process.Kill()
			_ = command.Wait()
		}
		if t.Failed() {
			t.Log(p.output())
		}
	})
	return p
}

func (p process) output() string {
	text, _ := os.ReadFile(p.log)
	return string(text)
}

// await waits for output that matches a pattern, and returns the match with its groups.
func (p process) await(t *testing.T, pattern string) (match []string) {
	t.Helper()
	re := regexp.MustCompile(pattern)
	testrig.Eventually(t, "output that matches "+pattern, func() bool {
		match = re.FindStringSubmatch(p.output())
		return match != nil
	})
	return match
}

// stop expects a clean exit, which the race detector would spoil.
func (p process) stop(t *testing.T) {
	t.Helper()
	if err := p.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if err := p.Wait(); err != nil {
		t.Fatal(err)
	}
}

func TestTheDemoShowsRecordsAndCountsLostRows(t *testing.T) {
	t.Parallel()
	result := harness.Run(t, "demo")
	equal(t, "exit code after "+result.Stderr, result.Code, 0)
	equal(t, "errors", result.Stderr, "")
	contains(t, result.Stdout, `{"id":1,"customer":"Björn",`, "<- late, and found", "The table has 200 rows.")
	lost := regexp.MustCompile(`(\d+) lost`).FindAllStringSubmatch(result.Stdout, -1)
	if len(lost) != 2 || lost[0][1] != "10" || lost[1][1] != "0" {
		t.Errorf("want the 10 late rows lost by the cursor, and none by default:\n%s", result.Stdout)
	}
}

func TestDevRunsAProductionFileOnItsOwnServersAndTailReadsIt(t *testing.T) {
	t.Parallel()
	db, closed := postgres().orders(t, 2), fmt.Sprintf("127.0.0.1:%d", testrig.FreePort(t))
	file := connectorFile(t, "orders", inMode(db, "incrementing").With("topic.prefix", "db-", "message.key", "primary",
		"value.converter", "io.confluent.connect.avro.AvroConverter", "value.converter.schema.registry.url", "https://"+closed,
		"producer.override.bootstrap.servers", closed,
		"topic.creation.default.partitions", "1", "topic.creation.default.replication.factor", "3"))
	data := t.TempDir()
	dev := func() (p process, tail []string, url string) {
		p = start(t, harness.Command(t, "dev", file, "--port=0", "--kafka-port=0", "--registry-port=0", "--data", data))
		printed := p.await(t, `tidemark tail TOPIC (.*)\n.*tidemark status --url (.*)\n`)
		return p, append([]string{"tail", "db-orders"}, strings.Fields(printed[1])...), printed[2]
	}
	line := func(id int) string {
		return fmt.Sprintf(`{"id":%[1]d}`+"\t"+`{"id":%[1]d,"item":"item %[1]d","updated_at":"2024-03-01T00:00:0%[1]d.000Z"}`+"\n", id)
	}

	worker, tail, url := dev()
	harness.API{URL: url}.AwaitPoll(t, "orders")
	follower := start(t, harness.Command(t, tail...))
	addOrders(t, db, "orders", 3, 3)
	follower.await(t, `item 3.*\n`)
	follower.stop(t)
	equal(t, "records", follower.output(), line(1)+line(2)+line(3))
	contains(t, harness.Run(t, append(tail, "--max=1", "--json")...).Stdout, `{"partition":0,"offset":0,"time":"`, `"key":{"id":1},"value":{"id":1,`)
	status := harness.Run(t, "status", "--url", url)
	equal(t, "exit code of status", status.Code, 0)
	contains(t, status.Stdout, "orders: RUNNING", "public.orders: POLLING")
	worker.stop(t)

	addOrders(t, db, "orders", 4, 4)
	worker, tail, url = dev()
	harness.API{URL: url}.AwaitPoll(t, "orders")
	equal(t, "records", harness.Run(t, append(tail, "--exit")...).Stdout, line(1)+line(2)+line(3)+line(4))
	tail[1] = "db-order"
	missing := harness.Run(t, append(tail, "--exit")...)
	equal(t, "exit code of tail", missing.Code, 3)
	contains(t, missing.Stderr, "db-order")
	worker.stop(t)
}

func TestTheMySQLExampleRuns(t *testing.T) {
	t.Parallel()
	db, kafka, registry := testrig.MySQL(t), testrig.Kafka(t), harness.Registry(t)
	listener := fmt.Sprintf("127.0.0.1:%d", testrig.FreePort(t))
	// The broker outlives a run of the tests, so the names on it are an address too.
	cluster := harness.Unique("shop")
	addresses := strings.NewReplacer("localhost:9092", kafka, "http://localhost:8081", registry, "localhost:8083", listener,
		"jdbc:mysql://localhost:3306/shop", db.URL(), `"reader"`, `"`+db.User+`"`, "shop-", cluster+"-")
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join("../../examples/mysql-avro", name))
		if err != nil {
			t.Fatal(err)
		}
		return addresses.Replace(string(text))
	}
	db.Exec(t, read("schema.sql"))
	command := harness.Command(t, "worker", harness.WriteFile(t, "worker.properties", read("worker.properties")), harness.WriteFile(t, "orders.json", read("orders.json")))
	command.Env = append(command.Env, "SHOP_PASSWORD="+db.Password)
	worker := start(t, command)

	f := feed{harness.OpenTopic(t, kafka, cluster+"-orders"), harness.NewAvro(registry)}
	f.awaitIDs(t, 1, 2, 3)
	db.Exec(t, "UPDATE orders SET status = 'shipped' WHERE id = 2")
	f.awaitIDs(t, 1, 2, 3, 2)
	last := f.Records(t)[3]
	equal[any](t, "status", f.avro.Row(t, last.Value)["status"], "shipped")
	equal(t, "key", f.avro.Row(t, last.Key), map[string]any{"id": int64(2)})
	worker.stop(t)
	lacks(t, worker.output(), "is not a known key", "level=ERROR")
}
