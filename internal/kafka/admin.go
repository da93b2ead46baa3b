package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	rd "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/tidemark/tidemark/internal/backoff"
)

// adminTimeout bounds one administrative request.
const adminTimeout = 10 * time.Second

// Topic describes a topic to create. A count of -1 takes the broker's default.
type Topic struct {
	Name                    string
	Partitions, Replication int
	Config                  map[string]string
}

// admin runs one request on the producer's connections.
func (p *Producer) admin(ctx context.Context, request func(context.Context, *rd.AdminClient) error) error {
	client, err := rd.NewAdminClientFromProducer(p.client)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	return p.link.explain(request(ctx, client))
}

func failure(err rd.Error) error {
	if err.Code() == rd.ErrNoError {
		return nil
	}
	return err
}

func (p *Producer) clusterID(ctx context.Context) (id string, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err = p.admin(ctx, func(ctx context.Context, client *rd.AdminClient) error {
		id, err = client.ClusterID(ctx)
		return err
	})
	return id, err
}

// Ensure creates a topic unless it exists. An existing topic is never altered, and needs no right
// to create.
func (p *Producer) Ensure(ctx context.Context, topic Topic) error {
	return p.admin(ctx, func(ctx context.Context, client *rd.AdminClient) error {
		// Unlike a metadata request, this does not make the broker create the topic its own way.
		described, err := client.DescribeTopics(ctx, rd.NewTopicCollectionOfTopicNames([]string{topic.Name}))
		if err != nil || described.TopicDescriptions[0].Error.Code() == rd.ErrNoError {
			return err
		}
		results, err := client.CreateTopics(ctx, []rd.TopicSpecification{{
			Topic: topic.Name, NumPartitions: topic.Partitions, ReplicationFactor: topic.Replication, Config: topic.Config,
		}})
		if err != nil {
			return err
		}
		switch refusal := results[0].Error; refusal.Code() {
		case rd.ErrNoError, rd.ErrTopicAlreadyExists:
			return nil
		case rd.ErrInvalidReplicationFactor:
			return fmt.Errorf("cannot create topic %s: %w; lower its replication.factor setting", topic.Name, refusal)
		case rd.ErrTopicAuthorizationFailed:
			return fmt.Errorf("cannot create topic %s: %w; allow Create and Describe on it", topic.Name, refusal)
		default:
			return fmt.Errorf("cannot create topic %s: %w", topic.Name, refusal)
		}
	})
}

// cleanupPolicy returns a topic's cleanup.policy, or "" if we may not see it.
func (p *Producer) cleanupPolicy(ctx context.Context, topic string) (policy string, err error) {
	err = p.admin(ctx, func(ctx context.Context, client *rd.AdminClient) error {
		results, err := client.DescribeConfigs(ctx, []rd.ConfigResource{{Type: rd.ResourceTopic, Name: topic}})
		if err != nil {
			return err
		}
		if c := results[0].Error.Code(); c == rd.ErrTopicAuthorizationFailed || c == rd.ErrClusterAuthorizationFailed {
			return nil
		}
		policy = results[0].Config["cleanup.policy"].Value
		return failure(results[0].Error)
	})
	return policy, err
}

// ends returns each partition's high watermark. Stopping at the last stable offset instead would
// miss what was committed behind another producer's open transaction.
func (p *Producer) ends(ctx context.Context, topic string, partitions int) ([]int64, error) {
	ends := make([]int64, partitions)
	return ends, p.admin(ctx, func(ctx context.Context, client *rd.AdminClient) error {
		request := make(map[rd.TopicPartition]rd.OffsetSpec, partitions)
		for i := range partitions {
			request[rd.TopicPartition{Topic: &topic, Partition: int32(i)}] = rd.LatestOffsetSpec
		}
		result, err := client.ListOffsets(ctx, request, rd.SetAdminIsolationLevel(rd.IsolationLevelReadUncommitted))
		if err != nil {
			return err
		}
		if len(result.ResultInfos) != partitions {
			return fmt.Errorf("topic %s: not every partition has a leader", topic)
		}
		for partition, info := range result.ResultInfos {
			if err := failure(info.Error); err != nil {
				return fmt.Errorf("topic %s: %w", topic, err)
			}
			ends[partition.Partition] = int64(info.Offset)
		}
		return nil
	})
}

// Await returns the cluster's id once it answers. It calls waiting with the first failure, and gives
// up after patience, or at once if a broker refuses our login or certificate.
func Await(ctx context.Context, properties Properties, patience time.Duration, waiting func(error)) (string, error) {
	p, err := NewProducer(properties)
	if err != nil {
		return "", err
	}
	defer p.Close()
	deadline := time.Now().Add(patience)
	for first := true; ; first = false {
		id, err := p.clusterID(ctx)
		if err == nil || ctx.Err() != nil || errors.Is(err, ErrRefused) || time.Now().After(deadline) {
			return id, err
		}
		if first {
			waiting(err)
		}
		_ = backoff.Sleep(ctx, 100*time.Millisecond)
	}
}

// IsForbidden reports whether err is the cluster's refusal of a right, or of a topic by policy.
func IsForbidden(err error) bool {
	c := code(err)
	return c == rd.ErrTopicAuthorizationFailed || c == rd.ErrClusterAuthorizationFailed || c == rd.ErrPolicyViolation
}
