package migrate

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/javaworker"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestAWholeClusterIsTakenOverAndHandedBack(t *testing.T) {
	t.Parallel()
	for _, crash := range []bool{false, true} {
		t.Run(fmt.Sprint("crash=", crash), func(t *testing.T) {
			t.Parallel()
			takeOver(t, crash)
		})
	}
}

func takeOver(t *testing.T, crash bool) {
	settings := newCluster(testrig.Kafka(t)).With("session.timeout.ms", "8000")
	java, x := javaworker.Start(t, settings, javaworker.Confluent), newTable(t, "orders", "timestamp+incrementing")
	java.Create(t, "orders", x.connector)
	x.await(3)
	diary := startSink(t, java, x.connector["topic.prefix"]+"t")
	worker := []string{"worker", properties(t, settings.With("listeners", "http://127.0.0.1:0"))}
	// What was sent since the last stored offset may be repeated after a crash, but nothing before it.
	settle := func(api harness.API) {
		x.add(5)
		testrig.Eventually(t, "the offset", func() bool {
			return strings.Contains(api.Call(t, http.StatusOK, "GET", "/connectors/orders/offsets", nil).Body, fmt.Sprintf(`"incrementing":%d,`, x.rows.Load()))
		})
	}
	if !crash {
		expect(t, 3, worker, "such as Java workers, and the two cannot be mixed", "connect-"+strings.TrimPrefix(java.URL, "http://"))
		if strings.Contains(diary(), "stop") {
			t.Error("a refused worker disturbed the Java cluster")
		}
	}
	settle(java.API)
	if crash {
		java.Kill(t)
	} else {
		java.Stop(t)
	}
	x.add(5)

	sinkRecords := func() map[string]string {
		found := map[string]string{}
		for _, store := range []string{"config", "status"} {
			maps.Copy(found, harness.OpenTopic(t, testrig.Kafka(t), settings[store+".storage.topic"]).Latest(t))
		}
		maps.DeleteFunc(found, func(key, _ string) bool { return !strings.Contains(key, "sink-") && key != "session-key" })
		return found
	}
	before := sinkRecords()
	expect(t, 3, worker, "connectors that Tidemark cannot run: sink-", javaworker.Sink, "--force")
	ours := harness.NewWorker(t, settings)
	ours.Files = []string{"--force"}
	ours.Start(t)
	var names []string
	ours.Call(t, http.StatusOK, "GET", "/connectors", nil).Decode(t, &names)
	ours.Call(t, http.StatusBadRequest, "PUT", "/connectors/"+names[1]+"/pause", nil)
	if sink := ours.Status(t, names[1]).Connector; sink.State != "UNASSIGNED" || !strings.Contains(sink.Trace, "cannot run") {
		t.Errorf("the sink shows as %+v", sink)
	}
	settle(ours.API)
	if crash {
		ours.Kill(t)
		// A Java worker gives up if it finds us in the group.
		admin := harness.Admin(t, testrig.Kafka(t))
		testrig.Eventually(t, "the session to run out", func() bool {
			groups, err := admin.DescribeGroups(t.Context(), settings["group.id"])
			return err == nil && len(groups[settings["group.id"]].Members) == 0
		})
	} else {
		ours.Stop(t)
	}
	if diff := cmp.Diff(before, sinkRecords()); diff != "" || len(before) < 5 {
		t.Errorf("the sink's %d records (-Java's +after us):\n%s", len(before), diff)
	}
	x.add(5)

	javaworker.Start(t, settings, javaworker.Confluent)
	x.expectOnce()
	if !crash { // Otherwise the sink's own group waits most of a minute for its dead member.
		testrig.Eventually(t, "the sink to catch up", func() bool { return strings.Count(diary(), "record") >= int(x.rows.Load()) })
	}
}
