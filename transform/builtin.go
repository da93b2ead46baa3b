package transform

import (
	"errors"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
)

const javaPackage = "org.apache.kafka.connect.transforms."

// Builtin returns the transforms that ship with Apache Kafka, and ExtractTopic, ordered by class.
func Builtin() []Plugin {
	plugins := []Plugin{dropHeadersPlugin(), filterPlugin(), insertHeaderPlugin(), regexRouterPlugin(), timestampRouterPlugin(), valueToKeyPlugin()}
	for _, s := range []side{keySide, valueSide} {
		plugins = append(plugins, castPlugin(s), extractFieldPlugin(s), flattenPlugin(s), headerFromPlugin(s), hoistFieldPlugin(s),
			insertFieldPlugin(s), maskFieldPlugin(s), replaceFieldPlugin(s), setSchemaMetadataPlugin(s), timestampConverterPlugin(s))
	}
	plugins = append(plugins, extractTopicPlugins()...)
	slices.SortFunc(plugins, func(a, b Plugin) int { return strings.Compare(a.Class, b.Class) })
	return plugins
}

// BuiltinPredicates returns the predicates that ship with Apache Kafka, ordered by class.
func BuiltinPredicates() []PredicatePlugin {
	return []PredicatePlugin{hasHeaderKeyPlugin(), recordIsTombstonePlugin(), topicNameMatchesPlugin()}
}

func nullDefaultKey() config.Key {
	return config.Key{Name: "replace.null.with.default", Type: config.Boolean, Default: "true",
		Doc: "Makes no difference, because no field has a default."}
}

// parses turns a parser into a key's Check.
func parses[T any](parse func(string) (T, error)) func(string) error {
	return func(value string) error {
		_, err := parse(value)
		return err
	}
}

// items splits a List value as config.Values.List does, for a Check, which sees only the text.
func items(list string) []string {
	split := strings.Split(list, ",")
	for i := range split {
		split[i] = strings.TrimSpace(split[i])
	}
	return slices.DeleteFunc(split, func(item string) bool { return item == "" })
}

// requiredList defines a list that needs at least one item.
func requiredList(name, doc string) config.Key {
	return config.Key{Name: name, Type: config.List, Required: true, Doc: doc, Check: func(list string) error {
		if len(items(list)) == 0 {
			return errors.New("must list at least one name")
		}
		return nil
	}}
}

// mayBeEmpty returns a Plugin.refine under which the named key, when given, counts even if empty.
func mayBeEmpty(name string) func(config.Keys, map[string]string) config.Problems {
	return func(keys config.Keys, settings map[string]string) config.Problems {
		if _, given := settings[name]; given {
			k := &keys[slices.IndexFunc(keys, func(k config.Key) bool { return k.Name == name })]
			k.Required, k.Default = false, ""
		}
		return nil
	}
}
