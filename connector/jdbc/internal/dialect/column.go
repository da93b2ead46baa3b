package dialect

import "fmt"

// Kind is the type that the Java connector gives a column, and says how its cells are filled.
type Kind uint8

// The kinds. Dates are in the proleptic Gregorian calendar.
const (
	// Omitted columns are left out of records. B holds the server's text.
	Omitted Kind = iota
	// Boolean has 0 or 1 in N.
	Boolean
	// Int8 to Int64 have the true value in N, even if it is too wide for the kind.
	Int8
	Int16
	Int32
	Int64
	// Float32 and Float64 have the bits of a float64 in N.
	Float32
	Float64
	// Decimal has plain text in B: an optional minus, digits, and an optional point and digits.
	Decimal
	// Numeric is a Decimal to which numeric.mapping applies. Precision 0 means unconstrained.
	Numeric
	// Text has UTF-8 in B.
	Text
	// Bytes has B.
	Bytes
	// Date has days since 1970-01-01 in N.
	Date
	// Time has microseconds since midnight in N.
	Time
	// Timestamp has microseconds since 1970-01-01 00:00:00 in N.
	Timestamp
	// Array has Items, each of the column's Item kind.
	Array
)

// Column describes one column of a result. It is comparable, so a change of shape is cheap to see.
type Column struct {
	// Name is the label: the alias if there is one.
	Name string
	// TypeName is the database's name for the type, for messages and Database.Literal.
	TypeName string
	// SchemaName, if set, names the field's schema.
	SchemaName string
	Kind       Kind
	Item       Kind
	// Precision and Scale belong to decimals. For Time and Timestamp, Scale counts the digits of
	// the second's fraction. For an Array they describe the items.
	Precision, Scale int
	Optional         bool
	// Relaxed is set if the column is NOT NULL, and Optional only because of Settings.Complete, or as Java has it.
	Relaxed bool
	// Inexact is set if the database compares other values than those that are read, which makes a poor cursor.
	Inexact bool
	// Bound is how the bridge passes a value to compare the column with, or empty if it cannot.
	Bound Bound
}

// IsInteger reports whether a column holds only whole numbers.
func (c Column) IsInteger() bool {
	isDecimal := c.Kind == Decimal || c.Kind == Numeric
	return Int8 <= c.Kind && c.Kind <= Int64 || isDecimal && c.Scale == 0
}

// State says what a cell holds.
type State uint8

// The states of a cell.
const (
	// Value is an ordinary value. A Time or Timestamp is wall time, in no zone.
	Value State = iota
	// Instant is a Time or Timestamp in UTC, to which db.timezone does not apply.
	Instant
	Null
	// Invalid is a value that the column's kind cannot hold. B says what it is and what the user
	// can do, as a clause: "18446744073709551615 does not fit int64; set types=complete".
	Invalid
)

// Cell is one value of a row, in the form that its column's Kind describes. The fields that the
// kind does not use are zero.
type Cell struct {
	State State
	// Nanos is what a Timestamp has beyond its microseconds.
	Nanos uint16
	N     int64
	B     []byte
	Items []Cell
}

// Invalidf returns an Invalid cell.
func Invalidf(format string, args ...any) Cell {
	return Cell{State: Invalid, B: fmt.Appendf(nil, format, args...)}
}
