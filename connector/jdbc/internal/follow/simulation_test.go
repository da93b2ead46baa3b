package follow

import (
	"flag"
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

var (
	histories = flag.Int("histories", 500, "how many histories to simulate")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first history")
)

// settleTime is far longer than any wait or backlog of a history.
const settleTime = 5 * time.Minute

// trouble is what may go wrong in a history.
type trouble int

const (
	none trouble = iota
	// interruptions are crashes and failed calls, none of which may cost a sweep.
	interruptions
	// losses adds all that leaves changes unnamed.
	losses
)

// scenario is what stays fixed through one history.
type scenario struct {
	trouble trouble
	slotted bool
	limits  Limits
	// largest is the most changes in a transaction.
	tableCount, largest, keysAtOnce, callsPerFailure int
	// These are the longest times between two writes, faults, acknowledgements, events of the log, and steps of a table.
	writeTime, faultTime, ackTime, readTime, stepTime time.Duration
	// slowest is the longest that a transaction takes to be logged, and then to become visible.
	slowest, checkpointEvery time.Duration
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomScenario(r *rand.Rand) scenario {
	const ms = time.Millisecond
	s := scenario{
		trouble: pick(r, none, interruptions, losses, losses, losses), slotted: r.IntN(3) > 0, limits: DefaultLimits(),
		tableCount: pick(r, 1, 2, 3), largest: pick(r, 6, 40), keysAtOnce: pick(r, 2, 5, 900), callsPerFailure: pick(r, 40, 400, 4000),
		writeTime: pick(r, 150*ms, 600*ms), faultTime: pick(r, 700*ms, 3000*ms), ackTime: pick(r, 100*ms, 800*ms),
		readTime: pick(r, ms/10, 5*ms), stepTime: pick(r, 5*ms, 80*ms), slowest: pick(r, 200*ms, 2000*ms), checkpointEvery: pick(r, 1000*ms, 3000*ms),
	}
	l := &s.limits
	l.Pending, l.Batch = pick(r, 6, 30, 1000)*keyWeight(), pick(r, 3, 10, 100)*keyWeight()
	if s.trouble == losses {
		l.Stall, l.Lapse, l.Astray = 2*time.Second, 6*time.Second, 2*time.Second
	}
	return s
}

// simulate runs spells of writes and faults, and lets the tables settle after each.
func (w *world) simulate() {
	defer func() { w.reader.Close() }()
	const spells, longestSpell = 2, 10 * time.Second
	for range spells {
		w.writing, w.troubled = true, w.trouble != none
		w.run(w.upTo(longestSpell), nil)
		w.calmDown()
		if w.oneIn(4) {
			w.freezeOne()
		}
		w.settle()
		for _, t := range w.tables {
			t.frozen = false
		}
	}
	// Only another database writes, and the position must follow all the same.
	w.begin(&transaction{})
	w.settle()
}

// simulateAll runs the histories. If there are enough, each of some paths must be taken in one of them.
func simulateAll(t *testing.T, adoption bool, paths ...string) {
	happened := map[string]bool{}
	for i := range uint64(*histories) {
		seed := *firstSeed + i
		w := newWorld(seed, adoption)
		if *histories == 1 {
			w.logf = t.Logf
		}
		w.simulate()
		if w.failure != nil {
			t.Fatalf("seed %d: %v\n%+v\nsee its events with -seed=%[1]d -histories=1", seed, w.failure, w.scenario)
		}
		maps.Copy(happened, w.happened)
	}
	const enough = 500
	for _, path := range paths {
		if *histories >= enough && !happened[path] {
			t.Errorf("no history came across this: %s", path)
		}
	}
}

func TestCopiesComeToEqualTheirTables(t *testing.T) {
	const adoption = false
	simulateAll(t, adoption,
		"a logged transaction was awaited", "a transaction was handed over in parts", "the pending keys reached their limit",
		dialect.ErrLogLost.Error(), "the log has been discarded", "the slot has been dropped", "it is another log",
		"the table was truncated", "a statement named the table", "the table was altered, rewritten or replaced",
		"it stopped following the log", "a table's hold on the log lapsed", "a sweep was doubted", stalled)
}
