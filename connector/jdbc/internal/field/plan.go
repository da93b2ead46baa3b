// Package field maps the columns of a result to Connect fields, and its cells to their values.
package field

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/zone"
)

// Options holds the settings that decide types and values.
type Options struct {
	// NumericMapping and Granularity are the values of numeric.mapping and timestamp.granularity.
	NumericMapping, Granularity string
	// Complete is types=complete.
	Complete bool
	// Optional is schema.nullability=optional, which is for the caller to apply to the columns.
	Optional bool
	// Julian counts dates before 1582-10-15 in the Julian calendar.
	Julian bool
	// Aiven gives decimals the schemas of Aiven's connector.
	Aiven bool
	// Integers names columns to send as integers, even if they are decimals, which must have no fraction.
	Integers []string
}

// conversion is how a cell becomes a value.
type conversion uint8

const (
	toInteger conversion = iota
	toFloat32
	toFloat64
	toBytes
	toDecimal
	decimalToInteger
	decimalToFloat
	toDate
	toTime
	toEpoch
	toEpochText
	toWallText
	toArray
)

// Field converts the cells of one column.
type Field struct {
	// Column is the position of the cell in a row.
	Column     int
	Name       string
	Schema     *connector.Schema
	conversion conversion
	// least and most bound an integer.
	least, most int64
	// wasInteger is set for a decimal among Options.Integers.
	wasInteger bool
	// digits is a decimal's scale, or the digits of a second's fraction in a time.
	digits int
	item   *Field
}

// Record converts whole rows. One goroutine uses it at a time.
type Record struct {
	Schema *connector.Schema
	Fields []Field
	// Omitted lists the columns that have no field.
	Omitted []dialect.Column

	options Options
	zone    *zone.Zone
	scratch []byte
}

// Plan works out the record of a result. An empty name gives an unnamed schema.
func Plan(name string, columns []dialect.Column, options Options, z *zone.Zone) (*Record, error) {
	r := &Record{Schema: &connector.Schema{Type: connector.Struct, Name: name}, options: options, zone: z}
	for i, c := range columns {
		if c.Kind == dialect.Omitted {
			r.Omitted = append(r.Omitted, c)
			continue
		}
		if r.Schema.FieldIndex(c.Name) >= 0 {
			return nil, fmt.Errorf("two columns are named %s, and a record cannot hold both; give one an alias", c.Name)
		}
		f := options.field(c)
		f.Column = i
		r.Fields = append(r.Fields, f)
		r.Schema.Fields = append(r.Schema.Fields, connector.Field{Name: c.Name, Schema: f.Schema})
	}
	return r, nil
}

// In returns a record of the same schema for another goroutine, which has a zone of its own.
func (r *Record) In(z *zone.Zone) *Record {
	other := *r
	other.zone, other.scratch = z, nil
	return &other
}

// IsComplete reports whether the record was planned under types=complete.
func (r *Record) IsComplete() bool { return r.options.Complete }

func (o Options) field(c dialect.Column) Field {
	f := Field{Name: c.Name, Schema: &connector.Schema{Optional: c.Optional, Name: c.SchemaName}}
	switch c.Kind {
	case dialect.Boolean:
		f.Schema.Type, f.most = connector.Boolean, 1
	case dialect.Int8, dialect.Int16, dialect.Int32, dialect.Int64:
		f.integer(8 << (c.Kind - dialect.Int8))
	case dialect.Float32:
		f.Schema.Type, f.conversion = connector.Float32, toFloat32
	case dialect.Float64:
		f.Schema.Type, f.conversion = connector.Float64, toFloat64
	case dialect.Text:
		f.Schema.Type, f.conversion = connector.String, toBytes
	case dialect.Bytes:
		f.Schema.Type, f.conversion = connector.Bytes, toBytes
	case dialect.Decimal, dialect.Numeric:
		o.decimal(&f, c)
	case dialect.Date:
		f.Schema, f.conversion = connector.Logical(connector.DateName, c.Optional), toDate
	case dialect.Time:
		f.conversion = toTime
		o.logical(&f, c, connector.TimeName, connector.MicroTimeName)
	case dialect.Timestamp:
		o.timestamp(&f, c)
	case dialect.Array:
		c.Kind, c.Optional, c.SchemaName = c.Item, true, ""
		f.item = new(o.field(c))
		f.Schema.Type, f.Schema.Items, f.conversion = connector.Array, f.item.Schema, toArray
	}
	return f
}

func (f *Field) integer(bits int) {
	f.Schema.Type = map[int]connector.Type{8: connector.Int8, 16: connector.Int16, 32: connector.Int32, 64: connector.Int64}[bits]
	f.most = math.MaxInt64 >> (64 - bits)
	f.least = -f.most - 1
}

func (o Options) decimal(f *Field, c dialect.Column) {
	mapping := o.NumericMapping
	if c.Kind != dialect.Numeric {
		mapping = "none"
	}
	bestFit, small := strings.HasPrefix(mapping, "best_fit"), c.Precision <= 18
	switch {
	case slices.Contains(o.Integers, c.Name):
		f.integer(64)
		f.conversion, f.wasInteger = decimalToInteger, true
	case small && (mapping == "precision_only" && c.Scale == 0 || bestFit && -84 <= c.Scale && c.Scale <= 0):
		bits := 8
		for _, digits := range []int{2, 4, 9} {
			if c.Precision > digits {
				bits *= 2
			}
		}
		f.integer(bits)
		f.conversion = decimalToInteger
	case c.Scale > 0 && (small && bestFit || mapping == "best_fit_eager_double"):
		f.Schema.Type, f.conversion = connector.Float64, decimalToFloat
	case o.Aiven:
		f.Schema, f.conversion, f.digits = connector.Decimal(-1, c.Scale, c.Optional), toDecimal, c.Scale
	default:
		if c.Precision == 0 && c.Scale == 0 && c.Kind == dialect.Numeric {
			c.Scale = 127 // Java's stand-in for a scale that is not declared.
		}
		f.Schema, f.conversion, f.digits = connector.Decimal(c.Precision, c.Scale, c.Optional), toDecimal, c.Scale
	}
}

// logical gives a time its Connect type, which counts milliseconds, unless that would lose digits
// that were asked for.
func (o Options) logical(f *Field, c dialect.Column, millis, micros string) {
	if f.Schema, f.digits = connector.Logical(millis, c.Optional), 3; o.Complete && c.Scale > 3 {
		f.Schema, f.digits = connector.Logical(micros, c.Optional), 6
	}
}

func (o Options) timestamp(f *Field, c dialect.Column) {
	unit, form, _ := strings.Cut(o.Granularity, "_")
	if f.digits = 6; unit == "nanos" {
		f.digits = 9
	}
	switch form {
	case "long":
		f.Schema.Type, f.conversion = connector.Int64, toEpoch
	case "string":
		f.Schema.Type, f.conversion = connector.String, toEpochText
	case "iso_datetime_string":
		f.Schema.Type, f.conversion = connector.String, toWallText
	default:
		f.conversion = toEpoch
		o.logical(f, c, connector.TimestampName, connector.MicroTimestampName)
	}
}
