package release

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark/tidemark/internal/base/version"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestEveryCommandHasExamplesAndDocumentedExitCodes(t *testing.T) {
	begin(t)
	help, manual := harness.Run(t, "--help").Stdout, read(t, harness.Checkout, "docs/commands.md")
	contains(t, help, "Examples:", "Exit codes:")
	_, list, _ := strings.Cut(help, "Available Commands:\n")
	list, _, _ = strings.Cut(list, "\n\n")
	contains(t, list, "worker", "version", "completion")
	for line := range strings.Lines(list) {
		name := strings.Fields(line)[0]
		if name == "help" {
			continue
		}
		help := harness.Run(t, name, "--help").Stdout
		contains(t, help, "Exit codes:", "Examples:")
		contains(t, manual, "\n| `"+name)
		// An example's flags must exist.
		examples, flags, _ := strings.Cut(help, "Flags:")
		for _, example := range regexp.MustCompile(`tidemark `+name+` .*`).FindAllString(examples, -1) {
			contains(t, flags, regexp.MustCompile(`--[a-z-]+`).FindAllString(example, -1)...)
		}
		want := map[bool]int{false: 1, true: 2}[name == "audit"] // For audit, 1 means "different".
		if wrong := harness.Run(t, name, "--no-such-flag"); wrong.Code != want || wrong.Stdout != "" || !strings.Contains(wrong.Stderr, "tidemark "+name+" --help") {
			t.Errorf("%s with a wrong flag gives %+v", name, wrong)
		}
	}
	if wrong := harness.Run(t, "stauts"); wrong.Code != 1 || !strings.Contains(wrong.Stderr, "status") {
		t.Errorf("a misspelt command gives %+v", wrong)
	}
}

func TestVersion(t *testing.T) {
	begin(t)
	contains(t, harness.Run(t, "version").Stdout, "tidemark "+version.Release+"\n")
	var got struct{ Version, Connect, Go string }
	if check(t, json.Unmarshal([]byte(harness.Run(t, "version", "--json").Stdout), &got)); got.Version != version.Release || got.Connect != version.Connect || got.Go == "" {
		t.Errorf("got %+v", got)
	}
}

func TestCompletionAndPipedOutput(t *testing.T) {
	begin(t)
	o := newOrders(t)
	o.db.Exec(t, "INSERT INTO orders (id) VALUES (1)")
	o.Create(t, "orders", o.settings.With("message.key", "primary"))
	o.Create(t, "other", o.settings.With("topic.prefix", harness.Unique("other")))
	o.wantIDs(t, 1)

	// The last line tells the shell: 4 no files, 8 files with these endings, 16 folders.
	for line, want := range map[string]string{
		"status --url URL o":       "orders other :4",
		"status --url URL orders ": "other :4",
		"pause --url URL ot":       "other :4",
		"apply ":                   "json properties :8",
		"resync --url URL or":      "orders :4",
		"resync --url URL orders ": ":4",
		"migrate --from URL ot":    "other :4",
		"status --url nonsense ":   ":4",
		"init ":                    ":4",
		"worker ":                  "json properties :8",
		"audit c.json --worker ":   "properties :8",
		"dev --data ":              ":16",
		"worker --log-format ":     "text json :4",
	} {
		args := strings.Split("__complete "+strings.Replace(line, "URL", o.URL, 1), " ")
		if got := strings.Join(strings.Fields(harness.Run(t, args...).Stdout), " "); got != want {
			t.Errorf("%q completes to %q, want %q", line, got, want)
		}
	}
	contains(t, run(t, shell(".", `source "$SCRIPT" && complete -p tidemark`, "SCRIPT="+harness.WriteFile(t, "script", harness.Run(t, "completion", "bash").Stdout))), "tidemark")
	if wrong := harness.Run(t, "completion", "csh"); wrong.Code != 1 || wrong.Stdout != "" {
		t.Errorf("an unknown shell gives %+v", wrong)
	}

	worker := harness.WriteFile(t, "worker.properties", o.Settings.Properties())
	connector := harness.WriteFile(t, "orders.properties", o.settings.With("name", "orders", "message.key", "primary").Properties())
	for _, args := range [][]string{
		{"status", "--url", o.URL}, {"check", connector}, {"audit", connector, "--worker", worker},
		{"tail", o.settings["topic.prefix"] + "orders", "--worker", worker, "--max=1"}, {"resync", "orders", "--url", o.URL},
	} {
		text, asJSON := harness.Run(t, args...), harness.Run(t, append(args, "--json")...)
		if text.Code != 0 || text.Stdout == "" || strings.ContainsAny(text.Stdout+text.Stderr+asJSON.Stderr, "\x1b\r") || !json.Valid([]byte(asJSON.Stdout)) {
			t.Errorf("%s gives %+v, and with --json %+v", args[0], text, asJSON)
		}
	}
}

type event struct{ Time, Level, Msg, Error string }

func events(t *testing.T, log string) (all []event) {
	t.Helper()
	for line := range strings.Lines(log) {
		var e event
		if err := json.Unmarshal([]byte(line), &e); err != nil || e.Time == "" || e.Level == "" || e.Msg == "" {
			t.Errorf("a line of the log is no event: %s", line)
		}
		all = append(all, e)
	}
	return all
}

func TestTheLogIsQuietWhenAllIsWellAndStaysJSONWhenAProducerIsFenced(t *testing.T) {
	begin(t)
	kafka := testrig.Kafka(t)
	cluster := harness.Distributed(kafka, harness.Registry(t))
	o := newOrders(t, append(inCluster(cluster), "log.format", "json", "exactly.once.source.support", "enabled")...)
	o.Create(t, "orders", o.settings)
	o.db.Exec(t, "INSERT INTO orders (id) VALUES (1)")
	o.wantIDs(t, 1)
	o.db.Exec(t, "INSERT INTO orders (id) VALUES (2)")
	o.wantIDs(t, 1, 2)
	for _, e := range events(t, o.Log()) {
		// A loaded machine may keep a worker from its heartbeats.
		if e.Msg != "worker ready" && e.Msg != "task started" && !strings.Contains(e.Msg, "the cluster") {
			t.Errorf("all is well, but the log has %+v", e)
		}
	}

	_, _, err := harness.Client(t, kafka, kgo.TransactionalID(cluster["group.id"]+"-orders-0")).ProducerID(t.Context())
	check(t, err)
	o.db.Exec(t, "INSERT INTO orders (id) VALUES (3)")
	testrig.Eventually(t, "the worker to notice", func() bool { return strings.Contains(o.Log(), `"level":"WARN"`) })
	o.Stop(t)
	events(t, o.Log())
	contains(t, o.Log(), "fenced")
}

func TestTheReasonForExitingIsInTheLogsFormat(t *testing.T) {
	begin(t)
	file := func(format string) string {
		return harness.WriteFile(t, "worker.properties", "session.timeout.ms=soon\nbootstrap.servers="+freeAddress(t)+"\nlog.format="+format)
	}
	for _, args := range [][]string{{"worker", file("JSON")}, {"worker", file("text"), "--log-format=json"}} {
		result := harness.Run(t, args...)
		if all := events(t, result.Stderr); result.Code != 2 || len(all) == 0 || !strings.Contains(all[len(all)-1].Error, "session.timeout.ms") {
			t.Errorf("%q gives %+v", args, result)
		}
	}
	contains(t, harness.Run(t, "worker", file("json"), "--log-format=text").Stderr, "tidemark: the worker's settings are not valid")
	contains(t, harness.Run(t, "worker", file("xml")).Stderr, "log.format", "text, json")
	contains(t, harness.Run(t, "worker", file("text"), "--log-format=xml").Stderr, "use text or json")
}
