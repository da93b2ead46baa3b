package migrate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/javaworker"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestMigration(t *testing.T) {
	t.Parallel()
	// With Java's interval, only a task that ends stores its offsets in time.
	javaSettings := newCluster(testrig.Kafka(t)).With("offset.flush.interval.ms", "60000")
	java := javaworker.Start(t, javaSettings, javaworker.Confluent)
	ours := harness.StartWorker(t, newCluster(testrig.Kafka(t)))
	run := func(name string, test func(*testing.T, *javaworker.Worker, harness.API)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, java, ours.API)
		})
	}
	run("there and back under writes, beside a sink", func(t *testing.T, java *javaworker.Worker, ours harness.API) {
		roundTrip(t, java, ours, nil, nil)
	})
	run("killed at each step", killedAtEachStep)
	run("rewinding finds a late row", rewinding)
	run("refusals change nothing", refusals)
	other := harness.StartWorker(t, newCluster(testrig.Kafka(t)))
	run("obstacles are refused unless forced", func(t *testing.T, java *javaworker.Worker, ours harness.API) {
		obstacles(t, java, ours, other.API)
	})
	for _, mode := range incrementalModes {
		run("late rows in mode "+mode, func(t *testing.T, java *javaworker.Worker, ours harness.API) {
			lateRows(t, mode, java.API, ours, other.API)
		})
	}
}

func TestMigrationWithAWorkerThatHasNoOffsetRoutes(t *testing.T) {
	t.Parallel()
	settings := newCluster(testrig.Kafka(t)).With("offset.flush.interval.ms", "60000")
	java, file := javaworker.Start(t, settings, javaworker.Old, javaworker.Confluent), properties(t, settings)
	ours := harness.StartWorker(t, newCluster(testrig.Kafka(t)))
	roundTrip(t, java, ours.API, []string{"--from-worker", file}, []string{"--to-worker", file})

	expect(t, 3, move("trip", java.API, ours.API), "Kafka Connect 3.4", "--from-worker", "Nothing was changed")
	wrong := properties(t, settings.With("offset.storage.topic", harness.Unique("misspelt")))
	expect(t, 3, move("trip", java.API, ours.API, "--from-worker", wrong), "which does not exist", "Nothing was changed")
	expect(t, 0, []string{"check", "--from", java.URL, "--from-worker", file}, "after the stored offset")

	x := newTable(t, "killed", "incrementing")
	java.Create(t, "killed", x.connector)
	x.await(3)
	stop := x.write()
	interrupt(t, java.API, ours.API, 5, "--from-worker", file)
	interrupt(t, ours.API, java.API, 3, "--to-worker", file)
	stop()
	x.expectOnce()
}

func roundTrip(t *testing.T, java *javaworker.Worker, ours harness.API, there, back []string) {
	x := newTable(t, "trip", "timestamp+incrementing")
	java.Create(t, "trip", x.connector)
	x.await(3)
	diary := startSink(t, java, x.connector["topic.prefix"]+"t")
	stop := x.write()
	x.await(10)

	expect(t, 0, move("trip", java.API, ours, append(there, "--dry-run")...), "trip: would move")
	ours.Call(t, http.StatusNotFound, "GET", "/connectors/trip", nil)
	java.AwaitTasks(t, "trip", 1, "RUNNING")

	expect(t, 0, move("trip", java.API, ours, there...), "trip: moved", x.db.Name+".t", " goes on after 20")
	x.await(x.rows.Load() + 10)
	if records := ours.AwaitPoll(t, "trip").Tables[0].Records; records < 10 || isRunning(t, java.API, "trip") {
		t.Errorf("Tidemark has sent %d records, and Java has %+v", records, java.Status(t, "trip"))
	}
	expect(t, 0, move("trip", java.API, ours, there...), "trip: already moved")

	// A change that was made meanwhile goes back too.
	ours.Call(t, http.StatusOK, "PATCH", "/connectors/trip/config", harness.Settings{"poll.interval.ms": "90"})
	expect(t, 0, move("trip", ours, java.API, back...), "trip: moved", "--rewind reads that window again")
	var config harness.Answer
	testrig.Eventually(t, "Java to answer between its rebalances", func() bool {
		config, _ = java.Try("GET", "/connectors/trip/config", nil)
		return config.Code == http.StatusOK
	})
	contains(t, config.Body, `"poll.interval.ms":"90"`)
	ours.AwaitTasks(t, "trip", 0, "")
	x.await(x.rows.Load() + 10)
	stop()
	x.expectOnce()

	testrig.Eventually(t, "the sink to have every row", func() bool { return strings.Count(diary(), "record") == int(x.rows.Load()) })
	if events := strings.ReplaceAll(diary(), "record\n", ""); events != "start\n" {
		t.Errorf("the sink's task went through %q, want it only to have started", events)
	}
}

func isRunning(t *testing.T, api harness.API, name string) bool {
	return slices.ContainsFunc(api.Status(t, name).Tasks, func(u harness.UnitStatus) bool { return u.State == "RUNNING" })
}

// interrupt runs a migration again and again, and kills it as soon as a cluster has carried out its
// first change, then its second, and so on, until a run ends by itself.
func interrupt(t *testing.T, from, to harness.API, leastKills int, flags ...string) {
	const name = "killed"
	var mu sync.Mutex
	var process *os.Process
	var left int
	relay := func(api harness.API) harness.API {
		target, _ := url.Parse(api.URL)
		proxy := httputil.NewSingleHostReverseProxy(target)
		proxy.ErrorLog = log.New(io.Discard, "", 0)
		proxy.ModifyResponse = func(r *http.Response) error {
			mu.Lock()
			defer mu.Unlock()
			if r.Request.Method != http.MethodGet && !strings.HasSuffix(r.Request.URL.Path, "/validate") && r.StatusCode < 300 {
				if left--; left == 0 {
					return errors.Join(process.Kill(), io.EOF)
				}
			}
			return nil
		}
		server := httptest.NewServer(proxy)
		t.Cleanup(server.Close)
		return harness.API{URL: server.URL}
	}
	args := move(name, relay(from), relay(to), flags...)
	// A second run may have fewer changes to make before the same step, so each count is used twice.
	for kills := 0; ; kills++ {
		var output bytes.Buffer
		command := harness.Command(t, args...)
		command.Stdout, command.Stderr = &output, &output
		mu.Lock()
		err := command.Start()
		process, left = command.Process, kills/2+1
		mu.Unlock()
		if err != nil {
			t.Fatal(err)
		}
		err = command.Wait()
		if isRunning(t, to, name) && isRunning(t, from, name) {
			t.Fatalf("after %d kills the connector runs in both places", kills)
		}
		if command.ProcessState.Exited() {
			if err != nil || kills < leastKills {
				t.Fatalf("after %d kills, of at least %d: %v\n%s", kills, leastKills, err, &output)
			}
			break
		}
	}
	to.AwaitTasks(t, name, 1, "RUNNING")
}

func killedAtEachStep(t *testing.T, java *javaworker.Worker, ours harness.API) {
	x := newTable(t, "killed", "incrementing")
	java.Create(t, "killed", x.connector)
	x.await(3)
	stop := x.write()
	interrupt(t, java.API, ours, 4)
	x.await(x.rows.Load() + 5)
	interrupt(t, ours, java.API, 4)
	x.await(x.rows.Load() + 5)
	stop()
	x.expectOnce()
}

func rewinding(t *testing.T, java *javaworker.Worker, ours harness.API) {
	for _, mode := range []string{"incrementing", "timestamp+incrementing"} {
		name := fmt.Sprint("late", len(mode))
		x := newTable(t, name, mode)
		java.Create(t, name, x.connector)
		x.await(3)
		expect(t, 0, move(name, java.API, ours))
		late, err := x.db.Admin.Begin()
		if err == nil {
			_, err = late.Exec(insert, x.rows.Add(1))
		}
		if err != nil {
			t.Fatal(err)
		}
		x.add(2)
		x.await(6)
		ours.Call(t, http.StatusNoContent, "PUT", "/connectors/"+name+"/stop", nil)
		ours.AwaitTasks(t, name, 0, "")
		if err := late.Commit(); err != nil {
			t.Fatal(err)
		}

		var result struct {
			Rewound bool
			Tables  [1]struct{ Cursor, Resume string }
		}
		err = json.Unmarshal([]byte(expect(t, 0, move(name, ours, java.API, "--rewind", "--json"))), &result)
		if err != nil || !result.Rewound || !strings.HasSuffix(result.Tables[0].Cursor, "id 6") || result.Tables[0].Resume == result.Tables[0].Cursor {
			t.Errorf("%s: %+v, %v", mode, result, err)
		}
		x.add(1)
		x.await(7)
		want := map[int64]int{1: 1, 2: 1, 3: 1, 4: 1, 5: 2, 6: 2, 7: 1}
		if mode != "incrementing" {
			want[1], want[2], want[3] = 2, 2, 2 // They are less than a lookback old.
		}
		if got := x.counts(); !maps.Equal(got, want) {
			t.Errorf("%s: the topic has %v, want the late row 4, and only the open window twice", mode, got)
		}
	}
}

func refusals(t *testing.T, java *javaworker.Worker, ours harness.API) {
	x := newTable(t, "stays", "incrementing")
	java.Create(t, "stays", x.connector)
	x.await(3)
	expect(t, 3, move("stay", java.API, ours), "has no connector stay", "stays")
	expect(t, 3, move("stays", java.API, java.API), "the same cluster")
	expect(t, 3, move("stays", java.API, harness.API{URL: fmt.Sprint("http://admin:hunter2@127.0.0.1:", testrig.FreePort(t))}), "cannot reach")
	expect(t, 1, move("stays", java.API, harness.API{URL: "localhost"}), "--to is not a URL")

	java.Create(t, "header", x.connector.With("name", "header", "topic.prefix", harness.Unique("header"), "transforms", "at",
		"transforms.at.type", "org.apache.kafka.connect.transforms.InsertField$Value", "transforms.at.offset.field", "offset"))
	expect(t, 3, move("header", java.API, ours), "would not take header", "offset.field", "Nothing was changed")
	if state := java.Status(t, "header").Connector.State; state != "RUNNING" {
		t.Errorf("a refused connector is %s", state)
	}

	ours.Create(t, "stays", x.connector.With("topic.prefix", harness.Unique("twin")))
	expect(t, 3, move("stays", java.API, ours), "is RUNNING at "+java.URL+" and RUNNING at "+ours.URL)

	// The twin has come further, so it must have been the last to run.
	java.Call(t, http.StatusNoContent, "PUT", "/connectors/stays/stop", nil)
	java.AwaitTasks(t, "stays", 0, "")
	x.add(2)
	ours.AwaitPoll(t, "stays")
	ours.Call(t, http.StatusNoContent, "PUT", "/connectors/stays/stop", nil)
	ours.AwaitTasks(t, "stays", 0, "")
	expect(t, 3, move("stays", java.API, ours), "is at id 5 there, and at id 3 at the source", "--force")
	expect(t, 0, move("stays", java.API, ours, "--force"), "goes on after id 3")
	x.expectOnce()
}
