package transform_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/java/javatext"
	"github.com/tidemark/tidemark/internal/record/decimal"
	"github.com/tidemark/tidemark/transform"
)

const javaPackage = "org.apache.kafka.connect.transforms."

// settingsOf expands "Class;key=value | Class;key=value" into a connector's settings, with the
// aliases t0, t1 and so on. The keys if and unless give a predicate as "Class,key=value".
func settingsOf(chain string) map[string]string {
	settings := map[string]string{}
	var transforms, predicates []string
	for i, stage := range strings.Split(chain, " | ") {
		alias := fmt.Sprint("t", i)
		transforms = append(transforms, alias)
		words := strings.Split(stage, ";")
		settings["transforms."+alias+".type"] = javaPackage + words[0]
		for _, word := range words[1:] {
			key, value, _ := strings.Cut(word, "=")
			if key == "if" || key == "unless" {
				class, setting, _ := strings.Cut(value, ",")
				settings["predicates."+alias+".type"] = javaPackage + "predicates." + class
				if key, value, ok := strings.Cut(setting, "="); ok {
					settings["predicates."+alias+"."+key] = value
				}
				settings["transforms."+alias+".negate"] = fmt.Sprint(key == "unless")
				predicates, key, value = append(predicates, alias), "predicate", alias
			}
			settings["transforms."+alias+"."+key] = value
		}
	}
	settings["transforms"], settings["predicates"] = strings.Join(transforms, ","), strings.Join(predicates, ",")
	return settings
}

func newChain(t testing.TB, chain string) *transform.Chain {
	t.Helper()
	c, problems := transform.NewChain(settingsOf(chain), transform.Builtin(), transform.BuiltinPredicates())
	if len(problems) > 0 {
		t.Fatalf("%s: %v", chain, problems)
	}
	return c
}

func plain(t connector.Type) *connector.Schema    { return &connector.Schema{Type: t} }
func optional(t connector.Type) *connector.Schema { return &connector.Schema{Type: t, Optional: true} }

func field(name string, s *connector.Schema) connector.Field {
	return connector.Field{Name: name, Schema: s}
}

func record(name string, isOptional bool, fields ...connector.Field) *connector.Schema {
	return &connector.Schema{Type: connector.Struct, Name: name, Optional: isOptional, Fields: fields}
}

type row = []any

func add(v *connector.Vector, value any) {
	switch value := value.(type) {
	case nil:
		v.AppendNull()
	case bool:
		v.AppendBool(value)
	case int:
		v.AppendInt(int64(value))
	case float64:
		v.AppendFloat(value)
	case string:
		bytes := []byte(value)
		if v.Schema().Name == connector.DecimalName {
			bytes, _ = decimal.AppendUnscaled(nil, bytes, v.Schema().Scale())
		}
		v.AppendBytes(bytes)
	case row:
		for i, member := range value {
			if v.Schema().Type == connector.Array {
				add(v.Items(), member)
			} else {
				add(v.Field(i), member)
			}
		}
		v.EndRow()
	}
}

func batchOf(schema *connector.Schema, values ...any) connector.Batch {
	v := connector.NewVector(schema)
	for _, value := range values {
		add(v, value)
	}
	return connector.Batch{Topic: "db-orders", Len: len(values), Value: v}
}

func orders() connector.Batch {
	return batchOf(record("orders", false, field("id", plain(connector.Int32)), field("who", optional(connector.String)),
		field("total", connector.Decimal(8, 2, true)), field("at", connector.Logical(connector.TimestampName, false))),
		row{1, "ann", "10.50", 1577934245678}, row{300, nil, nil, -500}, row{-3, "é😀", "-0.03", 1577923200000})
}

func stamped() connector.Batch {
	b := orders()
	b.Timestamps = []int64{1577934245678, 1577934245679, 1578034245678}
	return b
}

func nested() connector.Batch {
	inner := record("inner", true, field("n", plain(connector.Int8)), field("a.b", plain(connector.Boolean)), field("x`.y", plain(connector.Int8)))
	return batchOf(record("outer", true, field("in", inner), field("list", &connector.Schema{Type: connector.Array, Items: plain(connector.Int32)})),
		row{row{7, true, 8}, row{1, 2}}, row{nil, row{}}, nil)
}

func micros() connector.Batch {
	return batchOf(record("", false, field("at", connector.Logical(connector.MicroTimestampName, false)),
		field("t", connector.Logical(connector.MicroTimeName, false))), row{1577934245678901, 3723000004})
}

func tombstones() connector.Batch {
	return connector.Batch{Topic: "db-orders", Len: 2, Key: batchOf(plain(connector.Int32), 1, 2).Value}
}

// samples returns a batch for each type: a struct of one field, f, with awkward values.
func samples() []connector.Batch {
	var batches []connector.Batch
	sample := func(s *connector.Schema, values ...any) {
		rows := []any{row{nil}}
		for _, value := range values {
			rows = append(rows, row{value})
		}
		batches = append(batches, batchOf(record("t", false, field("f", s)), rows...))
	}
	sample(optional(connector.Boolean), true, false)
	sample(optional(connector.Int8), 0, -128)
	sample(optional(connector.Int16), 256, -32768)
	sample(optional(connector.Int32), 16777217, math.MinInt32)
	sample(optional(connector.Int64), 1577934245, -1500, 1<<32, 1577934245678)
	sample(optional(connector.Float32), 0.5, -300.75, float64(float32(0.1)), float64(float32(3e10)))
	sample(optional(connector.Float64), 0.1, -1e19, 1e19, 3e9, 2e23, 1e300, -0.99)
	sample(optional(connector.String), "", "TRUE", "yes", "+12", "-129", " 1", "1.5", "1e3 ", "2.5f", "0x1p3", "0x10", "1_0", "inf", "Inf1", "nan",
		"NaN", "-Infinity", "1e999", "9223372036854775808", ".5", "5.", "d", "2020-01-02 03:04:05", "1969-13-45 25:00:00 tail")
	sample(optional(connector.Bytes), "", "\x00\xFF")
	sample(connector.Decimal(30, 2, true), "0.99", "-300.50", "16777217.01", "123456789012345678901234.56")
	sample(connector.Decimal(-1, 9, true), "0", "0.000000012")
	sample(connector.Logical(connector.DateName, true), 0, 1, -1, 18263)
	sample(connector.Logical(connector.TimeName, true), 0, 3723004, 86399999)
	sample(connector.Logical(connector.TimestampName, true), -500, 86400000, 1577934245678, 253402300799999)
	sample(&connector.Schema{Type: connector.Array, Optional: true, Items: plain(connector.Int32)}, row{1})
	return batches
}

// rowByRow applies a chain as a worker does, halving a batch that fails, and shows each outcome.
func rowByRow(c *transform.Chain, b connector.Batch, show func(b connector.Batch, row int) string, failed func(error) string) []string {
	out := b
	err := c.Apply(&out)
	if err != nil && b.Len > 1 {
		return append(rowByRow(c, b.Slice(0, b.Len/2), show, failed), rowByRow(c, b.Slice(b.Len/2, b.Len), show, failed)...)
	}
	outcomes := make([]string, b.Len)
	for i := range outcomes {
		switch {
		case err != nil:
			outcomes[i] = failed(err)
		case out.Len == 0:
			outcomes[i] = "dropped"
		default:
			outcomes[i] = show(out, i)
		}
	}
	return outcomes
}

// brief shows a record with the schemas of its parts. "?" marks what is optional.
func brief(b connector.Batch, row int) string {
	text := b.Topic
	for _, h := range b.Headers {
		text += " @" + h.Name + ":" + briefValue(h.Values, row)
	}
	if b.Key != nil {
		text += " key:" + briefValue(b.Key, row)
	}
	if b.Value != nil {
		text += " " + briefValue(b.Value, row)
	}
	return text
}

func briefValue(v *connector.Vector, row int) string {
	s := v.Schema()
	text := s.Name[strings.LastIndexByte(s.Name, '.')+1:]
	if text == "" && s.Type != connector.Struct {
		text = s.Type.String()
	}
	if s.Version > 1 {
		text += fmt.Sprint("#", s.Version)
	}
	if s.Optional {
		text += "?"
	}
	if s.Type != connector.Struct || v.IsNull(row) {
		return text + "=" + string(javatext.AppendValue(nil, v, row))
	}
	fields := make([]string, len(s.Fields))
	for i, f := range s.Fields {
		fields[i] = f.Name + ":" + briefValue(v.Field(i), row)
	}
	return text + "{" + strings.Join(fields, " ") + "}"
}
