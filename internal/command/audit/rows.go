package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/internal/outlet/scan"
	"github.com/tidemark/tidemark/internal/record/digest"
	"github.com/tidemark/tidemark/internal/setup"
	"github.com/tidemark/tidemark/transform"
)

// faults counts what could not be read, and keeps the first reason.
type faults struct {
	count int64
	first error
}

func (f *faults) add(err error) { f.count, f.first = f.count+1, cmp.Or(f.first, err) }

// rowDigester makes of rows the records that the connector would, and digests those.
type rowDigester struct {
	config *setup.Connector
	key    []string
	// fields is what the digests of the topic cover.
	fields []uint64
	into   *spill
	count  *atomic.Int64

	chain      *transform.Chain
	schema     *connector.Schema
	plan       *digest.Plan
	keys       encoder
	values     encoder
	unreadable faults
}

func (d *rowDigester) take(ctx context.Context, rows scan.Rows) (err error) {
	d.count.Add(int64(rows.Batch.Len + len(rows.Faults)))
	for _, fault := range rows.Faults {
		d.unreadable.add(fault)
	}
	if rows.Batch.Len == 0 {
		return nil
	}
	if schema := rows.Batch.Value.Schema(); schema != d.schema {
		if d.plan, err = digest.NewPlan(ctx, d.config, rows.Batch, d.key); err != nil {
			return err
		}
		if !slices.Equal(d.plan.Fields, d.fields) {
			return errors.New("its columns changed during the audit")
		}
		d.chain, _ = d.config.NewChain() // The plan has made one too.
		d.schema = schema
	}
	return d.digest(ctx, rows.Batch, rows.Positions)
}

func (d *rowDigester) digest(ctx context.Context, batch connector.Batch, positions []scan.Position) error {
	if err := d.chain.Apply(&batch); err != nil && batch.Len == 1 {
		d.unreadable.add(err)
		return nil
	} else if err != nil {
		half := batch.Len / 2
		if err := d.digest(ctx, batch.Slice(0, half), positions[:half]); err != nil {
			return err
		}
		return d.digest(ctx, batch.Slice(half, batch.Len), positions[half:])
	}
	if err := d.keys.prepare(ctx, d.config.Key, batch.Topic, batch.Key); err != nil {
		return fmt.Errorf("key.converter: %w", err)
	}
	if err := d.values.prepare(ctx, d.config.Value, batch.Topic, batch.Value); err != nil {
		return fmt.Errorf("value.converter: %w", err)
	}
	for row := range batch.Len {
		key, errKey := d.keys.encode(batch.Key, row)
		value, errValue := d.values.encode(batch.Value, row)
		if errKey != nil || errValue != nil {
			d.unreadable.add(cmp.Or(errKey, errValue))
			continue
		}
		record, err := d.plan.Record(ctx, key, value)
		if err == nil {
			err = d.into.add(entry{record.Identity, record.Fingerprint, positions[row].Time, positions[row].ID})
		} else if errors.Is(err, digest.ErrUnreadable) {
			d.unreadable.add(errors.New("its key is null"))
			continue
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// encoder writes one part of records, and registers nothing.
type encoder struct {
	schema  *connector.Schema
	planned converter.Encoder
	data    []byte
}

func (e *encoder) prepare(ctx context.Context, c converter.Converter, topic string, values *connector.Vector) (err error) {
	if values == nil || values.Schema() == e.schema {
		return nil
	}
	plan := c.Plan
	if describer, ok := c.(converter.Describer); ok {
		plan = describer.Rehearse
	}
	e.schema, e.data = values.Schema(), []byte{}
	e.planned, err = plan(ctx, topic, e.schema)
	return err
}

func (e *encoder) encode(values *connector.Vector, row int) ([]byte, error) {
	if values == nil {
		return nil, nil
	}
	data, null, err := e.planned.Append(e.data[:0], values, row)
	if null || err != nil {
		return nil, err
	}
	e.data = data
	return data, nil
}
