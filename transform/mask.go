package transform

import (
	"cmp"
	"slices"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
)

func maskFieldPlugin(s side) Plugin {
	return Plugin{
		Class: s.class("MaskField"),
		Keys: config.Keys{
			requiredList("fields", "The fields to mask. Names are case-sensitive, and a name that matches no field is ignored."),
			{Name: "replacement", Type: config.String,
				Doc: "The value that replaces masked strings and numbers. If it is not set, a masked field becomes empty, zero, false or the epoch. Null stays null."},
			nullDefaultKey(),
		},
		New: func(v config.Values) (Transform, error) {
			return onStruct(s, nullFails, func(in *connector.Schema) (step, error) {
				columns, masked := sharedColumns(in), v.List("fields")
				for i, f := range in.Fields {
					if slices.Contains(masked, f.Name) {
						columns[i] = convert(f.Schema, maskCell(f.Schema, v.String("replacement"))).ofField(in, i)
					}
				}
				return assemble(s, *in, columns)
			}), nil
		},
	}
}

func maskCell(s *connector.Schema, replacement string) cell {
	isDecimal := s.Name == connector.DecimalName
	switch {
	case s.Type == connector.Struct || (s.Type == connector.Bytes && !isDecimal):
		return failing("%s cannot be masked; drop the field with ReplaceField", describe(s))
	case s.Type == connector.String:
		return fixedBytes([]byte(replacement))
	case replacement != "" && (s.Type == connector.Boolean || s.Type == connector.Array || isTemporal(s)):
		return failing("%s takes no replacement; mask it in a transform of its own without one", describe(s))
	case s.Type == connector.Array:
		return func(out, _ *connector.Vector, _ int) error { out.EndRow(); return nil }
	}
	n, ok := parseNumber(cmp.Or(replacement, "0"))
	switch {
	case !ok:
		return failing("the replacement %q is not a number, which %s needs", replacement, describe(s))
	case isDecimal:
		unscaled, err := n.at(s.Scale())
		if err != nil {
			return failing("the replacement %q %v", replacement, err)
		}
		return fixedBytes(unscaled)
	case s.Type == connector.Float32 || s.Type == connector.Float64:
		f := roundTo(s.Type, n.float(64))
		return func(out, _ *connector.Vector, _ int) error { out.AppendFloat(f); return nil }
	}
	whole := wrapTo(s.Type, n.truncated())
	return func(out, _ *connector.Vector, _ int) error { out.AppendInt(whole); return nil }
}

func fixedBytes(value []byte) cell {
	return func(out, _ *connector.Vector, _ int) error { out.AppendBytes(value); return nil }
}
