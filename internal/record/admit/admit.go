// Package admit holds the refusals that a table meets as it starts, and that need neither Kafka nor stored state.
// Tasks and check both call it, so that what passes check also starts.
package admit

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/outlet/changes"
	"github.com/tidemark/tidemark/internal/record"
	"github.com/tidemark/tidemark/internal/record/digest"
	"github.com/tidemark/tidemark/internal/setup"
)

// Route returns the one topic that the transforms send a batch like sample to.
func Route(c *setup.Connector, pipeline *record.Pipeline, sample connector.Batch) (string, error) {
	if err := digest.CheckTopic(c, sample); err != nil {
		return "", err
	}
	sample, err := pipeline.Apply(record.Placeholder(sample))
	if err != nil {
		return "", fmt.Errorf("cannot tell the topic, because a made-up row fails: %w", err)
	}
	return sample.Topic, nil
}

// Rows plans the digests of a table whose records are plain rows, unless a ledger could not account for them.
func Rows(ctx context.Context, c *setup.Connector, table outlet.Table, topic string) (*digest.Plan, error) {
	plan, err := digest.NewPlan(ctx, c, table.Sample, table.Key)
	if err != nil {
		return nil, err
	}
	if table.Deletes && !plan.Keyed {
		return nil, errors.New(table.Remedies.Unkeyed)
	}
	for _, sibling := range table.Siblings {
		if routed, _ := plan.Route(sibling); routed == topic { // A fault is that table's.
			return nil, fmt.Errorf("topic %s takes the rows of several tables, which the ledger could not tell apart; give each table its own", topic)
		}
	}
	return plan, nil
}

// NewBook fails if a table of which the ledger has nothing cannot begin. written is set if its topic has records.
func NewBook(table outlet.Table, topic string, written bool) error {
	switch {
	case table.Format != changes.Delta:
		return nil
	case written:
		return fmt.Errorf("topic %s has records that the ledger does not account for, so deltas would not add up. "+
			"If the key, now (%s), has changed, undo that; otherwise send them to a new topic, and reset the offsets", topic, strings.Join(table.Key, ", "))
	case table.Resumed:
		return errors.New("deltas must begin with the table's first row; stop the connector and reset its offsets")
	}
	return nil
}

// SecondLedger is the refusal of a topic for which another connector has a ledger.
func SecondLedger(other, topic string) error {
	return fmt.Errorf("two ledgers cannot share a topic, since each would take the other's rows for deleted ones, and connector %s has one for %s; "+
		"give this table another topic, or stop or delete that connector", other, topic)
}
