package bridge

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/test/testrig"
)

// A tie is longer than a first page, and the load has two of them. Then come a few rows more.
const tie, loaded, added = 280, 600, 5

// stampOf gives the loaded rows long ties, whose timestamps fall as their ids rise.
func stampOf(id int) time.Time {
	if id > loaded {
		return old(id)
	}
	return old(100 - id/tie).Add(125 * time.Millisecond)
}

func tiedEvent(id int) []any { return []any{id, stampOf(id), fmt.Sprint("note ", id)} }

// tiedLines returns the rows up to an id, sorted.
func tiedLines(last int) (lines []string) {
	for id := 1; id <= last; id++ {
		lines = append(lines, fmt.Sprintf("%d|%d|note %[1]d", id, stampOf(id).UnixMilli()))
	}
	return sorted(lines)
}

func TestEveryModeSendsEachRowOnceAcrossARestart(t *testing.T) {
	t.Parallel()
	w := startWorker(t)
	// All kinds share one restart. A kind that fails before it must not hold up the others.
	var ready, running sync.WaitGroup
	restarted := make(chan struct{})
	ready.Add(len(testrig.JDBCKinds()))
	for _, kind := range testrig.JDBCKinds() {
		running.Go(func() {
			arrive := sync.OnceFunc(ready.Done)
			defer arrive()
			t.Run(kind, func(t *testing.T) {
				everyMode(t, w, testrig.JDBC(t, kind), func() {
					arrive()
					<-restarted
				})
			})
		})
	}
	defer running.Wait()
	defer close(restarted)
	ready.Wait()
	w.Stop(t)
	w.Start(t)
}

func everyMode(t *testing.T, w worker, db *testrig.JDBCDatabase, awaitRestart func()) {
	x := newEvents(t, db, "events")
	x.fill(t, 1, loaded, tiedEvent)
	query := fmt.Sprintf("SELECT a.ID, a.TS, b.NOTE FROM %s a JOIN %[1]s b ON b.ID = a.ID WHERE a.ID > 0", x.name)
	readers := map[string]*reader{"a query": w.read(t, x.inMode("timestamp+incrementing").With("table.whitelist", "", "query", query))}
	for _, mode := range []string{"incrementing", "timestamp", "timestamp+incrementing"} {
		readers[mode] = w.read(t, x.inMode(mode))
	}

	bulk := w.read(t, x.inMode("bulk").With("poll.interval.ms", "3600000"))
	bulk.topic().Await(t, loaded)
	equal(t, "bulk", sorted(bulk.sent(t, "ID", "TS", "NOTE")), tiedLines(loaded))
	bulk.Call(t, http.StatusNoContent, "DELETE", bulk.path(""), nil)
	for _, r := range readers {
		r.poll(t)
	}

	awaitRestart()
	x.fill(t, loaded+1, loaded+added, tiedEvent)
	for what, r := range readers {
		equal(t, what, sorted(r.settled(t, "ID", "TS", "NOTE")), tiedLines(loaded+added))
	}
	equal(t, "the order of the ids", readers["incrementing"].sent(t, "ID"), span(1, loaded+added))

	const last = loaded + added
	isAtEnd := func(p position) bool { return p.Incrementing == last }
	stored := readers["timestamp+incrementing"].awaitOffset(t, isAtEnd)
	equal(t, "the offset", stored.Offset, position{Incrementing: last, Timestamp: stampOf(last).UnixMilli()})
	equal(t, "the protocol", stored.Partition["protocol"], "1")
	wantJavasName(t, x, stored.Partition["table"])
	equal(t, "a query's partition", readers["a query"].awaitOffset(t, isAtEnd).Partition, map[string]string{"query": "query"})
}
