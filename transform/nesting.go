package transform

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
)

func extractFieldPlugin(s side) Plugin {
	return Plugin{
		Class: s.class("ExtractField"),
		Keys: config.Keys{
			{Name: "field", Type: config.String, Required: true, Doc: "The field that replaces the whole key or value."},
			{Name: "field.syntax.version", Type: config.String, Default: "V1", Choices: []string{"V1", "V2"},
				Doc: "With `V2`, dots in `field` lead into nested structs, and backticks quote a name that holds dots."},
			nullDefaultKey(),
		},
		New: func(v config.Values) (Transform, error) {
			path := []string{v.String("field")}
			if v.String("field.syntax.version") == "V2" {
				var err error
				if path, err = parsePath(path[0]); err != nil {
					return nil, settingError{"field", err.Error()}
				}
			}
			return onStruct(s, nullIsPlanned, func(in *connector.Schema) (step, error) { return planExtract(s, in, path) }), nil
		},
	}
}

func planExtract(s side, in *connector.Schema, path []string) (_ step, err error) {
	indexes := make([]int, len(path))
	for depth, name := range path {
		if in.Type != connector.Struct {
			return nil, fmt.Errorf("field %q is %s, so it has no field %q", path[depth-1], describe(in), name)
		}
		if indexes[depth], err = fieldIndex(in, name); err != nil {
			return nil, err
		}
		in = in.Fields[indexes[depth]].Schema
	}
	return func(b *connector.Batch, in *connector.Vector) error {
		*s.of(b) = descend(in, indexes)
		return nil
	}, nil
}

func descend(v *connector.Vector, indexes []int) *connector.Vector {
	for _, i := range indexes {
		v = v.Field(i)
	}
	return v
}

// parsePath splits a path on dots. A name that starts with a backtick runs to the next backtick
// that comes before a dot or the end, unless a backslash precedes that backtick.
func parsePath(path string) ([]string, error) {
	var names []string
	for more := true; more; {
		var name string
		if !strings.HasPrefix(path, "`") {
			name, path, more = strings.Cut(path, ".")
			names = append(names, name)
			continue
		}
		rest := path[1:] + "."
		for {
			piece, after, closed := strings.Cut(rest, "`.")
			if !closed {
				return nil, errors.New("a backtick is not closed; the closing one must come before a dot or the end")
			}
			piece, escaped := strings.CutSuffix(piece, `\`)
			if name, rest = name+piece, after; !escaped {
				break
			}
			name += "`."
		}
		names = append(names, name)
		path, more = strings.CutSuffix(rest, ".")
	}
	return names, nil
}

func flattenPlugin(s side) Plugin {
	return Plugin{
		Class:  s.class("Flatten"),
		Keys:   config.Keys{{Name: "delimiter", Type: config.String, Default: ".", Doc: "Joins the names of nested fields. Avro allows `_`, but not a dot."}},
		refine: mayBeEmpty("delimiter"),
		New: func(v config.Values) (Transform, error) {
			return onStruct(s, nullPasses, func(in *connector.Schema) (step, error) {
				return assemble(s, required(in), leaves(in, nil, "", v.String("delimiter"), in.Optional))
			}), nil
		},
	}
}

// leaves returns a column for each field beneath s that is not a struct.
func leaves(s *connector.Schema, path []int, prefix, delimiter string, optional bool) []column {
	var columns []column
	for i, f := range s.Fields {
		path := append(slices.Clip(path), i)
		leaf := *f.Schema
		if leaf.Optional = leaf.Optional || optional; leaf.Type == connector.Struct {
			columns = append(columns, leaves(&leaf, path, prefix+f.Name+delimiter, delimiter, leaf.Optional)...)
			continue
		}
		columns = append(columns, column{
			connector.Field{Name: prefix + f.Name, Schema: &leaf},
			func(_ *connector.Batch, in *connector.Vector) (*connector.Vector, error) {
				return descend(in, path).As(&leaf), nil
			},
		})
	}
	return columns
}

func hoistFieldPlugin(s side) Plugin {
	return Plugin{
		Class: s.class("HoistField"),
		Keys:  config.Keys{{Name: "field", Type: config.String, Required: true, Doc: "The name of the one field of the new struct."}},
		New: func(v config.Values) (Transform, error) {
			// The new struct is never null, so it takes its nulls from a vector that has none.
			present := constantString("", false)
			return &hoistField{absent: constantNull(connector.String), planned: planned{
				side: s, nulls: nullIsPlanned,
				plan: func(in *connector.Schema) (step, error) {
					out := &connector.Schema{Type: connector.Struct, Fields: []connector.Field{{Name: v.String("field"), Schema: in}}}
					return func(b *connector.Batch, in *connector.Vector) error {
						*s.of(b) = connector.Compose(out, b.Len, present.rows(b.Len), []*connector.Vector{in})
						return nil
					}, nil
				},
			}}, nil
		},
	}
}

type hoistField struct {
	planned
	// absent stands in for a side with no schema, which Java wraps in a map.
	absent constant
}

func (h *hoistField) Apply(b *connector.Batch) error {
	if in := h.side.of(b); *in == nil {
		*in = h.absent.rows(b.Len)
	}
	return h.planned.Apply(b)
}
