// Package tail reads what the last records of a table's topic were, so that rows can be matched with them.
package tail

import (
	"context"
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/record"
	"github.com/tidemark/tidemark/internal/record/digest"
	"github.com/tidemark/tidemark/internal/setup"
)

// Read answers a request. It registers no schema.
func Read(ctx context.Context, c *setup.Connector, request outlet.TailRequest) (outlet.Tail, error) {
	pipeline, err := record.NewRehearsal(c)
	if err != nil {
		return outlet.Tail{}, err
	}
	ranges, err := kafka.NewRanges(c.OffsetClients().Consumer)
	if err != nil {
		return outlet.Tail{}, err
	}
	defer ranges.Close()
	for _, identity := range request.Identities {
		t := &tracer{pipeline: pipeline}
		var tail outlet.Tail
		if t.plan, err = planFor(ctx, c, request.Sample, identity); err == nil {
			tail, err = t.read(ctx, ranges, request)
		}
		// The transforms may leave out some of those columns, and the records' writer may have too.
		if !errors.Is(err, digest.ErrNoKey) && !errors.Is(err, digest.ErrUnreadable) {
			tail.Identity, tail.Tracer = identity, t
			return tail, err
		}
	}
	return outlet.Tail{}, err
}

// planFor digests records by some columns or, with none, by their content.
func planFor(ctx context.Context, c *setup.Connector, sample connector.Batch, identity []string) (*digest.Plan, error) {
	if len(identity) == 0 {
		return digest.NewContentPlan(c, sample)
	}
	return digest.NewPlan(ctx, c, sample, identity)
}

// tracer implements outlet.Tracer.
type tracer struct {
	pipeline *record.Pipeline
	plan     *digest.Plan
}

// read passes over the records that are no rows of the table, unless all are such.
func (t *tracer) read(ctx context.Context, ranges *kafka.Ranges, request outlet.TailRequest) (tail outlet.Tail, err error) {
	var unreadable error
	visit := func(m *kafka.Message) error {
		if m.Value == nil {
			return nil
		}
		trace, err := t.traceOf(ctx, m.Key, m.Value)
		if errors.Is(err, digest.ErrUnreadable) {
			unreadable = err
			return nil
		}
		tail.Records = append(tail.Records, trace)
		return err
	}
	wanted := kafka.Tail{Span: request.Span, Before: request.Before, Most: request.Most}
	reach, err := ranges.ReadTail(ctx, t.plan.Topic, wanted, visit)
	if err != nil {
		return tail, err
	}
	if unreadable != nil && len(tail.Records) == 0 {
		return tail, fmt.Errorf("topic %s has an %w", t.plan.Topic, unreadable)
	}
	tail.Whole, tail.Cut = reach.Whole, reach.Cut
	if !request.RoutesLate {
		return tail, nil
	}
	late, err := t.plan.Route(request.Sample.Topic + outlet.LateSuffix)
	if err == nil && late != "" && late != t.plan.Topic {
		_, err = ranges.ReadTail(ctx, late, wanted, visit)
	}
	return tail, err
}

func (t *tracer) traceOf(ctx context.Context, key, value []byte) (outlet.Trace, error) {
	r, err := t.plan.Record(ctx, key, value)
	return outlet.Trace{Identity: xxh3.Hash(r.Identity), Content: r.Fingerprint, Number: r.Number, IsNumbered: r.IsNumbered}, err
}

func (t *tracer) Trace(ctx context.Context, rows connector.Batch) ([]outlet.Trace, error) {
	traces := make([]outlet.Trace, rows.Len)
	err := t.pipeline.Each(ctx, rows, t.plan.Topic, func(row int, key, value []byte) error {
		trace, err := t.traceOf(ctx, key, value)
		if errors.Is(err, digest.ErrUnreadable) {
			return nil
		}
		traces[row] = trace
		return err
	})
	return traces, err
}
