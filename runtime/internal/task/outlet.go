package task

import (
	"context"
	"errors"
	"slices"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/record/admit"
	"github.com/tidemark/tidemark/internal/record/digest"
	"github.com/tidemark/tidemark/runtime/internal/ledger"
)

var _ outlet.Stream = (*stream)(nil)

func (s *stream) stage() *chunk {
	if s.staged == nil {
		s.staged = &chunk{stream: s}
	}
	return s.staged
}

// absorb adds the records of a later chunk.
func (c *chunk) absorb(later *chunk) {
	c.runs, c.skipped, c.rows = append(c.runs, later.runs...), append(c.skipped, later.skipped...), c.rows+later.rows
}

func (s *stream) Deliver(ctx context.Context, d outlet.Delivery) (receipt outlet.Receipt, err error) {
	err = s.run.gate.pass(ctx, func(ctx context.Context) error { return s.deliver(ctx, d, &receipt) })
	return receipt, err
}

func (s *stream) deliver(ctx context.Context, d outlet.Delivery, receipt *outlet.Receipt) (err error) {
	s.encoder.headers = d.Headers
	switch {
	case d.Rows.Len == 0:
	case s.book == nil:
		receipt.Skipped, err = s.stageBatch(ctx, d.Rows.Batch, nil)
	default:
		if d.Rows.Reason == outlet.Polled || d.Rows.Reason == outlet.Reloaded {
			s.expected = d.Rows.Len
		}
		err = s.book.Enter(ctx, d.Rows, receipt)
		s.expected = 0
	}
	if err == nil && len(d.Deletes) > 0 {
		err = s.book.Remove(ctx, d.Deletes, receipt)
	}
	if err == nil && len(d.Gone.Origins) > 0 {
		err = s.book.RemoveKeys(ctx, d.Gone, receipt)
	}
	s.encoder.headers = nil
	if err != nil {
		return err
	}
	for _, m := range d.Markers {
		if err := s.stageRecord(ctx, m.Topic, m.Key, m.Value); err != nil {
			return err
		}
	}
	if err := s.stageSkips(ctx, d.Skips); err != nil || d.More {
		return err
	}
	if len(receipt.Skipped) > 0 {
		return errors.New("a row was skipped too late for its source to account for it")
	}
	if s.book != nil {
		if err := s.book.Commit(d.Notes); err != nil {
			return err
		}
	}
	if d.Firm {
		s.stage().releases = true
	}
	err = s.send(ctx, connector.Batch{}, d.Checkpoint)
	receipt.Ticket = s.ticket()
	return err
}

// stageBatch encodes a batch, and returns the rows that errors.tolerance=all lets go. keep may be nil.
func (s *stream) stageBatch(ctx context.Context, batch connector.Batch, keep ledger.Filter) ([]outlet.Skip, error) {
	c, err := s.encode(ctx, batch, keep != nil)
	if err == nil && keep != nil {
		err = s.filter(c, keep)
	}
	if err != nil {
		return nil, err
	}
	skipped := c.skipped
	c.skipped, c.rows = nil, c.rows-len(skipped)
	s.stage().absorb(c)
	return skipped, nil
}

// filter leaves a chunk with the records that keep wants. The others were never to be sent, so they do
// not count as rows.
func (s *stream) filter(c *chunk, keep ledger.Filter) error {
	for i, all := range c.runs {
		kept, err := s.filterRun(all, c.origins, keep)
		if err != nil {
			return err
		}
		c.runs[i], c.origins, c.rows = kept, c.origins[all.Len():], c.rows-all.Len()+kept.Len()
		if kept != all {
			s.run.spare.Put(all)
		}
		if kept.Len() == 0 {
			s.run.spare.Put(kept)
			c.runs[i] = nil
		}
	}
	c.runs = slices.DeleteFunc(c.runs, func(r *kafka.Records) bool { return r == nil })
	return nil
}

// filterRun returns the records that keep wants. They are copied only if it does not want them all.
func (s *stream) filterRun(all *kafka.Records, origins []int, keep ledger.Filter) (*kafka.Records, error) {
	kept := all
	for n := range all.Len() {
		wanted, err := keep(origins[n], all.Part(n, 0), all.Part(n, 1))
		switch {
		case err != nil:
			return nil, err
		case wanted && kept != all:
			kept.AddFrom(all, n)
		case !wanted && kept == all:
			kept = s.run.newRecords(all.Topic, all.Headers)
			for earlier := range n {
				kept.AddFrom(all, earlier)
			}
		}
	}
	return kept, nil
}

func (s *stream) stageRecord(ctx context.Context, topic string, key, value []byte) error {
	err := s.persist(ctx, func() error { return s.run.topics.ensure(ctx, topic) })
	if err == nil {
		s.encoder.add(s.stage(), topic, key, value)
	}
	return err
}

func (s *stream) Route(sample connector.Batch) (string, error) {
	return admit.Route(s.run.Connector, s.encoder.pipeline, sample)
}

func (s *stream) Hidden(sample connector.Batch) (outlet.Hidden, error) {
	return digest.KeptOut(s.run.Connector, sample)
}
