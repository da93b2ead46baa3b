package ledger

import (
	"encoding/binary"
	"time"

	"github.com/tidemark/tidemark/internal/base/wire"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/outlet/changes"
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
	// proof is zero in a head of version 1.
	proof outlet.Proof
}

func (h head) append(dst []byte) []byte {
	dst = wire.AppendBool(binary.AppendVarint(append(dst, version), h.at.UnixMilli()), h.forgets)
	dst = binary.AppendUvarint(binary.AppendVarint(dst, h.entries), uint64(len(h.fields)))
	for _, f := range h.fields {
		dst = binary.BigEndian.AppendUint64(dst, f)
	}
	dst = binary.BigEndian.AppendUint64(dst, uint64(h.proof.Filter))
	dst = binary.BigEndian.AppendUint64(dst, h.proof.Steady)
	for _, n := range []uint64{h.proof.Holds, uint64(h.proof.Held), uint64(h.proof.HeldOf)} {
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
		h.proof.Filter, h.proof.Steady = outlet.Filter(r.Fixed()), r.Fixed()
		h.proof.Holds, h.proof.Held, h.proof.HeldOf = r.Unsigned(), int64(r.Unsigned()), int64(r.Unsigned())
	}
	if !r.Done() {
		return h, changes.ErrDamaged
	}
	return h, nil
}
