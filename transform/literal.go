package transform

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/record/decimal"
)

// number is a decimal from a setting, with the scale that Java's BigDecimal would give it.
type number struct {
	unscaled []byte
	scale    int
}

func parseNumber(text string) (n number, ok bool) {
	mantissa, exponent, scientific := strings.Cut(strings.ToLower(text), "e")
	if !strings.HasPrefix(mantissa, "+-") {
		mantissa = strings.TrimPrefix(mantissa, "+")
	}
	_, fraction, _ := strings.Cut(mantissa, ".")
	unscaled, err := decimal.AppendUnscaled(nil, []byte(mantissa), len(fraction))
	var power int64
	if scientific && err == nil {
		power, err = strconv.ParseInt(exponent, 10, 16) // More would make the arithmetic slow.
	}
	return number{unscaled, len(fraction) - int(power)}, err == nil
}

// at returns the unscaled value at another scale, unless that loses digits.
func (n number) at(scale int) ([]byte, error) {
	unscaled, err := decimal.AppendUnscaled(nil, decimal.AppendDigits(nil, n.unscaled), scale-n.scale)
	if err != nil {
		return nil, fmt.Errorf("has more digits than a scale of %d can hold", scale)
	}
	return unscaled, nil
}

func (n number) float(bits int) float64 { return decimal.Float(n.unscaled, n.scale, bits) }
func (n number) truncated() int64       { return decimal.Truncate(n.unscaled, n.scale) }

// parseLiteral gives a header's text the type that Connect would infer.
func parseLiteral(text string) constant {
	if text == "null" {
		return constantNull(connector.String)
	}
	if text == "true" || text == "false" {
		return constant{connector.NewVector(&connector.Schema{Type: connector.Boolean}), func(v *connector.Vector) { v.AppendBool(text == "true") }}
	}
	if n, ok := parseNumber(text); ok && text[0] != '.' {
		return n.literal()
	}
	if c, ok := temporalLiteral(text); ok {
		return c
	}
	// Java makes a list or map of these. Its default header converter writes that as compact JSON.
	var compact bytes.Buffer
	if (strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{")) && json.Compact(&compact, []byte(text)) == nil {
		text = compact.String()
	}
	return constantString(text, false)
}

func constantInt(schema *connector.Schema, n int64) constant {
	return constant{connector.NewVector(schema), func(v *connector.Vector) { v.AppendInt(n) }}
}

// literal picks the narrowest integer that holds n exactly, else the narrowest float in range.
func (n number) literal() constant {
	if unscaled, err := n.at(0); err == nil {
		whole, fits := decimal.Int(unscaled)
		for t := connector.Int8; fits && t <= connector.Int64; t++ {
			if wrapTo(t, whole) == whole {
				return constantInt(&connector.Schema{Type: t}, whole)
			}
		}
	}
	for _, t := range []connector.Type{connector.Float32, connector.Float64} {
		if f := n.float(width(t)); n.scale != 0 && !math.IsInf(f, 0) {
			return constant{connector.NewVector(&connector.Schema{Type: t}), func(v *connector.Vector) { v.AppendFloat(f) }}
		}
	}
	return constant{connector.NewVector(connector.Decimal(-1, n.scale, false)), func(v *connector.Vector) { v.AppendBytes(n.unscaled) }}
}

func temporalLiteral(text string) (constant, bool) {
	text = strings.ReplaceAll(text, `\:`, ":")
	for _, form := range []struct{ name, pattern string }{
		{connector.DateName, isoDate}, {connector.TimeName, isoTime}, {connector.TimestampName, isoTimestamp},
	} {
		if len(text) != len(strings.ReplaceAll(form.pattern, "'", "")) {
			continue
		}
		if millis, err := mustCompile(form.pattern).Parse([]byte(text)); err == nil {
			return constantInt(connector.Logical(form.name, false), fromMillis(form.name, millis)), true
		}
	}
	return constant{}, false
}
