package follow

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestARoundGivesEachKeyOnceAndInOrder(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		var p pending
		deleted := map[string]bool{}
		for range 1 + r.IntN(12) {
			keys := make([]Key, 1+r.IntN(40))
			for i := range keys {
				keys[i] = Key{Text: fmt.Sprintf("%0*d", 1+150*r.IntN(2), r.IntN(60)), Deleted: r.IntN(5) == 0}
				deleted[keys[i].Text] = deleted[keys[i].Text] || keys[i].Deleted
			}
			p.add(keys)
		}
		p.beginRound(mark{})
		later := Key{Text: "7"}
		p.add([]Key{later})

		var got, want []Key
		for p.inRound() {
			p.first(1 + r.IntN(20)) // A statement that fails takes none away.
			keys := p.first(1 + r.IntN(20))
			got = append(got, keys...)
			p.remove(len(keys))
		}
		for _, text := range slices.Sorted(maps.Keys(deleted)) {
			want = append(want, Key{text, deleted[text]})
		}
		if !slices.Equal(got, want) || p.count != 1 || p.weight != later.weight() {
			t.Fatalf("seed %d: got %v, leaving %d keys of %d bytes; want %v", seed, got, p.count, p.weight, want)
		}
	}
}
