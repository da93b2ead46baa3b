package setup

import (
	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/kafka"
)

const deadLetterKey = "errors.deadletterqueue.topic.name"

// DeadLetterTopic describes the topic that is told of skipped rows. ok is false if there is none.
func (c *Connector) DeadLetterTopic() (topic kafka.Topic, ok bool) {
	topic = kafka.Topic{Name: c.String(deadLetterKey), Partitions: 1, Replication: c.Int("errors.deadletterqueue.topic.replication.factor")}
	return topic, topic.Name != "" && c.String("errors.tolerance") == "all"
}

func (c *Connector) checkDeadLetters(problems *config.Problems) {
	topic, used := c.DeadLetterTopic()
	if !used {
		if topic.Name != "" {
			problems.Warnf(deadLetterKey, "has no effect without errors.tolerance=all")
		}
		return
	}
	if err := CheckTopic(topic.Name); err != nil {
		problems.Errorf(deadLetterKey, "%q is not a valid topic name, which has 1 to 249 letters, digits, dots, dashes and underscores", topic.Name)
	}
	if topic.Replication < 1 && topic.Replication != -1 {
		problems.Errorf("errors.deadletterqueue.topic.replication.factor", "must be positive, or -1 for the broker's default")
	}
}
