package ledger

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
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
	// replaying lets few books read their topics at a time, since each needs a consumer.
	replaying chan struct{}
	// unsure counts the books that have not finished opening.
	unsure atomic.Int64

	mu    sync.Mutex
	books map[*Book]bool
	// held has the streams that the cache is true of. stale has those of them that someone else has written for
	// since it was closed.
	held, stale map[uint64]bool
}

// StreamID identifies a stream in the ledger by the key of its offset.
func StreamID(offsetKey string) uint64 { return xxh3.HashString(offsetKey) }

// Open brings the copy in a folder up to date, as far as it is of some streams. The topic must exist.
func Open(ctx context.Context, config *setup.Connector, producer *kafka.Producer, dir string, streams []uint64) (*Store, error) {
	s := &Store{config: config, producer: producer, topic: config.LedgerTopic().Name, replaying: make(chan struct{}, 2),
		books: map[*Book]bool{}, held: map[uint64]bool{}, stale: map[uint64]bool{}}
	facts, err := s.facts(ctx, s.topic)
	if err != nil {
		return nil, err
	}
	if err = cmp.Or(setup.CheckLedger(s.topic, facts.Ends), kafka.CheckCompacted(s.topic, facts.Policy)); err != nil {
		return nil, config.DoubtLedger(err)
	}
	s.topicID = facts.ID
	of := s.topic + " " + facts.ID
	s.cache, s.seal, err = openCache(dir, func(old seal) bool {
		return old.Of == of && old.End <= facts.Ends[0] && (old.End == facts.Ends[0] || time.Since(old.Closed) < freshFor)
	})
	if err != nil {
		return nil, err
	}
	if s.seal.Of = of; s.seal.End == 0 {
		s.seal.Closed = time.Time{}
	}
	if err := s.keep(ctx, streams, facts.Ends[:1]); err != nil {
		s.cache.close(nil)
		return nil, err
	}
	return s, nil
}

// keep brings up to date those of some streams that the cache has, and removes its others.
func (s *Store) keep(ctx context.Context, streams []uint64, ends []int64) error {
	var kept []uint64
	for _, stream := range s.seal.Streams {
		if slices.Contains(streams, stream) {
			kept = append(kept, stream)
		} else if err := s.cache.forget(stream); err != nil {
			return err
		}
	}
	return s.catchUp(ctx, kept, s.seal.End, ends)
}

// Follow reads the whole topic for those of some streams that the cache lacks. One goroutine calls it at a time.
func (s *Store) Follow(ctx context.Context, streams []uint64) error {
	lacking := slices.DeleteFunc(slices.Clone(streams), func(stream uint64) bool { return s.held[stream] })
	if len(lacking) == 0 {
		return nil
	}
	facts, err := s.facts(ctx, s.topic)
	if err != nil {
		return err
	}
	if err = s.catchUp(ctx, lacking, 0, facts.Ends[:1]); err != nil {
		for _, stream := range lacking {
			_ = s.cache.forget(stream) // A cache that fails is not kept.
		}
	}
	return err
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

func (s *Store) catchUp(ctx context.Context, streams []uint64, start int64, ends []int64) error {
	if len(streams) == 0 {
		return nil
	}
	slices.Sort(streams)
	written := map[uint64]bool{}
	batch := s.cache.db.NewBatch()
	defer batch.Close()
	var value []byte
	err := s.replay(ctx, s.topic, []int64{start}, ends, func(m *kafka.Message) (err error) {
		if len(m.Key) < streamBytes {
			return changes.ErrDamaged
		}
		stream := binary.BigEndian.Uint64(m.Key)
		if _, ours := slices.BinarySearch(streams, stream); !ours {
			return nil
		}
		written[stream] = true
		if m.Value == nil {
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
	if errors.Is(err, changes.ErrDamaged) {
		return s.config.DoubtLedger(fmt.Errorf("cannot read the ledger: %w", err))
	}
	if err = cmp.Or(err, s.cache.commit(batch)); err != nil {
		return fmt.Errorf("cannot read the ledger: %w", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.Copy(s.stale, written)
	for _, stream := range streams {
		s.held[stream] = true
	}
	return nil
}

// batchBytes is how much is gathered before it is written.
const batchBytes = 512 << 10

// Close ends the store, whose books must be idle. saved says that all that they have noted is in the topic.
func (s *Store) Close(ctx context.Context, saved bool) {
	for b := range s.books {
		saved = b.Close() == nil && saved
	}
	if saved && s.unsure.Load() == 0 {
		if facts, err := s.facts(ctx, s.topic); err == nil {
			s.cache.close(&seal{version, s.seal.Of, slices.Sorted(maps.Keys(s.held)), facts.Ends[0], time.Now()})
			return
		}
	}
	s.cache.close(nil)
}
