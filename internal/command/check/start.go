package check

import (
	"context"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/outlet/changes"
	"github.com/tidemark/tidemark/internal/record"
	"github.com/tidemark/tidemark/internal/record/admit"
	"github.com/tidemark/tidemark/internal/record/digest"
)

// start returns what a task would refuse as it starts a table. written is set if the table's topic has records.
func (t *trial) start(ctx context.Context, examined outlet.Examined, written bool) (problems config.Problems) {
	pipeline, _ := record.NewRehearsal(t.c)
	if examined.Start == nil || pipeline == nil || t.c.Key == nil || t.c.Value == nil {
		return nil // What kept them from being made has been reported.
	}
	if err := examined.Start(ctx, rehearsal{t, pipeline, written}); err != nil {
		problems.Errorf("", "%v", err)
	}
	return problems
}

// rehearsal implements outlet.Rehearsal, by the calls that a task's stream makes.
type rehearsal struct {
	trial    *trial
	pipeline *record.Pipeline
	written  bool
}

func (r rehearsal) Route(sample connector.Batch) (string, error) {
	return admit.Route(r.trial.c, r.pipeline, sample)
}

func (r rehearsal) Hidden(sample connector.Batch) (outlet.Hidden, error) {
	return digest.KeptOut(r.trial.c, sample)
}

func (r rehearsal) Admit(ctx context.Context, table outlet.Table) error {
	t := r.trial
	sample, err := changes.Preview(table.Shape, table.Sample)
	if err != nil {
		return err
	}
	topic, err := r.Route(sample)
	if err != nil {
		return err
	}
	if table.Format == changes.Row {
		if _, err := admit.Rows(ctx, t.c, table, topic); err != nil {
			return err
		}
	}
	if t.topics != nil && t.topics.blankLedger {
		if err := admit.NewBook(table, topic, r.written); err != nil {
			return err
		}
	}
	return t.checker.claim(t.c.String("name"), topic)
}

// claim fails if a connector that was checked earlier keeps a ledger of the same topic.
func (k *Checker) claim(name, topic string) error {
	if running, known := k.Running[name]; known && !running {
		return nil // A stopped connector gives up its topics.
	}
	if other, taken := k.ledgers[topic]; taken && other != name {
		return admit.SecondLedger(other, topic)
	}
	if k.ledgers == nil {
		k.ledgers = map[string]string{}
	}
	k.ledgers[topic] = name
	return nil
}
