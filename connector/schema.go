package connector

import (
	"slices"
	"strconv"
)

// Type is a Connect schema type.
type Type uint8

// The schema types.
const (
	Boolean Type = iota + 1
	Int8
	Int16
	Int32
	Int64
	Float32
	Float64
	String
	Bytes
	Array
	Struct
)

// String returns the name that Connect's transforms use, such as "float32".
func (t Type) String() string {
	return [...]string{"invalid", "boolean", "int8", "int16", "int32", "int64", "float32", "float64",
		"string", "bytes", "array", "struct"}[t]
}

// Schema names that give a type a further meaning.
const (
	// DecimalName marks Bytes that hold an unscaled value in shortest big-endian two's complement.
	DecimalName = "org.apache.kafka.connect.data.Decimal"
	// DateName marks an Int32 of days since 1970-01-01.
	DateName = "org.apache.kafka.connect.data.Date"
	// TimeName marks an Int32 of milliseconds since midnight.
	TimeName = "org.apache.kafka.connect.data.Time"
	// TimestampName marks an Int64 of milliseconds since the epoch.
	TimestampName = "org.apache.kafka.connect.data.Timestamp"
	// MicroTimeName marks an Int64 of microseconds since midnight. Connect has no such type.
	MicroTimeName = "tidemark.MicroTime"
	// MicroTimestampName marks an Int64 of microseconds since the epoch. Connect has no such type.
	MicroTimestampName = "tidemark.MicroTimestamp"
)

// Schema describes values. It must not change once it is in use: transforms and converters plan
// their work once per *Schema, so reuse the pointer for as long as the shape stays the same.
type Schema struct {
	Type     Type
	Optional bool
	Name     string
	// Version is 0 when there is none.
	Version int
	// Parameters are ordered, because their order is part of a registered schema's identity.
	Parameters []Parameter
	// Fields belong to a Struct.
	Fields []Field
	// Items belongs to an Array.
	Items *Schema
}

// Field is a member of a Struct.
type Field struct {
	Name   string
	Schema *Schema
}

// Parameter is a named property of a schema.
type Parameter struct{ Name, Value string }

// Logical returns the schema of one of the date and time names.
func Logical(name string, optional bool) *Schema {
	s := &Schema{Type: Int64, Optional: optional, Name: name, Version: 1}
	if name == DateName || name == TimeName {
		s.Type = Int32
	}
	return s
}

// Decimal returns the schema of a decimal. A negative precision is left out.
func Decimal(precision, scale int, optional bool) *Schema {
	s := &Schema{Type: Bytes, Optional: optional, Name: DecimalName, Version: 1,
		Parameters: []Parameter{{"scale", strconv.Itoa(scale)}}}
	if precision >= 0 {
		s.Parameters = append(s.Parameters, Parameter{"connect.decimal.precision", strconv.Itoa(precision)})
	}
	return s
}

// Parameter returns the value of a parameter, or "" if there is none.
func (s *Schema) Parameter(name string) string {
	for _, p := range s.Parameters {
		if p.Name == name {
			return p.Value
		}
	}
	return ""
}

// Scale returns a decimal's scale.
func (s *Schema) Scale() int {
	scale, _ := strconv.Atoi(s.Parameter("scale"))
	return scale
}

// FieldIndex returns the position of a field, or -1 if there is none.
func (s *Schema) FieldIndex(name string) int {
	return slices.IndexFunc(s.Fields, func(f Field) bool { return f.Name == name })
}
