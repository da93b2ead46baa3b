package connector

import "math"

// Vector holds one value per row, all of one schema, without a heap object per value. A Struct
// has a vector per field, so a transform that picks, renames or nests fields copies no data.
//
// The accessors do not check the type: use those that match the schema. A null row reads as the
// zero value.
type Vector struct {
	schema *Schema
	nulls  []bool
	// numbers holds booleans, integers and the bits of floats.
	numbers []int64
	// bounds has one more element than there are rows: row i spans bounds[i]:bounds[i+1] of data,
	// or of an Array's items.
	bounds   []uint32
	data     []byte
	children []*Vector
	// borrowed marks storage that belongs to another vector.
	borrowed bool
}

// NewVector returns an empty vector.
func NewVector(schema *Schema) *Vector {
	v := &Vector{schema: schema}
	switch schema.Type {
	case String, Bytes:
		v.bounds = []uint32{0}
	case Array:
		v.bounds = []uint32{0}
		v.children = []*Vector{NewVector(schema.Items)}
	case Struct:
		v.children = make([]*Vector, len(schema.Fields))
		for i, f := range schema.Fields {
			v.children[i] = NewVector(f.Schema)
		}
	}
	return v
}

// Schema returns the schema of every row.
func (v *Vector) Schema() *Schema { return v.schema }

// Len returns the number of rows.
func (v *Vector) Len() int { return len(v.nulls) }

// IsNull reports whether a row is null.
func (v *Vector) IsNull(row int) bool { return v.nulls[row] }

// Bool returns a row of a Boolean vector.
func (v *Vector) Bool(row int) bool { return v.numbers[row] != 0 }

// Int returns a row of any of the integer types.
func (v *Vector) Int(row int) int64 { return v.numbers[row] }

// Float returns a row of a Float32 or Float64 vector.
func (v *Vector) Float(row int) float64 { return math.Float64frombits(uint64(v.numbers[row])) }

// Bytes returns a row of a String or Bytes vector. It is valid until the vector is truncated.
func (v *Vector) Bytes(row int) []byte { return v.data[v.bounds[row]:v.bounds[row+1]:v.bounds[row+1]] }

// Field returns the vector of a Struct's ith field.
func (v *Vector) Field(i int) *Vector { return v.children[i] }

// Items returns the vector that holds the elements of all rows of an Array.
func (v *Vector) Items() *Vector { return v.children[0] }

// Span returns where the elements of an Array's row lie in Items.
func (v *Vector) Span(row int) (from, to int) { return int(v.bounds[row]), int(v.bounds[row+1]) }

// AppendBool adds a row to a Boolean vector.
func (v *Vector) AppendBool(b bool) {
	var n int64
	if b {
		n = 1
	}
	v.AppendInt(n)
}

// AppendInt adds a row to an integer vector. The value must fit the type.
func (v *Vector) AppendInt(n int64) {
	v.nulls = append(v.nulls, false)
	v.numbers = append(v.numbers, n)
}

// AppendFloat adds a row to a float vector. For Float32, pass a value that 32 bits hold exactly.
func (v *Vector) AppendFloat(f float64) { v.AppendInt(int64(math.Float64bits(f))) }

// AppendBytes adds a copy of b to a String or Bytes vector. A String must be UTF-8.
func (v *Vector) AppendBytes(b []byte) {
	v.nulls = append(v.nulls, false)
	v.data = append(v.data, b...)
	v.bounds = append(v.bounds, uint32(len(v.data)))
}

// EndRow adds a row to a Struct, once each field has been given its value, or to an Array, once
// the row's elements have been appended to Items.
func (v *Vector) EndRow() {
	v.nulls = append(v.nulls, false)
	if v.schema.Type == Array {
		v.bounds = append(v.bounds, uint32(v.children[0].Len()))
	}
}

// AppendNull adds a null row. The fields of a null Struct are null too.
func (v *Vector) AppendNull() {
	v.nulls = append(v.nulls, true)
	switch v.schema.Type {
	case String, Bytes, Array:
		v.bounds = append(v.bounds, v.bounds[len(v.bounds)-1])
	case Struct:
		for _, field := range v.children {
			field.AppendNull()
		}
	default:
		v.numbers = append(v.numbers, 0)
	}
}

// Truncate keeps the first rows and the storage, and drops any half-built row.
func (v *Vector) Truncate(rows int) {
	if v.borrowed {
		panic("connector: Truncate on a vector that shares its storage")
	}
	v.nulls = v.nulls[:rows]
	switch v.schema.Type {
	case String, Bytes:
		v.bounds = v.bounds[:rows+1]
		v.data = v.data[:v.bounds[rows]]
	case Array:
		v.bounds = v.bounds[:rows+1]
		v.children[0].Truncate(int(v.bounds[rows]))
	case Struct:
		for _, field := range v.children {
			field.Truncate(rows)
		}
	default:
		v.numbers = v.numbers[:rows]
	}
}

// Slice returns a read-only vector that shares the rows from:to.
func (v *Vector) Slice(from, to int) *Vector {
	s := &Vector{schema: v.schema, nulls: v.nulls[from:to], borrowed: true}
	switch v.schema.Type {
	case String, Bytes, Array:
		s.bounds, s.data, s.children = v.bounds[from:to+1], v.data, v.children
	case Struct:
		s.children = make([]*Vector, len(v.children))
		for i, field := range v.children {
			s.children[i] = field.Slice(from, to)
		}
	default:
		s.numbers = v.numbers[from:to]
	}
	return s
}

// As returns a read-only vector that shares all rows under another schema of the same layout: one
// that differs in name, version or optionality, say, or is a wider integer.
func (v *Vector) As(schema *Schema) *Vector {
	s := *v
	s.schema, s.borrowed = schema, true
	return &s
}

// Compose returns a read-only Struct vector made of existing vectors, one per field of schema. Its
// rows are null where those of like are; with like nil, none is.
func Compose(schema *Schema, rows int, like *Vector, fields []*Vector) *Vector {
	v := &Vector{schema: schema, children: fields, borrowed: true}
	if like != nil {
		v.nulls = like.nulls
	} else {
		v.nulls = make([]bool, rows)
	}
	return v
}
