// Package ledger remembers what was last sent for each key of a table, so that only differences are
// sent again.
//
// The ledger is a compacted topic, whose records are written once the records that they describe have
// been acknowledged. A task works on a copy of it on disk, which runs ahead of the topic, and so is
// trusted at the next start only if everything reached the topic before it was closed.
package ledger

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/wire"
)

// A key is a stream (8 bytes), a book (4), a kind (1), the name's length up to 255 (1), and
// the name. The topic holds heads and entries.
const (
	streamBytes = 8
	kindHead    = 'h'
	kindEntry   = 'e'
	kindRange   = 'r'

	// version is the first byte of each value in the topic.
	version = 1
)

// Entry is what was last sent for one key.
type Entry struct {
	Fingerprint uint64
	// Swept is set until a poll has come to a row that a sweep sent first. Deleted marks a version.
	Swept, Deleted bool
	// Version is the last _version.
	Version int64
	// Source finds the row in its table. It is empty if the entry was made from the topic.
	Source string
	// Key is the record's key, and Row the row's values where a later record is made from them.
	Key, Row []byte
}

const (
	flagSwept = 1 << iota
	flagDeleted
)

func (e *Entry) append(dst []byte) []byte {
	var flags byte
	if e.Swept {
		flags |= flagSwept
	}
	if e.Deleted {
		flags |= flagDeleted
	}
	dst = binary.BigEndian.AppendUint64(append(dst, version, flags), e.Fingerprint)
	dst = binary.AppendUvarint(dst, uint64(e.Version))
	dst = append(binary.AppendUvarint(dst, uint64(len(e.Source))), e.Source...)
	return wire.AppendBytes(wire.AppendBytes(dst, e.Key), e.Row)
}

var errDamaged = errors.New("a record of the ledger is damaged; unless the connector sends deltas, stop it and delete its ledger topic, which is then made again from the data")

func checkVersion(r *wire.Reader) error {
	switch v := r.Byte(); {
	case v > version:
		return fmt.Errorf("the ledger has format version %d, which needs a later release", v)
	case v == 0:
		return errDamaged
	}
	return nil
}

// decodeEntry returns an entry that shares data.
func decodeEntry(data []byte) (Entry, error) {
	r := wire.Reader{Data: data}
	if err := checkVersion(&r); err != nil {
		return Entry{}, err
	}
	flags := r.Byte()
	e := Entry{Swept: flags&flagSwept != 0, Deleted: flags&flagDeleted != 0, Fingerprint: r.Fixed(), Version: int64(r.Unsigned()),
		Source: string(r.Bytes()), Key: r.Bytes(), Row: r.Bytes()}
	if !r.Done() {
		return Entry{}, errDamaged
	}
	return e, nil
}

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
}

func (h head) append(dst []byte) []byte {
	dst = wire.AppendBool(binary.AppendVarint(append(dst, version), h.at.UnixMilli()), h.forgets)
	dst = binary.AppendUvarint(binary.AppendVarint(dst, h.entries), uint64(len(h.fields)))
	for _, f := range h.fields {
		dst = binary.BigEndian.AppendUint64(dst, f)
	}
	return dst
}

func decodeHead(data []byte) (h head, err error) {
	r := wire.Reader{Data: data}
	if err := checkVersion(&r); err != nil {
		return h, err
	}
	h = head{at: time.UnixMilli(r.Signed()), forgets: r.Bool(), entries: r.Signed()}
	for range r.Length() {
		h.fields = append(h.fields, r.Fixed())
	}
	if !r.Done() {
		return h, errDamaged
	}
	return h, nil
}
