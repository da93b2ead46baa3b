package late

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// backdate adds a row behind the cursor of each reader, and then one ahead of it.
func backdate(t *testing.T, x *table, readers ...*reader) {
	t.Helper()
	commit := x.delay(t, x.insertion("slow", x.now))
	x.add(t, "prompt")
	for _, r := range readers {
		r.await(t, "prompt")
	}
	commit()
	x.add(t, "last")
}

func TestThePolicyDecidesWhereALateRowGoesAndItIsAlwaysCounted(t *testing.T) {
	t.Parallel()
	w := startStandalone(t)
	for _, mode := range []string{"timestamp+incrementing", "incrementing"} {
		t.Run(mode, func(t *testing.T) {
			x := mySQL.database(t).events(t, mySQL.fine)
			route, drop := w.read(t, x.settings("mode", mode, "late.policy", "route")), w.read(t, x.settings("mode", mode, "late.policy", "drop"))
			backdate(t, x, route, drop)
			for r, apart := range map[*reader][]string{route: {"slow"}, drop: nil} {
				r.awaitTable(t, "the late row to be counted", func(p progress.Table) bool { return p.Late.Rows > 0 })
				r.want(t, "prompt", "last")
				if got := notesOf(t, harness.OpenTopic(t, w.kafka, r.topicName+".late")); !slices.Equal(got, apart) {
					t.Errorf("the topic of late rows has %q, want %q", got, apart)
				}
				if late := r.poll(t).Late; late.Rows != 1 {
					t.Errorf("%d rows were counted as late, want 1", late.Rows)
				}
			}
		})
	}
}

func TestTheWorkerSetsDefaultsThatAConnectorCanOverride(t *testing.T) {
	t.Parallel()
	w := startStandalone(t, "late.lookback.ms", "120000", "late.policy", "drop", "late.changes", "true")
	x := sqLite.database(t).events(t, sqLite.fine)
	inherits := w.read(t, x.settings())
	overrides := w.read(t, x.settings("late.lookback.ms", "90000", "late.policy", "emit"))
	backdate(t, x, inherits, overrides)
	inherits.awaitTable(t, "the late row to be counted", func(p progress.Table) bool { return p.Late.Rows > 0 })
	inherits.want(t, "prompt", "last")
	overrides.want(t, "prompt", "slow", "last")
	wantText(t, "the inherited guarantee", inherits.poll(t).Guarantee, "2m0s", "changes under the same timestamp")
	wantText(t, "the connector's own guarantee", overrides.poll(t).Guarantee, "1m30s")
}

func TestConnectorsShareOneCapOnConnectionsToAServer(t *testing.T) {
	t.Parallel()
	const most = 2
	w := startStandalone(t, "jdbc.connections.per.server", fmt.Sprint(most))
	tables := []*table{postgres.database(t).events(t, postgres.fine), postgres.database(t).events(t, postgres.fine)}
	var readers []*reader
	for _, x := range slices.Repeat(tables, 2) {
		readers = append(readers, w.read(t, x.settings()))
	}
	// With the tables locked, every connector wants a connection at the same time.
	var unlocks []func()
	for _, x := range tables {
		unlocks = append(unlocks, x.delay(t, "LOCK TABLE "+x.table))
	}
	count := func() (open, waiting int) {
		check(t, tables[0].Admin.QueryRow("SELECT count(*), count(*) FILTER (WHERE wait_event_type = 'Lock') FROM pg_stat_activity WHERE usename IN ($1, $2)",
			tables[0].User, tables[1].User).Scan(&open, &waiting))
		return open, waiting
	}
	testrig.Eventually(t, "all connections to wait for a table", func() bool {
		open, waiting := count()
		return open == waiting && waiting >= most
	})
	time.Sleep(time.Second) // Ten polls of the others.
	if open, _ := count(); open != most {
		t.Errorf("%d connections are open, want %d", open, most)
	}
	for i, x := range tables {
		unlocks[i]()
		x.add(t, "row")
	}
	for _, r := range readers {
		r.want(t, "row")
	}
}
