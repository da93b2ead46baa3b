package decimal

import (
	"bytes"
	"math/big"
	"math/rand/v2"
	"testing"
)

func TestBigValuesRoundTripInShortestForm(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		n := new(big.Int).Lsh(big.NewInt(random.Int64N(5)-2), uint(random.IntN(140)))
		n.Add(n, big.NewInt(random.Int64N(3)-1))
		want, err := AppendUnscaled(nil, []byte(n.String()), 0)
		if got := AppendBig(nil, n); err != nil || !bytes.Equal(got, want) || Big(got).Cmp(n) != 0 {
			t.Fatalf("%s is %x, want %x (%v)", n, got, want, err)
		}
	}
}
