// These tests use what is released as a newcomer or an operator would: the archive, the README, the
// examples, the runbook and the command line.
package release

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func begin(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("builds binaries and needs servers; run make test")
	}
	t.Parallel()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%.4000s", part, text)
		}
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	check(t, err)
	return string(data)
}

// in returns a command that runs in a folder, with no CONNECT_* variable.
func in(dir, program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Dir = dir
	command.Env = slices.DeleteFunc(command.Environ(), func(v string) bool { return strings.HasPrefix(v, "CONNECT_") })
	return command
}

func shell(dir, line string, variables ...string) *exec.Cmd {
	command := in(dir, "bash", "-o", "pipefail", "-c", line)
	command.Env = append(command.Env, variables...)
	return command
}

// run expects success, and returns all output.
func run(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, out)
	}
	return string(out)
}

// start runs a server until it is stopped, or the test ends. It returns once the path answers.
func start(t *testing.T, command *exec.Cmd, api harness.API, path string) (stop func()) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)
	defer log.Close()
	command.Stdout, command.Stderr = log, log
	check(t, command.Start())
	t.Cleanup(func() {
		if command.ProcessState == nil {
			_ = command.Process.Kill()
			_ = command.Wait()
		}
		if t.Failed() {
			t.Logf("%v:\n%s", command, read(t, log.Name()))
		}
	})
	testrig.Eventually(t, command.String()+" to answer", func() bool {
		answer, err := api.Try("GET", path, nil)
		return err == nil && answer.Code == 200
	})
	return func() {
		t.Helper()
		check(t, command.Process.Signal(syscall.SIGTERM))
		check(t, command.Wait())
	}
}

func freeAddress(t *testing.T) string { return fmt.Sprintf("127.0.0.1:%d", testrig.FreePort(t)) }

// copyExample copies a folder's files to a new one, with the test's addresses for the usual ones.
func copyExample(t *testing.T, from string, addresses ...string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	files, err := os.ReadDir(from)
	check(t, err)
	for _, f := range files {
		check(t, os.WriteFile(filepath.Join(dir, f.Name()), []byte(strings.NewReplacer(addresses...).Replace(read(t, from, f.Name()))), 0o600))
	}
	return dir
}

// commandsIn returns the commands in the sh and console blocks of some Markdown, without their comments.
func commandsIn(markdown string) (commands []string) {
	comment := regexp.MustCompile(`(^|\s+)#.*`)
	for _, block := range regexp.MustCompile("(?ms)^```(sh|console)\n(.*?)^```").FindAllStringSubmatch(markdown, -1) {
		for line := range strings.SplitSeq(strings.ReplaceAll(block[2], "\\\n", ""), "\n") {
			line, prompted := strings.CutPrefix(comment.ReplaceAllString(line, ""), "$ ")
			if line != "" && (prompted || block[1] == "sh") {
				commands = append(commands, line)
			}
		}
	}
	return commands
}

// orders is a PostgreSQL table, and a standalone worker that is ready to copy it as JSON.
type orders struct {
	*harness.Worker
	db       *testrig.Database
	settings harness.Settings
	topic    *harness.Topic
}

func newOrders(t *testing.T, worker ...string) orders {
	db, kafka := testrig.Postgres(t), testrig.Kafka(t)
	db.Grant(t, "pg_read_all_stats")
	db.Exec(t, "CREATE TABLE orders (id BIGINT PRIMARY KEY, total NUMERIC(10,2) DEFAULT 1, note TEXT)")
	settings := harness.Connector(db).With("mode", "incrementing", "incrementing.column.name", "id", "table.whitelist", "orders")
	return orders{
		harness.StartWorker(t, harness.Settings{"bootstrap.servers": kafka, "offset.storage.file.filename": filepath.Join(t.TempDir(), "offsets"),
			"value.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable": "false", "ledger.cache.dir": t.TempDir()}.With(worker...)),
		db, settings, harness.OpenTopic(t, kafka, settings["topic.prefix"]+"orders"),
	}
}

// inCluster returns what newOrders needs in order to start a member of a cluster instead.
func inCluster(cluster harness.Settings) []string {
	pairs := []string{"offset.storage.file.filename", ""}
	for key, value := range cluster {
		if !strings.Contains(key, "converter") {
			pairs = append(pairs, key, value)
		}
	}
	return pairs
}

// wantIDs expects the topic to hold just these, once the connector has caught up.
func (o orders) wantIDs(t *testing.T, want ...int) {
	t.Helper()
	o.topic.Await(t, len(want))
	o.AwaitPoll(t, "orders")
	var got []int
	for _, r := range o.topic.Records(t) {
		var row struct{ ID int }
		check(t, json.Unmarshal(r.Value, &row))
		got = append(got, row.ID)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the topic has the ids %v, want %v", got, want)
	}
}
