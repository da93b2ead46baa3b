package kafka

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	rd "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/tidemark/tidemark/internal/kafka/clientprops"
)

// Group is membership of a consumer group over a topic. Kafka keeps the list of members, and
// the member that it gives the first partition to leads. Nothing is consumed.
type Group struct {
	id       string
	consumer *rd.Consumer
	leading  atomic.Bool
}

// Mixed returns the error for a group that others are using.
func Mixed(id string, members []string) error {
	which := ""
	if len(members) > 0 {
		which = " (" + strings.Join(members, ", ") + ")"
	}
	return fmt.Errorf("group %s has members%s that are not Tidemark workers, such as Java workers, and the two cannot be mixed; "+
		"stop them, or use another group.id and other topics", id, which)
}

// JoinGroup asks to join. The member goes by the client.id of properties.
func JoinGroup(properties Properties, id, topic string) (*Group, error) {
	conf, err := Properties{"reconnect.backoff.max.ms": "1000"}.With(properties).native(clientprops.Consumer, rd.ConfigMap{
		"group.id":       id,
		"group.protocol": "classic",
		// The partition, and so the lead, stays where it is when members come and go.
		"partition.assignment.strategy": "cooperative-sticky",
		"enable.auto.commit":            false,
		"enable.auto.offset.store":      false,
		"auto.offset.reset":             "latest",
		// Nobody leads while the topic is deleted, and only a refresh shows that it is back.
		"topic.metadata.refresh.interval.ms": int(LookEvery.Milliseconds()),
	})
	if err != nil {
		return nil, err
	}
	g := &Group{id: id}
	if g.consumer, err = rd.NewConsumer(conf); err != nil {
		return nil, reword(err)
	}
	err = g.consumer.Subscribe(topic, func(_ *rd.Consumer, event rd.Event) error {
		switch e := event.(type) {
		case rd.AssignedPartitions:
			g.leading.CompareAndSwap(false, hasFirst(e.Partitions))
		case rd.RevokedPartitions:
			g.leading.CompareAndSwap(true, !hasFirst(e.Partitions))
		}
		return nil
	})
	if err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

func hasFirst(partitions []rd.TopicPartition) bool {
	return slices.ContainsFunc(partitions, func(p rd.TopicPartition) bool { return p.Partition == 0 })
}

// Poll keeps the membership alive for a moment. It must be called all the time. An error is permanent.
func (g *Group) Poll(wait time.Duration) error {
	if e, ok := g.consumer.Poll(int(wait.Milliseconds())).(rd.Error); ok {
		return g.refusal(e)
	}
	return nil
}

func (g *Group) refusal(err error) error {
	switch code(err) {
	case rd.ErrInconsistentGroupProtocol:
		return Mixed(g.id, nil)
	case rd.ErrGroupAuthorizationFailed:
		return fmt.Errorf("group %s: %w; allow Read on the group", g.id, err)
	case rd.ErrInvalidSessionTimeout:
		return fmt.Errorf("group %s: %w; keep session.timeout.ms within the broker's group.min.session.timeout.ms and group.max.session.timeout.ms", g.id, err)
	}
	return nil
}

// Leading reports whether this member has the first partition.
func (g *Group) Leading() bool { return g.leading.Load() }

// Close leaves the group. With the brokers away the client would wait for them, so after a moment it
// is left to finish by itself; the others then see this member's session run out.
func (g *Group) Close() {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		_ = g.consumer.Close()
	}()
	select {
	case <-closed:
	case <-time.After(callTimeout):
	}
}
