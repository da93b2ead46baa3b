package transform

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/base/nearest"
)

// side is the part of a record that a transform works on.
type side string

const (
	keySide   side = "key"
	valueSide side = "value"
)

func (s side) class(name string) string {
	if s == keySide {
		return javaPackage + name + "$Key"
	}
	return javaPackage + name + "$Value"
}

func (s side) of(b *connector.Batch) **connector.Vector {
	if s == keySide {
		return &b.Key
	}
	return &b.Value
}

// step transforms batches of the schema that it was planned for. in is the side's vector.
type step func(b *connector.Batch, in *connector.Vector) error

// nullRule says what becomes of a record whose side is null.
type nullRule int

const (
	// nullPasses leaves the record as it is, schema included.
	nullPasses nullRule = iota
	nullFails
	// nullIsPlanned hands null rows to the step like any others. A side with no schema passes.
	nullIsPlanned
)

// planLimit bounds the plans that a transform keeps. One is not enough: behind a predicate, a few
// schemas can alternate while the table's stays the same.
const planLimit = 8

// planned is a Transform that does its thinking once per schema.
type planned struct {
	side  side
	nulls nullRule
	plan  func(*connector.Schema) (step, error)
	// recent starts with the plan last used.
	recent []plan
}

type plan struct {
	schema *connector.Schema
	step   step
}

func (p *planned) Apply(b *connector.Batch) error {
	in := *p.side.of(b)
	if in == nil || p.nulls != nullIsPlanned {
		switch null, err := isNull(in); {
		case p.nulls == nullFails && (null || err != nil):
			return fmt.Errorf("the %s is null; to let such records pass, give the transform a predicate", p.side)
		case null || err != nil:
			return err
		}
	}
	at := slices.IndexFunc(p.recent, func(known plan) bool { return known.schema == in.Schema() })
	if at < 0 {
		step, err := p.plan(in.Schema())
		if err != nil {
			return err
		}
		at = min(len(p.recent), planLimit-1)
		p.recent = append(p.recent[:at], plan{in.Schema(), step})
	}
	current := p.recent[at]
	copy(p.recent[1:], p.recent[:at])
	p.recent[0] = current
	return current.step(b, in)
}

// isNull reports whether all rows are null or none is, and ErrMixed otherwise.
func isNull(v *connector.Vector) (bool, error) {
	if v == nil || v.Len() == 0 {
		return v == nil, nil
	}
	for row := range v.Len() {
		if v.IsNull(row) != v.IsNull(0) {
			return false, ErrMixed
		}
	}
	return v.IsNull(0), nil
}

// onStruct returns a transform of a side that must be a struct.
func onStruct(s side, nulls nullRule, plan func(*connector.Schema) (step, error)) Transform {
	return &planned{side: s, nulls: nulls, plan: func(in *connector.Schema) (step, error) {
		if in.Type != connector.Struct {
			return nil, fmt.Errorf("the %s is %s, which has no fields; check the order of the transforms", s, describe(in))
		}
		return plan(in)
	}}
}

// describe names a schema's type in a message.
func describe(s *connector.Schema) string {
	if isLogical(s) {
		return s.Name[strings.LastIndexByte(s.Name, '.')+1:]
	}
	return s.Type.String()
}

func isLogical(s *connector.Schema) bool { return s.Name == connector.DecimalName || isTemporal(s) }

// fieldIndex finds a field that must exist.
func fieldIndex(s *connector.Schema, name string) (int, error) {
	if i := s.FieldIndex(name); i >= 0 {
		return i, nil
	}
	names := make([]string, len(s.Fields))
	for i, f := range s.Fields {
		names[i] = f.Name
	}
	if hint := nearest.Hint(name, names); hint != "" {
		return 0, fmt.Errorf("there is no field %q%s", name, hint)
	}
	return 0, fmt.Errorf("there is no field %q; the fields are %s", name, strings.Join(names, ", "))
}

// column is a field of a transform's output, and the way to get its values from the input.
type column struct {
	connector.Field
	values func(b *connector.Batch, in *connector.Vector) (*connector.Vector, error)
}

// shared is the column that passes on the ith field of a struct without copying it.
func shared(s *connector.Schema, i int) column {
	return column{s.Fields[i], func(_ *connector.Batch, in *connector.Vector) (*connector.Vector, error) {
		return in.Field(i), nil
	}}
}

func sharedColumns(s *connector.Schema) []column {
	columns := make([]column, len(s.Fields))
	for i := range columns {
		columns[i] = shared(s, i)
	}
	return columns
}

// assemble returns the step that sets a side to a struct of columns. All of the struct's schema
// but its fields comes from like.
func assemble(into side, like connector.Schema, columns []column) (step, error) {
	schema := &like
	schema.Type, schema.Fields = connector.Struct, nil
	for _, c := range columns {
		if schema.FieldIndex(c.Name) >= 0 {
			return nil, fmt.Errorf("the %s would have two fields named %q; rename or exclude one", into, c.Name)
		}
		schema.Fields = append(schema.Fields, c.Field)
	}
	fields := make([]*connector.Vector, len(columns))
	return func(b *connector.Batch, in *connector.Vector) (err error) {
		for i, c := range columns {
			if fields[i], err = c.values(b, in); err != nil {
				return fmt.Errorf("field %q: %w", c.Name, err)
			}
		}
		*into.of(b) = connector.Compose(schema, b.Len, in, fields)
		return nil
	}, nil
}

// required returns s without its optionality, which Java's transforms mostly drop from a struct.
func required(s *connector.Schema) connector.Schema {
	out := *s
	out.Optional = false
	return out
}

// cell appends to out the new value of a row that is not null.
type cell func(out, in *connector.Vector, row int) error

// failing is the cell of a conversion that is impossible. A column of nulls still passes, as in Java.
func failing(format string, args ...any) cell {
	err := fmt.Errorf(format, args...)
	return func(_, _ *connector.Vector, _ int) error { return err }
}

// conversion maps a vector row by row into storage that it reuses. Null stays null.
type conversion struct {
	out  *connector.Vector
	cell cell
}

func convert(schema *connector.Schema, c cell) conversion {
	return conversion{connector.NewVector(schema), c}
}

func (c conversion) apply(in *connector.Vector) (*connector.Vector, error) {
	c.out.Truncate(0)
	for row := range in.Len() {
		if in.IsNull(row) {
			c.out.AppendNull()
		} else if err := c.cell(c.out, in, row); err != nil {
			return nil, err
		}
	}
	return c.out, nil
}

// ofField returns the column that converts the ith field of a struct.
func (c conversion) ofField(s *connector.Schema, i int) column {
	field := connector.Field{Name: s.Fields[i].Name, Schema: c.out.Schema()}
	return column{field, func(_ *connector.Batch, in *connector.Vector) (*connector.Vector, error) {
		return c.apply(in.Field(i))
	}}
}

// ofSide returns the step that converts a whole key or value.
func (c conversion) ofSide(s side) step {
	return func(b *connector.Batch, in *connector.Vector) error {
		out, err := c.apply(in)
		if err != nil {
			return fmt.Errorf("the %s: %w", s, err)
		}
		*s.of(b) = out
		return nil
	}
}

// constant is a vector that repeats one value.
type constant struct {
	out *connector.Vector
	add func(*connector.Vector)
}

func constantString(text string, optional bool) constant {
	bytes := []byte(text)
	schema := &connector.Schema{Type: connector.String, Optional: optional}
	return constant{connector.NewVector(schema), func(v *connector.Vector) { v.AppendBytes(bytes) }}
}

func constantNull(t connector.Type) constant {
	return constant{connector.NewVector(&connector.Schema{Type: t, Optional: true}), (*connector.Vector).AppendNull}
}

func (c constant) rows(n int) *connector.Vector {
	for c.out.Len() < n {
		c.add(c.out)
	}
	c.out.Truncate(n)
	return c.out
}
