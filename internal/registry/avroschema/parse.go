package avroschema

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hamba/avro/v2"
)

// Schema is a parsed schema. It is safe for concurrent use.
type Schema struct {
	Root   *Type
	parsed avro.Schema
}

// Parse reads a schema. It may use the named types of references, each of which may use those of
// the ones before it.
func Parse(text string, references ...string) (schema *Schema, err error) {
	defer func() {
		// The library panics on a default that is a value of the record still being parsed.
		if recover() != nil {
			schema, err = nil, errors.New("a default value does not fit its field")
		}
	}()
	cache := &avro.SchemaCache{} // The default one would leak names from one schema into the next.
	adapt := adapter{symbols: map[string]bool{}}
	var parsed avro.Schema
	for _, next := range append(slices.Clone(references), text) {
		adapted, err := adapt.text(next)
		if err != nil {
			return nil, err
		}
		if parsed, err = avro.ParseBytesWithCache(adapted, "", cache); err != nil {
			return nil, libraryError(err)
		}
	}
	return &Schema{Root: namedTypes{}.convert(parsed), parsed: parsed}, nil
}

// CanRead returns nil if Avro's resolution rules let s read all that was written with writer.
func (s *Schema) CanRead(writer *Schema) error {
	// A checker remembers verdicts by a fingerprint that leaves out defaults, so none is reused.
	if err := avro.NewSchemaCompatibility().Compatible(s.parsed, writer.parsed); err != nil {
		return libraryError(err)
	}
	return nil
}

func libraryError(err error) error {
	return errors.New(unescape(strings.TrimPrefix(err.Error(), "avro: ")))
}

// namedTypes holds the types converted so far, which ends the recursion of a recursive record.
type namedTypes map[string]*Type

func (named namedTypes) convert(s avro.Schema) *Type {
	if ref, ok := s.(*avro.RefSchema); ok {
		s = ref.Schema()
	}
	t := &Type{Kind: Kind(s.Type())}
	if n, ok := s.(avro.NamedSchema); ok {
		t.Name = unescape(n.FullName())
		if known := named[t.Name]; known != nil {
			return known
		}
		named[t.Name] = t
	}
	switch s := s.(type) {
	case *avro.PrimitiveSchema:
		t.setLogical(s.Logical(), s)
	case *avro.FixedSchema:
		t.Size = s.Size()
		t.setLogical(s.Logical(), s)
	case *avro.EnumSchema:
		t.Symbols = unescapeAll(s.Symbols())
	case *avro.ArraySchema:
		t.Items = named.convert(s.Items())
	case *avro.MapSchema:
		t.Items = named.convert(s.Values())
	case *avro.UnionSchema:
		for _, branch := range s.Types() {
			t.Branches = append(t.Branches, named.convert(branch))
		}
	case *avro.RecordSchema:
		t.Kind = Record
		for _, f := range s.Fields() {
			field := Field{Name: unescape(f.Name()), Aliases: unescapeAll(f.Aliases()), Type: named.convert(f.Type())}
			field.Default, _ = f.Prop(defaultProperty).(string)
			if b := field.Type.Branches; f.Prop(swappedProperty) != nil {
				b[0], b[1] = b[1], b[0]
			}
			t.Fields = append(t.Fields, field)
		}
	}
	return t
}

func (t *Type) setLogical(logical avro.LogicalSchema, s avro.PropertySchema) {
	if logical != nil {
		t.Logical = string(logical.Type())
		if d, ok := logical.(*avro.DecimalLogicalSchema); ok {
			t.Precision, t.Scale = d.Precision(), d.Scale()
		}
		return
	}
	// What the library finds invalid, or does not know, stays among the properties.
	t.Logical, _ = s.Prop("logicalType").(string)
	precision, _ := s.Prop("precision").(float64)
	scale, _ := s.Prop("scale").(float64)
	t.Precision, t.Scale = int(int32(precision)), int(int32(scale))
}

// Differences lists the ways in which the fields of a new schema differ from those of an old one.
func Differences(was, now *Type) []string {
	return differences("", was, now, map[*Type]bool{})
}

func differences(path string, was, now *Type, seen map[*Type]bool) []string {
	var found []string
	if was.String() != now.String() {
		what := "the schema"
		if path != "" {
			what = fmt.Sprintf("field %q", path)
		}
		found = append(found, fmt.Sprintf("%s was %s and is now %s", what, was, now))
	}
	was, now = was.Required(), now.Required()
	for was.Items != nil && now.Items != nil {
		was, now = was.Items.Required(), now.Items.Required()
	}
	if was.Kind != Record || now.Kind != Record || seen[now] {
		return found
	}
	seen[now] = true
	if path != "" {
		path += "."
	}
	unmatched := make(map[string]*Type, len(was.Fields))
	for _, f := range was.Fields {
		unmatched[f.Name] = f.Type
	}
	for _, f := range now.Fields {
		switch old := unmatched[f.Name]; {
		case old != nil:
			found = append(found, differences(path+f.Name, old, f.Type, seen)...)
		case f.Default == "":
			found = append(found, fmt.Sprintf("field %q (%s) is new and has no default", path+f.Name, f.Type))
		default:
			found = append(found, fmt.Sprintf("field %q (%s) is new", path+f.Name, f.Type))
		}
		delete(unmatched, f.Name)
	}
	for _, f := range was.Fields {
		if unmatched[f.Name] != nil {
			found = append(found, fmt.Sprintf("field %q (%s) is gone", path+f.Name, f.Type))
		}
	}
	return found
}
