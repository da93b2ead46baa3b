package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	rd "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/tidemark/tidemark/internal/base/backoff"
)

// adminTimeout bounds one administrative request.
const adminTimeout = 10 * time.Second

// Topic describes a topic to create. A count of -1 takes the broker's default.
type Topic struct {
	Name                    string
	Partitions, Replication int
	Config                  map[string]string
	// Tunings holds further settings that only save time, the best first. A policy may refuse them all.
	Tunings []map[string]string
	// Ordered is set for a log whose order counts across keys. It keeps to its first partition if it gains others.
	Ordered bool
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

// ClusterID tells the producer's cluster from any other.
func (p *Producer) ClusterID(ctx context.Context) (id string, err error) {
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
	described, err := p.describe(ctx, topic.Name)
	if err != nil || described.Error.Code() == rd.ErrNoError {
		return err
	}
	if err = p.create(ctx, topic); IsForbidden(err) && IsForbidden(described.Error) {
		return fmt.Errorf("topic %s: %w; allow Write on it, Read too if it is one of the worker's own, and Create if it does not exist", topic.Name, described.Error)
	}
	return err
}

// describe also tells our rights on a topic.
func (p *Producer) describe(ctx context.Context, topic string) (described rd.TopicDescription, err error) {
	err = p.admin(ctx, func(ctx context.Context, client *rd.AdminClient) error {
		result, err := client.DescribeTopics(ctx, rd.NewTopicCollectionOfTopicNames([]string{topic}), rd.SetAdminOptionIncludeAuthorizedOperations(true))
		if err == nil {
			described = result.TopicDescriptions[0]
		}
		return err
	})
	return described, err
}

func (p *Producer) create(ctx context.Context, topic Topic, options ...rd.CreateTopicsAdminOption) error {
	for _, tuning := range topic.Tunings {
		tuned := topic
		tuned.Config = Properties(tuning).With(topic.Config)
		err := p.createAsIs(ctx, tuned, options)
		if c := code(err); c != rd.ErrPolicyViolation && c != rd.ErrInvalidConfig {
			return err
		}
	}
	return p.createAsIs(ctx, topic, options)
}

func (p *Producer) createAsIs(ctx context.Context, topic Topic, options []rd.CreateTopicsAdminOption) error {
	return p.admin(ctx, func(ctx context.Context, client *rd.AdminClient) error {
		results, err := client.CreateTopics(ctx, []rd.TopicSpecification{{
			Topic: topic.Name, NumPartitions: topic.Partitions, ReplicationFactor: topic.Replication, Config: topic.Config,
		}}, options...)
		if err != nil {
			return err
		}
		switch refusal := results[0].Error; refusal.Code() {
		case rd.ErrNoError, rd.ErrTopicAlreadyExists:
			return nil
		case rd.ErrInvalidReplicationFactor:
			return fmt.Errorf("cannot create topic %s: %w; lower its replication.factor setting", topic.Name, refusal)
		case rd.ErrTopicAuthorizationFailed:
			return fmt.Errorf("cannot create topic %s: %w; create it yourself, or allow Create on it", topic.Name, refusal)
		default:
			return fmt.Errorf("cannot create topic %s: %w", topic.Name, refusal)
		}
	})
}

// DeleteTopic removes a topic, if it exists.
func (p *Producer) DeleteTopic(ctx context.Context, topic string) error {
	return p.admin(ctx, func(ctx context.Context, client *rd.AdminClient) error {
		results, err := client.DeleteTopics(ctx, []string{topic})
		if err != nil || results[0].Error.Code() == rd.ErrUnknownTopicOrPart {
			return err
		}
		return failure(results[0].Error)
	})
}

// setting returns one setting of a topic or a broker, or "" if we may not see it.
func (p *Producer) setting(ctx context.Context, kind rd.ResourceType, name, key string) (value string, err error) {
	err = p.admin(ctx, func(ctx context.Context, client *rd.AdminClient) error {
		results, err := client.DescribeConfigs(ctx, []rd.ConfigResource{{Type: kind, Name: name}})
		if err != nil || IsForbidden(results[0].Error) {
			return err
		}
		value = results[0].Config[key].Value
		return failure(results[0].Error)
	})
	return value, err
}

// ends returns each partition's high watermark. Stopping at the last stable offset instead would
// miss what was committed behind another producer's open transaction.
func (p *Producer) ends(ctx context.Context, topic string, partitions int) ([]int64, error) {
	return p.offsets(ctx, topic, partitions, rd.LatestOffsetSpec)
}

func (p *Producer) offsets(ctx context.Context, topic string, partitions int, which rd.OffsetSpec) ([]int64, error) {
	ends := make([]int64, partitions)
	return ends, p.admin(ctx, func(ctx context.Context, client *rd.AdminClient) error {
		request := make(map[rd.TopicPartition]rd.OffsetSpec, partitions)
		for i := range partitions {
			request[rd.TopicPartition{Topic: &topic, Partition: int32(i)}] = which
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

// Brief is the patience of a command, whose user is waiting.
const Brief = 3 * time.Second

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
		id, err := p.ClusterID(ctx)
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
