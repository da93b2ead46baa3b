package ledger

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/tidemark/tidemark/internal/base/wire"
	"github.com/tidemark/tidemark/internal/outlet"
)

// Range implements outlet.Index.
func (b *Book) Range(after string) (r outlet.Range, found bool, err error) {
	value, stamp, err := b.get(kindRange, []byte(after))
	// A sweep may rest after this, and an open cursor would keep the cache's old memtables alive.
	if err = cmp.Or(err, b.commit()); err != nil || value == nil {
		return r, false, err
	}
	fields := wire.Reader{Data: value}
	return outlet.Range{Rows: fields.Signed(), Checksum: fields.Fixed(), Through: string(fields.Bytes()), Stamp: stamp}, true, nil
}

// PutRange implements outlet.Index.
func (b *Book) PutRange(after string, r outlet.Range) error {
	b.scratch = wire.AppendBytes(binary.BigEndian.AppendUint64(binary.AppendVarint(b.scratch[:0], r.Rows), r.Checksum), []byte(r.Through))
	return cmp.Or(b.set(kindRange, []byte(after), r.Stamp, b.scratch), b.commit())
}

// RemoveRange implements outlet.Index.
func (b *Book) RemoveRange(after string) error { return b.remove(kindRange, []byte(after)) }

// ForgetRanges implements outlet.Index.
func (b *Book) ForgetRanges() error {
	// Each deletion of a range slows down every later read of the cache, and a new book has nothing to forget.
	found := false
	err := b.each(kindRange, nil, func([]byte, int64, []byte) bool {
		found = true
		return false
	})
	if err != nil || !found {
		return err
	}
	lower, upper := slices.Clone(b.keyOf(kindRange, nil)), b.keyOf(kindRange+1, nil)
	return cmp.Or(b.cache.failed(b.changing(kindRange, lower).DeleteRange(lower, upper, nil)), b.commit())
}
