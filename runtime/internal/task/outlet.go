package task

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/record"
	"github.com/tidemark/tidemark/internal/record/digest"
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

func (s *stream) deliver(ctx context.Context, d outlet.Delivery, receipt *outlet.Receipt) error {
	if err := s.stageRows(ctx, d.Rows, receipt); err != nil {
		return err
	}
	if err := s.stageDeletes(ctx, d.Deletes, receipt); err != nil {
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
	err := s.send(ctx, connector.Batch{}, d.Checkpoint)
	receipt.Ticket = s.ticket()
	return err
}

// stageRows takes rows through the transforms, the converters and the ledger.
func (s *stream) stageRows(ctx context.Context, rows outlet.Rows, receipt *outlet.Receipt) (err error) {
	if rows.Len == 0 {
		return nil
	}
	if s.book == nil {
		receipt.Skipped, err = s.stageBatch(ctx, rows.Batch, nil)
		return err
	}
	batch, err := s.book.Admit(ctx, rows)
	if err != nil {
		return err
	}
	receipt.Sent = s.book.Sent()
	var keep recordFilter
	if s.book.EntersRecords() {
		keep = func(row int, key, value []byte) (bool, error) { return s.book.Enter(ctx, rows, row, key, value) }
	}
	receipt.Skipped, err = s.stageBatch(ctx, batch, keep)
	if refused, ok := errors.AsType[*connector.RowError](err); ok {
		refused.Row = s.book.RowOf(refused.Row)
	}
	if err != nil || rows.Stamp == 0 {
		return err
	}
	receipt.Skipped, err = s.book.Spare(ctx, rows, receipt.Skipped, func(row connector.Batch) ([]byte, error) { return s.keyOf(ctx, row) })
	return err
}

func (s *stream) stageDeletes(ctx context.Context, gone []outlet.Leftover, receipt *outlet.Receipt) error {
	if len(gone) == 0 {
		return nil
	}
	batch, err := s.book.Remove(gone, receipt)
	if err == nil {
		_, err = s.stageBatch(ctx, batch, nil)
	}
	return err
}

// recordFilter is shown each record with the row that it came from, and says whether to send it. What it
// stages itself goes before the batch.
type recordFilter func(row int, key, value []byte) (bool, error)

// stageBatch encodes a batch, and returns the rows that errors.tolerance=all lets go. keep may be nil.
func (s *stream) stageBatch(ctx context.Context, batch connector.Batch, keep recordFilter) ([]outlet.Skip, error) {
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

func (s *stream) keyOf(ctx context.Context, row connector.Batch) (key []byte, err error) {
	err = s.persist(ctx, func() error {
		key, err = s.encoder.key(ctx, row)
		return err
	})
	return key, err
}

// filter leaves a chunk with the records that keep wants. The others were never to be sent, so they do
// not count as rows.
func (s *stream) filter(c *chunk, keep recordFilter) error {
	for i, all := range c.runs {
		kept := s.run.newRecords(all.Topic, all.Headers)
		for n := range all.Len() {
			if ok, err := keep(c.origins[n], all.Part(n, 0), all.Part(n, 1)); err != nil {
				return err
			} else if ok {
				kept.AddFrom(all, n)
			}
		}
		c.runs[i], c.origins, c.rows = kept, c.origins[all.Len():], c.rows-all.Len()+kept.Len()
		s.run.spare.Put(all)
	}
	c.runs = slices.DeleteFunc(c.runs, func(r *kafka.Records) bool { return r.Len() == 0 })
	return nil
}

func (s *stream) stageRecord(ctx context.Context, topic string, key, value []byte) error {
	err := s.persist(ctx, func() error { return s.run.topics.ensure(ctx, topic) })
	if err == nil {
		s.encoder.recordsFor(s.stage(), connector.Batch{Topic: topic}).Add(key, value)
	}
	return err
}

func (s *stream) Route(sample connector.Batch) (string, error) {
	sample, err := s.encoder.pipeline.Apply(record.Placeholder(sample))
	if err != nil {
		return "", fmt.Errorf("cannot tell the topic, because a made-up row fails: %w", err)
	}
	return sample.Topic, nil
}

func (s *stream) Hidden(sample connector.Batch) (outlet.Hidden, error) {
	return digest.KeptOut(s.run.Connector, sample)
}
