package release

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// follow runs the commands of a section of the runbook, and waits where it says to.
func (o orders) follow(t *testing.T, heading string) (printed string) {
	t.Helper()
	_, section, _ := strings.Cut(read(t, harness.Checkout, "docs/runbook.md"), "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n#")
	commands := commandsIn(section)
	if len(commands) == 0 {
		t.Fatalf("the runbook has no commands under %q", heading)
	}
	variables := []string{"C=" + o.URL + "/connectors/orders", "no_proxy=*"}
	if _, err := exec.LookPath("curl"); err != nil {
		variables = append(append(testrig.Tool("curl/usr/bin/curl").Env, variables...), "PATH="+testrig.Fetched(t, "curl")+"/usr/bin:"+os.Getenv("PATH"))
	}
	for _, command := range commands {
		if printed += run(t, shell(t.TempDir(), command, variables...)); strings.HasSuffix(command, `/stop"`) {
			o.AwaitTasks(t, "orders", 0, "")
		}
	}
	return printed
}

func (o orders) awaitFailure(t *testing.T, parts ...string) {
	t.Helper()
	contains(t, o.AwaitTasks(t, "orders", 1, "FAILED").Tasks[0].Trace, parts...)
}

func TestTheRunbookGetsPastARowThatCannotBeRead(t *testing.T) {
	begin(t)
	o := newOrders(t)
	o.db.Exec(t, "INSERT INTO orders (id, total) VALUES (1, 1), (2, 2), (3, 'NaN'), (4, 4), (5, 'NaN'), (6, 6)")
	o.Create(t, "orders", o.settings.With("errors.tolerance", "all"))
	o.awaitFailure(t, "id=3", "total")
	contains(t, o.follow(t, "Refused while reading"), `"table":"public.orders"`)
	o.awaitFailure(t, "id=5")
	o.wantIDs(t, 1, 2, 4)

	o.db.Exec(t, "UPDATE orders SET total = 5 WHERE id = 5")
	o.follow(t, "TidemarkTableFailed")
	o.wantIDs(t, 1, 2, 4, 5, 6)
	o.AwaitTasks(t, "orders", 1, "RUNNING")
}

func TestTheRunbookGetsPastARowThatCannotBeSent(t *testing.T) {
	begin(t)
	o := newOrders(t)
	o.db.Exec(t, "INSERT INTO orders (id, note) VALUES (1, ''), (2, repeat('x', 2000000)), (3, '')")
	o.Create(t, "orders", o.settings)
	o.awaitFailure(t, "id=2", "max.request.size")
	o.follow(t, "Refused on the way to Kafka")
	o.wantIDs(t, 1, 3)
	contains(t, o.Call(t, 200, "GET", "/metrics", nil).Body, `tidemark_table_skipped_rows_total{connector="orders",table="public.orders"} 1`)
}

func TestTheRunbookResetsDamagedStateAndKeepsTheOffsets(t *testing.T) {
	begin(t)
	kafka := testrig.Kafka(t)
	cluster := harness.Distributed(kafka, harness.Registry(t))
	o := newOrders(t, inCluster(cluster)...)
	// The gap between the ids is what the state remembers.
	o.db.Exec(t, "INSERT INTO orders (id) VALUES (1), (2), (5)")
	o.Create(t, "orders", o.settings.With("late.lookback.ms", "3600000"))
	o.wantIDs(t, 1, 2, 5)
	o.Stop(t)

	state, client := harness.OpenTopic(t, kafka, cluster["offset.storage.topic"]+"-tidemark"), harness.Client(t, kafka)
	for _, r := range state.Await(t, 1) {
		if len(r.Value) > 0 {
			r.Value[len(r.Value)-1]++
			check(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: r.Topic, Key: r.Key, Value: r.Value}).FirstErr())
		}
	}
	o.Start(t)
	o.awaitFailure(t, "damaged")
	o.follow(t, "Reset the state and keep the offsets")
	o.db.Exec(t, "INSERT INTO orders (id) VALUES (6), (8)")
	o.wantIDs(t, 1, 2, 5, 6, 8)
	// Late rows are found again from here on.
	o.db.Exec(t, "INSERT INTO orders (id) VALUES (7)")
	o.wantIDs(t, 1, 2, 5, 6, 8, 7)
}
