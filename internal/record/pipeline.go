package record

import (
	"context"
	"fmt"
	"iter"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/setup"
	"github.com/tidemark/tidemark/transform"
)

// maxPlans bounds the cache against a router that keeps inventing topics.
const maxPlans = 64

// Pipeline takes batches through a connector's transforms and converters. One goroutine uses it at a time.
type Pipeline struct {
	config    *setup.Connector
	chain     *transform.Chain
	plans     map[planKey]converter.Encoder
	rehearsal bool
}

type planKey struct {
	part   converter.Part
	topic  string
	schema *connector.Schema
}

// New returns a pipeline for records that will be sent. Its converters may register schemas.
func New(c *setup.Connector) (*Pipeline, error) {
	chain, problems := c.NewChain()
	if chain == nil {
		return nil, problems.Err()
	}
	return &Pipeline{config: c, chain: chain, plans: map[planKey]converter.Encoder{}}, nil
}

// NewRehearsal returns a pipeline that registers nothing, for records that are only looked at.
func NewRehearsal(c *setup.Connector) (*Pipeline, error) {
	p, err := New(c)
	if err == nil {
		p.rehearsal = true
	}
	return p, err
}

// Apply transforms a batch as a whole. The result is valid until the pipeline transforms another.
func (p *Pipeline) Apply(batch connector.Batch) (connector.Batch, error) {
	err := p.chain.Apply(&batch)
	return batch, err
}

// Run is a range of a batch's rows that the transforms treat alike.
type Run struct {
	// Batch holds the transformed rows. It is valid until the next run.
	connector.Batch
	// First is the position of its first row in the batch that was given.
	First int
}

// Transform yields a batch's rows in order, less those that the transforms drop. A row that they refuse
// is a run of its own, and comes with the error.
func (p *Pipeline) Transform(batch connector.Batch) iter.Seq2[Run, error] {
	return func(yield func(Run, error) bool) { p.split(batch, 0, yield) }
}

// split halves a batch that fails, which finds in few passes the rows at fault or in need of other treatment.
func (p *Pipeline) split(batch connector.Batch, first int, yield func(Run, error) bool) bool {
	out, err := p.Apply(batch)
	if err != nil && batch.Len > 1 {
		half := batch.Len / 2
		return p.split(batch.Slice(0, half), first, yield) && p.split(batch.Slice(half, batch.Len), first+half, yield)
	}
	return out.Len == 0 || yield(Run{out, first}, err)
}

// Plan returns the encoder of a transformed batch. An outage of a registry is connector.Retriable.
func (p *Pipeline) Plan(ctx context.Context, batch connector.Batch) (Encoder, error) {
	parts := []part{{name: converter.Key, values: batch.Key}, {name: converter.Value, values: batch.Value}}
	for _, h := range batch.Headers {
		parts = append(parts, part{name: converter.Header, values: h.Values})
	}
	for i, part := range parts {
		if part.values == nil {
			continue
		}
		planned, err := p.plan(ctx, planKey{part.name, batch.Topic, part.values.Schema()})
		if err != nil {
			return Encoder{}, fmt.Errorf("%s.converter: %w", part.name, err)
		}
		parts[i].encoder = planned
	}
	return Encoder{parts}, nil
}

func (p *Pipeline) plan(ctx context.Context, key planKey) (converter.Encoder, error) {
	planned := p.plans[key]
	expiring, expires := planned.(converter.Expiring)
	if planned != nil && (!expires || !expiring.Expired()) {
		return planned, nil
	}
	with := p.config.Converter(key.part)
	plan := with.Plan
	if describer, ok := with.(converter.Describer); ok && p.rehearsal {
		plan = describer.Rehearse
	}
	planned, err := plan(ctx, key.topic, key.schema)
	if err != nil {
		return nil, err
	}
	if len(p.plans) >= maxPlans {
		clear(p.plans)
	}
	p.plans[key] = planned
	return planned, nil
}

// Each visits the key and the value of each row that gives a record for a topic. They are valid during the visit.
func (p *Pipeline) Each(ctx context.Context, batch connector.Batch, topic string, visit func(row int, key, value []byte) error) error {
	var encoded kafka.Records
	for run, refused := range p.Transform(batch) {
		if refused != nil || run.Topic != topic {
			continue
		}
		run.Headers = nil
		encoder, err := p.Plan(ctx, run.Batch)
		if err != nil {
			return err
		}
		for row := range run.Len {
			encoded.Truncate(0)
			if encoder.Append(&encoded, row) != nil {
				continue
			}
			if err := visit(run.First+row, encoded.Part(0, 0), encoded.Part(0, 1)); err != nil {
				return err
			}
		}
	}
	return nil
}

// Describe returns the schema that a part's converter would register for some values, or "" if it
// registers none. It asks no server, and fails if the converter cannot write them.
func (p *Pipeline) Describe(ctx context.Context, name converter.Part, topic string, values *connector.Vector) (string, error) {
	with := p.config.Converter(name)
	if with == nil || values == nil {
		return "", nil
	}
	if describer, ok := with.(converter.Describer); ok {
		return describer.Describe(values.Schema())
	}
	_, err := p.plan(ctx, planKey{name, topic, values.Schema()})
	return "", err
}

// Encoder writes the rows of one batch as records.
type Encoder struct{ parts []part }

// part is the key, the value or one header of every record of a batch. Without values, it is null.
type part struct {
	name    converter.Part
	values  *connector.Vector
	encoder converter.Encoder
}

// Append adds a row's record to records, which must have the batch's headers. An error concerns this row
// alone and wraps the converter's; records is then as it was.
func (e Encoder) Append(records *kafka.Records, row int) error {
	for i := range e.parts {
		p := &e.parts[i]
		if p.values == nil {
			records.EndPart(true)
			continue
		}
		data, null, err := p.encoder.Append(records.Data, p.values, row)
		if err != nil {
			records.Truncate(records.Len())
			return fmt.Errorf("%s.converter: %w", p.name, err)
		}
		records.Data = data
		records.EndPart(null)
	}
	return nil
}
