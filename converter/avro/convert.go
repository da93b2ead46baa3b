package avro

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/record/decimal"
	"github.com/tidemark/tidemark/internal/registry/avroschema"
)

// maxRescale is beyond the scale of any database's decimals.
const maxRescale = 20_000

// unchanged reports whether values are written as t just as with their own schema. As in Avro's
// rules, a logical type that only one side has does not count.
func unchanged(s *connector.Schema, t *avroschema.Type) bool {
	kind, logical := kindOf(s.Type), logicalType(s)
	switch {
	case kind == avroschema.String && t.Kind == avroschema.Bytes:
		return t.Logical == ""
	case kind != t.Kind && (kind != avroschema.Int || t.Kind != avroschema.Long):
		return false
	case logical == avroschema.Decimal && t.Logical == logical:
		return s.Scale() == t.Scale && (t.Precision <= 0 || (precision(s) > 0 && precision(s) <= t.Precision))
	}
	return logical == t.Logical || logical == "" || t.Logical == ""
}

// conversionTo returns nil if values of s have no meaning as t.
func conversionTo(s *connector.Schema, t *avroschema.Type) conversion {
	kind, logical := kindOf(s.Type), logicalType(s)
	switch {
	case logical == avroschema.Decimal:
		return toDecimal(s.Scale(), t)
	case logical != "":
		return toTemporal(logical, t)
	case kind == avroschema.Int || kind == avroschema.Long:
		return fromInteger(t)
	case kind == avroschema.Float && t.Kind == avroschema.Double:
		return func(dst []byte, v *connector.Vector, row int) ([]byte, error) {
			return appendDouble(dst, v.Float(row)), nil
		}
	case kind == avroschema.String && t.Kind == avroschema.Enum:
		return toEnum(t)
	case kind == avroschema.Bytes:
		return fromBytes(t)
	}
	return nil
}

func doesNotFit(t *avroschema.Type) error {
	return fmt.Errorf("has a value that the schema's %s cannot hold exactly; widen the type in the schema", t)
}

func fromInteger(t *avroschema.Type) conversion {
	switch t.Kind {
	case avroschema.Int:
		return scaled(1, 1, t)
	case avroschema.Float:
		return func(dst []byte, v *connector.Vector, row int) ([]byte, error) {
			return appendFloat(dst, float32(v.Int(row))), nil
		}
	case avroschema.Double:
		return func(dst []byte, v *connector.Vector, row int) ([]byte, error) {
			return appendDouble(dst, float64(v.Int(row))), nil
		}
	default:
		return nil
	}
}

// toTemporal converts between the units of times, or those of timestamps.
func toTemporal(logical string, t *avroschema.Type) conversion {
	type unit struct {
		ofDay bool
		nanos int64
	}
	units := map[string]unit{
		"time-millis": {true, 1e6}, "time-micros": {true, 1e3},
		"timestamp-millis": {false, 1e6}, "timestamp-micros": {false, 1e3}, "timestamp-nanos": {false, 1},
		"local-timestamp-millis": {false, 1e6}, "local-timestamp-micros": {false, 1e3}, "local-timestamp-nanos": {false, 1},
	}
	from, to := units[logical], units[t.Logical]
	if from.nanos == 0 || to.nanos == 0 || from.ofDay != to.ofDay || (t.Kind != avroschema.Int && t.Kind != avroschema.Long) {
		return nil
	}
	return scaled(max(1, from.nanos/to.nanos), max(1, to.nanos/from.nanos), t)
}

func scaled(factor, divisor int64, t *avroschema.Type) conversion {
	least, most := math.MinInt64/factor, math.MaxInt64/factor
	if t.Kind == avroschema.Int {
		least, most = math.MinInt32/factor, math.MaxInt32/factor
	}
	return func(dst []byte, v *connector.Vector, row int) ([]byte, error) {
		n := v.Int(row) / divisor
		if n*divisor != v.Int(row) || n < least || n > most {
			return nil, doesNotFit(t)
		}
		return binary.AppendVarint(dst, n*factor), nil
	}
}

func toEnum(t *avroschema.Type) conversion {
	positions := make(map[string]int64, len(t.Symbols))
	for i, symbol := range t.Symbols {
		positions[symbol] = int64(i)
	}
	return func(dst []byte, v *connector.Vector, row int) ([]byte, error) {
		at, ok := positions[string(v.Bytes(row))]
		if !ok {
			return nil, fmt.Errorf("has a value that is none of the symbols %q of the schema's %s; add the symbol to the schema", t.Symbols, t)
		}
		return binary.AppendVarint(dst, at), nil
	}
}

func fromBytes(t *avroschema.Type) conversion {
	switch t.Kind {
	case avroschema.String:
		return func(dst []byte, v *connector.Vector, row int) ([]byte, error) {
			if !utf8.Valid(v.Bytes(row)) {
				return nil, errors.New("is not UTF-8, so the schema's string cannot hold it; make it bytes in the schema")
			}
			return appendBytes(dst, v.Bytes(row)), nil
		}
	case avroschema.Fixed:
		return func(dst []byte, v *connector.Vector, row int) ([]byte, error) {
			if len(v.Bytes(row)) != t.Size {
				return nil, fmt.Errorf("has %d bytes, but the schema has %s; make it bytes in the schema", len(v.Bytes(row)), t)
			}
			return append(dst, v.Bytes(row)...), nil
		}
	default:
		return nil
	}
}

func toDecimal(scale int, t *avroschema.Type) conversion {
	shift := t.Scale - scale
	if t.Logical != avroschema.Decimal || (t.Kind != avroschema.Bytes && t.Kind != avroschema.Fixed) || max(shift, -shift) > maxRescale {
		return nil
	}
	var digits, unscaled []byte
	return func(dst []byte, v *connector.Vector, row int) (_ []byte, err error) {
		digits = decimal.AppendDigits(digits[:0], v.Bytes(row))
		significant := len(bytes.TrimLeft(digits, "-0"))
		if t.Precision > 0 && significant > 0 && significant+shift > t.Precision {
			return nil, doesNotFit(t)
		}
		if unscaled, err = decimal.AppendUnscaled(unscaled[:0], digits, shift); err != nil {
			return nil, doesNotFit(t)
		}
		if t.Kind == avroschema.Bytes {
			return appendBytes(dst, unscaled), nil
		}
		if len(unscaled) > t.Size {
			return nil, doesNotFit(t)
		}
		for range t.Size - len(unscaled) {
			dst = append(dst, byte(int8(unscaled[0])>>7))
		}
		return append(dst, unscaled...), nil
	}
}
