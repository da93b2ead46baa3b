package settings

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/outlet"
)

// longestTopic leaves room in Kafka's limit for the suffix of a side topic.
const longestTopic = 249 - len(outlet.MarkerSuffix)

func checkTemplate(template string) error {
	rest := strings.NewReplacer("{schema}", "", "{table}", "").Replace(template)
	switch {
	case !topicPrefix.MatchString(rest):
		return errors.New("may hold {schema}, {table}, letters, digits, dots, dashes and underscores")
	case !strings.Contains(template, "{table}"):
		return errors.New("must hold {table}, or all tables would share one topic")
	}
	return nil
}

// Topic returns that of a table, before any transform.
func (t Tables) Topic(table dialect.Table) string {
	if t.Template == "" {
		return t.TopicPrefix + table.Name
	}
	template := t.Template
	if table.Namespace == "" {
		template = strings.NewReplacer("{schema}.", "", "{schema}_", "", "{schema}-", "").Replace(template)
	}
	topic := strings.ReplaceAll(template, "{schema}", fitForTopic(table.Namespace))
	topic = t.TopicPrefix + strings.ReplaceAll(topic, "{table}", fitForTopic(table.Name))
	if len(topic) <= longestTopic {
		return topic
	}
	return fmt.Sprintf("%.*s-%08x", longestTopic-9, topic, uint32(xxh3.HashString(topic)))
}

// fitForTopic spells letters beyond ASCII by their numbers, or names in other scripts would all look alike.
func fitForTopic(name string) string {
	if topicPrefix.MatchString(name) {
		return name
	}
	var fit strings.Builder
	for _, r := range name {
		switch {
		case r >= utf8.RuneSelf:
			fmt.Fprintf(&fit, "_u%04x", r)
		case topicPrefix.MatchString(string(r)):
			fit.WriteRune(r)
		default:
			fit.WriteByte('_')
		}
	}
	return fit.String()
}
