package emit

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/field"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/java/javatext"
	"github.com/tidemark/tidemark/internal/outlet/changes"
)

// Buffer turns rows into a batch. It is a query.Sink that sends nothing.
type Buffer struct {
	table *table.Table
	// columns is the shape of the last result, from which record and keySchema were planned.
	columns   []dialect.Column
	record    *field.Record
	keySchema *connector.Schema

	values *connector.Vector
	// peak is the most bytes held since the last trim.
	bytes, peak int
}

// NewBuffer returns an empty one.
func NewBuffer(t *table.Table) *Buffer { return &Buffer{table: t} }

// Plan implements query.Sink. A table's schema follows its columns from one statement to the next.
func (b *Buffer) Plan(columns []dialect.Column) error {
	if slices.Equal(columns, b.columns) {
		return nil
	}
	t := b.table
	record, err := t.PlanRecord(columns)
	if err != nil {
		return err
	}
	var key *connector.Schema
	if len(t.MessageKey) > 0 {
		key = &connector.Schema{Type: connector.Struct}
	}
	for _, name := range t.MessageKey {
		i := record.Schema.FieldIndex(name)
		if i < 0 {
			return table.ErrReshaped
		}
		key.Fields = append(key.Fields, record.Schema.Fields[i])
	}
	b.columns, b.record, b.keySchema, b.values = slices.Clone(columns), record, key, nil
	return nil
}

func (b *Buffer) vector() *connector.Vector {
	if b.values == nil {
		b.values = connector.NewVector(b.record.Schema)
	}
	return b.values
}

// Keep implements query.Sink.
func (b *Buffer) Keep(row *query.Row) error {
	size, err := b.record.Append(b.vector(), row.Cells())
	b.bytes += size
	if err != nil {
		return row.Fault(err)
	}
	return nil
}

// Buffered implements query.Sink.
func (b *Buffer) Buffered() int { return b.bytes }

// Sent implements query.Sink.
func (b *Buffer) Sent() int64 { return 0 }

// Len returns how many rows are held.
func (b *Buffer) Len() int { return b.vector().Len() }

// Clear empties the buffer.
func (b *Buffer) Clear() {
	if b.values != nil {
		b.values.Truncate(0)
	}
	b.peak, b.bytes = max(b.peak, b.bytes), 0
}

// Batch returns some of the rows. With none it is a sample of the table's topic and schemas.
func (b *Buffer) Batch(from, to int) connector.Batch {
	batch := connector.Batch{Topic: b.table.Topic, Len: to - from, Value: b.vector().Slice(from, to)}
	batch.Key = changes.KeyOf(b.keySchema, batch.Value)
	return batch
}

// name returns the key of a row, for a message.
func (b *Buffer) name(row int, unnameable []string) (parts []string) {
	for _, name := range b.table.Naming() {
		switch i := b.record.Schema.FieldIndex(name); {
		case i < 0:
		case slices.Contains(unnameable, name):
			parts = append(parts, name+"="+config.Hidden)
		default:
			parts = append(parts, name+"="+string(javatext.AppendValue(nil, b.values.Field(i), row)))
		}
	}
	return parts
}

func (b *Buffer) contentOf(row int) uint64 {
	return xxh3.Hash(javatext.AppendValue(nil, b.values, row))
}
