package javatext

import (
	"bytes"
	"math"
	"math/big"
	"strconv"
)

// AppendFloat appends f as Double.toString prints it, or Float.toString if bits is 32.
//
// The digits are those of Java 17. They are usually the fewest that identify f, as in later
// releases, but large values, powers of two and subnormal values may have more. The same float may
// be spelled otherwise than there between 1e24 and 1e26, and among the hundred smallest.
func AppendFloat(dst []byte, f float64, bits int) []byte {
	if bits == 32 {
		f = float64(float32(f))
	}
	if math.IsNaN(f) {
		return append(dst, "NaN"...)
	}
	if math.Signbit(f) {
		dst, f = append(dst, '-'), -f
	}
	switch {
	case f == 0:
		return append(dst, "0.0"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	}
	var room [32]byte
	digits, exponent := floatDigits(room[:0], f, bits)
	digits = bytes.TrimRight(digits, "0")
	switch {
	case exponent < -3 || exponent >= 7:
		dst = appendFraction(append(dst, digits[0]), digits[1:])
		return strconv.AppendInt(append(dst, 'E'), int64(exponent), 10)
	case exponent < 0:
		return append(append(dst, "0.00"[:1-exponent]...), digits...)
	}
	whole := min(exponent+1, len(digits))
	dst = append(append(dst, digits[:whole]...), "000000"[:exponent+1-whole]...)
	return appendFraction(dst, digits[whole:])
}

func appendFraction(dst, digits []byte) []byte {
	if len(digits) == 0 {
		return append(dst, ".0"...)
	}
	return append(append(dst, '.'), digits...)
}

// floatDigits returns the digits of a positive f, and the power of ten of the first.
func floatDigits(room []byte, f float64, bits int) (digits []byte, exponent int) {
	precision, leastPower := 53, -1074
	if bits == 32 {
		precision, leastPower = 24, -149
	}
	fraction, power := math.Frexp(f)
	gap := power - precision // Neighbouring floats are 2^gap apart.
	switch {
	case f < 1<<63 && f == math.Trunc(f):
		return wholeDigits(room, uint64(f), gap)
	case f >= 1<<63 || gap < leastPower || (fraction == 0.5 && f < 0x1p-10):
		margin := max(gap, leastPower) - 1
		if fraction == 0.5 {
			margin-- // The float below a power of two is nearer, and Java narrows both sides.
		}
		return digitsWithin(room, f, margin)
	}
	text := strconv.AppendFloat(room, f, 'e', -1, bits)
	e := bytes.LastIndexByte(text, 'e')
	exponent, _ = strconv.Atoi(string(text[e+1:])) // Valid, as strconv wrote it.
	if e == 1 {
		return text[:1], exponent
	}
	text[1] = text[0]
	return text[1:e], exponent
}

// wholeDigits rounds n to the largest power of ten within a quarter of the gap between floats.
func wholeDigits(room []byte, n uint64, gap int) (digits []byte, exponent int) {
	unit := uint64(1)
	for gap > 2 && unit*10 <= 1<<(gap-2) {
		unit *= 10
	}
	digits = strconv.AppendUint(room, (n+unit/2)/unit*unit, 10)
	return digits, len(digits) - 1
}

// digitsWithin rounds f to the fewest digits, but at least two, that leave it less than 2^margin away.
func digitsWithin(room []byte, f float64, margin int) (digits []byte, exponent int) {
	exact := new(big.Rat).SetFloat64(f)
	limit, _ := new(big.Float).SetMantExp(big.NewFloat(1), margin).Rat(nil)
	for decimals := 1; ; decimals++ {
		text := strconv.FormatFloat(f, 'e', decimals, 64)
		distance, _ := new(big.Rat).SetString(text)
		if distance.Sub(distance, exact).Abs(distance).Cmp(limit) < 0 {
			exponent, _ = strconv.Atoi(text[decimals+3:]) // Valid, as strconv wrote it.
			return append(append(room, text[0]), text[2:decimals+2]...), exponent
		}
	}
}
