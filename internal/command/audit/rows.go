package audit

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/outlet/scan"
	"github.com/tidemark/tidemark/internal/record"
	"github.com/tidemark/tidemark/internal/record/digest"
	"github.com/tidemark/tidemark/internal/setup"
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
	table  *scan.Table
	// fields is what the digests of the topic cover.
	fields []uint64
	into   *spill
	count  *atomic.Int64

	pipeline   *record.Pipeline
	schema     *connector.Schema
	plan       *digest.Plan
	encoded    kafka.Records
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
		if d.plan, err = newPlan(ctx, d.config, d.table, rows.Batch); err != nil {
			return err
		}
		if !slices.Equal(d.plan.Fields, d.fields) {
			return errors.New("its columns changed during the audit")
		}
		d.pipeline, _ = record.NewRehearsal(d.config) // The plan has made the same transforms.
		d.schema = schema
	}
	for run, err := range d.pipeline.Transform(rows.Batch) {
		if err != nil {
			d.unreadable.add(err)
		} else if err := d.digest(ctx, run.Batch, rows.Positions[run.First:]); err != nil {
			return err
		}
	}
	return nil
}

func (d *rowDigester) digest(ctx context.Context, batch connector.Batch, positions []scan.Position) error {
	batch.Headers = nil // Digests do not cover them.
	encoder, err := d.pipeline.Plan(ctx, batch)
	if err != nil {
		return err
	}
	for row := range batch.Len {
		d.encoded.Truncate(0)
		if err := encoder.Append(&d.encoded, row); err != nil {
			d.unreadable.add(errors.Unwrap(err)) // The report gives the converter's own words.
			continue
		}
		digested, err := d.plan.Record(ctx, d.encoded.Part(0, 0), d.encoded.Part(0, 1))
		if err == nil {
			err = d.into.add(entry{digested.Identity, digested.Fingerprint, positions[row].Time, positions[row].ID})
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
