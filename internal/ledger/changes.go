package ledger

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/base/wire"
)

// Shape says what the records of a table are made of.
type Shape struct {
	Format Format
	// Key names the columns that tell rows apart. Unique is set if the database sees to that.
	Key    []string
	Unique bool
	// Lossless is empty unless the key columns may lose something in records. It then says how to prevent that.
	Lossless string
	// Measures names the columns that deltas add up, and Cursor those whose change is no news.
	Measures, Cursor []string
}

// role is what a column is to a delta.
type role uint8

const (
	dimension role = iota
	measure
	cursor
)

// changes turns rows into versions or deltas.
type changes struct {
	shape   Shape
	columns []column
	roles   []role
	key     []int
	// out gathers the records, and origins the row that each came from. old holds a restored row.
	out, old  *connector.Vector
	origins   []int
	keySchema *connector.Schema
	taken     bool

	identity, row, left, right []byte
}

// Preview returns the records that a sample of a table's first rows becomes.
func Preview(shape Shape, sample connector.Batch) (connector.Batch, error) {
	if shape.Format == Row {
		return sample, nil
	}
	c, err := newChanges(shape, sample)
	if err != nil {
		return sample, err
	}
	for row := range sample.Len {
		if shape.Format == Versioned {
			c.addVersion(sample.Value, row, 1, false)
		} else if err := c.addDeltas(sample.Value, row, nil); err != nil {
			return sample, err
		}
	}
	return c.take(sample.Topic), nil
}

func newChanges(shape Shape, sample connector.Batch) (*changes, error) {
	source := sample.Value.Schema()
	c := &changes{shape: shape, columns: columnsOf(source), roles: make([]role, len(source.Fields)), old: connector.NewVector(source)}
	schema := &connector.Schema{Type: connector.Struct, Name: source.Name, Fields: slices.Clone(source.Fields)}
	for _, name := range shape.Key {
		i := source.FieldIndex(name)
		c.key, c.columns[i].inKey = append(c.key, i), true
	}
	added := []connector.Field{{Name: "_version", Schema: &connector.Schema{Type: connector.Int64}}, {Name: "_deleted", Schema: &connector.Schema{Type: connector.Boolean}}}
	if shape.Format == Delta {
		added = []connector.Field{{Name: "_count", Schema: &connector.Schema{Type: connector.Int32}}}
		if err := c.planDeltas(schema); err != nil {
			return nil, err
		}
	}
	for _, f := range added {
		if source.FieldIndex(f.Name) >= 0 {
			return nil, fmt.Errorf("changes.format=%s adds a field %s, and a column has that name; give it an alias in a query", shape.Format, f.Name)
		}
	}
	schema.Fields = append(schema.Fields, added...)
	if c.out = connector.NewVector(schema); sample.Key != nil {
		c.keySchema = &connector.Schema{Type: connector.Struct}
		for _, f := range sample.Key.Schema().Fields {
			c.keySchema.Fields = append(c.keySchema.Fields, schema.Fields[schema.FieldIndex(f.Name)])
		}
	}
	return c, nil
}

// begin prepares for a record that comes from a row.
func (c *changes) begin(origin int) {
	if c.taken {
		c.out.Truncate(0)
		c.origins, c.taken = c.origins[:0], false
	}
	c.origins = append(c.origins, origin)
}

// take returns the records gathered so far, which are valid until the next is added.
func (c *changes) take(topic string) connector.Batch {
	if c.taken {
		c.out.Truncate(0)
	}
	c.taken = true
	return connector.Batch{Topic: topic, Len: c.out.Len(), Value: c.out, Key: keyOf(c.keySchema, c.out)}
}

func keyOf(schema *connector.Schema, values *connector.Vector) *connector.Vector {
	if schema == nil {
		return nil
	}
	fields := make([]*connector.Vector, len(schema.Fields))
	for i, f := range schema.Fields {
		fields[i] = values.Field(values.Schema().FieldIndex(f.Name))
	}
	return connector.Compose(schema, values.Len(), values, fields)
}

// describe stores a row in c.row and its key in c.identity, and returns its fingerprint.
func (c *changes) describe(values *connector.Vector, row int) uint64 {
	c.identify(values, row)
	c.row = c.row[:0]
	// Cursor columns go last, so that a delta's fingerprint can leave them out.
	var fingerprint uint64
	for _, last := range []bool{false, true} {
		fingerprint = xxh3.Hash(c.row)
		for i := range c.columns {
			if last == (c.roles[i] == cursor) {
				c.row = appendField(c.row, &c.columns[i], values.Field(i), row)
			}
		}
	}
	return fingerprint
}

func (c *changes) identify(values *connector.Vector, row int) {
	c.identity = c.identity[:0]
	for _, i := range c.key {
		if v := values.Field(i); !v.IsNull(row) && connector.Int8 <= v.Schema().Type && v.Schema().Type <= connector.Int64 {
			// Unlike a varint, this keeps rows that are read together close in the cache.
			c.identity = binary.BigEndian.AppendUint64(append(c.identity, tagInteger), uint64(v.Int(row)))
		} else {
			c.identity = appendValue(c.identity, v, row)
		}
	}
}

// identifyStored returns the identity that a stored row has under the present types, until the next call.
func (c *changes) identifyStored(stored []byte) ([]byte, error) {
	c.old.Truncate(0)
	if err := restore(c.old, c.columns, stored, func(c column) bool { return c.inKey }); err != nil {
		return nil, err
	}
	c.identify(c.old, 0)
	return c.identity, nil
}

// appendKeyTypes appends all of the key's types that identities depend on.
func (c *changes) appendKeyTypes(dst []byte) []byte {
	for _, i := range c.key {
		tag, logical := tagOf(c.columns[i].Schema)
		dst = binary.AppendVarint(append(dst, tag, logical), int64(c.columns[i].Schema.Scale()))
	}
	return wire.AppendBool(dst, c.shape.Lossless == "")
}

func (c *changes) addVersion(values *connector.Vector, row int, version int64, deleted bool) {
	c.begin(row)
	for i, column := range c.columns {
		into := c.out.Field(i)
		// A deleted row has no value for a required column that was added since it was last sent.
		switch t := column.Schema.Type; {
		case column.Schema.Optional || !values.Field(i).IsNull(row):
			copyValue(into, values.Field(i), row)
		case column.Schema.Name == connector.DecimalName:
			into.AppendBytes([]byte{0})
		case t == connector.String || t == connector.Bytes:
			into.AppendBytes(nil)
		case t == connector.Array:
			into.EndRow()
		default:
			into.AppendInt(0)
		}
	}
	c.out.Field(len(c.columns)).AppendInt(version)
	c.out.Field(len(c.columns) + 1).AppendBool(deleted)
	c.out.EndRow()
}

// restoreOld returns a vector whose one row is a stored one.
func (c *changes) restoreOld(stored []byte) (*connector.Vector, error) {
	c.old.Truncate(0)
	return c.old, restore(c.old, c.columns, stored, func(column) bool { return true })
}

func (b *Book) stageChanges(ctx context.Context, rows Rows) error {
	c := b.changes
	for row := range rows.Len {
		now := b.newEntry(rows.Origins[row], c.describe(rows.Value, row))
		now.Row = c.row
		identity, old, err := b.entryOf(c.identity, rows.Origins[row])
		if err != nil {
			return err
		}
		same := old.found && old.Fingerprint == now.Fingerprint
		if b.options.Format == Delta && same {
			now.Row = old.Row // A retraction repeats the cursor values that were last sent.
		}
		send, err := b.enter(ctx, rows, row, identity, old, &now)
		switch {
		case err != nil:
			return err
		case !send || rows.Dropped:
		case b.options.Format == Versioned:
			c.addVersion(rows.Value, row, now.Version, false)
		case same:
			b.sent[row] = false
		default:
			if !old.found {
				b.head.entries++
			}
			if err := c.addDeltas(rows.Value, row, old.Row); err != nil {
				return &connector.RowError{Row: row, Err: err}
			}
		}
	}
	_, err := b.out.Stage(ctx, c.take(rows.Topic), nil)
	if refused, ok := errors.AsType[*connector.RowError](err); ok {
		refused.Row = c.origins[refused.Row]
	}
	return err
}

// removeChanged gathers the record of a deletion.
func (b *Book) removeChanged(identity []byte, e Entry) error {
	old, err := b.changes.restoreOld(e.Row)
	if err != nil {
		return err
	}
	if b.options.Format == Delta {
		b.changes.addDelta(0, nil, old)
		b.head.entries--
		return b.drop(identity)
	}
	// The entry stays, so that the version goes on rising if the key comes back.
	gone := Entry{Deleted: true, Version: max(e.Version+1, time.Now().UnixMicro())}
	b.changes.addVersion(old, 0, gone.Version, true)
	return b.put(identity, &gone, 0, true)
}
