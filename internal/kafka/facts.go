package kafka

import (
	rd "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"context"
	"fmt"
	"slices"
)

// Right is an operation that an ACL allows.
type Right string

// The rights that data needs. Each implies Describe.
const (
	Read  Right = "Read"
	Write Right = "Write"
)

// Facts is what the cluster shows of a topic. Asking changes nothing.
type Facts struct {
	// Hidden is set if we have no right on the topic at all, and so cannot tell whether it exists.
	Hidden, Exists bool
	// ID differs between two topics that have had one name.
	ID string
	// Lacking lists those of the needed rights that we are known not to have.
	Lacking []Right
	// Policy is cleanup.policy, or "" if we may not see it.
	Policy string
	// Ends holds the offset after each partition's last.
	Ends []int64
}

// Written reports whether the topic has ever had a record.
func (f Facts) Written() bool {
	return slices.ContainsFunc(f.Ends, func(end int64) bool { return end > 0 })
}

// Facts looks at a topic.
func (p *Producer) Facts(ctx context.Context, topic string, needed ...Right) (f Facts, err error) {
	described, err := p.describe(ctx, topic)
	switch c := described.Error.Code(); {
	case err != nil || c == rd.ErrUnknownTopicOrPart:
		return f, err
	case c == rd.ErrTopicAuthorizationFailed:
		return Facts{Hidden: true, Lacking: needed}, nil
	case c != rd.ErrNoError:
		return f, classify(fmt.Errorf("topic %s: %w", topic, described.Error))
	}
	f.Exists, f.ID, f.Lacking = true, described.TopicID.String(), lacking(described.AuthorizedOperations, needed)
	if f.Policy, err = p.setting(ctx, rd.ResourceTopic, topic, "cleanup.policy"); err != nil {
		return f, err
	}
	f.Ends, err = p.ends(ctx, topic, len(described.Partitions))
	return f, err
}

// Trimmed reports whether records have been removed from the start of a topic.
func (p *Producer) Trimmed(ctx context.Context, topic string, facts Facts) (bool, error) {
	starts, err := p.offsets(ctx, topic, len(facts.Ends), rd.EarliestOffsetSpec)
	return slices.ContainsFunc(starts, func(start int64) bool { return start > 0 }), err
}

// lacking takes a broker that lists no operations not to have said.
func lacking(allowed []rd.ACLOperation, needed []Right) (missing []Right) {
	operations := map[Right]rd.ACLOperation{Read: rd.ACLOperationRead, Write: rd.ACLOperationWrite}
	for _, right := range needed {
		if len(allowed) > 0 && !slices.Contains(allowed, operations[right]) {
			missing = append(missing, right)
		}
	}
	return missing
}

// CanCreate returns what creating a topic would be refused with, and does not create it.
func (p *Producer) CanCreate(ctx context.Context, topic Topic) error {
	return p.create(ctx, topic, rd.SetAdminValidateOnly(true))
}

// CreatesTopics returns the brokers' auto.create.topics.enable, or "" if we may not see it.
func (p *Producer) CreatesTopics(ctx context.Context) (string, error) {
	var broker int32
	err := p.admin(ctx, func(ctx context.Context, client *rd.AdminClient) (err error) {
		broker, err = client.ControllerID(ctx)
		return err
	})
	if err != nil {
		return "", err
	}
	return p.setting(ctx, rd.ResourceBroker, fmt.Sprint(broker), "auto.create.topics.enable")
}
