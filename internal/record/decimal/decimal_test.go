package decimal

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestTextBecomesShortestTwosComplement(t *testing.T) {
	for _, c := range []struct {
		text  string
		scale int
		want  string
	}{
		{"0", 0, "00"}, {"-0.00", 2, "00"}, {"127", 0, "7f"}, {"128", 0, "0080"}, {"-128", 0, "80"}, {"-129", 0, "ff7f"},
		{"12.34", 2, "04d2"}, {"-3", 2, "fed4"}, {"1.500", 1, "0f"}, {".5", 1, "05"}, {"5.", 0, "05"},
		{"1200", -2, "0c"}, {"1200.00", -2, "0c"}, {"0", -5, "00"}, {"0", 127, "00"},
		{"9223372036854775808", 0, "008000000000000000"}, {"-9223372036854775808", 0, "8000000000000000"},
		{"-18446744073709551616", 0, "ff0000000000000000"},
	} {
		got, err := AppendUnscaled([]byte{0xEE}, []byte(c.text), c.scale)
		if err != nil || hex.EncodeToString(got) != "ee"+c.want {
			t.Errorf("%s at scale %d: got %x, %v; want ee%s", c.text, c.scale, got, err, c.want)
		}
	}
}

func TestOtherTextIsRefused(t *testing.T) {
	for _, text := range []string{"", "-", ".", "NaN", "-Infinity", "1e3", "1.2.3", "+1", " 1", "1,000", "--1"} {
		if _, err := AppendUnscaled(nil, []byte(text), 2); !errors.Is(err, ErrSyntax) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func pow10(n int) *big.Rat {
	r, _ := new(big.Rat).SetString(fmt.Sprint("1e", n))
	return r
}

func TestConversionsAgreeWithExactArithmetic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	digits := func() string {
		text := make([]byte, 1+random.IntN([]int{3, 12, 25, 400}[random.IntN(4)]))
		for i := range text {
			text[i] = '0' + byte(random.IntN(10))
		}
		return string(text) + strings.Repeat("0", random.IntN(4))
	}
	for range 5000 {
		text := []string{"", "-"}[random.IntN(2)] + digits() + []string{"", ".00", "." + digits()}[random.IntN(3)]
		scale := []int{-2, 0, 2, 6, 18, 30, 127}[random.IntN(7)]
		value, _ := new(big.Rat).SetString(text)
		want := new(big.Rat).Mul(value, pow10(scale))
		got, err := AppendUnscaled(nil, []byte(text), scale)
		if (err == nil) != want.IsInt() {
			t.Fatalf("%s at scale %d: error %v", text, scale, err)
		}
		if err != nil {
			continue
		}
		magnitude := want.Num()
		if magnitude.Sign() < 0 {
			magnitude = new(big.Int).Not(magnitude)
		}
		size := magnitude.BitLen()/8 + 1
		complement := new(big.Int).Mod(want.Num(), new(big.Int).Lsh(big.NewInt(1), uint(8*size)))
		if !bytes.Equal(got, complement.FillBytes(make([]byte, size))) || string(AppendDigits(nil, got)) != want.Num().String() {
			t.Fatalf("%s at scale %d: got %x, which reads as %s", text, scale, got, AppendDigits(nil, got))
		}
		f64, _ := value.Float64()
		f32, _ := value.Float32()
		if Float(got, scale, 64) != f64 || Float(got, scale, 32) != float64(f32) {
			t.Fatalf("%s as floats: %v and %v", text, Float(got, scale, 64), Float(got, scale, 32))
		}
		whole := new(big.Int).Quo(value.Num(), value.Denom())
		if uint64(Truncate(got, scale)) != whole.And(whole, new(big.Int).SetUint64(math.MaxUint64)).Uint64() {
			t.Fatalf("%s truncated: %d", text, Truncate(got, scale))
		}
	}
}

func TestConversionsDoNotAllocate(t *testing.T) {
	room, text := make([]byte, 0, 128), []byte("-12345678901234.5678")
	for _, scale := range []int{4, 30, 127} {
		if n := testing.AllocsPerRun(10, func() {
			unscaled, _ := AppendUnscaled(room, text, scale)
			Float(unscaled, scale, 64)
			Truncate(unscaled, scale)
		}); n != 0 {
			t.Errorf("scale %d: %v allocations", scale, n)
		}
	}
}

func BenchmarkAppendUnscaled(b *testing.B) {
	room, text := make([]byte, 0, 16), []byte("123456.78")
	for b.Loop() {
		if _, err := AppendUnscaled(room, text, 2); err != nil {
			b.Fatal(err)
		}
	}
}
