// Package decimal converts to and from the form in which Connect holds a decimal: the value times
// ten to the power of a scale, in shortest big-endian two's complement.
package decimal

import (
	"bytes"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"unsafe"
)

// ErrSyntax reports text that is not plain decimal notation, such as "NaN" or "1e3".
var ErrSyntax = errors.New("not a plain decimal number")

// smallDigits is how many decimal digits always fit an int64.
const smallDigits = 18

// AppendUnscaled appends the unscaled form of text, which is an optional minus, digits, and
// optionally a point and more digits. It fails if the scale would lose digits other than zeros.
// Given room in dst, it does not allocate for results of up to about 280 digits.
func AppendUnscaled(dst, text []byte, scale int) ([]byte, error) {
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	var n int64 // Overflows for long texts, which do not use it.
	point := -1
	for i, c := range text {
		switch {
		case c-'0' <= 9:
			n = n*10 + int64(c-'0')
		case c == '.' && point < 0:
			point = i
		default:
			return dst, ErrSyntax
		}
	}
	digits, zeros := len(text), scale
	if point >= 0 {
		digits--
		zeros -= digits - point
	}
	if digits == 0 {
		return dst, ErrSyntax
	}
	if zeros >= 0 && digits+zeros <= smallDigits {
		for range zeros {
			n *= 10
		}
		if negative {
			n = -n
		}
		return AppendInt(dst, n), nil
	}
	for ; zeros < 0 && len(text) > 0; text = text[:len(text)-1] {
		switch text[len(text)-1] {
		case '0':
			zeros++
		case '.':
		default:
			return dst, fmt.Errorf("has more digits than a scale of %d can hold", scale)
		}
	}
	return appendWide(dst, text, zeros, negative), nil
}

// appendWide appends the integer made of the digits of text and then zeros more.
func appendWide(dst, text []byte, zeros int, negative bool) []byte {
	var room [16]uint64
	words := room[:0] // Least significant first.
	chunk, factor := uint64(0), uint64(1)
	for i := range len(text) + max(zeros, 0) {
		var digit uint64
		if i < len(text) {
			if text[i] == '.' {
				continue
			}
			digit = uint64(text[i] - '0')
		}
		if chunk, factor = chunk*10+digit, factor*10; factor == 1e19 {
			words, chunk, factor = multiplyAdd(words, factor, chunk), 0, 1
		}
	}
	words = append(multiplyAdd(words, factor, chunk), 0) // The extra word holds the sign.
	if negative {
		var borrow uint64
		for i, w := range words {
			words[i], borrow = bits.Sub64(0, w, borrow)
		}
	}
	at := func(i int) byte { return byte(words[i/8] >> (i % 8 * 8)) }
	top := len(words)*8 - 1
	for top > 0 && at(top) == byte(int8(at(top-1))>>7) {
		top--
	}
	for ; top >= 0; top-- {
		dst = append(dst, at(top))
	}
	return dst
}

func multiplyAdd(words []uint64, factor, carry uint64) []uint64 {
	for i, w := range words {
		high, low := bits.Mul64(w, factor)
		words[i], carry = bits.Add64(low, carry, 0)
		carry += high
	}
	if carry != 0 {
		words = append(words, carry)
	}
	return words
}

// AppendInt appends n in shortest two's complement.
func AppendInt(dst []byte, n int64) []byte {
	for shift := bits.Len64(uint64(n^n>>63)) / 8 * 8; shift >= 0; shift -= 8 {
		dst = append(dst, byte(n>>shift))
	}
	return dst
}

// Int returns an unscaled value, if it has at most eight bytes.
func Int(unscaled []byte) (n int64, ok bool) {
	if len(unscaled) > 8 {
		return 0, false
	}
	if isNegative(unscaled) {
		n = -1
	}
	for _, b := range unscaled {
		n = n<<8 | int64(b)
	}
	return n, true
}

func isNegative(unscaled []byte) bool { return len(unscaled) > 0 && unscaled[0] >= 0x80 }

// AppendDigits appends an unscaled value in base ten, with its sign.
func AppendDigits(dst, unscaled []byte) []byte {
	if n, ok := Int(unscaled); ok {
		return strconv.AppendInt(dst, n, 10)
	}
	var room [16]uint64
	words := room[:0] // The magnitude, least significant first.
	var sign byte
	if isNegative(unscaled) {
		dst, sign = append(dst, '-'), 0xFF
	}
	for i := range unscaled {
		if i%8 == 0 {
			words = append(words, 0)
		}
		words[i/8] |= uint64(unscaled[len(unscaled)-1-i]^sign) << (i % 8 * 8)
	}
	words = multiplyAdd(words, 1, uint64(sign&1))

	start := len(dst)
	for len(words) > 0 {
		var rest uint64
		for i := len(words) - 1; i >= 0; i-- {
			words[i], rest = bits.Div64(rest, words[i], 1e19)
		}
		for range 19 {
			dst, rest = append(dst, '0'+byte(rest%10)), rest/10
		}
		for len(words) > 0 && words[len(words)-1] == 0 {
			words = words[:len(words)-1]
		}
	}
	dst = dst[:start+max(1, len(bytes.TrimRight(dst[start:], "0")))]
	slices.Reverse(dst[start:])
	return dst
}

// Float returns the nearest float of 32 or 64 bits, or an infinity if the value is out of range.
func Float(unscaled []byte, scale, size int) float64 {
	var room [192]byte
	text := strconv.AppendInt(append(AppendDigits(room[:0], unscaled), 'e'), -int64(scale), 10)
	f, _ := ParseFloat(text, size) // The text is valid.
	return f
}

// ParseFloat is strconv.ParseFloat without a copy of text, and with overflow giving an infinity.
func ParseFloat(text []byte, size int) (float64, error) {
	f, err := strconv.ParseFloat(unsafe.String(unsafe.SliceData(text), len(text)), size) //nolint:gosec // strconv keeps no reference.
	if errors.Is(err, strconv.ErrRange) {
		return f, nil
	}
	return f, err
}

// Truncate returns the low 64 bits of the whole part, as Java's BigDecimal.longValue does.
func Truncate(unscaled []byte, scale int) int64 {
	var room [192]byte
	digits, negative := bytes.CutPrefix(AppendDigits(room[:0], unscaled), []byte("-"))
	var n int64
	for i := range len(digits) - scale {
		if n *= 10; i < len(digits) {
			n += int64(digits[i] - '0')
		}
	}
	if negative {
		return -n
	}
	return n
}
