package migrate

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/javaworker"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

var incrementalModes = []string{"incrementing", "timestamp", "timestamp+incrementing"}

// begin adds a row in a transaction that it leaves open.
func (x *table) begin() (*sql.Tx, error) {
	tx, err := x.db.Admin.Begin()
	if err == nil {
		_, err = tx.Exec(insert, x.rows.Add(1))
	}
	return tx, err
}

// hold adds a row that commits when the returned function is called, and waits until a later row has been sent.
func (x *table) hold() (commit func()) {
	x.t.Helper()
	tx, err := x.begin()
	if err != nil {
		x.t.Fatal(err)
	}
	later := x.rows.Add(1)
	x.db.Exec(x.t, insert, later)
	x.await(later)
	return func() {
		if err := tx.Commit(); err != nil {
			x.t.Fatal(err)
		}
	}
}

// writeLate has several writers add rows that commit out of order, until the returned function is called.
func (x *table) writeLate() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var writers sync.WaitGroup
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		writers.Go(func() {
			for ctx.Err() == nil {
				tx, err := x.begin()
				if err == nil {
					_ = backoff.Sleep(ctx, time.Duration(random.Int64N(int64(800*time.Millisecond)))) // The row commits all the same.
					err = tx.Commit()
				}
				if err != nil {
					x.t.Error(err)
					return
				}
			}
		})
	}
	stop = func() {
		cancel()
		writers.Wait()
	}
	x.t.Cleanup(stop)
	return stop
}

// expectAllOnce is expectOnce where the last row need not be the last to come.
func (x *table) expectAllOnce(api harness.API) {
	x.t.Helper()
	testrig.Eventually(x.t, "every row", func() bool { return len(x.counts()) == int(x.rows.Load()) })
	api.AwaitPoll(x.t, x.connector["name"])
	x.expectOnce()
}

// lateRows moves a connector from Java, to a second Tidemark cluster, and back to the first. At each move one row
// commits only after it, and one before it.
func lateRows(t *testing.T, mode string, java, ours, other harness.API) {
	name := "late-" + strings.ReplaceAll(mode, "+", "-")
	x := newTable(t, name, mode)
	java.Create(t, name, x.connector)
	x.await(3)
	stop := x.writeLate()
	for _, way := range [][2]harness.API{{java, ours}, {ours, other}, {other, ours}} {
		commitAfter := x.hold()
		x.hold()()
		expect(t, 0, move(name, way[0], way[1]), "reading its topic's last records")
		way[1].AwaitPoll(t, name)
		commitAfter()
	}
	stop()
	x.expectAllOnce(ours)
}

func TestAMoveToATargetThatMayNotReadTheTopic(t *testing.T) {
	t.Parallel()
	broker := testrig.StartSecureKafka(t, testrig.ACLs())
	java := javaworker.Start(t, newCluster(broker.Address()), javaworker.Confluent)
	settings := newCluster("")
	maps.Copy(settings, broker.SASL("SCRAM-SHA-512", testrig.KafkaPassword))
	broker.Allow(t, settings["group.id"])
	ours := harness.StartWorker(t, settings)
	prepare := func(name, mode string) *table {
		x := newTable(t, name, mode)
		x.topic = harness.OpenTopic(t, broker.Address(), x.connector["topic.prefix"]+"t")
		broker.Grant(t, testrig.ACL{Operation: kadm.OpWrite, Kind: kmsg.ACLResourceTypeTopic, Prefix: x.connector["topic.prefix"]})
		java.Create(t, name, x.connector)
		x.await(3)
		x.hold()()
		return x
	}

	x := prepare("warned", "timestamp")
	expect(t, 0, []string{"check", "--from", java.URL, "--worker", properties(t, settings)}, "a move needs --rewind")
	expect(t, 0, move("warned", java.API, ours.API), "without Read on that topic", "--rewind")
	contains(t, fmt.Sprint(ours.AwaitPoll(t, "warned").Tables[0].Warnings), "has not been sent", "allow Read")
	if got, want := x.counts(), (map[int64]int{1: 1, 2: 1, 3: 1, 5: 1}); !maps.Equal(got, want) {
		t.Errorf("the topic has %v, want %v", got, want)
	}

	for i, mode := range incrementalModes {
		name := fmt.Sprint("rewound", i)
		x = prepare(name, mode)
		expect(t, 0, move(name, java.API, ours.API, "--rewind"), "sends the open window again")
		x.await(4)
	}
}

func obstacles(t *testing.T, java *javaworker.Worker, ours, other harness.API) {
	x := newTable(t, "zone", "timestamp+incrementing")
	java.Create(t, "zone", x.connector.With("db.timezone", "UTC+08:00"))
	x.await(3)
	testrig.Eventually(t, "Java to stop it", func() bool {
		answer, _ := java.Try("PUT", "/connectors/zone/stop", nil)
		return answer.Code == http.StatusNoContent
	})
	java.AwaitTasks(t, "zone", 0, "")
	expect(t, 3, move("zone", java.API, ours), "is beyond the table's highest value", "Java 17 reads UTC+08:00 as UTC", "--force", "Nothing was changed")
	ours.Call(t, http.StatusNotFound, "GET", "/connectors/zone", nil)
	expect(t, 0, move("zone", java.API, ours, "--force"), "zone: moved", "is beyond the table's highest value")

	deleted := newTable(t, "deleted", "timestamp")
	ours.Create(t, "deleted", deleted.connector)
	ours.AwaitPoll(t, "deleted")
	deleted.db.Exec(t, "DELETE FROM t WHERE id = 3")
	expect(t, 0, move("deleted", ours, other, "--dry-run"), "deleted: would move")

	queried := x.connector.With("name", "own", "table.whitelist", "", "topic.prefix", harness.Unique("own"))
	ours.Create(t, "own", queried.With("query", "SELECT * FROM t WHERE id > 1"))
	ours.AwaitPoll(t, "own")
	expect(t, 3, move("own", ours, java.API), "the Java connector could not poll it", "SELECT * FROM (...) q", "Nothing was changed")
	ours.AwaitTasks(t, "own", 1, "RUNNING")
	ours.Call(t, http.StatusOK, "PATCH", "/connectors/own/config", harness.Settings{"query": "SELECT * FROM (SELECT * FROM t WHERE id > 1) q"})
	expect(t, 0, move("own", ours, java.API, "--dry-run"), "own: would move")
}

func TestAnOffsetThatSomebodyHasSetPassesOverRows(t *testing.T) {
	t.Parallel()
	ours, x := harness.StartWorker(t, newCluster(testrig.Kafka(t))), newTable(t, "c", "incrementing")
	ours.Create(t, "c", x.connector)
	x.await(3)
	ours.Call(t, http.StatusNoContent, "PUT", "/connectors/c/stop", nil)
	ours.AwaitTasks(t, "c", 0, "")
	x.add(4)
	ours.Call(t, http.StatusOK, "PATCH", "/connectors/c/offsets",
		`{"offsets":[{"partition":{"protocol":"1","table":"`+x.db.Name+`.t"},"offset":{"incrementing":6,"tidemark":3}}]}`)
	ours.Call(t, http.StatusAccepted, "PUT", "/connectors/c/resume", nil)
	x.await(7)
	ours.AwaitPoll(t, "c")
	if got, want := x.counts(), (map[int64]int{1: 1, 2: 1, 3: 1, 7: 1}); !maps.Equal(got, want) {
		t.Errorf("the topic has %v, want %v", got, want)
	}
}
