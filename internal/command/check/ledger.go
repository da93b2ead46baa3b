package check

import (
	"context"
	"errors"
	"time"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/outlet/changes"
)

const (
	// firstRecords of a ledger's topic are judged. The read ends after ledgerWait, since an open transaction holds it up.
	firstRecords = 100
	ledgerWait   = 10 * time.Second
)

var errNoLedger = errors.New("a record is not a ledger's")

// checkLedger checks the topic of the connector's ledger, if it has one.
func (t *trial) checkLedger(ctx context.Context) (problems config.Problems) {
	if !t.c.Needs.Ledger {
		return nil
	}
	name := t.c.LedgerTopic().Name
	if t.c.Stores(name) {
		problems.Errorf("ledger.topic", "topic %s holds the worker's offsets, state or configuration; name another", name)
		return problems
	}
	if err := t.use(name, forLedger); err != nil {
		problems.Errorf("ledger.topic", "%v", err)
		return problems
	}
	if t.topics == nil {
		return nil
	}
	return t.topics.checkLedger(ctx)
}

func (t *topics) checkLedger(ctx context.Context) (problems config.Problems) {
	topic := t.c.LedgerTopic()
	facts, err := t.producer.Facts(ctx, topic.Name)
	t.blankLedger = err == nil && !facts.Hidden && !facts.Written()
	if facts.Written() && t.c.String("ledger.topic") != "" {
		// This goes first, since the remedies for a ledger's settings would harm a topic of data.
		err = t.judgeRecords(ctx, topic.Name, facts.Ends)
		if errors.Is(err, errNoLedger) {
			problems.Errorf("ledger.topic", "topic %s holds records that are not a ledger's; leave it as it is, and name a new topic", topic.Name)
			return problems
		}
		if err != nil {
			problems.Warnf("ledger.topic", "cannot tell whether topic %s holds a ledger or other data: %v", topic.Name, err)
		}
	}
	return append(problems, checkStore(ctx, t.producer, "ledger", topic)...)
}

// judgeRecords returns errNoLedger if one of a topic's first records is not a ledger's.
func (t *topics) judgeRecords(ctx context.Context, topic string, ends []int64) error {
	ctx, cancel := context.WithTimeout(ctx, ledgerWait)
	defer cancel()
	judged := 0
	err := kafka.Replay(ctx, t.c.OffsetClients().Consumer, topic, make([]int64, len(ends)), ends, func(m *kafka.Message) error {
		if !changes.IsLedgerKey(m.Key) {
			return errNoLedger
		}
		judged++
		if judged == firstRecords {
			return errEnough
		}
		return nil
	})
	if judged > 0 && !errors.Is(err, errNoLedger) {
		return nil
	}
	return err
}
