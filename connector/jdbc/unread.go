package jdbc

import (
	"context"
	"fmt"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/internal/outlet"
)

// unread is a table that the connector should read and cannot, or an entry of its lists that selects none.
// A task carries it only to keep it in the status, until the connector plans again.
type unread struct {
	Name string `json:"name"`
	// Rival is a table with which it would share a topic, and Fault what keeps a mirror from looking for
	// tables. With neither, it is missing.
	Rival string `json:"rival,omitempty"`
	Fault string `json:"-"`
}

func sharedTopic(a, b string) error {
	return fmt.Errorf("%s and %s would share one topic, or have topic names that collide in Kafka; list the table you mean by its qualified name, narrow catalog.pattern or schema.pattern, or tell them apart with topic.template", a, b)
}

// partition is one under which nothing is ever stored.
func (u unread) partition() connector.Partition { return connector.Partition{"unread": u.Name} }

// reason says why the table is not read. key is the setting that selects it.
func (u unread) reason(key string) error {
	if u.Fault != "" {
		return fmt.Errorf("cannot look for new tables: %s", u.Fault)
	}
	if u.Rival != "" {
		return settings.Blame(key, fmt.Errorf("%s is not read for now: %w", u.Name, sharedTopic(u.Rival, u.Name)))
	}
	return settings.Blame(key, fmt.Errorf("no table matches %s; it is read once it exists, has a type in table.types, and the account can see it. "+
		"If it is misspelt or gone for good, correct the list; tidemark check says what the account can see", u.Name))
}

func (u unread) isMissing() bool { return u.Rival == "" && u.Fault == "" }

// refuseResyncs answers the requests for the table until ctx ends.
func (u unread) refuseResyncs(ctx context.Context, stream outlet.Stream, reason error) {
	for {
		select {
		case request := <-stream.Resyncs():
			request.Answer <- outlet.Answer{Err: fmt.Errorf("%w %s: %w", outlet.ErrRefused, u.Name, reason)}
		case <-ctx.Done():
			return
		}
	}
}
