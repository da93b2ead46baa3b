package ledger

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/outlet/changes"
	"github.com/tidemark/tidemark/internal/record/admit"
	"github.com/tidemark/tidemark/internal/record/digest"
)

// Sink is the stream that a book belongs to. What it is given goes out, as one, with the next rows.
type Sink interface {
	// Stage adds the records of a batch, and returns the rows that errors.tolerance=all lets go. keep may be nil.
	Stage(ctx context.Context, batch connector.Batch, keep Filter) ([]outlet.Skip, error)
	// KeyOf encodes the key of a batch's one row.
	KeyOf(ctx context.Context, row connector.Batch) ([]byte, error)
	// Tombstone adds one for a topic that exists, and Note adds a record for the ledger's topic.
	Tombstone(topic string, key []byte)
	Note(key, value []byte)
	// Ensure makes sure that a topic exists.
	Ensure(ctx context.Context, topic string) error
	// Flush sends what has been added.
	Flush(ctx context.Context) error
	// Persist calls try until it gets past any outage, which the table's status shows meanwhile.
	Persist(ctx context.Context, try func() error) error
	// Claim tells the cluster that the connector writes to a topic, and Writers lists the others that do.
	Claim(topic string)
	Writers(ctx context.Context, topic string) ([]Writer, error)
}

// Filter is shown each record with the row that it came from, and says whether to send it. What it adds
// itself goes before the batch.
type Filter func(row int, key, value []byte) (bool, error)

// Book is one table's part of the ledger. One goroutine uses it at a time.
type Book struct {
	shelf
	memos shelf
	store *Store
	out   Sink
	table outlet.Table
	// plan digests records. Under the other formats, entries are made from the rows instead, by changes.
	plan    *digest.Plan
	changes *changes.Builder
	topic   string
	head    head
	// opened is what the source is told of the book.
	opened outlet.Book
	// memo is the one that is stored.
	memo []byte
	// noted is set while entries have been noted since the head.
	noted   bool
	scratch []byte
	sent    []bool
}

// Book opens a stream's book, and makes it true of the table's topic. name is the stream's.
func (s *Store) Book(ctx context.Context, stream uint64, name string, out Sink, topic string, table outlet.Table) (*Book, error) {
	b := &Book{store: s, out: out, table: table, topic: topic}
	if err := cmp.Or(b.planRows(ctx), ctx.Err()); err != nil {
		return nil, err
	}
	if err := out.Ensure(ctx, topic); err != nil {
		return nil, err
	}
	facts, err := s.facts(ctx, topic)
	if err != nil {
		return nil, err
	}
	b.shelf = shelf{cache: s.cache, prefix: prefixOf(stream, topic, facts.ID, table.Shape)}
	b.memos = shelf{cache: s.cache, prefix: memoPrefix(name)}
	b.opened = outlet.Book{Index: b, Name: fmt.Sprintf("%s %x", s.topicID, b.prefix), TopicID: facts.ID}
	b.opened.Expires = table.Compacts && strings.Contains(facts.Policy, "delete")
	if table.MayAdopt {
		if b.opened.Trimmed, err = s.producer.Trimmed(ctx, topic, facts); err != nil {
			return nil, err
		}
	}
	s.mu.Lock()
	s.books[b] = true
	stale := s.stale[stream]
	s.mu.Unlock()
	s.unsure.Add(1)
	if err := b.open(ctx, facts, stale); err != nil {
		return nil, err
	}
	s.unsure.Add(-1)
	return b, nil
}

// Opened returns what was found as the book was opened.
func (b *Book) Opened() outlet.Book { return b.opened }

// prefixOf gives another topic, key or format another book, since nothing of the old one would be true of it.
func prefixOf(stream uint64, topic, topicID string, shape changes.Shape) []byte {
	book := uint32(xxh3.HashString(fmt.Sprintf("%s %s %s %q", topic, topicID, shape.Format, shape.Key)))
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(nil, stream), book)
}

// planRows prepares for rows like the sample's.
func (b *Book) planRows(ctx context.Context) (err error) {
	o := b.table
	if o.Format != changes.Row {
		b.changes, err = changes.New(o.Shape, o.Sample)
		return err
	}
	b.plan, err = admit.Rows(ctx, b.store.config, o, b.topic)
	return err
}

func (b *Book) open(ctx context.Context, facts kafka.Facts, stale bool) error {
	stored, _, err := b.get(kindHead, nil)
	if err == nil && stored != nil {
		b.head, err = decodeHead(stored)
	}
	if err == nil && stale {
		err = b.ForgetRanges()
	}
	b.opened.New = stored == nil
	b.opened.Blank = b.opened.New && !facts.Written()
	if err == nil {
		err = b.claim(ctx)
	}
	switch {
	case err != nil:
	case b.plan != nil:
		err = b.seed(ctx, facts, stale)
	case b.table.Format != changes.Delta, stored != nil && !stale:
	case stored != nil:
		err = b.checkCount()
	default:
		err = admit.NewBook(b.table, b.topic, facts.Written())
	}
	if err == nil && b.table.Format == changes.Delta {
		b.head.fields, err = b.changes.KeepRoles(b.head.fields)
	}
	if err == nil {
		err = b.fitEntries(ctx)
	}
	if err == nil && b.opened.New {
		err = b.checkAlone(ctx) // One that began at the same moment shows by now.
	}
	if err == nil {
		b.memo, err = b.readMemo()
	}
	if err != nil {
		return err
	}
	b.opened.Notes = outlet.Notes{Proof: b.firstProof(), Memo: b.memo}
	b.head.at, b.noted = time.Time{}, true
	if err := b.Commit(b.opened.Notes); err != nil {
		return err
	}
	return b.out.Flush(ctx)
}

func (b *Book) firstProof() outlet.Proof {
	proof := b.head.proof
	switch {
	case b.opened.New && b.opened.Seeded > 0:
		proof.Filter = outlet.Mixed // Who wrote those records may have seen more.
	case proof.Filter == outlet.Unknown:
		proof.Filter = b.table.Filter
	}
	proof.SeenThrough(b.table.Filter)
	return proof
}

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

// Commit comes before the sink sends what it has been given. It adds the head and the notes if they are due.
func (b *Book) Commit(notes outlet.Notes) error {
	if b.plan != nil {
		b.plan.Release()
	}
	if err := b.setMemo(notes.Memo); err != nil {
		return err
	}
	due := b.noted && (b.table.Format == changes.Delta || time.Since(b.head.at) > time.Second)
	if due || notes.Proof != b.head.proof {
		b.head.at, b.head.proof, b.noted = time.Now(), notes.Proof, false
		b.scratch = b.head.append(b.scratch[:0])
		b.out.Note(b.keyOf(kindHead, nil), b.scratch)
	}
	return b.commit()
}

// flush sends the entries so far, in the middle of long work.
func (b *Book) flush(ctx context.Context) error {
	if err := b.commit(); err != nil {
		return err
	}
	return b.out.Flush(ctx)
}

// Close gives the cache the head. Written each time, it would make every file overlap the last.
func (b *Book) Close() error {
	b.store.mu.Lock()
	delete(b.store.books, b)
	b.store.mu.Unlock()
	return cmp.Or(b.set(kindHead, nil, 0, b.head.append(nil)), b.commit())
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
	return b.digestPatiently(ctx, key, value)
}

// digestPatiently stands apart because its closure allocates.
func (b *Book) digestPatiently(ctx context.Context, key, value []byte) (record digest.Record, err error) {
	err = b.out.Persist(ctx, func() (err error) {
		record, err = b.plan.Record(ctx, key, value)
		return err
	})
	return record, err
}
