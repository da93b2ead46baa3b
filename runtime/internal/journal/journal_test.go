package journal_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/runtime/internal/journal"
)

const key = `["c",{"table":"t#1"}]`

// disk is both stores.
type disk struct {
	Offset json.RawMessage
	State  map[string][]byte
}

func (d *disk) open() (*journal.Journal, connector.Checkpoint, error) {
	return journal.Open(key, d.Offset, journal.Index(d.State))
}

// write stores at most so many of a commit's entries, in order, and reports whether that was all.
func (d *disk) write(c journal.Commit, entries int) bool {
	all := slices.Concat(c.State, c.Offsets, c.Obsolete)
	for _, e := range all[:min(entries, len(all))] {
		switch {
		case e.Key == key:
			d.Offset = e.Value
		case e.Value == nil:
			delete(d.State, e.Key)
		default:
			d.State[e.Key] = e.Value
		}
	}
	return entries >= len(all)
}

func TestACrashBetweenAnyTwoWritesLeavesAnOffsetWithItsOwnState(t *testing.T) {
	for seed := range uint64(40) {
		random, d := rand.New(rand.NewPCG(seed, 0)), disk{State: map[string][]byte{}}
		want := map[int][]byte{}
		j, _, _ := d.open()
		var state []byte
		for n, fresh := 1, true; n < 40; n++ {
			size := 1 + random.IntN(20)
			if random.IntN(30) == 0 {
				size = 600 << 10 // More than one record holds.
			}
			checkpoint := connector.Checkpoint{Offset: fmt.Appendf(nil, `{"n":%d}`, n), State: bytes.Repeat([]byte{byte(n)}, size), Replace: fresh || random.IntN(5) == 0}
			if checkpoint.Replace {
				state = nil
			}
			state = slices.Concat(state, checkpoint.State)
			want[n] = state
			var commit journal.Commit
			j.Add(&commit, checkpoint)
			if fresh = !d.write(commit, random.IntN(12)); !fresh && checkpoint.Replace && len(d.State) != len(commit.State) {
				t.Fatalf("seed %d: %d records are left after a snapshot of %d", seed, len(d.State), len(commit.State))
			}
			reopened, got, err := d.open()
			var offset struct{ N int }
			if err != nil || d.Offset != nil && json.Unmarshal(got.Offset, &offset) != nil || !bytes.Equal(got.State, want[offset.N]) {
				t.Fatalf("seed %d: offset %s has %d bytes of state, want %d: %v", seed, got.Offset, len(got.State), len(want[offset.N]), err)
			}
			if fresh {
				j = reopened
			}
		}
	}
}

func fixture(t *testing.T) (d disk) {
	data, err := os.ReadFile("testdata/v1.json")
	if err == nil {
		err = json.Unmarshal(data, &d)
	}
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestFormatVersion1Opens(t *testing.T) {
	d := fixture(t)
	if _, got, err := d.open(); err != nil || string(got.State) != "snapshot, change" {
		t.Errorf("got state %q, %v", got.State, err)
	}
}

func TestAForeignOffsetOrABrokenChainHasNoState(t *testing.T) {
	foreign, broken := fixture(t), fixture(t)
	foreign.Offset = []byte(`{"incrementing":7}`)
	delete(broken.State, slices.Sorted(maps.Keys(broken.State))[0])
	for _, d := range []disk{foreign, broken} {
		if _, got, err := d.open(); err != nil || got.State != nil || !bytes.Equal(got.Offset, d.Offset) {
			t.Errorf("got %+v, %v; want the offset alone", got, err)
		}
	}
}

func TestUnreadableStateIsAnError(t *testing.T) {
	for want, spoil := range map[string]func([]byte) []byte{
		"is damaged":    func(b []byte) []byte { b[10]++; return b },
		"damaged":       func(b []byte) []byte { return b[:3] },
		"later release": func(b []byte) []byte { b[0] = 2; return b },
	} {
		d := fixture(t)
		first := slices.Sorted(maps.Keys(d.State))[0]
		d.State[first] = spoil(d.State[first])
		if _, _, err := d.open(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
