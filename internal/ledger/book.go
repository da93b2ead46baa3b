package ledger

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/record/digest"
)

// Outlet is where a book's records go. What is staged is sent, as one, by the stream's next Send.
type Outlet interface {
	// Stage encodes a batch. keep, unless it is nil, is then shown each record, with the row that it came
	// from, and says whether to send it; what it stages itself goes before the batch. The rows that
	// errors.tolerance=all lets go are returned, for the caller to account for.
	Stage(ctx context.Context, batch connector.Batch, keep func(row int, key, value []byte) (bool, error)) ([]Skip, error)
	// KeyOf returns the key of the record of a batch's one row, without encoding its value.
	KeyOf(ctx context.Context, batch connector.Batch) ([]byte, error)
	// StageRecord adds a record that is encoded already.
	StageRecord(ctx context.Context, topic string, key, value []byte) error
	// Note adds a record for the ledger's topic.
	Note(key, value []byte)
	// Ensure makes sure that a topic exists.
	Ensure(ctx context.Context, topic string) error
	Send(ctx context.Context, batch connector.Batch, checkpoint *connector.Checkpoint) error
	// Persist calls try until it gets past any outage, which the table's status shows meanwhile.
	Persist(ctx context.Context, try func() error) error
	// Claim tells the cluster that the connector writes to a topic, and Writers lists the others that do.
	Claim(topic string)
	Writers(ctx context.Context, topic string) ([]Writer, error)
}

// Skip is a row of a batch that could not become a record.
type Skip struct {
	Row int
	Err error
	// Content is the row as text, if the user wants that in the log.
	Content string
}

// Format is the value of changes.format.
type Format string

// The formats.
const (
	Row       Format = "row"
	Versioned Format = "versioned"
	Delta     Format = "delta"
)

// Options describes a table to its book.
type Options struct {
	Shape
	// Table is the name that the table's stream was opened with.
	Table string
	// Sample has the topic and the schemas of the table's rows.
	Sample connector.Batch
	// Deletes is set if a row that is gone is to be sent as such.
	Deletes bool
	// LateTopic is where late rows go, if not to the sample's topic. Siblings holds the topics of the
	// connector's other tables. Both are as before the transforms.
	LateTopic string
	Siblings  []string
	// Resumed is set if reading goes on from an offset.
	Resumed bool
	// Spelling changes with the types of the key columns, and is never 0.
	Spelling uint32
	// Filter is what the table is seen through at present.
	Filter Filter
	// BothExist reports whether the table has a row for each of two sources.
	BothExist func(ctx context.Context, a, b string) (bool, error)
}

// Book is one table's part of the ledger. One goroutine uses it at a time.
type Book struct {
	shelf
	memos   shelf
	store   *Store
	out     Outlet
	options Options
	// plan digests records. Under the other formats, entries are made from the rows instead, by changes.
	plan    *digest.Plan
	changes *changes
	topic   string
	head    head
	// noted is set while entries have been noted since the head.
	noted   bool
	scratch []byte
	sent    []bool
	// Stamp is given to the entries that change outside a sweep.
	Stamp int64
	// Seeded counts the records that were read from the table's topic when the book was opened.
	Seeded int64
	// Unreadable counts those records that are no rows of the table as it is now.
	Unreadable int64
	// New is set if the ledger had nothing of this table and topic, so that no earlier sweep counts.
	New bool
	// Blank is set if it is new, and its topic has no record to start from.
	Blank bool
	// TopicID differs between two of the table's topics, even under one name.
	TopicID string
}

// Book opens a stream's book, and makes it true of the table's topic.
func (s *Store) Book(ctx context.Context, stream uint64, out Outlet, topic string, o Options) (b *Book, err error) {
	b = &Book{store: s, out: out, options: o, topic: topic}
	if err = cmp.Or(b.planRows(ctx), ctx.Err()); err != nil {
		return nil, err
	}
	if err := out.Ensure(ctx, topic); err != nil {
		return nil, err
	}
	facts, err := s.facts(ctx, topic)
	if err != nil {
		return nil, err
	}
	b.TopicID = facts.ID
	b.shelf = shelf{cache: s.cache, prefix: prefixOf(stream, topic, facts.ID, o.Shape)}
	b.memos = shelf{cache: s.cache, prefix: memoPrefix(o.Table)}
	s.mu.Lock()
	s.books = append(s.books, b)
	s.mu.Unlock()
	s.unsure.Add(1)
	if err := b.open(ctx, facts, s.stale[stream]); err != nil {
		return nil, err
	}
	s.unsure.Add(-1)
	return b, nil
}

// prefixOf gives another topic, key or format another book, since nothing of the old one would be true of it.
func prefixOf(stream uint64, topic, topicID string, shape Shape) []byte {
	book := uint32(xxh3.HashString(fmt.Sprintf("%s %s %s %q", topic, topicID, shape.Format, shape.Key)))
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(nil, stream), book)
}

// planRows prepares for rows like the sample's.
func (b *Book) planRows(ctx context.Context) (err error) {
	o := b.options
	if o.Format != Row {
		b.changes, err = newChanges(o.Shape, o.Sample)
		return err
	}
	if b.plan, err = digest.NewPlan(ctx, b.store.config, o.Sample, o.Key); err != nil {
		return err
	}
	if o.Deletes && !b.plan.Keyed {
		return fmt.Errorf("deletes=tombstone needs records that are keyed by %s and nothing else; set message.key", strings.Join(o.Key, ", "))
	}
	for _, sibling := range o.Siblings {
		if topic, _ := b.plan.Route(sibling); topic == b.topic { // A fault is that table's.
			return fmt.Errorf("topic %s takes the rows of several tables, which the ledger could not tell apart; give each table its own", topic)
		}
	}
	return nil
}

func (b *Book) open(ctx context.Context, facts kafka.Facts, stale bool) error {
	stored, _, err := b.get(kindHead, nil)
	if err == nil && stored != nil {
		b.head, err = decodeHead(stored)
	}
	if err == nil && stale {
		err = b.ForgetRanges()
	}
	b.New = stored == nil
	b.Blank = b.New && !facts.Written()
	if err == nil {
		err = b.claim(ctx)
	}
	switch {
	case err != nil:
	case b.plan != nil:
		err = b.seed(ctx, facts, stale)
	case b.options.Format != Delta, stored != nil && !stale:
	case stored != nil:
		err = b.checkCount()
	case facts.Written():
		err = fmt.Errorf("topic %s has records that the ledger does not account for, so deltas would not add up. "+
			"If the key, now (%s), has changed, undo that; otherwise send them to a new topic, and reset the offsets", b.topic, strings.Join(b.options.Key, ", "))
	case b.options.Resumed:
		err = errors.New("deltas must begin with the table's first row; stop the connector and reset its offsets")
	}
	if err == nil && b.options.Format == Delta {
		b.head.fields, err = b.changes.keepRoles(b.head.fields)
	}
	if err == nil {
		err = b.fitEntries(ctx)
	}
	if err == nil && b.New {
		err = b.checkAlone(ctx) // One that began at the same moment shows by now.
	}
	if err != nil {
		return err
	}
	b.openFilter()
	b.noteHead()
	return b.Send(ctx, nil)
}

// noteHead has the next Send store the head.
func (b *Book) noteHead() { b.head.at, b.noted = time.Time{}, true }

// checkCount fails unless the book has as many entries as its head says. A row without one would be
// added to the sums a second time.
func (b *Book) checkCount() error {
	var count int64
	err := b.each(kindEntry, nil, func([]byte, int64, []byte) bool {
		count++
		return true
	})
	if err == nil && count != b.head.entries {
		err = fmt.Errorf("topic %s has %d entries for this table, and should have %d, so deltas would not add up; restore it, or start again on a new topic",
			b.store.topic, count, b.head.entries)
	}
	return err
}

// Send sends what has been staged, and then a checkpoint, which may be nil.
func (b *Book) Send(ctx context.Context, checkpoint *connector.Checkpoint) error {
	if b.noted && (b.options.Format == Delta || time.Since(b.head.at) > time.Second) {
		b.head.at, b.noted = time.Now(), false
		b.scratch = b.head.append(b.scratch[:0])
		b.out.Note(b.keyOf(kindHead, nil), b.scratch)
	}
	return b.flush(ctx, checkpoint)
}

// close gives the cache the head. Written each time, it would make every file overlap the last.
func (b *Book) close() error { return cmp.Or(b.set(kindHead, nil, 0, b.head.append(nil)), b.commit()) }

func (b *Book) flush(ctx context.Context, checkpoint *connector.Checkpoint) error {
	if err := b.commit(); err != nil {
		return err
	}
	return b.out.Send(ctx, connector.Batch{}, checkpoint)
}

// entry returns the entry of an identity, which is valid until the next call.
func (b *Book) entry(identity []byte) (prior, error) {
	value, stamp, err := b.get(kindEntry, identity)
	if err != nil || value == nil {
		return prior{}, err
	}
	e, err := decodeEntry(value)
	return prior{e, stamp, true}, err
}

// put changes an entry: in the topic too if it is to last.
func (b *Book) put(identity []byte, e *Entry, stamp int64, lasting bool) error {
	if b.scratch = e.append(b.scratch[:0]); lasting {
		b.out.Note(b.keyOf(kindEntry, identity), b.scratch)
		b.noted = true
	}
	return b.set(kindEntry, identity, stamp, b.scratch)
}

func (b *Book) drop(identity []byte) error {
	b.out.Note(b.keyOf(kindEntry, identity), nil)
	b.noted = true
	return b.remove(kindEntry, identity)
}

// digest waits out an outage of the registry, which has to be asked for a schema that is new to us.
func (b *Book) digest(ctx context.Context, key, value []byte) (digest.Record, error) {
	record, err := b.plan.Record(ctx, key, value)
	if !connector.IsRetriable(err) {
		return record, err
	}
	err = b.out.Persist(ctx, func() error {
		record, err = b.plan.Record(ctx, key, value)
		return err
	})
	return record, err
}

// Needed reports whether a connector's settings call for a ledger.
func Needed(settings map[string]string) bool {
	is := func(key string, values ...string) bool {
		return slices.Contains(values, strings.ToLower(strings.TrimSpace(settings[key])))
	}
	return !is("reconcile.interval.ms", "", "0") && !is("mode", "bulk") || is("mode", "bulk") && (is("bulk.emit", "changes") || is("deletes", "tombstone")) ||
		!is("changes.format", "", string(Row))
}
