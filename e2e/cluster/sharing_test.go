package cluster

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestJoinsAndLeavesMoveOnlyWhatTheyMust(t *testing.T) {
	t.Parallel()
	db, bootstrap, registry := testrig.MySQL(t), testrig.Kafka(t), harness.Registry(t)
	createTables(t, db, 4)
	settings := harness.Distributed(bootstrap, registry)
	workers := startWorkers(t, settings, 2)
	var prefixes []string
	for i := range 3 {
		c := byID(db, 4)
		prefixes = append(prefixes, c["topic.prefix"])
		workers[i%2].Create(t, fmt.Sprint("c", i), c)
	}
	const units = 3 + 3*4
	two := awaitEven(t, workers, units)
	starts := func(workers ...*harness.Worker) (n int) {
		for _, w := range workers {
			n += strings.Count(w.Log(), "task started")
		}
		return n
	}
	for i := range 3 {
		if p := workers[1].AwaitPoll(t, fmt.Sprint("c", i)); len(p.Tables) != 4 {
			t.Fatalf("one worker shows %d tables of a connector that is spread over two, want 4", len(p.Tables))
		}
	}

	before := starts(workers...)
	workers = append(workers, harness.StartWorker(t, settings))
	three := awaitEven(t, workers, units)
	if moved := two.moved(three); len(moved) != 1+4 || slices.ContainsFunc(moved, func(u string) bool { return three[u] != idOf(workers[2]) }) {
		t.Errorf("a join moved %v, want one connector and four tasks, all to the new worker", moved)
	}
	if after := starts(workers[:2]...); after != before {
		t.Errorf("a join restarted %d tasks that stayed", after-before)
	}

	// A task shows as running a moment before it says so.
	testrig.Eventually(t, "the new worker's tasks to start", func() bool { return starts(workers[2]) >= 4 })

	// The first worker is most likely the leader.
	before, killed := starts(workers[1:]...), time.Now()
	workers[0].Kill(t)
	survivors := awaitEven(t, workers[1:], units)
	t.Logf("the killed worker's tasks ran elsewhere after %s", time.Since(killed).Round(100*time.Millisecond))
	if moved := three.moved(survivors); len(moved) != 1+4 || slices.ContainsFunc(moved, func(u string) bool { return three[u] != idOf(workers[0]) }) {
		t.Errorf("a crash moved %v, want only the dead worker's units", moved)
	}
	for i := range 4 {
		db.Exec(t, fmt.Sprintf("INSERT INTO t%d VALUES (2)", i))
	}
	avro := harness.NewAvro(registry)
	for _, prefix := range prefixes {
		for i := range 4 {
			records := harness.OpenTopic(t, bootstrap, fmt.Sprint(prefix, "t", i)).Await(t, 2)
			if ids := avro.Ints(t, records, "id"); !slices.Equal(ids, []int64{1, 2}) {
				t.Errorf("%st%d has %v, want each row once", prefix, i, ids)
			}
		}
	}
	if after := starts(workers[1:]...); after != before+4 {
		t.Errorf("the survivors started %d tasks, want only the 4 that moved", after-before)
	}
}

func TestWorkWaitsForADepartedWorkerUntilTheDelayEnds(t *testing.T) {
	t.Parallel()
	db := testrig.MySQL(t)
	createTables(t, db, 4)
	const delay = 8 * time.Second
	workers := startWorkers(t, harness.Distributed(testrig.Kafka(t), harness.Registry(t)).With("scheduled.rebalance.max.delay.ms", fmt.Sprint(delay.Milliseconds())), 2)
	workers[0].Create(t, "c", byID(db, 4))
	awaitEven(t, workers, 5)

	left := time.Now()
	workers[1].Stop(t)
	awaitEven(t, workers[:1], 5)
	if waited := time.Since(left); waited < delay {
		t.Errorf("the work moved after %s, before the delay had ended", waited)
	}
}

func TestAReturningWorkerGetsItsWorkBackAtOnce(t *testing.T) {
	t.Parallel()
	db := testrig.MySQL(t)
	createTables(t, db, 4)
	workers := startWorkers(t, harness.Distributed(testrig.Kafka(t), harness.Registry(t)).With("scheduled.rebalance.max.delay.ms", "3600000"), 2)
	workers[0].Create(t, "c", byID(db, 4))
	before := awaitEven(t, workers, 5)

	workers[1].Stop(t)
	testrig.Eventually(t, "progress to say that tasks are waiting", func() bool {
		return strings.Count(strings.Join(workers[0].Progress(t, "c").Errors, "\n"), "waiting for a worker") == 2
	})
	workers[1].Start(t)
	if moved := before.moved(awaitEven(t, workers, 5)); len(moved) > 0 {
		t.Errorf("a restart moved %v", moved)
	}
}

func TestOneOfTwentySimultaneousCreationsSucceeds(t *testing.T) {
	t.Parallel()
	db := testrig.MySQL(t)
	createTables(t, db, 1)
	workers := startWorkers(t, harness.Distributed(testrig.Kafka(t), harness.Registry(t)), 3)
	answers := make([]harness.Answer, 20)
	var creating sync.WaitGroup
	for i := range answers {
		creating.Go(func() {
			var err error
			body := map[string]any{"name": "one", "config": byID(db, 1).With("_by", fmt.Sprint(i))}
			if answers[i], err = workers[i%3].Try("POST", "/connectors", body); err != nil {
				t.Error(err)
			}
		})
	}
	creating.Wait()
	var winners []int
	for i, a := range answers {
		if a.Code == http.StatusCreated {
			winners = append(winners, i)
		} else if a.Code != http.StatusConflict || !strings.Contains(a.Body, "already exists") {
			t.Errorf("creation %d gave %d %s", i, a.Code, a.Body)
		}
	}
	if len(winners) != 1 {
		t.Fatalf("creations %v succeeded, want exactly one", winners)
	}
	if location, want := answers[winners[0]].Header.Get("Location"), workers[winners[0]%3].URL+"/connectors/one"; location != want {
		t.Errorf("Location is %q, want %q", location, want)
	}
	for _, w := range workers {
		var stored map[string]string
		if w.Call(t, 200, "GET", "/connectors/one/config", nil).Decode(t, &stored); stored["_by"] != fmt.Sprint(winners[0]) {
			t.Errorf("%s has the configuration of creation %s, want %d", w.URL, stored["_by"], winners[0])
		}
	}
}

func TestAnyWorkerRestartsAnyTask(t *testing.T) {
	t.Parallel()
	db := testrig.MySQL(t)
	createTables(t, db, 2)
	workers := startWorkers(t, harness.Distributed(testrig.Kafka(t), harness.Registry(t)), 2)
	workers[0].Create(t, "c", byID(db, 2))
	awaitEven(t, workers, 3)
	workers[0].AwaitPoll(t, "c")

	db.Exec(t, "ALTER TABLE t0 MODIFY id VARCHAR(9); ALTER TABLE t1 MODIFY id VARCHAR(9)")
	workers[0].AwaitTasks(t, "c", 2, "FAILED")
	db.Exec(t, "ALTER TABLE t0 MODIFY id INT; ALTER TABLE t1 MODIFY id INT")
	for task := range 2 {
		workers[0].Call(t, http.StatusNoContent, "POST", fmt.Sprintf("/connectors/c/tasks/%d/restart", task), nil)
	}
	workers[1].AwaitPoll(t, "c")
	workers[1].AwaitTasks(t, "c", 2, "RUNNING")
}
