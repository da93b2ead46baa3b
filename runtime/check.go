package runtime

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/runtime/internal/setup"
)

// Report is what Check finds.
type Report struct {
	Problems config.Problems `json:"problems"`
	Tables   []TableReport   `json:"tables"`
}

// TableReport says what a connector would do with one table.
type TableReport struct {
	Table     string `json:"table"`
	Topic     string `json:"topic"`
	Statement string `json:"sql"`
	Guarantee string `json:"guarantee"`
	// Key and Value describe the records after their transforms. The schemas are those that a
	// converter would register.
	Key         string   `json:"key,omitempty"`
	Value       string   `json:"value"`
	KeySchema   string   `json:"key_schema,omitempty"`
	ValueSchema string   `json:"value_schema,omitempty"`
	Warnings    []string `json:"warnings"`
}

// Check reports what a worker would do with a connector, and every problem that it can find. It
// contacts neither Kafka nor a registry, and changes nothing.
func Check(ctx context.Context, workerSettings map[string]string, plugins Plugins, settings map[string]string) Report {
	report := Report{Problems: config.Problems{}, Tables: []TableReport{}}
	worker, problems := setup.NewWorker(workerSettings, setup.Plugins(plugins))
	report.Problems.Add("worker: ", problems)
	c, problems := worker.Connector(settings, slog.New(slog.DiscardHandler))
	report.Problems.Add("", problems)
	previews, problems := c.Inspect(ctx)
	report.Problems.Add("", problems)
	for _, p := range previews {
		table := TableReport{Table: p.Name, Statement: p.Statement, Guarantee: p.Guarantee, Warnings: append([]string{}, p.Warnings...)}
		if problem := table.rehearse(ctx, c, p.Sample); problem != nil {
			problem.Message = c.Redact(p.Name + ": " + problem.Message)
			report.Problems = append(report.Problems, *problem)
		}
		report.Tables = append(report.Tables, table)
	}
	return report
}

// rehearse takes a sample through the transforms and converters.
func (t *TableReport) rehearse(ctx context.Context, c *setup.Connector, sample connector.Batch) *config.Problem {
	t.Topic, t.Value = sample.Topic, outline(sample.Value)
	chain, _ := c.NewChain()
	if chain == nil || sample.Value == nil {
		return nil // What kept them from being made has been reported.
	}
	invented := sample.Len == 0
	if invented {
		sample.Len, sample.Key, sample.Value = 1, placeholder(sample.Key), placeholder(sample.Value)
	}
	if err := chain.Apply(&sample); err != nil {
		if invented {
			return &config.Problem{Key: "transforms", Message: fmt.Sprintf("it is empty, and a made-up row fails: %v", err), Warning: true}
		}
		return &config.Problem{Key: "transforms", Message: err.Error()}
	}
	if sample.Len == 0 {
		t.Warnings = append(t.Warnings, "the transforms drop the row that was tried")
		return nil
	}
	t.Topic, t.Key, t.Value = sample.Topic, outline(sample.Key), outline(sample.Value)
	if err := setup.CheckTopic(t.Topic); err != nil {
		return &config.Problem{Key: "topic.prefix", Message: err.Error()}
	}
	var err error
	if t.KeySchema, err = schemaText(ctx, c.Key, t.Topic, sample.Key); err != nil {
		return &config.Problem{Key: "key.converter", Message: err.Error()}
	}
	if t.ValueSchema, err = schemaText(ctx, c.Value, t.Topic, sample.Value); err != nil {
		return &config.Problem{Key: "value.converter", Message: err.Error()}
	}
	return nil
}

func schemaText(ctx context.Context, c converter.Converter, topic string, values *connector.Vector) (string, error) {
	if c == nil || values == nil {
		return "", nil
	}
	if describer, ok := c.(converter.Describer); ok {
		return describer.Describe(values.Schema())
	}
	_, err := c.Plan(ctx, topic, values.Schema())
	return "", err
}

// placeholder returns one row of the same schema as like.
func placeholder(like *connector.Vector) *connector.Vector {
	if like == nil {
		return nil
	}
	var fill func(v *connector.Vector)
	fill = func(v *connector.Vector) {
		switch s := v.Schema(); s.Type {
		case connector.Struct, connector.Array:
			for i := range s.Fields {
				fill(v.Field(i))
			}
			v.EndRow()
		case connector.String, connector.Bytes:
			v.AppendBytes([]byte("0"))
		default:
			v.AppendInt(0)
		}
	}
	v := connector.NewVector(like.Schema())
	fill(v)
	return v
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
