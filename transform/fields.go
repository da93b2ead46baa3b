package transform

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
)

func valueToKeyPlugin() Plugin {
	return Plugin{
		Class: javaPackage + "ValueToKey",
		Keys:  config.Keys{requiredList("fields", "The fields of the value that make up the key, in order."), nullDefaultKey()},
		New: func(v config.Values) (Transform, error) {
			return onStruct(valueSide, nullFails, func(in *connector.Schema) (step, error) {
				var columns []column
				for _, name := range v.List("fields") {
					i, err := fieldIndex(in, name)
					if err != nil {
						return nil, err
					}
					columns = append(columns, shared(in, i))
				}
				return assemble(keySide, connector.Schema{}, columns)
			}), nil
		},
	}
}

func replaceFieldPlugin(s side) Plugin {
	return Plugin{
		Class: s.class("ReplaceField"),
		Keys: config.Keys{
			{Name: "exclude", Type: config.List, Doc: "Fields to leave out, even if `include` lists them."},
			{Name: "include", Type: config.List, Doc: "If set, the only fields to keep."},
			{Name: "renames", Type: config.List, Check: parses(parseRenames), Doc: "Pairs of `old:new`. `exclude` and `include` use the old names."},
			{Name: "blacklist", Type: config.List, Doc: "The older name of `exclude`."},
			{Name: "whitelist", Type: config.List, Doc: "The older name of `include`."},
			nullDefaultKey(),
		},
		refine: func(_ config.Keys, settings map[string]string) (problems config.Problems) {
			for _, names := range [][2]string{{"exclude", "blacklist"}, {"include", "whitelist"}} {
				if len(items(settings[names[0]])) > 0 && len(items(settings[names[1]])) > 0 {
					problems.Warnf(names[1], "has no effect, because %s is set too", names[0])
				}
			}
			return problems
		},
		New: func(v config.Values) (Transform, error) {
			exclude := items(cmp.Or(v.String("exclude"), v.String("blacklist")))
			include := items(cmp.Or(v.String("include"), v.String("whitelist")))
			renames, err := parseRenames(v.String("renames"))
			return onStruct(s, nullPasses, func(in *connector.Schema) (step, error) {
				columns := slices.DeleteFunc(sharedColumns(in), func(c column) bool {
					return slices.Contains(exclude, c.Name) || (len(include) > 0 && !slices.Contains(include, c.Name))
				})
				for i, c := range columns {
					columns[i].Name = cmp.Or(renames[c.Name], c.Name)
				}
				return assemble(s, required(in), columns)
			}), err
		},
	}
}

func parseRenames(list string) (map[string]string, error) {
	renames := map[string]string{}
	for _, pair := range items(list) {
		from, to, _ := strings.Cut(pair, ":")
		if to == "" || strings.Contains(to, ":") {
			return nil, fmt.Errorf("%q is not of the form old:new", pair)
		}
		renames[from] = to
	}
	return renames, nil
}

func setSchemaMetadataPlugin(s side) Plugin {
	return Plugin{
		Class: s.class("SetSchemaMetadata"),
		Keys: config.Keys{
			{Name: "schema.name", Type: config.String, Doc: "The schema's new name."},
			{Name: "schema.version", Type: config.Int, Check: config.AtLeast(1), Doc: "The schema's new version."},
			nullDefaultKey(),
		},
		New: func(v config.Values) (Transform, error) {
			if !v.Has("schema.name") && !v.Has("schema.version") {
				return nil, settingError{"schema.name", "is required, unless schema.version is set"}
			}
			return &planned{side: s, nulls: nullIsPlanned, plan: func(in *connector.Schema) (step, error) {
				out := *in
				out.Name, out.Version = cmp.Or(v.String("schema.name"), in.Name), cmp.Or(v.Int("schema.version"), in.Version)
				if out.Name != in.Name && (isLogical(in) || isLogical(&out)) {
					return nil, fmt.Errorf("the %s is %s, and the name %s would change its meaning", s, describe(in), out.Name)
				}
				return func(b *connector.Batch, in *connector.Vector) error {
					*s.of(b) = in.As(&out)
					return nil
				}, nil
			}}, nil
		},
	}
}
