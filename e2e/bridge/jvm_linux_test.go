package bridge

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestAJVMThatDiesOrHangsDuringALoadIsReplacedWithNothingLost(t *testing.T) {
	t.Parallel()
	needOwnServers(t)
	const rows, held, written = 700, 500, 3
	// On Derby a reader waits for a writer's lock, which holds a load in the middle of a statement.
	db := testrig.JDBC(t, "derby")
	w := startWorker(t)
	neighbour := w.readBuiltIn(t)
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		x := newEvents(t, db, fmt.Sprint("signal_", int(signal)))
		x.insert(t, event(1)...)
		r := w.read(t, x.inMode("incrementing"))
		r.poll(t)
		// The rows come only now: a first load begins by finding the last row, for which Derby reads them all.
		load, lock := x.begin(t), x.begin(t)
		x.write(t, load, 2, held-1, event)
		x.write(t, lock, held, held, event)
		x.write(t, load, held+1, rows, event)
		check(t, load.Commit())
		if sent := len(r.topic().Await(t, 2)); sent >= held {
			t.Fatalf("the load is not held: it has sent %d rows", sent)
		}

		jvm, handle := w.jvm(t)
		check(t, handle.Signal(signal))
		check(t, lock.Commit())
		for id := rows + 1; id <= rows+written; id++ {
			x.insert(t, event(id)...)
			neighbour.wantNewRowSent(t)
		}
		if signal == syscall.SIGSTOP && jvm.hasEnded() {
			t.Error("the built-in database's rows came only after the JVM had been replaced")
		}

		r.topic().Await(t, rows+written)
		equal(t, "the rows after the JVM was "+signal.String(), r.settled(t, "ID"), span(1, rows+written))
		equal(t, "the end of the JVM that was "+signal.String(), jvm.hasEnded(), true)
	}
	contains(t, w.Log(), "has ended, and is replaced: signal: killed", "has ended, and is replaced: it did not answer for 20s")
	neighbour.wantUndisturbed(t)

	jvm, _ := w.jvm(t)
	w.Stop(t)
	testrig.Eventually(t, "the JVM to end with its worker", jvm.hasEnded)
}

func TestAJVMThatRunsOutOfMemoryNamesTheRemedyWhileOtherConnectorsGoOn(t *testing.T) {
	t.Parallel()
	needOwnServers(t)
	db := testrig.JDBC(t, "h2")
	w := startWorker(t, "jdbc.bridge.heap.mb", "32")
	small := newEvents(t, db, "small")
	small.insert(t, event(1)...)
	lengths := newTable(t, db, "lengths", "ID {id} NOT NULL PRIMARY KEY, N INTEGER")
	lengths.insert(t, 1, 1)
	// The server would run out of memory itself if it stored such a value.
	large := table{db, db.CreateView(t, "large", "SELECT ID, REPEAT('x', N) AS NOTE FROM "+lengths.name)}
	neighbour := w.readBuiltIn(t)
	bystander := w.read(t, small.inMode("incrementing"))
	culprit := w.read(t, large.inMode("incrementing").With("table.types", "VIEW", "validate.non.null", "false", "connection.backoff.ms", ""))
	culprit.poll(t)

	lengths.insert(t, 2, 40_000_000)
	contains(t, culprit.awaitComplaint(t, "ran out of memory"), "raise the worker's jdbc.bridge.heap.mb, which is 32")
	neighbour.wantNewRowSent(t)
	small.insert(t, event(2)...)
	bystander.topic().Await(t, 2)

	lengths.exec(t, "UPDATE {t} SET N = 2 WHERE ID = 2")
	equal(t, "the large table", culprit.settled(t, "NOTE"), []string{"x", "xx"})
	equal(t, "the small table", bystander.settled(t, "ID"), span(1, 2))
	neighbour.wantUndisturbed(t)
}

func TestTheJVMShowsNoPasswordOpensNoPortAndEndsWithAKilledWorker(t *testing.T) {
	t.Parallel()
	needOwnServers(t)
	const storePassword = "of-the-trust-store"
	db := testrig.JDBC(t, "h2")
	x := newEvents(t, db, "events")
	x.insert(t, event(1)...)
	w := newWorker(t, "jdbc.bridge.system.javax.net.ssl.trustStorePassword", storePassword,
		"config.providers", "env", "config.providers.env.class", "org.apache.kafka.common.config.provider.EnvVarConfigProvider")
	w.Env = []string{"DB_PASSWORD=" + db.Password}
	w.Start(t)
	r := w.read(t, x.inMode("incrementing").With("connection.password", "${env:DB_PASSWORD}"))
	equal(t, "the rows", r.settled(t, "ID"), span(1, 1))

	jvm, _ := w.jvm(t)
	contains(t, jvm.file("environ"), "PATH=")
	lacks(t, jvm.file("cmdline")+jvm.file("environ")+w.Log(), db.Password, storePassword)
	equal(t, "the JVM's ports", jvm.listeners(t), nil)
	equal(t, "the count of the worker's ports", len(w.process(t).listeners(t)), 1)

	w.Kill(t)
	testrig.Eventually(t, "the JVM to end with its worker", jvm.hasEnded)
}
