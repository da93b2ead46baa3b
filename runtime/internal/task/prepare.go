package task

import (
	"context"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/outlet/changes"
	"github.com/tidemark/tidemark/runtime/internal/ledger"
	"github.com/tidemark/tidemark/runtime/internal/store"
)

func (s *stream) Prepare(ctx context.Context, table outlet.Table) (outlet.Book, error) {
	sample, err := changes.Preview(table.Shape, table.Sample)
	if err != nil {
		return outlet.Book{}, err
	}
	topic, err := s.Route(sample)
	if err == nil {
		err = s.persist(ctx, func() error { return s.openBook(ctx, topic, table) })
	}
	if err != nil {
		return outlet.Book{}, err
	}
	if table.Format == changes.Delta {
		// Were the book's head aborted with the first deltas, the topic would look like someone else's.
		err = s.ticket().Stored(ctx)
	}
	opened := s.book.Opened()
	opened.Trimmed = opened.Trimmed && !s.hasLoss()
	return opened, err
}

func (s *stream) hasLoss() bool {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	return s.run.histories.open[s].hasLoss()
}

func (s *stream) openBook(ctx context.Context, topic string, table outlet.Table) error {
	if table.Compacts && s.run.Topics != nil {
		if err := s.run.topics.ensureAs(ctx, topic, s.run.Topics.Compacted); err != nil {
			return err
		}
	}
	store, err := s.run.ledger.open(ctx)
	if err == nil {
		s.book, err = store.Book(ctx, s.id, s.name, sink{s}, topic, table)
	}
	return err
}

// sink implements ledger.Sink.
type sink struct{ *stream }

func (s sink) Stage(ctx context.Context, batch connector.Batch, keep ledger.Filter) ([]outlet.Skip, error) {
	return s.stageBatch(ctx, batch, keep)
}

func (s sink) KeyOf(ctx context.Context, row connector.Batch) (key []byte, err error) {
	err = s.persist(ctx, func() error {
		key, err = s.encoder.key(ctx, row)
		return err
	})
	return key, err
}

func (s sink) Tombstone(topic string, key []byte) {
	s.encoder.add(s.stage(), topic, key, nil)
}

// usualEntry bounds the room that is made beforehand, since an entry that holds its row may be far larger than the next.
const usualEntry = 256

func (s sink) Note(key, value []byte) {
	c := s.stage()
	if c.ledger == nil {
		// A spare buffer may have room for a whole page, which would be held until the next commit.
		c.ledger = &kafka.Records{Topic: s.run.LedgerTopic().Name}
		c.ledger.Reserve(s.expected, min(len(key)+len(value), usualEntry))
		c.ledger.Partition = new(0) // The topic may gain partitions, and its order matters.
	}
	c.ledger.Add(key, value)
	c.notes++
	s.run.ledger.unsaved.Add(1)
}

func (s sink) Ensure(ctx context.Context, topic string) error { return s.run.topics.ensure(ctx, topic) }

func (s sink) Flush(ctx context.Context) error { return s.Send(ctx, connector.Batch{}, nil) }

func (s sink) Persist(ctx context.Context, try func() error) error { return s.persist(ctx, try) }

func (s sink) Claim(topic string) { s.run.options.Stores.Statuses.AddTopic(s.run.options.ID, topic) }

func (s sink) Writers(ctx context.Context, topic string) ([]ledger.Writer, error) {
	stores := s.run.options.Stores
	if err := stores.Statuses.Sync(ctx); err != nil {
		return nil, err
	}
	var writers []ledger.Writer
	all := stores.Configs.All()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		runs := name != s.run.options.ID.Connector && all[name].Target != store.Stopped
		if runs && slices.Contains(stores.Statuses.Topics(name), topic) {
			writers = append(writers, ledger.Writer{Name: name, HasLedger: s.run.Worker.Needs(all[name].Settings).Ledger})
		}
	}
	return writers, nil
}
