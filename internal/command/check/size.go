package check

import (
	"context"
	"strconv"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/record"
)

// checkRecord encodes the row that was read, and refuses it as a task would. sent is that row after the transforms.
func (t *trial) checkRecord(ctx context.Context, p connector.Preview, sent *connector.Batch) (problems config.Problems) {
	if p.Sample.Len == 0 || !t.checker.live {
		return nil // The row is made up, or the registry, which encoding may need, is not to be asked.
	}
	refusal := t.refusal(ctx, sent)
	switch {
	case refusal == nil:
	case t.c.String("errors.tolerance") == "all":
		problems.Warnf("", "the row that was tried would be skipped under errors.tolerance=all: %v", refusal)
	case p.Start != "":
		problems.Warnf("", "the row that was tried cannot be sent, which stops the table unless it begins after that row: %v", refusal)
	default:
		problems.Errorf("", "the row that was tried cannot be sent: %v", refusal)
	}
	return problems
}

// refusal returns only a fault of the row. Those of the schemas and of the producer's settings have been reported.
func (t *trial) refusal(ctx context.Context, sent *connector.Batch) error {
	pipeline, _ := record.NewRehearsal(t.c)
	if pipeline == nil || t.c.Key == nil || t.c.Value == nil {
		return nil
	}
	encoder, errPlan := pipeline.Plan(ctx, *sent)
	limit, errLimit := kafka.LimitOf(t.c.Producer, t.topicBytes(ctx, sent.Topic))
	if isReported := errPlan != nil || errLimit != nil; isReported {
		return nil
	}
	records := &kafka.Records{Topic: sent.Topic}
	for _, header := range sent.Headers {
		records.Headers = append(records.Headers, header.Name)
	}
	if err := encoder.Append(records, 0); err != nil {
		return err
	}
	return limit.Check(records, 0)
}

// topicBytes returns the max.message.bytes that a topic has or would be created with, or 0 if that is not known.
func (t *trial) topicBytes(ctx context.Context, topic string) (bytes int) {
	if t.topics == nil {
		return 0
	}
	bytes, _ = t.topics.producer.TopicBytes(ctx, topic) // It may be new.
	if bytes == 0 && t.c.Topics != nil {
		bytes, _ = strconv.Atoi(t.c.Topics.Topic(topic).Config["max.message.bytes"]) // It may be unset.
	}
	return bytes
}
