package ledger

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/outlet/changes"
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
	topicID  string
	seal     seal
	// stale holds the streams that someone else has written for since the cache was closed.
	stale map[uint64]bool
	// replaying lets few books read their topics at a time, since each needs a consumer.
	replaying chan struct{}
	// unsure counts the books that have not finished opening.
	unsure atomic.Int64

	mu    sync.Mutex
	books []*Book
}

// StreamID identifies a stream in the ledger by the key of its offset.
func StreamID(offsetKey string) uint64 { return xxh3.HashString(offsetKey) }

// Open brings the copy in a folder up to date, for some streams. The topic must exist.
func Open(ctx context.Context, config *setup.Connector, producer *kafka.Producer, dir string, streams []uint64) (*Store, error) {
	s := &Store{config: config, producer: producer, topic: config.LedgerTopic().Name, stale: map[uint64]bool{}, replaying: make(chan struct{}, 2)}
	facts, err := s.facts(ctx, s.topic)
	if err == nil {
		err = setup.CheckLedger(s.topic, facts.Ends)
	}
	if err = cmp.Or(err, kafka.CheckCompacted(s.topic, facts.Policy)); err != nil {
		return nil, err
	}
	s.topicID = facts.ID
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
	if err := s.catchUp(ctx, streams, facts.Ends[:1]); err != nil {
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
			return changes.ErrDamaged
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
	for _, b := range s.books {
		saved = b.close() == nil && saved
	}
	if saved && s.unsure.Load() == 0 {
		if facts, err := s.facts(ctx, s.topic); err == nil {
			s.cache.close(&seal{version, s.seal.Of, facts.Ends[0], time.Now()})
			return
		}
	}
	s.cache.close(nil)
}
