package jdbc

import (
	"context"
	"errors"
	"slices"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/field"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/internal/java/javatext"
)

// buffer holds a table's rows between reading and sending. It implements poll.Sink.
type buffer struct {
	l   *layout
	out *output
	// columns is the shape of the last result, from which record and keySchema were planned.
	columns   []dialect.Column
	record    *field.Record
	keySchema *connector.Schema

	values *connector.Vector
	bytes  int
	// notes describes each row, if the output has to know more of it than its values.
	notes []note
	// peak is the most bytes held since the last trim, and rows counts those sent.
	peak int
	rows int64
	// sending, if set, is told when a Send begins and ends.
	sending func(bool)
	// undelivered is set if the last Send failed, so that the poller is ahead of what was sent.
	undelivered bool
	// sent, if set, is called after each Send that had rows.
	sent func()
}

// prepare plans for the rows of a result. A table's schema follows its columns from one statement
// to the next.
func (b *buffer) prepare(columns []dialect.Column) (err error) {
	if !slices.Equal(columns, b.columns) {
		if b.out != nil {
			if err := b.out.admit(columns); err != nil {
				return err
			}
		}
		if b.record, err = field.Plan(b.l.schemaName, columns, b.l.fields, b.l.zone); err != nil {
			return err
		}
		b.columns, b.values, b.keySchema = slices.Clone(columns), nil, nil
		if len(b.l.messageKey) > 0 {
			b.keySchema = &connector.Schema{Type: connector.Struct}
		}
		for _, name := range b.l.messageKey {
			i := b.record.Schema.FieldIndex(name)
			if i < 0 {
				return errReshaped
			}
			b.keySchema.Fields = append(b.keySchema.Fields, b.record.Schema.Fields[i])
		}
		if b.out != nil && b.l.transformed {
			if err := b.out.guardKeptOut(columns, b.sample()); err != nil {
				return undeliverable{err}
			}
		}
	}
	if b.values == nil {
		b.values = connector.NewVector(b.record.Schema)
	}
	return nil
}

func (b *buffer) keep(cells []dialect.Cell) error {
	size, err := b.record.Append(b.values, cells)
	b.bytes += size
	return err
}

func (b *buffer) Buffered() int { return b.bytes }

func (b *buffer) Clear() {
	if b.values != nil {
		b.values.Truncate(0)
	}
	b.peak, b.bytes, b.notes = max(b.peak, b.bytes), 0, b.notes[:0]
}

// trim gives back a large buffer, which a thousand tables could not all keep between their turns.
func (b *buffer) trim() {
	if b.peak > 32<<10 {
		b.values, b.notes, b.peak = nil, nil, 0
	}
}

// sample returns a batch with the table's topic and schemas, and no rows.
func (b *buffer) sample() connector.Batch {
	if b.values == nil {
		b.values = connector.NewVector(b.record.Schema)
	}
	return b.batch(0, 0)
}

// batch returns some of the buffered rows.
func (b *buffer) batch(from, to int) connector.Batch {
	batch := connector.Batch{Topic: b.l.topic, Len: to - from}
	if b.values == nil {
		return batch
	}
	batch.Value = b.values.Slice(from, to)
	if b.keySchema != nil {
		fields := make([]*connector.Vector, len(b.keySchema.Fields))
		for i, f := range b.keySchema.Fields {
			fields[i] = batch.Value.Field(b.record.Schema.FieldIndex(f.Name))
		}
		batch.Key = connector.Compose(b.keySchema, batch.Len, batch.Value, fields)
	}
	return batch
}

func (b *buffer) Send(ctx context.Context, from, to int, late bool, at *poll.Checkpoint) error {
	_, err := b.send(ctx, delivery{from: from, to: to, late: late, at: at})
	return err
}

// send passes rows to the output, and returns how many of them that sent.
func (b *buffer) send(ctx context.Context, d delivery) (sent int64, err error) {
	if b.sending != nil {
		b.sending(true)
		defer b.sending(false)
	}
	sent, err = b.out.send(ctx, b, d)
	if b.undelivered = err != nil; err == nil && d.to > d.from {
		if b.rows += int64(d.to - d.from); b.sent != nil {
			b.sent()
		}
	}
	return sent, err
}

// blame names the row, among those from one on, that an error is about.
func (b *buffer) blame(from int, err error) error {
	if refused, ok := errors.AsType[*connector.RowError](err); ok {
		// Not a rowError itself, which would have the poller send the rows before it once more.
		return errors.New(rowError{b.name(from + refused.Row), refused.Err}.Error())
	}
	return err
}

// name returns the key of a buffered row, for a message.
func (b *buffer) name(row int) (parts []string) {
	for _, name := range b.l.naming() {
		switch i := b.record.Schema.FieldIndex(name); {
		case i < 0:
		case slices.Contains(b.l.unnameable, name):
			parts = append(parts, name+"="+config.Hidden)
		default:
			parts = append(parts, name+"="+string(javatext.AppendValue(nil, b.values.Field(i), row)))
		}
	}
	return parts
}
