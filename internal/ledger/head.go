package ledger

import (
	"encoding/binary"
	"time"

	"github.com/tidemark/tidemark/internal/base/wire"
)

// head says how far a book is true.
type head struct {
	// at is a time such that the book has every record that was stamped before it.
	at time.Time
	// forgets is set if entries of deleted rows may have been dropped without a tombstone.
	forgets bool
	// entries counts those of a book of deltas, which must not go on if any is missing.
	entries int64
	// fields is what the fingerprints cover or, for deltas, the role of each column that there has been.
	fields []uint64
	// filter is what the rows of all entries were seen through. It is 0 in a head of version 1.
	filter Filter
	// steady is a hash of the table's version when rows were last read under that filter, or 0.
	steady uint64
	// holds counts the holds on deletions that have begun or ended, and so is odd during one.
	holds uint64
	// held is how many rows were gone when the last began, and heldOf how many the table had had.
	held, heldOf uint64
}

func (h head) append(dst []byte) []byte {
	dst = wire.AppendBool(binary.AppendVarint(append(dst, version), h.at.UnixMilli()), h.forgets)
	dst = binary.AppendUvarint(binary.AppendVarint(dst, h.entries), uint64(len(h.fields)))
	for _, f := range h.fields {
		dst = binary.BigEndian.AppendUint64(dst, f)
	}
	dst = binary.BigEndian.AppendUint64(dst, uint64(h.filter))
	dst = binary.BigEndian.AppendUint64(dst, h.steady)
	for _, n := range []uint64{h.holds, h.held, h.heldOf} {
		dst = binary.AppendUvarint(dst, n)
	}
	return dst
}

func decodeHead(data []byte) (h head, err error) {
	r := wire.Reader{Data: data}
	v, err := readVersion(&r)
	if err != nil {
		return h, err
	}
	h = head{at: time.UnixMilli(r.Signed()), forgets: r.Bool(), entries: r.Signed()}
	for range r.Length() {
		h.fields = append(h.fields, r.Fixed())
	}
	if v >= 2 {
		h.filter, h.steady = Filter(r.Fixed()), r.Fixed()
		h.holds, h.held, h.heldOf = r.Unsigned(), r.Unsigned(), r.Unsigned()
	}
	if !r.Done() {
		return h, errDamaged
	}
	return h, nil
}
