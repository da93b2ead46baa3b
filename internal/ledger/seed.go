package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/digest"
	"github.com/tidemark/tidemark/internal/kafka"
)

// skew allows for the clocks of two workers.
const skew = 5 * time.Second

// seed takes in the records that the table's topic has gained without the book: all of them for a new
// one, and otherwise those sent just before a crash, or while the ledger was off. The table itself is
// never asked, since that would count its lost rows as sent.
func (b *Book) seed(ctx context.Context, facts kafka.Facts, stale bool) error {
	since := b.head.at.Add(-skew)
	if closed := b.store.seal.Closed; !stale && !b.head.at.IsZero() && closed.After(since) {
		since = closed
	}
	// Fingerprints that cover a column that is gone would make every row look changed.
	narrower := slices.ContainsFunc(b.head.fields, func(f uint64) bool { return !slices.Contains(b.plan.Fields, f) })
	if narrower || b.head.forgets && b.options.Deletes {
		since = time.Time{}
	}
	b.head.fields, b.head.forgets = b.plan.Fields, !b.options.Deletes
	if err := b.seedFrom(ctx, b.topic, facts, since); err != nil || b.options.LateTopic == "" {
		return err
	}
	late, err := b.plan.Route(b.options.LateTopic)
	if err != nil {
		return err
	}
	if facts, err = b.store.producer.Facts(ctx, late); err != nil || !facts.Exists {
		return err
	}
	return b.seedFrom(ctx, late, facts, since)
}

func (b *Book) seedFrom(ctx context.Context, topic string, facts kafka.Facts, since time.Time) error {
	starts, err := b.store.producer.Since(ctx, topic, facts, since)
	if err != nil {
		return err
	}
	var unreadable int64
	before := b.Seeded
	err = b.store.replay(ctx, topic, starts, facts.Ends, func(m *kafka.Message) error {
		err := b.take(ctx, m, topic != b.topic)
		if errors.Is(err, digest.ErrUnreadable) {
			unreadable++ // If the table has such a row, a sweep sends it.
			return nil
		}
		if b.Seeded++; err == nil && b.full() {
			err = b.flush(ctx, nil)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot seed the ledger: %w", err)
	}
	if unreadable > 0 {
		b.store.config.Logger().Warn("the ledger leaves out records that are not rows of this table", "topic", topic, "records", unreadable)
	}
	if b.Seeded > before {
		return b.ForgetRanges()
	}
	return nil
}

// take makes a record its key's entry, unless another partition has shown a later one. Until a sweep
// comes to it, the entry's stamp is negative, and holds the record's time and partition.
func (b *Book) take(ctx context.Context, m *kafka.Message, late bool) error {
	const partitions = 1 << 12
	identity, fingerprint, err := b.digest(ctx, m.Key, m.Value)
	if err != nil {
		return err
	}
	place := max(m.Time.UnixMilli(), 1)*partitions + int64(m.Partition)%(partitions/2)
	if late {
		place += partitions / 2
	}
	old, stamp, found, err := b.entry(identity)
	switch {
	case err != nil, -stamp/partitions > place/partitions && -stamp%partitions != place%partitions, m.Value == nil && !found:
		return err
	case m.Value == nil:
		return b.drop(identity)
	case found && old.Fingerprint == fingerprint && (len(old.Key) > 0 || !b.plan.Keyed):
		return b.put(identity, &old, -place, false)
	}
	return b.put(identity, &Entry{Fingerprint: fingerprint, Source: old.Source, Key: b.keyToKeep(m.Key)}, -place, true)
}

// keyToKeep returns a record's key if a tombstone could be made of it.
func (b *Book) keyToKeep(key []byte) []byte {
	if b.plan.Keyed {
		return key
	}
	return nil
}
