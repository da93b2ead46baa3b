package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/record/digest"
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
	// Fingerprints that cover a column that is gone would make every row look changed. Those that leave out one
	// which is back would hide the values that records still have of it.
	if !slices.Equal(b.head.fields, b.plan.Fields) || b.head.forgets && b.table.Deletes {
		since = time.Time{}
	}
	b.head.fields, b.head.forgets = b.plan.Fields, !b.table.Deletes
	if err := b.seedFrom(ctx, b.topic, facts, since); err != nil || !b.table.RoutesLate {
		return err
	}
	late, err := b.plan.Route(b.table.Sample.Topic + outlet.LateSuffix)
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
	before := b.opened.Seeded
	err = b.store.replay(ctx, topic, starts, facts.Ends, func(m *kafka.Message) error {
		err := b.take(ctx, m, topic != b.topic)
		if errors.Is(err, digest.ErrUnreadable) {
			unreadable++ // If the table has such a row, a sweep sends it.
			return nil
		}
		if b.opened.Seeded++; err == nil && b.full() {
			err = b.flush(ctx)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot build the ledger from the topic: %w", err)
	}
	b.opened.Unreadable += unreadable
	if unreadable > 0 {
		b.store.config.Logger().Warn("the ledger leaves out records that are not rows of this table", "topic", topic, "records", unreadable)
	}
	if b.opened.Seeded > before {
		return b.ForgetRanges()
	}
	return nil
}

// place is where a record stands among those of several partitions: by its time, and then by its order
// in its own. Until a sweep comes to a seeded entry, its stamp is its record's place, negated.
type place int64

const placePartitions = 1 << 12

func placeOf(m *kafka.Message, late bool) place {
	p := max(m.Time.UnixMilli(), 1)*placePartitions + int64(m.Partition)%(placePartitions/2)
	if late {
		p += placePartitions / 2
	}
	return place(p)
}

// outdatedBy reports whether a record that was read earlier, in another partition, is the later one.
func (p place) outdatedBy(other place) bool {
	return other/placePartitions > p/placePartitions && other%placePartitions != p%placePartitions
}

// take makes a record its row's entry, unless another partition has shown a later one.
func (b *Book) take(ctx context.Context, m *kafka.Message, late bool) error {
	record, err := b.digest(ctx, m.Key, m.Value)
	if err != nil {
		return err
	}
	identity, fingerprint := record.Identity, record.Fingerprint
	old, err := b.entry(identity)
	if err != nil {
		return err
	}
	if b.table.Deletes && len(m.Key) > 0 && m.Value != nil && !late && !record.ByKey {
		// Its key is of other columns, and may be another row's too. So the row needs a record under its own.
		fingerprint = 0
	}
	at := placeOf(m, late)
	outdated := at.outdatedBy(place(-old.stamp))
	if m.Value == nil {
		return b.takeTombstone(identity, old, m.Key, outdated)
	}
	now, stamp := old.Entry, old.stamp
	if !outdated {
		now.Fingerprint, stamp = fingerprint, -int64(at)
		now.Swept = old.Swept && old.Fingerprint == fingerprint
		now.Deleted, now.Adopted = false, false
	}
	switch key := b.keyToKeep(m.Key); {
	case len(key) == 0, bytes.Equal(key, old.Key):
	case len(old.Key) == 0:
		now.Key = key
	case late: // Tombstones go to the table's own topic, so only its keys matter.
	case outdated:
		now.Former = append(slices.DeleteFunc(slices.Clone(old.Former), func(former []byte) bool { return bytes.Equal(former, key) }), key)
	default:
		now.Key, now.Former = key, old.keysBut(key)
	}
	changed := !old.found || old.Adopted || now.Fingerprint != old.Fingerprint || !bytes.Equal(now.Key, old.Key) || len(now.Former) != len(old.Former)
	return b.put(identity, &now, stamp, changed)
}

// takeTombstone takes a key from its row's entry, and drops the entry with its last key.
func (b *Book) takeTombstone(identity []byte, old prior, key []byte, outdated bool) error {
	present := len(old.Key) == 0 || bytes.Equal(key, old.Key)
	if !old.found || old.Deleted || present && outdated {
		return nil
	}
	left := old.keysBut(key)
	if len(left) == 0 {
		return b.drop(identity)
	}
	now := old.Entry
	now.Key, now.Former = left[len(left)-1], left[:len(left)-1]
	if present {
		now.Fingerprint, old.stamp = 0, 0 // What the remaining key's record holds is not known.
	}
	return b.put(identity, &now, old.stamp, true)
}
