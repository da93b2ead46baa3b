package decimal

import "math/big"

// Big returns an unscaled value.
func Big(unscaled []byte) *big.Int {
	n := new(big.Int).SetBytes(unscaled)
	if len(unscaled) > 0 && unscaled[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
	}
	return n
}

// AppendBig appends n in shortest two's complement.
func AppendBig(dst []byte, n *big.Int) []byte {
	if n.IsInt64() {
		return AppendInt(dst, n.Int64())
	}
	magnitude := n
	if n.Sign() < 0 {
		magnitude = new(big.Int).Not(n)
	}
	b := magnitude.FillBytes(make([]byte, magnitude.BitLen()/8+1))
	for i := range b {
		if n.Sign() < 0 {
			b[i] = ^b[i]
		}
	}
	return append(dst, b...)
}

// Rescale returns the same number at another scale, and whether that holds all its digits.
func Rescale(unscaled []byte, from, to int) (rescaled []byte, exact bool) {
	n, rest := Big(unscaled), new(big.Int)
	if to >= from {
		n.Mul(n, Power(to-from))
	} else {
		n.QuoRem(n, Power(from-to), rest)
	}
	return AppendBig(nil, n), rest.Sign() == 0
}

// Power returns ten to a power that is not negative.
func Power(digits int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(digits)), nil)
}
