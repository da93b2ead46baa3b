// Package changes turns rows into versions or deltas, given what was last sent of each. It does no I/O, so
// the source can preview with it what the ledger will send.
package changes

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/base/wire"
)

// Format says what a record is: a row, a version of one, or the difference from its last.
type Format string

// The formats.
const (
	Row       Format = "row"
	Versioned Format = "versioned"
	Delta     Format = "delta"
)

// ErrDamaged is the error for anything stored in a ledger that cannot be read.
var ErrDamaged = errors.New("a record of the ledger is damaged; unless the connector sends deltas, stop it and delete its ledger topic, which is then rebuilt from the data")

// MeasureError is the error for a column that deltas cannot add up.
type MeasureError struct{ error }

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
	// Concealed names the columns that are masked or hashed. A row may have been stored before they were.
	Concealed []string
}

// role is what a column is to a delta.
type role uint8

const (
	dimension role = iota
	measure
	cursor
)

// Builder gathers the versions or deltas of one table.
type Builder struct {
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
	c, err := New(shape, sample)
	if err != nil {
		return sample, err
	}
	for row := range sample.Len {
		if shape.Format == Versioned {
			c.AddVersion(sample.Value, row, 1, false)
		} else if err := c.AddDeltas(sample.Value, row, nil); err != nil {
			return sample, err
		}
	}
	return c.Take(sample.Topic), nil
}

// New returns a builder for rows like the sample's.
func New(shape Shape, sample connector.Batch) (*Builder, error) {
	source := sample.Value.Schema()
	c := &Builder{shape: shape, columns: columnsOf(source), roles: make([]role, len(source.Fields)), old: connector.NewVector(source)}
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
			return nil, fmt.Errorf("the format %s adds a field %s, and a column has that name; give it an alias in a view or query", shape.Format, f.Name)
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
func (c *Builder) begin(origin int) {
	if c.taken {
		c.out.Truncate(0)
		c.origins, c.taken = c.origins[:0], false
	}
	c.origins = append(c.origins, origin)
}

// Take returns the records gathered so far, which are valid until the next is added.
func (c *Builder) Take(topic string) connector.Batch {
	if c.taken {
		c.out.Truncate(0)
	}
	c.taken = true
	return connector.Batch{Topic: topic, Len: c.out.Len(), Value: c.out, Key: KeyOf(c.keySchema, c.out)}
}

// KeyOf returns the fields of some values that a schema names, or nil without a schema.
func KeyOf(schema *connector.Schema, values *connector.Vector) *connector.Vector {
	if schema == nil {
		return nil
	}
	fields := make([]*connector.Vector, len(schema.Fields))
	for i, f := range schema.Fields {
		fields[i] = values.Field(values.Schema().FieldIndex(f.Name))
	}
	return connector.Compose(schema, values.Len(), values, fields)
}

// Describe returns a row's key and values in their stored forms, until the next call, and its fingerprint.
func (c *Builder) Describe(values *connector.Vector, row int) (identity, stored []byte, fingerprint uint64) {
	c.identify(values, row)
	c.row = c.row[:0]
	// Cursor columns go last, so that a delta's fingerprint can leave them out.
	for _, last := range []bool{false, true} {
		fingerprint = xxh3.Hash(c.row)
		for i := range c.columns {
			if last == (c.roles[i] == cursor) {
				c.row = appendField(c.row, &c.columns[i], values.Field(i), row)
			}
		}
	}
	return c.identity, c.row, fingerprint
}

func (c *Builder) identify(values *connector.Vector, row int) {
	c.identity = c.identity[:0]
	for _, i := range c.key {
		c.identifyBy(values.Field(i), row)
	}
}

func (c *Builder) identifyBy(v *connector.Vector, row int) {
	if !v.IsNull(row) && connector.Int8 <= v.Schema().Type && v.Schema().Type <= connector.Int64 {
		// Unlike a varint, this keeps rows that are read together close in the cache.
		c.identity = binary.BigEndian.AppendUint64(append(c.identity, tagInteger), uint64(v.Int(row)))
	} else {
		c.identity = appendValue(c.identity, v, row)
	}
}

// IdentifyKey returns the identity of a row that has only the key's columns, until the next call.
func (c *Builder) IdentifyKey(keys *connector.Vector, row int) []byte {
	c.identity = c.identity[:0]
	for i := range c.key {
		c.identifyBy(keys.Field(i), row)
	}
	return c.identity
}

// IdentifyStored returns the identity that a stored row has under the present types, until the next call.
func (c *Builder) IdentifyStored(stored []byte) ([]byte, error) {
	c.old.Truncate(0)
	if err := restore(c.old, c.columns, stored, func(c column) bool { return c.inKey }); err != nil {
		return nil, err
	}
	c.identify(c.old, 0)
	return c.identity, nil
}

// AppendKeyTypes appends all of the key's types that identities depend on.
func (c *Builder) AppendKeyTypes(dst []byte) []byte {
	for _, i := range c.key {
		tag, logical := tagOf(c.columns[i].Schema)
		dst = binary.AppendVarint(append(dst, tag, logical), int64(c.columns[i].Schema.Scale()))
	}
	return wire.AppendBool(dst, c.shape.Lossless == "")
}

// Origin returns the row that a record of the last Take came from.
func (c *Builder) Origin(record int) int { return c.origins[record] }

// AddDeletion gathers the record that says that a stored row is gone. Only versions use version.
func (c *Builder) AddDeletion(stored []byte, version int64) error {
	old, err := c.restoreOld(stored)
	switch {
	case err != nil:
	case c.shape.Format == Delta:
		c.addDelta(0, nil, old)
	default:
		c.AddVersion(old, 0, version, true)
	}
	return err
}

// AddVersion gathers a version of a row.
func (c *Builder) AddVersion(values *connector.Vector, row int, version int64, deleted bool) {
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
func (c *Builder) restoreOld(stored []byte) (*connector.Vector, error) {
	c.old.Truncate(0)
	wanted := func(of column) bool {
		return c.shape.Format == Delta || of.inKey || !slices.Contains(c.shape.Concealed, of.Name)
	}
	return c.old, restore(c.old, c.columns, stored, wanted)
}

// WithResidue returns the identity of an entry of deltas, given that of its converted key.
func (s Shape) WithResidue(identity []byte, residue uint64) []byte {
	if s.Format != Delta || s.Lossless == "" || residue == 0 {
		return identity
	}
	return binary.BigEndian.AppendUint64(append(identity, tagResidue), residue)
}
