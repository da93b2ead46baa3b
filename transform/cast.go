package transform

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/java/javatext"
	"github.com/tidemark/tidemark/internal/record/decimal"
)

func castPlugin(s side) Plugin {
	return Plugin{
		Class: s.class("Cast"),
		Keys: config.Keys{
			{Name: "spec", Type: config.List, Required: true, Check: parses(parseCastSpec),
				Doc: "Pairs of `field:type`, or one type for the whole key or value. The types are `int8`, `int16`, `int32`, `int64`, `float32`, `float64`, `boolean` and `string`."},
			nullDefaultKey(),
		},
		New: func(v config.Values) (Transform, error) {
			spec, err := parseCastSpec(v.String("spec"))
			if spec.whole != 0 {
				return &planned{side: s, nulls: nullIsPlanned, plan: func(in *connector.Schema) (step, error) {
					out := &connector.Schema{Type: spec.whole, Optional: in.Optional}
					if !isLogical(in) {
						out.Name, out.Version, out.Parameters = in.Name, in.Version, in.Parameters
					}
					return convert(out, castCell(in, spec.whole)).ofSide(s), nil
				}}, nil
			}
			return onStruct(s, nullPasses, func(in *connector.Schema) (step, error) {
				columns := sharedColumns(in)
				for i, f := range in.Fields {
					if to, ok := spec.fields[f.Name]; ok {
						columns[i] = convert(&connector.Schema{Type: to, Optional: f.Schema.Optional}, castCell(f.Schema, to)).ofField(in, i)
					}
				}
				return assemble(s, *in, columns)
			}), err
		},
	}
}

type castSpec struct {
	whole  connector.Type
	fields map[string]connector.Type
}

func parseCastSpec(list string) (castSpec, error) {
	spec := castSpec{fields: map[string]connector.Type{}}
	entries := items(list)
	if len(entries) == 0 {
		return spec, errors.New("must list at least one field:type")
	}
	for _, entry := range entries {
		field, name, paired := strings.Cut(entry, ":")
		if !paired && len(entries) > 1 {
			return spec, fmt.Errorf("%q is not of the form field:type; a type for the whole key or value must stand alone", entry)
		}
		if !paired {
			name = field
		}
		to := connector.Boolean
		for to <= connector.String && !strings.EqualFold(to.String(), strings.TrimSpace(name)) {
			to++
		}
		switch {
		case to > connector.String:
			return spec, fmt.Errorf("cannot cast to %q; use int8, int16, int32, int64, float32, float64, boolean or string", name)
		case paired:
			spec.fields[strings.TrimSpace(field)] = to
		default:
			spec.whole = to
		}
	}
	return spec, nil
}

func isFloat(t connector.Type) bool { return t == connector.Float32 || t == connector.Float64 }

// width returns the bits of a numeric type.
func width(t connector.Type) int {
	switch t {
	case connector.Int8:
		return 8
	case connector.Int16:
		return 16
	case connector.Int32, connector.Float32:
		return 32
	default:
		return 64
	}
}

// wrapTo narrows n to an integer type by dropping high bits, or to a Boolean.
func wrapTo(t connector.Type, n int64) int64 {
	if t == connector.Boolean && n != 0 {
		return 1
	}
	spare := 64 - width(t)
	return n << spare >> spare
}

func roundTo(t connector.Type, f float64) float64 {
	if t == connector.Float32 {
		return float64(float32(f))
	}
	return f
}

// truncate converts as Java does: NaN is 0, and values saturate at 64 bits for an int64 or boolean,
// but at 32 bits for anything narrower.
func truncate(f float64, to connector.Type) int64 {
	limit := int64(math.MaxInt64)
	if width(to) < 64 {
		limit = math.MaxInt32
	}
	switch {
	case math.IsNaN(f):
		return 0
	case f >= float64(limit):
		return limit
	case f <= float64(-limit-1):
		return -limit - 1
	}
	return int64(f)
}

func castCell(from *connector.Schema, to connector.Type) cell {
	switch {
	case from.Type == connector.Array || from.Type == connector.Struct:
		return failing("%s cannot be cast", describe(from))
	case to == connector.String:
		return castToString(from)
	case from.Name == connector.DecimalName:
		return castDecimal(from.Scale(), to)
	case from.Type == connector.Bytes:
		return failing("bytes can be cast only to string")
	case from.Type == connector.String:
		return castString(to)
	case isFloat(from.Type):
		return func(out, in *connector.Vector, row int) error {
			if isFloat(to) {
				out.AppendFloat(roundTo(to, in.Float(row)))
			} else {
				out.AppendInt(wrapTo(to, truncate(in.Float(row), to)))
			}
			return nil
		}
	}
	// Microseconds are cut to milliseconds, so that types=complete does not change a cast's unit.
	micros := isMicros(from.Name)
	return func(out, in *connector.Vector, row int) error {
		n := in.Int(row)
		if micros {
			n = floorDiv(n, 1000)
		}
		switch to {
		case connector.Float32:
			out.AppendFloat(float64(float32(n)))
		case connector.Float64:
			out.AppendFloat(float64(n))
		default:
			out.AppendInt(wrapTo(to, n))
		}
		return nil
	}
}

func castDecimal(scale int, to connector.Type) cell {
	return func(out, in *connector.Vector, row int) error {
		if isFloat(to) {
			out.AppendFloat(decimal.Float(in.Bytes(row), scale, width(to)))
		} else {
			out.AppendInt(wrapTo(to, decimal.Truncate(in.Bytes(row), scale)))
		}
		return nil
	}
}

func castString(to connector.Type) cell {
	invalid := fmt.Errorf("the text is not a valid %s", to)
	return func(out, in *connector.Vector, row int) error {
		switch text := in.Bytes(row); {
		case to == connector.Boolean:
			out.AppendBool(bytes.EqualFold(text, []byte("true")))
		case isFloat(to):
			f, ok := parseFloat(text, width(to))
			if !ok {
				return invalid
			}
			out.AppendFloat(f)
		default:
			n, err := strconv.ParseInt(string(text), 10, width(to))
			if err != nil {
				return invalid
			}
			out.AppendInt(n)
		}
		return nil
	}
}

// parseFloat accepts what Double.parseDouble does: spaces around the number, a type suffix, and
// only one spelling each of NaN and Infinity.
func parseFloat(text []byte, bits int) (float64, bool) {
	text = bytes.TrimFunc(text, func(r rune) bool { return r <= ' ' })
	switch string(text) {
	case "NaN", "+NaN", "-NaN":
		return math.NaN(), true
	case "Infinity", "+Infinity":
		return math.Inf(1), true
	case "-Infinity":
		return math.Inf(-1), true
	}
	if last := len(text) - 1; last > 0 && (text[last]|0x20 == 'f' || text[last]|0x20 == 'd') {
		text = text[:last]
	}
	if bytes.ContainsAny(text, "nN_") {
		return 0, false
	}
	f, err := decimal.ParseFloat(text, bits)
	return f, err == nil
}

func castToString(from *connector.Schema) cell {
	appendText := javatext.AppendValue
	switch {
	case isTemporal(from):
		date, clock, timestamp := mustCompile(isoDate), mustCompile(isoTime), mustCompile(isoTimestamp)
		appendText = func(dst []byte, in *connector.Vector, row int) []byte {
			// Java picks the form by the value, not by the schema.
			switch millis := toMillis(from.Name, in.Int(row)); {
			case millis < dayMillis:
				return clock.Append(dst, millis)
			case millis%dayMillis == 0:
				return date.Append(dst, millis)
			default:
				return timestamp.Append(dst, millis)
			}
		}
	case from.Type == connector.Bytes && from.Name != connector.DecimalName:
		appendText = func(dst []byte, in *connector.Vector, row int) []byte {
			return base64.StdEncoding.AppendEncode(dst, in.Bytes(row))
		}
	}
	var text []byte
	return func(out, in *connector.Vector, row int) error {
		text = appendText(text[:0], in, row)
		out.AppendBytes(text)
		return nil
	}
}
