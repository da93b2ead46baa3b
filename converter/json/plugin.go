// Package json writes JSON with the bytes of Kafka Connect's JsonConverter.
package json

import (
	"context"
	"strconv"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/internal/java/javatext"
)

// Plugin returns the converter class org.apache.kafka.connect.json.JsonConverter.
func Plugin() converter.Plugin {
	keys := config.Keys{
		{Name: "schemas.enable", Type: config.Boolean, Default: "true", Doc: "Wrap each value as `{\"schema\":…,\"payload\":…}`."},
		{Name: "decimal.format", Type: config.String, Default: "BASE64", Choices: []string{"BASE64", "NUMERIC"},
			Doc: "Write a decimal as the base64 of its unscaled value, or as a number."},
		{Name: "replace.null.with.default", Type: config.Boolean, Default: "true", Doc: "Without effect, since no column has a default."},
		{Name: "schemas.cache.size", Type: config.Int, Doc: "Accepted, and without effect."},
		{Name: "schema.content", Type: config.String, Doc: "Without effect, since it applies only to reading records."},
	}
	return converter.Plugin{
		Class: "org.apache.kafka.connect.json.JsonConverter",
		Keys:  keys,
		Parts: []converter.Part{converter.Key, converter.Value, converter.Header},
		New: func(settings map[string]string, _ converter.Part) (converter.Converter, config.Problems) {
			v, problems := keys.Parse(settings)
			if problems.Add("", keys.Unused(settings)); problems.Err() != nil {
				return nil, problems
			}
			return jsonConverter{envelope: v.Bool("schemas.enable"), numeric: v.String("decimal.format") == "NUMERIC"}, problems
		},
	}
}

type jsonConverter struct{ envelope, numeric bool }

func (c jsonConverter) Plan(_ context.Context, _ string, schema *connector.Schema) (converter.Encoder, error) {
	root := c.step(schema, self, "")
	if !c.envelope {
		return &encoder{steps: []step{root}}, nil
	}
	root.prefix = append(appendSchema([]byte(`{"schema":`), schema), `},"payload":`...)
	return &encoder{steps: []step{root}, suffix: "}"}, nil
}

// appendSchema leaves the object open, since that of a field has one more member.
func appendSchema(dst []byte, s *connector.Schema) []byte {
	dst = append(dst, `{"type":`...)
	switch s.Type {
	case connector.Float32:
		dst = quote(dst, "float")
	case connector.Float64:
		dst = quote(dst, "double")
	case connector.Array:
		dst = append(appendSchema(append(dst, `"array","items":`...), s.Items), '}')
	case connector.Struct:
		dst = append(dst, `"struct","fields":[`...)
		for i, f := range s.Fields {
			dst = append(appendSchema(separate(dst, i), f.Schema), `,"field":`...)
			dst = append(quote(dst, f.Name), '}')
		}
		dst = append(dst, ']')
	default:
		dst = quote(dst, s.Type.String())
	}
	dst = strconv.AppendBool(append(dst, `,"optional":`...), s.Optional)
	if s.Name != "" {
		dst = quote(append(dst, `,"name":`...), s.Name)
	}
	if s.Version != 0 {
		dst = strconv.AppendInt(append(dst, `,"version":`...), int64(s.Version), 10)
	}
	if len(s.Parameters) > 0 {
		dst = append(dst, `,"parameters":{`...)
		for i, p := range s.Parameters {
			dst = quote(append(quote(separate(dst, i), p.Name), ':'), p.Value)
		}
		dst = append(dst, '}')
	}
	return dst
}

func quote(dst []byte, text string) []byte { return javatext.AppendJSONString(dst, []byte(text)) }

// separate appends the comma that goes before the ith member or element.
func separate(dst []byte, i int) []byte {
	if i > 0 {
		return append(dst, ',')
	}
	return dst
}
