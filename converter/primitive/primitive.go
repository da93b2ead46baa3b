// Package primitive holds Kafka Connect's converters for text, bytes, single numbers and headers.
package primitive

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
)

// javaNaN differs from Go's NaN in its lowest bit.
const javaNaN = 0x7FF8000000000000

// Plugins returns StringConverter, SimpleHeaderConverter, ByteArrayConverter, BooleanConverter and
// the converters for numbers.
func Plugins() []converter.Plugin {
	return []converter.Plugin{
		stringPlugin(),
		headerPlugin(),
		exact("ByteArrayConverter", connector.Bytes, func(dst []byte, v *connector.Vector, row int) []byte {
			return append(dst, v.Bytes(row)...)
		}),
		exact("BooleanConverter", connector.Boolean, func(dst []byte, v *connector.Vector, row int) []byte {
			return append(dst, byte(v.Int(row)))
		}),
		exact("ShortConverter", connector.Int16, func(dst []byte, v *connector.Vector, row int) []byte {
			return binary.BigEndian.AppendUint16(dst, uint16(v.Int(row)))
		}),
		exact("IntegerConverter", connector.Int32, func(dst []byte, v *connector.Vector, row int) []byte {
			return binary.BigEndian.AppendUint32(dst, uint32(v.Int(row)))
		}),
		exact("LongConverter", connector.Int64, func(dst []byte, v *connector.Vector, row int) []byte {
			return binary.BigEndian.AppendUint64(dst, uint64(v.Int(row)))
		}),
		exact("FloatConverter", connector.Float32, func(dst []byte, v *connector.Vector, row int) []byte {
			return binary.BigEndian.AppendUint32(dst, math.Float32bits(float32(v.Float(row))))
		}),
		exact("DoubleConverter", connector.Float64, func(dst []byte, v *connector.Vector, row int) []byte {
			if math.IsNaN(v.Float(row)) {
				return binary.BigEndian.AppendUint64(dst, javaNaN)
			}
			return binary.BigEndian.AppendUint64(dst, math.Float64bits(v.Float(row)))
		}),
	}
}

func allParts() []converter.Part {
	return []converter.Part{converter.Key, converter.Value, converter.Header}
}

// appender is an Encoder that cannot fail, and is called only for rows that are not null.
type appender func(dst []byte, v *connector.Vector, row int) []byte

func (a appender) Append(dst []byte, values *connector.Vector, row int) ([]byte, bool, error) {
	if values.IsNull(row) {
		return dst, true, nil
	}
	return a(dst, values, row), false, nil
}

// planner is a Converter that needs neither the network nor the topic.
type planner func(*connector.Schema) (converter.Encoder, error)

func (p planner) Plan(_ context.Context, _ string, schema *connector.Schema) (converter.Encoder, error) {
	return p(schema)
}

// exact describes a class that takes one type and has no settings.
func exact(class string, want connector.Type, write appender) converter.Plugin {
	return converter.Plugin{
		Class: "org.apache.kafka.connect.converters." + class,
		Parts: allParts(),
		New: func(settings map[string]string, part converter.Part) (converter.Converter, config.Problems) {
			return planner(func(s *connector.Schema) (converter.Encoder, error) {
				if have := typeName(s); have != want.String() {
					return nil, fmt.Errorf("%s writes only %s, but the %s is %s; %s", class, want, part, have, remedy(s, want))
				}
				return write, nil
			}), config.Keys{}.Unused(settings)
		},
	}
}

// typeName tells apart the logical types, which Java holds as objects other than numbers and bytes.
func typeName(s *connector.Schema) string {
	switch s.Name {
	case connector.DecimalName:
		return "decimal"
	case connector.DateName:
		return "date"
	case connector.TimeName:
		return "time"
	case connector.TimestampName:
		return "timestamp"
	}
	return s.Type.String()
}

func remedy(s *connector.Schema, want connector.Type) string {
	const others = "use StringConverter, JsonConverter or AvroConverter"
	switch {
	case s.Type == connector.Struct:
		return "pick one field with the ExtractField transform, or " + others
	case s.Type == connector.Array || want == connector.Bytes:
		return others
	}
	return fmt.Sprintf("convert it with the Cast transform (spec=%s), or %s", want, others)
}
