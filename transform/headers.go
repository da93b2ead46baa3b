package transform

import (
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
)

// function is a Transform that needs no plan.
type function func(*connector.Batch) error

func (f function) Apply(b *connector.Batch) error { return f(b) }

func insertHeaderPlugin() Plugin {
	return Plugin{
		Class: javaPackage + "InsertHeader",
		Keys: config.Keys{
			{Name: "header", Type: config.String, Required: true, Doc: "The name of the header to add."},
			{Name: "value.literal", Type: config.String, Required: true,
				Doc: "The header's value. Text that reads as a number, boolean, date or `null` gets that type, so `1.0` is sent as `1`."},
		},
		refine: mayBeEmpty("value.literal"),
		New: func(v config.Values) (Transform, error) {
			name, value := v.String("header"), parseLiteral(v.String("value.literal"))
			return function(func(b *connector.Batch) error {
				b.Headers = append(slices.Clip(b.Headers), connector.Header{Name: name, Values: value.rows(b.Len)})
				return nil
			}), nil
		},
	}
}

func dropHeadersPlugin() Plugin {
	return Plugin{
		Class: javaPackage + "DropHeaders",
		Keys:  config.Keys{requiredList("headers", "The names of the headers to remove.")},
		New: func(v config.Values) (Transform, error) {
			names := v.List("headers")
			return function(func(b *connector.Batch) error {
				b.Headers = slices.DeleteFunc(slices.Clone(b.Headers), func(h connector.Header) bool { return slices.Contains(names, h.Name) })
				return nil
			}), nil
		},
	}
}

func headerFromPlugin(s side) Plugin {
	return Plugin{
		Class: s.class("HeaderFrom"),
		Keys: config.Keys{
			requiredList("fields", "The fields that become headers."),
			requiredList("headers", "A header name for each of `fields`."),
			{Name: "operation", Type: config.String, Required: true, Choices: []string{"move", "copy"}, Doc: "`move` also removes the fields."},
			nullDefaultKey(),
		},
		New: func(v config.Values) (Transform, error) {
			fields, headers := v.List("fields"), v.List("headers")
			if len(fields) != len(headers) {
				return nil, settingError{"headers", fmt.Sprintf("needs one name for each item in fields, but has %d for %d", len(headers), len(fields))}
			}
			return onStruct(s, nullFails, func(in *connector.Schema) (step, error) {
				return planHeaderFrom(s, in, fields, headers, v.String("operation") == "move")
			}), nil
		},
	}
}

func planHeaderFrom(s side, in *connector.Schema, fields, headers []string, move bool) (_ step, err error) {
	indexes := make([]int, len(fields))
	for i, name := range fields {
		if indexes[i], err = fieldIndex(in, name); err != nil {
			return nil, err
		}
	}
	others := slices.DeleteFunc(sharedColumns(in), func(c column) bool { return slices.Contains(fields, c.Name) })
	remove, err := assemble(s, required(in), others)
	return func(b *connector.Batch, in *connector.Vector) error {
		b.Headers = slices.Grow(slices.Clip(b.Headers), len(headers))
		for i, name := range headers {
			b.Headers = append(b.Headers, connector.Header{Name: name, Values: in.Field(indexes[i])})
		}
		if move {
			return remove(b, in)
		}
		return nil
	}, err
}
