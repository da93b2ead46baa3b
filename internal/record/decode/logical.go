package decode

import (
	"bytes"
	"math"
	"strconv"
	"time"

	"github.com/tidemark/tidemark/internal/record/decimal"
	"github.com/tidemark/tidemark/internal/registry/avroschema"
)

const (
	// maxDecimalBytes holds PostgreSQL's widest numeric. Printing takes quadratic time.
	maxDecimalBytes = 64 << 10
	// maxPlainScale is the largest scale printed without an exponent.
	maxPlainScale = 1000
	secondsPerDay = 86_400
)

// appendInteger writes dates and times as ISO 8601, or as numbers where that has no text for them.
func appendInteger(dst []byte, t *avroschema.Type, n int64) []byte {
	const day = "2006-01-02T"
	var at time.Time
	var layout string
	switch t.Logical {
	case "date":
		if n == int64(int32(n)) {
			at, layout = time.Unix(n*secondsPerDay, 0), time.DateOnly
		}
	case "time-millis":
		if n >= 0 && n < secondsPerDay*1e3 {
			at, layout = time.UnixMilli(n), "15:04:05.000"
		}
	case "time-micros":
		if n >= 0 && n < secondsPerDay*1e6 {
			at, layout = time.UnixMicro(n), "15:04:05.000000"
		}
	case "timestamp-millis":
		at, layout = time.UnixMilli(n), day+"15:04:05.000Z"
	case "timestamp-micros":
		at, layout = time.UnixMicro(n), day+"15:04:05.000000Z"
	case "timestamp-nanos":
		at, layout = time.Unix(0, n), day+"15:04:05.000000000Z"
	case "local-timestamp-millis":
		at, layout = time.UnixMilli(n), day+"15:04:05.000"
	case "local-timestamp-micros":
		at, layout = time.UnixMicro(n), day+"15:04:05.000000"
	case "local-timestamp-nanos":
		at, layout = time.Unix(0, n), day+"15:04:05.000000000"
	}
	if at = at.UTC(); layout == "" || at.Year() < 0 || at.Year() > 9999 {
		return strconv.AppendInt(dst, n, 10)
	}
	return append(at.AppendFormat(append(dst, '"'), layout), '"')
}

func appendFloat(dst []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(dst, `"-Infinity"`...)
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, bits)
}

func appendBinary(dst []byte, t *avroschema.Type, data []byte) []byte {
	if t.Logical != avroschema.Decimal || len(data) > maxDecimalBytes {
		return appendBase64(dst, data)
	}
	digits, negative := bytes.CutPrefix(decimal.AppendDigits(nil, data), []byte("-"))
	if negative {
		dst = append(dst, '-')
	}
	if t.Scale < 0 || t.Scale > maxPlainScale {
		return strconv.AppendInt(append(append(dst, digits...), 'e'), -int64(t.Scale), 10)
	}
	digits = append(bytes.Repeat([]byte("0"), max(0, t.Scale+1-len(digits))), digits...)
	whole, fraction := digits[:len(digits)-t.Scale], digits[len(digits)-t.Scale:]
	if t.Precision == 0 {
		// The scale of an unbounded numeric is arbitrary, so its trailing zeros say nothing.
		fraction = bytes.TrimRight(fraction, "0")
	}
	if dst = append(dst, whole...); len(fraction) > 0 {
		dst = append(append(dst, '.'), fraction...)
	}
	return dst
}
