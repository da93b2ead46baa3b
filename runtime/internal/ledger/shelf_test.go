package ledger

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
)

// Names mostly rise, as in a load, so that look-ups fall on both sides of the last key and of the last commit.
func TestAShelfShowsWhatWasLastPutOnIt(t *testing.T) {
	c, _, err := openCache(t.TempDir(), func(seal) bool { return false })
	if err != nil {
		t.Fatal(err)
	}
	defer c.close(nil)
	for seed := range uint64(20) {
		random, prefix := rand.New(rand.NewPCG(seed, 0)), fmt.Appendf(nil, "%012d", seed)
		s, want := &shelf{cache: c, prefix: prefix}, map[string]string{}
		for step := range 600 {
			name := strconv.Itoa(max(0, step/3+2-random.IntN(6)))
			switch random.IntN(20) {
			case 0:
				err = s.commit()
			case 1:
				err = s.commit()
				s = &shelf{cache: c, prefix: prefix}
			case 2, 3:
				err = s.remove(kindEntry, []byte(name))
				delete(want, name)
			case 4, 5, 6, 7, 8, 9, 10:
				want[name] = strconv.Itoa(step)
				err = s.set(kindEntry, []byte(name), 0, []byte(want[name]))
			default:
				var got []byte
				if got, _, err = s.get(kindEntry, []byte(name)); string(got) != want[name] {
					t.Fatalf("seed %d, step %d: %s is %q, want %q", seed, step, name, got, want[name])
				}
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		if err := s.commit(); err != nil {
			t.Fatal(err)
		}
	}
}
