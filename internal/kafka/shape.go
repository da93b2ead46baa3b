package kafka

import (
	"context"
	"fmt"
	"time"

	rd "github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

// LookEvery is how often a topic that is in use is checked for a change of its shape. Neither a producer
// nor a consumer is told of one.
const LookEvery = 2 * time.Second

// Shape is what can change about a topic that keeps its name. A topic that does not exist has the zero Shape.
type Shape struct {
	// ID differs between two topics that have had one name, except before Kafka 2.8.
	ID         string
	Partitions int
}

// Exists reports whether there is such a topic.
func (s Shape) Exists() bool { return s.Partitions > 0 }

// Continues reports whether s is the topic that had the earlier shape, and so still has its records.
func (s Shape) Continues(earlier Shape) bool {
	return s.ID == earlier.ID && s.Partitions >= earlier.Partitions
}

// Shapes looks at some topics in one request, which creates none. It leaves out those that the broker
// cannot, or will not, tell of.
func (p *Producer) Shapes(ctx context.Context, topics []string) (map[string]Shape, error) {
	shapes := make(map[string]Shape, len(topics))
	if len(topics) == 0 {
		return shapes, nil
	}
	err := p.admin(ctx, func(ctx context.Context, client *rd.AdminClient) error {
		result, err := client.DescribeTopics(ctx, rd.NewTopicCollectionOfTopicNames(topics))
		for _, described := range result.TopicDescriptions {
			if shape, err := shapeOf(described); err == nil {
				shapes[described.Name] = shape
			}
		}
		return err
	})
	return shapes, err
}

// Shape looks at one topic, and does not create it.
func (p *Producer) Shape(ctx context.Context, topic string) (Shape, error) {
	described, err := p.describe(ctx, topic)
	if err != nil {
		return Shape{}, err
	}
	return shapeOf(described)
}

func shapeOf(described rd.TopicDescription) (Shape, error) {
	switch described.Error.Code() {
	case rd.ErrNoError:
		return Shape{ID: described.TopicID.String(), Partitions: len(described.Partitions)}, nil
	case rd.ErrUnknownTopicOrPart:
		return Shape{}, nil
	case rd.ErrTopicAuthorizationFailed:
		return Shape{}, fmt.Errorf("topic %s: %w; allow Write on it", described.Name, described.Error)
	}
	return Shape{}, classify(fmt.Errorf("topic %s: %w", described.Name, described.Error))
}
