package follow

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// idleTime is about how soon a part of the world that has nothing to do looks again.
const idleTime = 100 * time.Millisecond

// world is a server, a process that follows its log, and the topics, on one goroutine and a clock of their own.
type world struct {
	scenario
	rand       *rand.Rand
	began, now time.Time
	server     server
	tables     []*table
	// writing and troubled are set while there are writes, and faults.
	writing, troubled          bool
	writeDue, faultDue, ackDue time.Time

	reader     *Reader
	connection *connection
	// started is when the process did. crashing is set if it is to end after the reader's step.
	started  time.Time
	crashing bool

	// failure is the first breach of a property.
	failure error
	// happened names the rare paths that were taken.
	happened map[string]bool
	// logf is nil unless events are to be shown.
	logf func(format string, args ...any)
}

// newWorld returns one in which, if adoption is set, some tables adopt their rows.
func newWorld(seed uint64, adoption bool) *world {
	r := rand.New(rand.NewPCG(seed, 0))
	began := time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
	w := &world{scenario: randomScenario(r), rand: r, began: began, now: began, happened: map[string]bool{}}
	w.writeDue, w.faultDue, w.ackDue = began, began, began
	w.server.journal = &journal{source: "server 0", slotted: w.slotted}
	for i := range w.tableCount {
		w.addTable(fmt.Sprint("t", i), w.oneIn(3) && adoption)
	}
	w.start()
	return w
}

func (w *world) addTable(name string, adopts bool) {
	r := &relation{name: dialect.Table{Name: name}, signature: 1}
	t := &table{world: w, relation: r, adopts: adopts, unfit: len(w.tables) > 0 && w.oneIn(3)}
	for key := range r.rows {
		value := w.rand.IntN(values + 1)
		r.overwrite(key, value)
		if t.adopts {
			t.topic.copy[key], t.topic.trimmed[key] = value, value != absent
		}
	}
	w.server.relations, w.tables = append(w.server.relations, r), append(w.tables, t)
}

func (w *world) oneIn(n int) bool { return w.rand.IntN(n) == 0 }

// upTo returns a positive duration.
func (w *world) upTo(most time.Duration) time.Duration {
	return 1 + time.Duration(w.rand.Int64N(int64(most)))
}

func (w *world) failf(format string, args ...any) {
	if w.failure == nil {
		w.failure = fmt.Errorf(format, args...)
		w.tracef("FAILURE: %v", w.failure)
	}
}

func (w *world) note(path string) { w.happened[path] = true }

func (w *world) tracef(format string, args ...any) {
	if w.logf != nil {
		w.logf("%8.3f %s", w.now.Sub(w.began).Seconds(), fmt.Sprintf(format, args...))
	}
}

// start begins a process.
func (w *world) start() {
	hub := NewHub(w.limits, func() time.Time { return w.now })
	w.reader = &Reader{Hub: hub, Open: w.openLog, Log: slog.New(slog.DiscardHandler)}
	w.started = w.now
	for _, t := range w.tables {
		if !t.dropped {
			t.restart(hub)
		}
	}
}

func (w *world) crash() {
	w.tracef("the process crashes")
	w.crashing = false
	w.reader.Close()
	for _, t := range w.tables {
		t.topic.abandon(w.rand.IntN(len(t.topic.underway) + 1))
	}
	w.start()
}

// run steps the reader for a time, or until done, and reports whether it was done.
func (w *world) run(most time.Duration, done func() bool) bool {
	for end := w.now.Add(most); w.failure == nil && w.now.Before(end); {
		if done != nil && done() {
			return true
		}
		if w.crashing {
			w.crash()
		}
		pause := w.reader.Step(context.Background())
		w.checkPending()
		if failed := pause > 0 && w.reader.session == nil; failed {
			pause = idleTime // The reader's own pause has jitter, which no seed decides.
		}
		// A real pause may last longer than was asked.
		if pause > 0 {
			pause += w.upTo(idleTime / 2)
		}
		w.runOthers(w.now.Add(pause+w.upTo(w.readTime)), nil)
	}
	return false
}

// runOthers runs all but the reader up to a time, or until done.
func (w *world) runOthers(until time.Time, done func() bool) {
	for done == nil || !done() {
		due, act := w.next()
		if due.After(until) {
			w.advance(until)
			return
		}
		w.advance(due)
		act(w)
	}
}

func (w *world) advance(to time.Time) {
	if to.After(w.now) {
		w.now = to
	}
	w.server.advance(w.now)
}

// next returns what is due first.
func (w *world) next() (due time.Time, act func(*world)) {
	due, act = w.ackDue, (*world).acknowledge
	if w.writing && w.writeDue.Before(due) {
		due, act = w.writeDue, (*world).write
	}
	if w.troubled && w.faultDue.Before(due) {
		due, act = w.faultDue, (*world).fault
	}
	if t := w.firstTable(); t != nil && t.due.Before(due) {
		due, act = t.due, func(w *world) { w.firstTable().step() }
	}
	return due, act
}

func (w *world) firstTable() (first *table) {
	for _, t := range w.tables {
		if t.isRunning() && (first == nil || t.due.Before(first.due)) {
			first = t
		}
	}
	return first
}

func (t *table) isRunning() bool { return !t.dropped && !t.frozen }

// acknowledge stores some or all of what each table has sent.
func (w *world) acknowledge() {
	w.ackDue = w.now.Add(w.upTo(w.ackTime))
	for _, t := range w.tables {
		if w.now.Before(t.topic.downUntil) {
			continue
		}
		count := len(t.topic.underway)
		if w.oneIn(2) {
			count = w.rand.IntN(count + 1)
		}
		for range count {
			was := t.topic.stored.Position
			if isCheckpoint := t.topic.acknowledge(w.now); !isCheckpoint {
				continue
			}
			if at := t.topic.stored.Position; at != was {
				w.tracef("%s has stored position %q of log %d (adoption: %q)", t.relation.name.Name, at, at.Epoch, t.topic.stored.Adoption.Stage)
			}
			w.checkStored(t)
		}
	}
}
