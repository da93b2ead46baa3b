// Package avroschema parses and compares Avro schemas. It wraps hamba/avro, and hands out a plain
// tree, so that no caller comes near that library's global state or its decoders.
package avroschema

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Kind is an Avro type, spelled as in a schema.
type Kind string

// The kinds.
const (
	Null    Kind = "null"
	Boolean Kind = "boolean"
	Int     Kind = "int"
	Long    Kind = "long"
	Float   Kind = "float"
	Double  Kind = "double"
	Bytes   Kind = "bytes"
	String  Kind = "string"
	Record  Kind = "record"
	Enum    Kind = "enum"
	Array   Kind = "array"
	Map     Kind = "map"
	Union   Kind = "union"
	Fixed   Kind = "fixed"
)

// Decimal is the logical type that has a precision and a scale.
const Decimal = "decimal"

// Type is a node of a schema. A Record may contain itself.
type Type struct {
	Kind Kind
	// Name is the full name of a Record, Enum or Fixed.
	Name string
	// Logical is the logicalType as written, valid or not: Java's converter writes decimals whose
	// scale exceeds their precision.
	Logical          string
	Precision, Scale int
	// Size belongs to a Fixed.
	Size    int
	Symbols []string
	Fields  []Field
	// Items holds the elements of an Array or the values of a Map.
	Items    *Type
	Branches []*Type
}

// Field is a member of a Record.
type Field struct {
	Name    string
	Aliases []string
	Type    *Type
	// Default is JSON text, or "" if there is none.
	Default string
}

// String describes the type for a message, without the fields of a record.
func (t *Type) String() string {
	switch {
	case t.Logical == Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case t.Logical != "":
		return t.Logical
	case t.Kind == Fixed:
		return fmt.Sprintf("fixed(%d) %s", t.Size, t.Name)
	case t.Name != "":
		return string(t.Kind) + " " + t.Name
	case t.Items != nil:
		return string(t.Kind) + " of " + t.Items.String()
	case t.Kind != Union:
		return string(t.Kind)
	case t.Required() != t:
		return "optional " + t.Required().String()
	}
	names := make([]string, len(t.Branches))
	for i, b := range t.Branches {
		names[i] = b.String()
	}
	return "[" + strings.Join(names, ", ") + "]"
}

// NullBranch returns the position of null in a union, or -1.
func (t *Type) NullBranch() int {
	return slices.IndexFunc(t.Branches, func(b *Type) bool { return b.Kind == Null })
}

// Required returns T for a union of null and T, and any other type as it is.
func (t *Type) Required() *Type {
	if null := t.NullBranch(); null >= 0 && len(t.Branches) == 2 {
		return t.Branches[1-null]
	}
	return t
}

// ValidName reports whether Java's Avro takes name for a field or a type. Unlike the Avro
// specification, it allows the letters and digits of every script in the basic plane.
func ValidName(name string) bool {
	for i, r := range name {
		if r > 0xFFFF || (r != '_' && !unicode.IsLetter(r) && (i == 0 || !unicode.IsDigit(r))) {
			return false
		}
	}
	return name != ""
}
