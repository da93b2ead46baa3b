package ledger

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/tidemark/tidemark/internal/base/wire"
)

// Range is a run of a table's keys as a sweep last found it, when its entries were right. Ranges are
// named by the key that they begin after, so each leads to the next. They are kept only in the cache.
type Range struct {
	// Through is its last key, or "" if it runs to the table's end.
	Through string
	// Rows is negative if the checksum cannot be relied on.
	Rows     int64
	Checksum uint64
	// Stamp is that of its entries, or 0 if it has never been read.
	Stamp int64
}

// Range returns the range that begins after a key, or "" for the first.
func (b *Book) Range(after string) (r Range, found bool, err error) {
	value, stamp, err := b.get(kindRange, []byte(after))
	if err != nil || value == nil {
		return r, false, err
	}
	fields := wire.Reader{Data: value}
	return Range{Rows: fields.Signed(), Checksum: fields.Fixed(), Through: string(fields.Bytes()), Stamp: stamp}, true, nil
}

// PutRange stores one.
func (b *Book) PutRange(after string, r Range) error {
	b.scratch = wire.AppendBytes(binary.BigEndian.AppendUint64(binary.AppendVarint(b.scratch[:0], r.Rows), r.Checksum), []byte(r.Through))
	return cmp.Or(b.set(kindRange, []byte(after), r.Stamp, b.scratch), b.commit())
}

// RemoveRange removes one.
func (b *Book) RemoveRange(after string) error { return b.remove(kindRange, []byte(after)) }

// ForgetRanges makes the next sweep read every row.
func (b *Book) ForgetRanges() error {
	lower, upper := slices.Clone(b.keyOf(kindRange, nil)), b.keyOf(kindRange+1, nil)
	return cmp.Or(b.cache.failed(b.changing(lower).DeleteRange(lower, upper, nil)), b.commit())
}
