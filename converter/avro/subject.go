package avro

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector"
)

// The subject name strategies.
const (
	byTopic       = "TopicNameStrategy"
	byRecord      = "RecordNameStrategy"
	byTopicRecord = "TopicRecordNameStrategy"
	byAssociation = "AssociatedNameStrategy"
)

func checkStrategy(class string) error {
	known := []string{byTopic, byRecord, byTopicRecord, byAssociation}
	name := strings.TrimPrefix(class, "io.confluent.kafka.serializers.subject.")
	if !slices.Contains(known, name) {
		return errors.New("is not supported; use one of " + strings.Join(known, ", "))
	}
	return nil
}

func (c *avroConverter) subject(ctx context.Context, topic string, schema *connector.Schema) (string, error) {
	strategy := c.strategy
	if strategy == byAssociation {
		subjects, err := c.associations.get(topic, func() ([]string, error) {
			return c.registry.Associated(ctx, c.cluster, topic, string(c.part))
		})
		switch {
		case err != nil:
			return "", fmt.Errorf("cannot find the subject associated with topic %q: %w", topic, err)
		case len(subjects) == 1:
			return subjects[0], nil
		case len(subjects) > 1:
			c.associations.forget(topic)
			return "", fmt.Errorf("topic %q is associated with several subjects, %q; set subject.name.strategy.kafka.cluster.id", topic, subjects)
		case c.fallback == "NONE":
			c.associations.forget(topic)
			return "", fmt.Errorf("topic %q is associated with no subject; associate one, or change subject.name.strategy.fallback.type", topic)
		}
		strategy = map[string]string{"TOPIC": byTopic, "RECORD": byRecord, "TOPIC_RECORD": byTopicRecord}[c.fallback]
	}
	if strategy == byTopic {
		return topic + "-" + string(c.part), nil
	}
	if schema.Type != connector.Struct {
		return "", fmt.Errorf("%s needs a struct, but the %s for topic %q is of type %s; use %s", strategy, c.part, topic, schema.Type, byTopic)
	}
	name := c.style.recordName(schema.Name, 1)
	if strategy == byRecord {
		return name, nil
	}
	return topic + "-" + name, nil
}
