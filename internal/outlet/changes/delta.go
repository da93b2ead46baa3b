package changes

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/record/decimal"
)

// planDeltas gives each column its role, and each field a type that holds its deltas.
func (c *Builder) planDeltas(schema *connector.Schema) error {
	for i, f := range schema.Fields {
		field := *f.Schema
		// The retraction of a row that was sent before a column was added has no value for it.
		field.Optional = field.Optional || !slices.Contains(c.shape.Key, f.Name)
		switch {
		case slices.Contains(c.shape.Measures, f.Name):
			wide, err := widened(f.Schema)
			if err == nil && slices.Contains(slices.Concat(c.shape.Key, c.shape.Cursor), f.Name) {
				err = errors.New("is part of the key or the cursor")
			}
			if err != nil {
				return MeasureError{fmt.Errorf("column %s %w", f.Name, err)}
			}
			field, c.roles[i] = *wide, measure
		case slices.Contains(c.shape.Cursor, f.Name) && !slices.Contains(c.shape.Key, f.Name):
			c.roles[i] = cursor
		}
		schema.Fields[i].Schema = &field
	}
	return nil
}

// KeepRoles adds the columns to those that are known, each as its name's hash and its role. The records
// sent so far add up only under the roles that they were made with.
func (c *Builder) KeepRoles(known []uint64) ([]uint64, error) {
	for i, column := range c.columns {
		now := uint64(binary.BigEndian.Uint32(column.hash[:]))<<8 | uint64(c.roles[i])
		if n := slices.IndexFunc(known, func(was uint64) bool { return was>>8 == now>>8 }); n < 0 {
			known = append(known, now)
		} else if known[n] != now {
			names := map[role]string{dimension: "a dimension", measure: "a measure", cursor: "a cursor column"}
			return nil, fmt.Errorf("column %s was %s and is now %s, so its deltas would not add up; undo that change of the settings, or start again on a new topic",
				column.Name, names[role(known[n])], names[c.roles[i]])
		}
	}
	return known, nil
}

// widened returns a type that holds the difference of any two values of another.
func widened(s *connector.Schema) (*connector.Schema, error) {
	switch {
	case s.Name == connector.DecimalName:
		precision, err := strconv.Atoi(s.Parameter("connect.decimal.precision"))
		if err != nil || precision == 0 {
			return connector.Decimal(-1, s.Scale(), true), nil //nolint:nilerr // It has no limit to raise.
		}
		return connector.Decimal(precision+1, s.Scale(), true), nil
	case s.Name != "":
	case s.Type == connector.Int64:
		return connector.Decimal(20, 0, true), nil
	case s.Type == connector.Int8, s.Type == connector.Int16, s.Type == connector.Int32:
		return &connector.Schema{Type: connector.Int64, Optional: true}, nil
	case s.Type == connector.Float32, s.Type == connector.Float64:
		return &connector.Schema{Type: connector.Float64, Optional: true}, nil
	}
	return nil, errors.New("is not a number")
}

// AddDeltas gathers what turns a stored row, which is nil for a new key, into a row of values.
func (c *Builder) AddDeltas(values *connector.Vector, row int, stored []byte) error {
	now := values.Slice(row, row+1)
	for i, column := range c.columns {
		if v := now.Field(i); c.roles[i] == measure && isFloat(v) && (math.IsNaN(v.Float(0)) || math.IsInf(v.Float(0), 0)) {
			return fmt.Errorf("column %s holds %v, which no later delta could subtract from a sum", column.Name, v.Float(0))
		}
	}
	if stored == nil {
		c.addDelta(row, now, nil)
		return nil
	}
	old, err := c.restoreOld(stored)
	if err != nil {
		return err
	}
	differs, apart := false, false
	for i := range c.columns {
		a, b := now.Field(i), old.Field(i)
		c.left, c.right = appendValue(c.left[:0], a, 0), appendValue(c.right[:0], b, 0)
		if c.roles[i] != cursor && !bytes.Equal(c.left, c.right) {
			differs = true
			apart = apart || c.roles[i] == dimension || isFloat(a) && !subtractsExactly(a.Float(0), b.Float(0))
		}
	}
	if apart {
		c.addDelta(row, nil, old)
		c.addDelta(row, now, nil)
	} else if differs {
		c.addDelta(row, now, old)
	}
	return nil
}

func isFloat(v *connector.Vector) bool {
	return v.Schema().Type == connector.Float32 || v.Schema().Type == connector.Float64
}

// subtractsExactly reports whether a float holds a-b, by Knuth's two-sum. If not, the two are sent apart.
func subtractsExactly(a, b float64) bool {
	difference := a - b
	part := difference - a
	return (a-(difference-part))+(-b-part) == 0
}

// addDelta gathers one record: the first row of plus, less the first of minus. Either may be nil.
func (c *Builder) addDelta(origin int, plus, minus *connector.Vector) {
	c.begin(origin)
	field := func(row *connector.Vector, i int) *connector.Vector {
		if row == nil || row.Field(i).IsNull(0) {
			return nil
		}
		return row.Field(i)
	}
	for i := range c.columns {
		if c.roles[i] == measure {
			c.appendDifference(c.out.Field(i), field(plus, i), field(minus, i))
		} else {
			copyValue(c.out.Field(i), cmp.Or(plus, minus).Field(i), 0)
		}
	}
	var count int64
	if minus == nil {
		count = 1
	} else if plus == nil {
		count = -1
	}
	c.out.Field(len(c.columns)).AppendInt(count)
	c.out.EndRow()
}

// appendDifference takes nil for null, which adds nothing to a sum.
func (c *Builder) appendDifference(into, plus, minus *connector.Vector) {
	source := cmp.Or(plus, minus)
	switch {
	case source == nil:
		into.AppendNull()
	case isFloat(source):
		into.AppendFloat(number(plus, (*connector.Vector).Float) - number(minus, (*connector.Vector).Float))
	case into.Schema().Type == connector.Int64:
		into.AppendInt(number(plus, (*connector.Vector).Int) - number(minus, (*connector.Vector).Int))
	case minus == nil && source.Schema().Type == connector.Bytes:
		into.AppendBytes(plus.Bytes(0))
	default:
		n := unscaled(plus)
		c.left = decimal.AppendBig(c.left[:0], n.Sub(n, unscaled(minus)))
		into.AppendBytes(c.left)
	}
}

func number[N int64 | float64](v *connector.Vector, read func(*connector.Vector, int) N) N {
	if v == nil {
		return 0
	}
	return read(v, 0)
}

func unscaled(v *connector.Vector) *big.Int {
	if v != nil && v.Schema().Type == connector.Bytes {
		return decimal.Big(v.Bytes(0))
	}
	return big.NewInt(number(v, (*connector.Vector).Int))
}
