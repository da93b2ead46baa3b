package transform

import (
	"errors"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
)

func insertFieldPlugin(s side) Plugin {
	const suffix = " End the name with `!` to make the field required."
	return Plugin{
		Class: s.class("InsertField"),
		Keys: config.Keys{
			{Name: "topic.field", Type: config.String, Doc: "A field for the topic." + suffix},
			{Name: "partition.field", Type: config.String, Doc: "A field for the partition. It is null, since the producer has yet to choose one.",
				Check: func(spec string) error {
					if _, optional := fieldSpec(spec); !optional {
						return errors.New("a source record has no partition yet, so the field cannot be required; remove the final !")
					}
					return nil
				}},
			{Name: "offset.field", Type: config.String, Doc: "Refused: only sink connectors know an offset.",
				Check: func(string) error { return errors.New("a source record has no Kafka offset yet; remove this setting") }},
			{Name: "timestamp.field", Type: config.String, Doc: "A field for the record's timestamp, which is null for a database row." + suffix},
			{Name: "static.field", Type: config.String, Doc: "A field for `static.value`." + suffix},
			{Name: "static.value", Type: config.String, Doc: "The text of `static.field`."},
			nullDefaultKey(),
		},
		refine: func(_ config.Keys, settings map[string]string) (problems config.Problems) {
			_, hasValue := settings["static.value"]
			switch hasField := strings.TrimSpace(settings["static.field"]) != ""; {
			case hasField && !hasValue:
				problems.Errorf("static.value", "is required with static.field")
			case hasValue && !hasField:
				problems.Warnf("static.value", "has no effect without static.field")
			}
			return problems
		},
		New: func(v config.Values) (Transform, error) {
			inserted := insertedColumns(v)
			if len(inserted) == 0 {
				return nil, errors.New("InsertField needs topic.field, partition.field, timestamp.field or static.field")
			}
			return onStruct(s, nullPasses, func(in *connector.Schema) (step, error) {
				return assemble(s, required(in), append(sharedColumns(in), inserted...))
			}), nil
		},
	}
}

// fieldSpec reads a field name that may end in "!" for required or "?" for optional.
func fieldSpec(spec string) (name string, optional bool) {
	if name, ok := strings.CutSuffix(spec, "!"); ok {
		return name, false
	}
	return strings.TrimSuffix(spec, "?"), true
}

func insertedColumns(v config.Values) []column {
	var columns []column
	if v.Has("topic.field") {
		columns = append(columns, topicColumn(fieldSpec(v.String("topic.field"))))
	}
	if v.Has("partition.field") {
		name, _ := fieldSpec(v.String("partition.field"))
		columns = append(columns, constantColumn(name, constantNull(connector.Int32)))
	}
	if v.Has("timestamp.field") {
		columns = append(columns, timestampColumn(fieldSpec(v.String("timestamp.field"))))
	}
	if v.Has("static.field") {
		name, optional := fieldSpec(v.String("static.field"))
		columns = append(columns, constantColumn(name, constantString(v.String("static.value"), optional)))
	}
	return columns
}

func constantColumn(name string, c constant) column {
	field := connector.Field{Name: name, Schema: c.out.Schema()}
	return column{field, func(b *connector.Batch, _ *connector.Vector) (*connector.Vector, error) { return c.rows(b.Len), nil }}
}

func topicColumn(name string, optional bool) column {
	out := connector.NewVector(&connector.Schema{Type: connector.String, Optional: optional})
	field := connector.Field{Name: name, Schema: out.Schema()}
	return column{field, func(b *connector.Batch, _ *connector.Vector) (*connector.Vector, error) {
		out.Truncate(0)
		topic := []byte(b.Topic)
		for range b.Len {
			out.AppendBytes(topic)
		}
		return out, nil
	}}
}

func timestampColumn(name string, optional bool) column {
	out := connector.NewVector(connector.Logical(connector.TimestampName, optional))
	field := connector.Field{Name: name, Schema: out.Schema()}
	return column{field, func(b *connector.Batch, _ *connector.Vector) (*connector.Vector, error) {
		if b.Timestamps == nil && !optional {
			return nil, errors.New("the record has no timestamp, so the field cannot be required; remove the final ! from timestamp.field")
		}
		out.Truncate(0)
		for row := range b.Len {
			if b.Timestamps == nil {
				out.AppendNull()
			} else {
				out.AppendInt(b.Timestamps[row])
			}
		}
		return out, nil
	}}
}
