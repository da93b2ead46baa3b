package check

import (
	"context"
	"fmt"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/record"
	"github.com/tidemark/tidemark/internal/setup"
)

// rehearse takes a sample through the transforms and converters, and returns it as it would be sent.
// It is nil if the topic or the schemas could not be found out.
func (t *Table) rehearse(ctx context.Context, c *setup.Connector, sample connector.Batch) (*connector.Batch, *config.Problem) {
	t.Topic, t.Value = sample.Topic, outline(sample.Value)
	pipeline, _ := record.NewRehearsal(c)
	if pipeline == nil || sample.Value == nil {
		return nil, nil // What kept them from being made has been reported.
	}
	invented := sample.Len == 0
	if invented {
		sample = record.Placeholder(sample)
	}
	sample, err := pipeline.Apply(sample)
	if err != nil {
		if invented {
			return nil, &config.Problem{Key: "transforms", Message: fmt.Sprintf("it is empty, and a made-up row fails: %v", err), Warning: true}
		}
		return nil, &config.Problem{Key: "transforms", Message: err.Error()}
	}
	if sample.Len == 0 {
		t.Warnings = append(t.Warnings, "the transforms drop the row that was tried")
		return nil, nil
	}
	t.Topic, t.Key, t.Value = sample.Topic, outline(sample.Key), outline(sample.Value)
	if err := c.CheckDestination(t.Topic); err != nil {
		key := c.Needs.TopicKey
		if t.Topic == c.String("ledger.topic") && t.Topic != "" {
			key = "ledger.topic"
		}
		return nil, &config.Problem{Key: key, Message: err.Error()}
	}
	if t.KeySchema, err = pipeline.Describe(ctx, converter.Key, t.Topic, sample.Key); err != nil {
		return nil, &config.Problem{Key: "key.converter", Message: err.Error()}
	}
	if t.ValueSchema, err = pipeline.Describe(ctx, converter.Value, t.Topic, sample.Value); err != nil {
		return nil, &config.Problem{Key: "value.converter", Message: err.Error()}
	}
	return &sample, nil
}

// outline describes the schema of values in a line.
func outline(values *connector.Vector) string {
	if values == nil {
		return ""
	}
	var describe func(s *connector.Schema) string
	describe = func(s *connector.Schema) string {
		text := s.Type.String()
		switch {
		case s.Type == connector.Struct:
			fields := make([]string, len(s.Fields))
			for i, f := range s.Fields {
				fields[i] = f.Name + " " + describe(f.Schema)
			}
			text = s.Name + "{" + strings.Join(fields, ", ") + "}"
		case s.Type == connector.Array:
			text = "[" + describe(s.Items) + "]"
		case s.Name == connector.DecimalName:
			text = fmt.Sprintf("Decimal(scale %d)", s.Scale())
		case s.Name != "":
			text = s.Name[strings.LastIndexByte(s.Name, '.')+1:]
		}
		if s.Optional {
			text += "?"
		}
		return text
	}
	return describe(values.Schema())
}

// sideTopics returns where a table's markers and routed late rows would go.
func sideTopics(c *setup.Connector, table outlet.Examined, topic string) (names []string) {
	sample := table.Sample
	if c.Needs.MarkerTopic || table.Marks {
		names = append(names, topic+outlet.MarkerSuffix)
	}
	if pipeline, _ := record.NewRehearsal(c); c.Needs.LateTopic {
		late := connector.Batch{Topic: sample.Topic + outlet.LateSuffix, Key: sample.Key, Value: sample.Value}
		late, err := pipeline.Apply(record.Placeholder(late))
		if err == nil && late.Len > 0 {
			names = append(names, late.Topic)
		}
	}
	return names
}
