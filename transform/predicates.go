package transform

import (
	"slices"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/java/javaregex"
)

type condition func(*connector.Batch) (bool, error)

func (c condition) Test(b *connector.Batch) (bool, error) { return c(b) }

func topicNameMatchesPlugin() PredicatePlugin {
	return PredicatePlugin{
		Class: javaPackage + "predicates.TopicNameMatches",
		Keys: config.Keys{{Name: "pattern", Type: config.String, Required: true, Check: parses(javaregex.Compile),
			Doc: "A Java regular expression that the whole topic name must match."}},
		New: func(v config.Values) (Predicate, error) {
			pattern, err := javaregex.Compile(v.String("pattern"))
			if err != nil {
				return nil, settingError{"pattern", err.Error()}
			}
			matches := perTopic(pattern.Match)
			return condition(func(b *connector.Batch) (bool, error) { return matches(b.Topic) }), nil
		},
	}
}

func hasHeaderKeyPlugin() PredicatePlugin {
	return PredicatePlugin{
		Class: javaPackage + "predicates.HasHeaderKey",
		Keys:  config.Keys{{Name: "name", Type: config.String, Required: true, Doc: "The header that a record must have."}},
		New: func(v config.Values) (Predicate, error) {
			name := v.String("name")
			return condition(func(b *connector.Batch) (bool, error) {
				return slices.ContainsFunc(b.Headers, func(h connector.Header) bool { return h.Name == name }), nil
			}), nil
		},
	}
}

func recordIsTombstonePlugin() PredicatePlugin {
	return PredicatePlugin{
		Class: javaPackage + "predicates.RecordIsTombstone",
		New: func(config.Values) (Predicate, error) {
			return condition(func(b *connector.Batch) (bool, error) { return isNull(b.Value) }), nil
		},
	}
}
