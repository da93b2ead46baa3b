package cluster

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/tidemark/tidemark/runtime/internal/store"
)

func unitsOf(tasks ...int) (units []store.Unit) {
	for c, count := range tasks {
		for task := store.Itself; task < count; task++ {
			units = append(units, store.Unit{Connector: fmt.Sprint("c", c), Task: task})
		}
	}
	return units
}

// loads returns how many tasks each member has.
func loads(a Assignment, members []Member) map[Member]int {
	counts := map[Member]int{}
	for _, m := range members {
		counts[m] = 0
	}
	for u, m := range a.Owners {
		if _, live := counts[m]; live && u.Task != store.Itself {
			counts[m]++
		}
	}
	return counts
}

func TestEveryChangeOfMembersEndsEvenWithTheFewestMoves(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := Situation{Units: unitsOf(random.IntN(9), random.IntN(9), random.IntN(20)), Settled: true}
		var a Assignment
		for step := range 12 {
			s.Members = slices.DeleteFunc(slices.Clone(s.Members), func(Member) bool { return random.IntN(5) == 0 })
			for n := random.IntN(3); n > 0 || len(s.Members) == 0; n-- {
				s.Members = append(s.Members, Member(fmt.Sprintf("http://w%d-%d#x", step, n)))
			}
			next := a.Next(s)
			after := slices.Sorted(maps.Values(loads(next, s.Members)))
			if len(next.Owners) != len(s.Units) || after[len(after)-1]-after[0] > 1 {
				t.Fatalf("seed %d: %d of %d units are placed, with loads %v", seed, len(next.Owners), len(s.Units), after)
			}
			// Pairing the old loads with the new in order gives the least that has to move.
			least, moved := 0, 0
			for i, before := range slices.Sorted(maps.Values(loads(a, s.Members))) {
				least += max(0, before-after[i])
			}
			for u, m := range a.Owners {
				if u.Task != store.Itself && slices.Contains(s.Members, m) && next.Owners[u] != m {
					moved++
				}
			}
			if moved != least {
				t.Fatalf("seed %d, step %d: %d running tasks moved, and %d had to", seed, step, moved, least)
			}
			if a = next; a.Next(s).Epoch != a.Epoch {
				t.Fatalf("seed %d: the assignment changes though nothing else has", seed)
			}
		}
	}
}

func TestUnitsWaitForADepartedMember(t *testing.T) {
	const a, b, c, bAgain, stranger Member = "http://a#1", "http://b#1", "http://c#1", "http://b#2", "http://0#1"
	s := Situation{Members: []Member{a, b, c}, Units: unitsOf(6), Now: time.Unix(0, 0), Delay: time.Minute, Settled: true}
	full := Assignment{}.Next(s)
	s.Members = []Member{a, c}
	waiting := full.Next(s)

	for _, x := range []struct {
		name    string
		members []Member
		after   time.Duration
		want    map[Member]int
	}{
		{"before the delay ends", []Member{a, c}, 59 * time.Second, map[Member]int{a: 2, c: 2}},
		{"when it ends", []Member{a, c}, time.Minute, map[Member]int{a: 3, c: 3}},
		{"when the worker returns", []Member{a, bAgain, c}, 0, map[Member]int{a: 2, bAgain: 2, c: 2}},
		{"when another comes", []Member{stranger, a, c}, 0, map[Member]int{a: 2, stranger: 2, c: 2}},
		{"when the whole cluster was down", []Member{bAgain}, 0, map[Member]int{bAgain: 6}},
	} {
		later := s
		later.Members, later.Now = x.members, s.Now.Add(x.after)
		if got := loads(waiting.Next(later), x.members); !maps.Equal(got, x.want) {
			t.Errorf("%s: got %v, want %v", x.name, got, x.want)
		}
	}
}

func TestAWorkerThatReturnsBeforeItIsMissedDoesNotWaitForItself(t *testing.T) {
	const a, b, bAgain Member = "http://a#1", "http://b#1", "http://b#2"
	s := Situation{Units: unitsOf(6), Now: time.Unix(0, 0), Delay: time.Minute, Settled: true}
	var last Assignment
	for _, s.Members = range [][]Member{{a, b}, {a, b, bAgain}, {a, bAgain}} {
		last = last.Next(s)
	}
	if got, want := loads(last, s.Members), (map[Member]int{a: 3, bAgain: 3}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestNothingMovesWhileAConnectorIsBeingReconfigured(t *testing.T) {
	const a, b Member = "http://a#1", "http://b#1"
	before := Assignment{Members: []Member{a, b}, Owners: map[store.Unit]Member{{Connector: "x", Task: 0}: a, {Connector: "x", Task: 1}: a, {Connector: "y", Task: 0}: b}}
	s := Situation{Members: before.Members, Units: []store.Unit{{Connector: "x", Task: 0}, {Connector: "x", Task: 1}}}
	if got := loads(before.Next(s), s.Members); got[a] != 2 {
		t.Errorf("got %v before the units had settled", got)
	}
	if s.Settled = true; loads(before.Next(s), s.Members)[a] != 1 {
		t.Error("the members stay uneven after the units have settled")
	}
}

func TestFormatVersion1Opens(t *testing.T) {
	data, err := os.ReadFile("testdata/v1.json")
	if err != nil {
		t.Fatal(err)
	}
	a, err := decodeAssignment(data)
	if err != nil || a.Epoch != 7 || a.Owners[store.Unit{Connector: "orders", Task: 1}].ID() != "b:8083" || len(a.Owners) != 3 || len(a.Departed) != 1 {
		t.Fatalf("got %+v, %v", a, err)
	}
	if again, err := a.encode(); err != nil || !bytes.Equal(again, bytes.TrimSpace(data)) {
		t.Errorf("it is written back as %s, %v", again, err)
	}
}
