package lifecycle

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/test/testrig"
)

// faultyRelease is one of scripts/releases.txt that is known to have the faults below.
const faultyRelease = "dbdd4e71b0d3"

// knownFault is a short history, and the violation that it leads to in the faulty release.
type knownFault struct {
	name      string
	adjust    func(*setup)
	events    func(*drawer) []event
	violation string
}

func deltas(key columnType) func(*setup) {
	return func(s *setup) {
		s.deployment, s.format = exactlyOnce, delta
		s.table = s.table.with(keyColumn, column{keyColumn, key})
	}
}

func retype(to columnType) func(*drawer) []event {
	return func(d *drawer) []event {
		return []event{
			d.retype(keyColumn, to).as("change the key's type"),
			d.write("UPDATE " + tableName + " SET amount = 7, at = " + now + " WHERE n < 5"), d.delete(),
		}
	}
}

func knownFaults() []knownFault {
	only := func(name string) func(*drawer) []event {
		return func(d *drawer) []event { return []event{d.named(name)} }
	}
	// The release has another fault, which stops the table if PostgreSQL retypes a key in the middle of a sweep.
	retypeWhileStopped := func(d *drawer) []event {
		return slices.Concat([]event{stopWorker()}, retype(digits)(d), []event{startWorker()})
	}
	unswept := func(s *setup) { s.engine, s.sweeps, s.deletes = sqlite, false, false }
	concealAndSweep := func(how concealment) func(*drawer) []event {
		return func(d *drawer) []event { return []event{d.concealBy(how), d.beginSweeping()} }
	}
	return []knownFault{
		{"keys that records cannot tell apart", deltas(closeTimes), func(*drawer) []event { return nil }, "a wrong sum|a live row was retracted"},
		{"deltas and a key of another type", deltas(bigint), retypeWhileStopped, "a wrong sum"},
		{"a key with other bytes", func(s *setup) { s.engine = mysql }, retype(bigint), "is green(?s:.*)has another key now"},
		{"a key with other bytes in a seeded ledger", func(s *setup) { s.engine, s.sweeps, s.deletes = mysql, false, false },
			func(d *drawer) []event { return append([]event{d.beginSweeping(), judgement()}, retype(bigint)(d)...) }, "is green(?s:.*)has another key now"},
		{"row-level security", func(*setup) {}, func(d *drawer) []event { return []event{d.beginPolicy().as("row-level security")} }, "a live row was sent as deleted"},
		{"a reload under REPEATABLE READ", func(s *setup) { s.source, s.mode, s.isolation = fromQuery, "bulk", "REPEATABLE_READ" },
			func(d *drawer) []event { return []event{d.reload(), d.reload(), d.reload()} }, "a live row was sent as deleted"},
		{"a policy that is dropped and made again", func(*setup) {}, func(d *drawer) []event {
			// No sweep runs while the policy is away, so only a poll sees the rows that it will hide.
			return []event{
				d.beginPolicy().as("row-level security"), judgement(),
				sweepEvery("3600000"), d.endPolicy(), d.insert(), awaitRecords(d.rows + d.rows/2 + 2),
				d.beginPolicy(), sweepEvery("200"),
			}
		}, "a live row was sent as deleted"},
		{"a renamed masked column", func(s *setup) { s.concealment = masked }, only("rename the kept-out column"), "a kept-out value was sent"},
		{"a mask under a predicate", unswept, concealAndSweep(maskedByTopic), "is green(?s:.*)still shows its kept-out column"},
		{"a column that is excluded later", unswept, concealAndSweep(excludedByField), "is green(?s:.*)still shows its kept-out column"},
		{"a data topic made again", func(s *setup) { s.engine = mariadb },
			func(d *drawer) []event { return []event{d.named("delete the data topic"), d.insert()} }, "is green(?s:.*)is not in the topic"},
		{"ids that start again", func(s *setup) { s.mode, s.sweeps, s.deletes = "incrementing", false, false },
			only("truncate and restart ids"), "is green(?s:.*)is not in the topic"},
		{"a right that is missing for a while", func(s *setup) { s.sweeps, s.deletes = false, false }, func(d *drawer) []event {
			revoke := administer("REVOKE SELECT ON " + tableName + " FROM {user}")
			grant := administer("GRANT SELECT ON " + tableName + " TO {user}")
			return []event{standing(revoke, d.insert(), fault{end: grant})}
		}, "a fault that can pass has stopped the table"},
	}
}

// laterFaults were in features that the faulty release does not have, or show there only by chance.
func laterFaults() []knownFault {
	hashedDeltas := func(s *setup) { s.deployment, s.format, s.concealment = exactlyOnce, delta, hashList }
	keyless := func(s *setup) { s.mode, s.table = "auto", s.table.readBy(passes) }
	return []knownFault{
		{name: "deltas and a key that is retyped under a sweep", adjust: deltas(bigint), events: retype(digits)},
		{name: "a key gained under BACKWARD", adjust: keyless, events: func(d *drawer) []event {
			return []event{d.named("enforce compatibility"), d.named("gain a key"), judgement(), stopWorker(), startWorker(), d.insert(), d.delete()}
		}},
		{name: "deltas under a list, and a lost state", adjust: hashedDeltas, events: func(d *drawer) []event {
			return []event{stopWorker(), d.named("delete the state topic"), startWorker(), d.insert()}
		}},
	}
}

func (f knownFault) history() history {
	s := setup{
		engine: postgres, deployment: standalone, source: fromTable, table: newShape([]column{{keyColumn, integer}}, integer), rows: 30,
		mode: "timestamp", format: rowFormat, sweeps: true, deletes: true, keyed: true, concealment: unconcealed,
		avro: true, partitions: 1, isolation: "DEFAULT",
	}
	f.adjust(&s)
	d := newDrawer(rand.New(rand.NewPCG(1, 0)), s)
	h := history{setup: s, prepare: d.prepare()}
	h.events = slices.Concat([]event{judgement()}, f.events(d))
	return h
}

// An oracle that finds nothing proves nothing, unless it is known to find what is there.
func TestKnownFaultsAreFoundInTheReleaseAndAreGoneNow(t *testing.T) {
	binary := filepath.Join(testrig.Fetched(t, "release-"+faultyRelease), "tidemark")
	plays := map[string]func(*testing.T, lane){}
	for _, f := range slices.Concat(knownFaults(), laterFaults()) {
		plays[f.name+" now"] = func(t *testing.T, lane lane) { play(t, lane, f.history(), new(tally)) }
	}
	for _, f := range knownFaults() {
		plays[f.name+" in the release"] = func(t *testing.T, lane lane) {
			h := f.history()
			s := newSite(t, h.setup, lane)
			s.worker.Binary = binary
			s.greenPatience = 4 * time.Second
			err := s.run(h)
			if err == nil || !regexp.MustCompile(f.violation).MatchString(err.Error()) {
				t.Errorf("got %v\nwant %s\n%s", err, f.violation, strings.Join(s.diary, "\n"))
			}
		}
	}
	playInLanes(t, plays)
}

// sweepEvery changes the pause between sweeps, and returns once a task with the new one has polled.
func sweepEvery(millis string) event {
	return act("sweep every "+millis+" ms", func(s *site) {
		s.stopConnector()
		s.configure(s.settings.With("reconcile.interval.ms", millis))
		s.request("PUT", "/resume")
		testrig.Eventually(s.t, "the new task to catch up", func() bool {
			table := s.status().table
			return table != nil && table.Lag != nil
		})
	})
}

func awaitRecords(count int) event {
	return act(fmt.Sprint("await ", count, " records"), func(s *site) { s.reader.topic.Await(s.t, count) })
}
