package audit

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/zeebo/xxh3"
)

const (
	// buckets is how many parts a table is compared in, so that one of 100 million rows needs 20 MB at a time.
	buckets    = 1024
	blockBytes = 8 << 10
)

// entry is a row or a record, digested.
type entry struct {
	identity    []byte
	fingerprint uint64
	// time is in epoch microseconds. For a row, other is its id; for a record, its origin.
	time, other int64
}

// spill holds entries in a temporary file, parted by the hash of their identity.
type spill struct {
	file    *os.File
	size    int64
	buckets [buckets]bucket
	block   []byte
}

type bucket struct {
	written []extent
	pending []byte
}

type extent struct{ at, size int64 }

func (s *spill) add(e entry) error {
	b := &s.buckets[xxh3.Hash(e.identity)%buckets]
	if len(b.pending)+len(e.identity)+40 > blockBytes && len(b.pending) > 0 {
		if err := s.write(b); err != nil {
			return fmt.Errorf("cannot write a temporary file: %w; set TMPDIR to a folder with more room", err)
		}
	}
	out := binary.LittleEndian.AppendUint64(b.pending, e.fingerprint)
	out = binary.AppendVarint(binary.LittleEndian.AppendUint64(out, uint64(e.time)), e.other)
	b.pending = append(binary.AppendUvarint(out, uint64(len(e.identity))), e.identity...)
	return nil
}

func (s *spill) write(b *bucket) (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "tidemark-audit-"); err != nil {
			return err
		}
		// Without a name it goes when the process does, however that ends.
		if err := os.Remove(s.file.Name()); err != nil {
			return err
		}
	}
	if _, err := s.file.Write(b.pending); err != nil {
		return err
	}
	size := int64(len(b.pending))
	b.written, b.pending, s.size = append(b.written, extent{s.size, size}), b.pending[:0], s.size+size
	return nil
}

// each visits the entries of a bucket in the order they were added. They are valid during the visit.
func (s *spill) each(bucket int, visit func(*entry)) error {
	b := &s.buckets[bucket]
	for _, x := range b.written {
		s.block = slices.Grow(s.block[:0], int(x.size))[:x.size]
		if _, err := s.file.ReadAt(s.block, x.at); err != nil {
			return errors.Join(errors.New("cannot read the temporary file"), err)
		}
		unpack(s.block, visit)
	}
	unpack(b.pending, visit)
	return nil
}

func unpack(block []byte, visit func(*entry)) {
	var e entry
	for len(block) > 0 {
		other, n := binary.Varint(block[16:])
		size, m := binary.Uvarint(block[16+n:])
		rest := block[16+n+m:]
		e = entry{rest[:size], binary.LittleEndian.Uint64(block), int64(binary.LittleEndian.Uint64(block[8:])), other}
		visit(&e)
		block = rest[size:]
	}
}

func (s *spill) close() {
	if s.file != nil {
		_ = s.file.Close()
	}
}
