package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/kafka/clientprops"
)

// Observer describes groups. It uses franz-go: librdkafka aborts the process when such a
// request outlives a coordinator's outage, and does not show the members of a Java cluster.
type Observer struct{ client *kgo.Client }

// NewObserver returns one that connects as the other clients do.
func NewObserver(properties Properties) (*Observer, error) {
	client, _, err := franzClient(properties, clientprops.Admin)
	if err != nil {
		return nil, err
	}
	return &Observer{client}, nil
}

// GroupFacts is what the coordinator shows of a group.
type GroupFacts struct {
	// Forbidden is set if we may not join it.
	Forbidden bool
	// Members holds the client ids, sorted. Leader is the one that has the first partition; there is none while
	// the group is rebalancing.
	Members []string
	Leader  string
	// Foreign is set if the members are not consumers, as Java workers are not.
	Foreign bool
}

// Group looks at a group. An error is passing.
func (o *Observer) Group(ctx context.Context, id string) (f GroupFacts, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	request := kmsg.NewPtrDescribeGroupsRequest()
	request.Groups, request.IncludeAuthorizedOperations = []string{id}, true
	response, err := request.RequestWith(ctx, o.client)
	if err == nil && len(response.Groups) != 1 {
		err = errors.New("no description of the group")
	} else if err == nil {
		err = kerr.ErrorForCode(response.Groups[0].ErrorCode)
	}
	if errors.Is(err, kerr.GroupAuthorizationFailed) {
		return GroupFacts{Forbidden: true}, nil
	} else if err != nil {
		return f, connector.Retriable(fmt.Errorf("cannot reach the coordinator of group %s in Kafka: %w", id, err))
	}
	group := response.Groups[0]
	f.Forbidden = group.AuthorizedOperations > 0 && group.AuthorizedOperations&(1<<kmsg.ACLOperationRead) == 0
	f.Foreign = len(group.Members) > 0 && group.ProtocolType != "consumer"
	for _, m := range group.Members {
		f.Members = append(f.Members, m.ClientID)
		if !f.Foreign && hasFirstPartition(m) {
			f.Leader = m.ClientID
		}
	}
	slices.Sort(f.Members)
	f.Members = slices.Compact(f.Members)
	return f, nil
}

// Dismiss takes the member with a client id out of a group, if it is still there. librdkafka may close
// without having left, as in the midst of a rebalance. Should this fail too, the session runs out.
func (o *Observer) Dismiss(id, clientID string) {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout/2)
	defer cancel()
	describe := kmsg.NewPtrDescribeGroupsRequest()
	describe.Groups = []string{id}
	response, err := describe.RequestWith(ctx, o.client)
	if err != nil || len(response.Groups) != 1 {
		return
	}
	for _, m := range response.Groups[0].Members {
		if m.ClientID == clientID {
			leave := kmsg.NewPtrLeaveGroupRequest()
			leave.Group, leave.MemberID, leave.Members = id, m.MemberID, []kmsg.LeaveGroupRequestMember{{MemberID: m.MemberID}}
			_, _ = leave.RequestWith(ctx, o.client)
		}
	}
}

// AwaitGroup is Group for a first look, which may have to wait while the coordinator is chosen.
func (o *Observer) AwaitGroup(ctx context.Context, id string) (f GroupFacts, err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*adminTimeout)
	defer cancel()
	err = retry(ctx, func() (err error) {
		f, err = o.Group(ctx, id)
		return err
	})
	return f, err
}

// Close releases the connections.
func (o *Observer) Close() { o.client.Close() }

// hasFirstPartition reports whether a consumer has been given partition 0 of its one topic.
func hasFirstPartition(member kmsg.DescribeGroupsResponseGroupMember) bool {
	var assignment kmsg.ConsumerMemberAssignment
	err := assignment.ReadFrom(member.MemberAssignment)
	assigned := err == nil && len(assignment.Topics) > 0
	return assigned && slices.Contains(assignment.Topics[0].Partitions, 0)
}
