package ledger

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/setup"
)

// freshFor is how long a closed cache can be brought up to date. After that, compaction may have
// removed the tombstones that it has not seen.
const freshFor = 12 * time.Hour

// Store is a task's copy of its connector's ledger.
type Store struct {
	config   *setup.Connector
	producer *kafka.Producer
	cache    *cache
	topic    string
	seal     seal
	// stale holds the streams that someone else has written for since the cache was closed.
	stale map[uint64]bool
	// replaying lets few books read their topics at a time, since each needs a consumer.
	replaying chan struct{}
	// unsure counts the books that are not open yet, or have failed half-way through a change.
	unsure atomic.Int64
}

// StreamID identifies a stream in the ledger by the key of its offset.
func StreamID(offsetKey string) uint64 { return xxh3.HashString(offsetKey) }

// Open brings the copy in a folder up to date, for some streams. The topic must exist.
func Open(ctx context.Context, config *setup.Connector, producer *kafka.Producer, dir string, streams []uint64) (*Store, error) {
	s := &Store{config: config, producer: producer, topic: config.LedgerTopic().Name, stale: map[uint64]bool{}, replaying: make(chan struct{}, 2)}
	facts, err := s.facts(ctx, s.topic)
	if err == nil && len(facts.Ends) != 1 {
		err = fmt.Errorf("topic %s has %d partitions, and a ledger must have one", s.topic, len(facts.Ends))
	}
	if err = cmp.Or(err, kafka.CheckCompacted(s.topic, facts.Policy)); err != nil {
		return nil, err
	}
	slices.Sort(streams)
	of := fmt.Sprintf("%s %s %x", s.topic, facts.ID, xxh3.HashString(fmt.Sprint(streams)))
	s.cache, s.seal, err = openCache(dir, func(old seal) bool {
		return old.Of == of && old.End <= facts.Ends[0] && (old.End == facts.Ends[0] || time.Since(old.Closed) < freshFor)
	})
	if err != nil {
		return nil, err
	}
	if s.seal.Of = of; s.seal.End == 0 {
		s.seal.Closed = time.Time{}
	}
	if err := s.catchUp(ctx, streams, facts.Ends); err != nil {
		s.cache.close(nil)
		return nil, fmt.Errorf("cannot read the ledger: %w", err)
	}
	return s, nil
}

func (s *Store) facts(ctx context.Context, topic string) (kafka.Facts, error) {
	facts, err := s.producer.Facts(ctx, topic)
	if err == nil && facts.Hidden {
		err = fmt.Errorf("allow Read and Write on topic %s", topic)
	} else if err == nil && !facts.Exists {
		err = connector.Retriable(fmt.Errorf("topic %s %w", topic, kafka.ErrNoTopic)) // It has only just been made.
	}
	return facts, err
}

func (s *Store) replay(ctx context.Context, topic string, starts, ends []int64, visit func(*kafka.Message) error) error {
	select {
	case s.replaying <- struct{}{}:
		defer func() { <-s.replaying }()
	case <-ctx.Done():
		return ctx.Err()
	}
	return kafka.Replay(ctx, s.config.OffsetClients().Consumer, topic, starts, ends, visit)
}

func (s *Store) catchUp(ctx context.Context, streams []uint64, ends []int64) error {
	batch := s.cache.db.NewBatch()
	defer batch.Close()
	var value []byte
	err := s.replay(ctx, s.topic, []int64{s.seal.End}, ends, func(m *kafka.Message) (err error) {
		if len(m.Key) < streamBytes {
			return errDamaged
		}
		stream := binary.BigEndian.Uint64(m.Key)
		if _, ours := slices.BinarySearch(streams, stream); !ours {
			return nil
		}
		if s.stale[stream] = true; m.Value == nil {
			err = batch.Delete(m.Key, nil)
		} else {
			value = append(binary.AppendVarint(value[:0], 0), m.Value...)
			err = batch.Set(m.Key, value, nil)
		}
		if err == nil && batch.Len() > batchBytes {
			err = s.cache.commit(batch)
		}
		return err
	})
	return cmp.Or(err, s.cache.commit(batch))
}

// batchBytes is how much is gathered before it is written.
const batchBytes = 512 << 10

// Close ends the store, whose books must be idle. saved says that all that they have noted is in the topic.
func (s *Store) Close(ctx context.Context, saved bool) {
	if saved && s.unsure.Load() == 0 {
		if facts, err := s.facts(ctx, s.topic); err == nil {
			s.cache.close(&seal{version, s.seal.Of, facts.Ends[0], time.Now()})
			return
		}
	}
	s.cache.close(nil)
}

// shelf is the part of the cache under one prefix. Each value starts with a stamp, by which a sweep
// tells the entries that it has come across.
type shelf struct {
	cache  *cache
	batch  *pebble.Batch
	prefix []byte
	key    []byte
	value  []byte
}

func (s *shelf) keyOf(kind byte, name []byte) []byte {
	s.key = append(append(append(s.key[:0], s.prefix...), kind), name...)
	return s.key
}

// get returns a value, which is valid until the next call, or nil.
func (s *shelf) get(kind byte, name []byte) (value []byte, stamp int64, err error) {
	stored, closer, err := s.batch.Get(s.keyOf(kind, name))
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, 0, nil
	} else if err != nil {
		return nil, 0, s.cache.failed(err)
	}
	stamp, n := binary.Varint(stored)
	s.value = append(s.value[:0], stored[max(n, 0):]...)
	return s.value, stamp, closer.Close()
}

func (s *shelf) set(kind byte, name []byte, stamp int64, value []byte) error {
	var room [binary.MaxVarintLen64]byte
	prefix := binary.AppendVarint(room[:0], stamp)
	key := s.keyOf(kind, name)
	op := s.batch.SetDeferred(len(key), len(prefix)+len(value))
	copy(op.Key, key)
	copy(op.Value[copy(op.Value, prefix):], value)
	return s.cache.failed(op.Finish())
}

func (s *shelf) remove(kind byte, name []byte) error {
	return s.cache.failed(s.batch.Delete(s.keyOf(kind, name), nil))
}

func (s *shelf) bounds(kind byte, from []byte) (lower, upper []byte) {
	return slices.Clone(s.keyOf(kind, from)), slices.Clone(s.keyOf(kind+1, nil))
}

// each visits the values of a kind in order, from a name on, until visit reports false.
func (s *shelf) each(kind byte, from []byte, visit func(name []byte, stamp int64, value []byte) bool) error {
	if err := s.cache.commit(s.batch); err != nil {
		return err
	}
	lower, upper := s.bounds(kind, from)
	it, err := s.cache.db.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	if err != nil {
		return s.cache.failed(err)
	}
	for ok := it.First(); ok; ok = it.Next() {
		stamp, n := binary.Varint(it.Value())
		if !visit(it.Key()[len(s.prefix)+1:], stamp, it.Value()[max(n, 0):]) {
			break
		}
	}
	return s.cache.failed(it.Close())
}
