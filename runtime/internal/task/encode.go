package task

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/java/javatext"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/record"
	"github.com/tidemark/tidemark/internal/record/digest"
	"github.com/tidemark/tidemark/internal/setup"
)

// encoder takes one stream's batches through the transforms and converters.
type encoder struct {
	run      *run
	pipeline *record.Pipeline
	// headers are added to the records of the delivery under way.
	headers []outlet.Header
}

// encode adds the records of a batch to c.
func (e *encoder) encode(ctx context.Context, batch connector.Batch, c *chunk) error {
	for rows, err := range e.pipeline.Transform(batch) {
		switch {
		case err != nil:
			err = e.refuse(c, rows.First, err)
		case e.isMisaddressed(batch, rows):
			err = e.refuseAll(c, rows, fmt.Errorf("it names the topic %.300q, and a topic's name has 1 to 249 letters, digits, dots, dashes and underscores", rows.Topic))
		default:
			err = e.encodeRun(ctx, rows, c)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isMisaddressed reports whether rows have chosen a topic that cannot be. One that the settings give is no row's fault.
func (e *encoder) isMisaddressed(batch connector.Batch, rows record.Run) bool {
	if rows.Topic == batch.Topic || setup.CheckTopic(rows.Topic) == nil {
		return false
	}
	return errors.Is(digest.CheckTopic(e.run.Connector, batch), digest.ErrScattered)
}

func (e *encoder) refuseAll(c *chunk, rows record.Run, cause error) (err error) {
	for row := 0; row < rows.Len && err == nil; row++ {
		err = e.refuse(c, rows.First+row, cause)
	}
	return err
}

func (e *encoder) encodeRun(ctx context.Context, rows record.Run, c *chunk) error {
	planned, err := e.plan(ctx, rows.Batch)
	if err != nil {
		return err
	}
	records := e.recordsFor(c, rows.Batch)
	limit := e.run.limit(rows.Topic)
	isFresh := false
	for row := range rows.Len {
		n := records.Len()
		err := planned.Append(records, row)
		if err == nil {
			e.appendHeaders(records)
		}
		if err == nil && limit.Check(records, n) != nil {
			if !isFresh {
				if limit, err = e.run.freshLimit(ctx, rows.Topic); err != nil {
					return err
				}
				isFresh = true
			}
			err = limit.Check(records, n)
		}
		if err != nil {
			records.Truncate(n)
			if err := e.refuse(c, rows.First+row, err); err != nil {
				return err
			}
			continue
		}
		if rows.Timestamps != nil {
			records.Timestamps = append(records.Timestamps, rows.Timestamps[row])
		}
		if c.staging {
			c.origins = append(c.origins, rows.First+row)
		}
	}
	return nil
}

// add adds a record that is encoded already.
func (e *encoder) add(c *chunk, topic string, key, value []byte) {
	records := e.recordsFor(c, connector.Batch{Topic: topic})
	records.Add(key, value)
	e.appendHeaders(records)
}

func (e *encoder) appendHeaders(records *kafka.Records) {
	for _, h := range e.headers {
		records.Data = append(records.Data, h.Value...)
		records.EndPart(false)
	}
}

// key returns that of the record of a batch's one row, or nil.
func (e *encoder) key(ctx context.Context, batch connector.Batch) ([]byte, error) {
	batch, err := e.pipeline.Apply(batch)
	if err != nil {
		return nil, &connector.RowError{Err: err}
	}
	if batch.Len == 0 {
		return nil, nil
	}
	planned, err := e.plan(ctx, connector.Batch{Topic: batch.Topic, Len: 1, Key: batch.Key})
	if err != nil {
		return nil, err
	}
	var records kafka.Records
	if err := planned.Append(&records, 0); err != nil {
		return nil, &connector.RowError{Err: err}
	}
	return records.Part(0, 0), nil
}

func (e *encoder) refuse(c *chunk, row int, err error) error {
	if e.run.config.String("errors.tolerance") != "all" {
		return &connector.RowError{Row: row, Err: err}
	}
	c.skipped = append(c.skipped, outlet.Skip{Row: row, Err: err})
	return nil
}

func (e *encoder) plan(ctx context.Context, batch connector.Batch) (record.Encoder, error) {
	if err := e.run.ensureFit(ctx, batch.Topic); err != nil {
		return record.Encoder{}, err
	}
	return e.pipeline.Plan(ctx, batch)
}

// recordsFor returns where in c the records of a batch go.
func (e *encoder) recordsFor(c *chunk, batch connector.Batch) *kafka.Records {
	var headers []string
	for _, h := range batch.Headers {
		headers = append(headers, h.Name)
	}
	for _, h := range e.headers {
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
