package ledger

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/zeebo/xxh3"
)

// shelf is the part of the cache under one prefix. Each value starts with a stamp, by which a sweep
// tells the entries that it has come across.
type shelf struct {
	cache  *cache
	prefix []byte
	// batch holds the changes that the cache does not show yet, and pending the hashes of their keys.
	batch   *pebble.Batch
	pending map[uint64]struct{}
	// cursor serves all look-ups between two commits, which makes those of neighbouring keys cheap.
	cursor     *pebble.Iterator
	key, value []byte
	// last is the highest key of an entry that has been set, and lastCommitted the highest that the cache shows. Both
	// are nil until they have been looked up. They spare a load in key order all look-ups.
	last, lastCommitted []byte
}

// isBeyond reports whether an entry's key is above all that the shelf has.
func (s *shelf) isBeyond(kind byte, key []byte) bool {
	return kind == kindEntry && s.last != nil && bytes.Compare(key, s.last) > 0
}

func (s *shelf) findLast() error {
	if err := s.commit(); err != nil {
		return err
	}
	lowest := append(slices.Clone(s.prefix), kindEntry)
	it, err := s.cache.db.NewIter(&pebble.IterOptions{LowerBound: lowest, UpperBound: append(slices.Clone(s.prefix), kindEntry+1)})
	if err != nil {
		return s.cache.failed(err)
	}
	last := lowest
	if it.Last() {
		last = slices.Clone(it.Key())
	}
	if err := it.Close(); err != nil {
		return s.cache.failed(err)
	}
	s.last, s.lastCommitted = last, slices.Clone(last)
	return nil
}

// keyOf puts a name's length before it, so that whole numbers sort by value. Rows are then mostly read
// and written in the order of the files.
func (s *shelf) keyOf(kind byte, name []byte) []byte {
	s.key = append(append(append(s.key[:0], s.prefix...), kind, byte(min(len(name), 255))), name...)
	return s.key
}

// commit makes the changes visible, and lets go of the files that the cursor holds.
func (s *shelf) commit() (err error) {
	if s.cursor != nil {
		err, s.cursor = s.cursor.Close(), nil
	}
	// A thousand tables could not all keep their room between their turns.
	s.pending = nil
	if s.batch != nil {
		err = cmp.Or(err, s.cache.commit(s.batch), s.batch.Close())
		s.batch, s.lastCommitted = nil, append(s.lastCommitted[:0], s.last...)
	}
	return s.cache.failed(err)
}

// full reports whether it is time to commit.
func (s *shelf) full() bool { return s.batch != nil && s.batch.Len() > batchBytes }

// get returns a value, which is valid until the next call, or nil.
func (s *shelf) get(kind byte, name []byte) (value []byte, stamp int64, err error) {
	if kind == kindEntry && s.last == nil {
		if err := s.findLast(); err != nil {
			return nil, 0, err
		}
	}
	key := s.keyOf(kind, name)
	if s.isBeyond(kind, key) {
		return nil, 0, nil
	}
	_, changed := s.pending[xxh3.Hash(key)]
	if changed || kind == kindEntry && bytes.Compare(key, s.lastCommitted) > 0 {
		if err := s.commit(); err != nil {
			return nil, 0, err
		}
	}
	if s.cursor == nil {
		if s.cursor, err = s.cache.db.NewIter(nil); err != nil {
			return nil, 0, s.cache.failed(err)
		}
	}
	if !s.cursor.SeekPrefixGE(key) {
		return nil, 0, s.cache.failed(s.cursor.Error())
	}
	stamp, n := binary.Varint(s.cursor.Value())
	s.value = append(s.value[:0], s.cursor.Value()[max(n, 0):]...)
	return s.value, stamp, nil
}

func (s *shelf) changing(kind byte, key []byte) *pebble.Batch {
	if s.batch == nil {
		s.batch, s.pending = s.cache.db.NewBatch(), map[uint64]struct{}{}
	}
	if s.isBeyond(kind, key) {
		s.last = append(s.last[:0], key...)
	} else {
		s.pending[xxh3.Hash(key)] = struct{}{}
	}
	return s.batch
}

func (s *shelf) set(kind byte, name []byte, stamp int64, value []byte) error {
	var room [binary.MaxVarintLen64]byte
	prefix, key := binary.AppendVarint(room[:0], stamp), s.keyOf(kind, name)
	op := s.changing(kind, key).SetDeferred(len(key), len(prefix)+len(value))
	copy(op.Key, key)
	copy(op.Value[copy(op.Value, prefix):], value)
	return s.cache.failed(op.Finish())
}

func (s *shelf) remove(kind byte, name []byte) error {
	key := s.keyOf(kind, name)
	return s.cache.failed(s.changing(kind, key).Delete(key, nil))
}

// each visits the values of a kind in order, from a name on, until visit reports false.
func (s *shelf) each(kind byte, from []byte, visit func(name []byte, stamp int64, value []byte) bool) error {
	if err := s.commit(); err != nil {
		return err
	}
	it, err := s.cache.db.NewIter(&pebble.IterOptions{LowerBound: slices.Clone(s.keyOf(kind, from)), UpperBound: slices.Clone(s.keyOf(kind+1, nil))})
	if err != nil {
		return s.cache.failed(err)
	}
	for ok := it.First(); ok; ok = it.Next() {
		stamp, n := binary.Varint(it.Value())
		if !visit(it.Key()[len(s.prefix)+2:], stamp, it.Value()[max(n, 0):]) {
			break
		}
	}
	return s.cache.failed(it.Close())
}
