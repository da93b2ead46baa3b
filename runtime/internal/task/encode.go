package task

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/internal/java/javatext"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/ledger"
	"github.com/tidemark/tidemark/transform"
)

// encoder takes one stream's batches through the transforms and converters.
type encoder struct {
	run   *run
	chain *transform.Chain
	// plans holds the planned key, value and header encoders.
	plans map[planKey]converter.Encoder
}

type planKey struct {
	part   converter.Part
	topic  string
	schema *connector.Schema
}

// maxPlans bounds the cache against a router that keeps inventing topics.
const maxPlans = 64

// encode adds the records of a batch to c. The batch's first row is row number first of its source.
func (e *encoder) encode(ctx context.Context, batch connector.Batch, first int, c *chunk) error {
	out := batch
	if err := e.chain.Apply(&out); err != nil {
		if batch.Len == 1 {
			return e.refuse(c, first, err)
		}
		// Halving finds the rows at fault, or those that need other treatment, in few passes.
		half := batch.Len / 2
		if err := e.encode(ctx, batch.Slice(0, half), first, c); err != nil {
			return err
		}
		return e.encode(ctx, batch.Slice(half, batch.Len), first+half, c)
	}
	if out.Len == 0 {
		return nil
	}
	parts, err := e.plan(ctx, out)
	if err != nil {
		return err
	}
	records := e.recordsFor(c, out)
	limit := e.run.producer.MaxRecord()
	for row := range out.Len {
		n := records.Len()
		err := appendRecord(records, parts, row)
		if err == nil && records.Size(n) > limit {
			err = fmt.Errorf("the record takes %d bytes, more than the producer's max.request.size allows; raise that and the topic's max.message.bytes", records.Size(n))
		}
		if err != nil {
			records.Truncate(n)
			if err := e.refuse(c, first+row, err); err != nil {
				return err
			}
			continue
		}
		if out.Timestamps != nil {
			records.Timestamps = append(records.Timestamps, out.Timestamps[row])
		}
		if c.staging {
			c.origins = append(c.origins, first+row)
		}
	}
	return nil
}

// key returns that of the record of a batch's one row, or nil.
func (e *encoder) key(ctx context.Context, batch connector.Batch) ([]byte, error) {
	if err := e.chain.Apply(&batch); err != nil {
		return nil, &connector.RowError{Err: err}
	}
	if batch.Len == 0 {
		return nil, nil
	}
	parts, err := e.plan(ctx, connector.Batch{Topic: batch.Topic, Len: 1, Key: batch.Key})
	if err != nil {
		return nil, err
	}
	var record kafka.Records
	if err := appendRecord(&record, parts, 0); err != nil {
		return nil, &connector.RowError{Err: err}
	}
	return record.Part(0, 0), nil
}

func (e *encoder) refuse(c *chunk, row int, err error) error {
	if e.run.config.String("errors.tolerance") != "all" {
		return &connector.RowError{Row: row, Err: err}
	}
	c.skipped = append(c.skipped, ledger.Skip{Row: row, Err: err})
	return nil
}

// part is one part of every record of a batch. Without values, it is null.
type part struct {
	name    converter.Part
	values  *connector.Vector
	encoder converter.Encoder
}

func appendRecord(records *kafka.Records, parts []part, row int) error {
	for i := range parts {
		p, null := &parts[i], true
		if p.values != nil {
			data, isNull, err := p.encoder.Append(records.Data, p.values, row)
			if err != nil {
				return fmt.Errorf("%s.converter: %w", p.name, err)
			}
			records.Data, null = data, isNull
		}
		records.EndPart(null)
	}
	return nil
}

func (e *encoder) plan(ctx context.Context, batch connector.Batch) ([]part, error) {
	if err := e.run.topics.ensure(ctx, batch.Topic); err != nil {
		return nil, err
	}
	c := e.run.config
	converters := map[converter.Part]converter.Converter{converter.Key: c.Key, converter.Value: c.Value, converter.Header: c.Header}
	parts := []part{{name: converter.Key, values: batch.Key}, {name: converter.Value, values: batch.Value}}
	for _, h := range batch.Headers {
		parts = append(parts, part{name: converter.Header, values: h.Values})
	}
	for i, p := range parts {
		if p.values == nil {
			continue
		}
		key := planKey{p.name, batch.Topic, p.values.Schema()}
		planned := e.plans[key]
		if expiring, ok := planned.(converter.Expiring); planned == nil || ok && expiring.Expired() {
			var err error
			if planned, err = converters[p.name].Plan(ctx, key.topic, key.schema); err != nil {
				return nil, fmt.Errorf("%s.converter: %w", p.name, err)
			}
			if len(e.plans) >= maxPlans {
				clear(e.plans)
			}
			e.plans[key] = planned
		}
		parts[i].encoder = planned
	}
	return parts, nil
}

// recordsFor returns where in c the records of a batch go.
func (e *encoder) recordsFor(c *chunk, batch connector.Batch) *kafka.Records {
	var headers []string
	for _, h := range batch.Headers {
		headers = append(headers, h.Name)
	}
	if n := len(c.runs); n > 0 {
		if last := c.runs[n-1]; last.Topic == batch.Topic && slices.Equal(last.Headers, headers) {
			return last
		}
	}
	c.runs = append(c.runs, e.run.newRecords(batch.Topic, headers))
	return c.runs[len(c.runs)-1]
}

func (r *run) newRecords(topic string, headers []string) *kafka.Records {
	records, _ := r.spare.Get().(*kafka.Records)
	if records == nil {
		records = &kafka.Records{}
	}
	records.Truncate(0)
	records.Topic, records.Headers, records.Partition = topic, headers, nil
	return records
}

// describe renders a skipped row for the log.
func describe(batch connector.Batch, row int) string {
	if batch.Value == nil {
		return "null"
	}
	return string(javatext.AppendValue(nil, batch.Value, row))
}

func isRowError(err error) bool {
	_, ok := errors.AsType[*connector.RowError](err)
	return ok
}
