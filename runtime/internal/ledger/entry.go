package ledger

import (
	"encoding/binary"
	"fmt"

	"github.com/tidemark/tidemark/internal/base/wire"
	"github.com/tidemark/tidemark/internal/outlet/changes"
)

// A key is a stream (8 bytes), a book (4), a kind (1), the name's length up to 255 (1), and
// the name. The topic holds heads, entries and memos.
const (
	streamBytes = 8
	kindHead    = 'h'
	kindEntry   = 'e'
	kindMemo    = 'm'
	kindFit     = 'k'
	kindRange   = 'r'

	// version is the first byte of each value in the topic.
	version = 2
)

// Entry is what was last sent for one key.
type Entry struct {
	Fingerprint uint64
	// Swept is set until a poll has come to a row that a sweep sent first. Deleted is set once its deletion has
	// been sent. Adopted is set if no record of it is known, and it was only taken as sent.
	Swept, Deleted, Adopted bool
	// Version is the last _version.
	Version int64
	// Source finds the row in its table. It is empty if the entry was made from the topic.
	Source string
	// Spelling stands for the types of the key columns that Source was written for. Version 1 has none.
	Spelling uint32
	// Residue is a hash of the key columns that lose something in records, as they were read, or 0.
	Residue uint64
	// Key is the record's key, and Row the row's values where a later record is made from them.
	Key, Row []byte
	// Former holds the other keys under which the topic has a live record of the row.
	Former [][]byte
}

const (
	flagSwept = 1 << iota
	flagDeleted
	flagResidue
	flagAdopted
)

func (e *Entry) append(dst []byte) []byte {
	var flags byte
	if e.Swept {
		flags |= flagSwept
	}
	if e.Deleted {
		flags |= flagDeleted
	}
	if e.Adopted {
		flags |= flagAdopted
	}
	if e.Residue != 0 {
		flags |= flagResidue
	}
	dst = binary.BigEndian.AppendUint64(append(dst, version, flags), e.Fingerprint)
	dst = binary.AppendUvarint(dst, uint64(e.Version))
	dst = append(binary.AppendUvarint(dst, uint64(len(e.Source))), e.Source...)
	dst = wire.AppendBytes(wire.AppendBytes(dst, e.Key), e.Row)
	dst = binary.AppendUvarint(dst, uint64(e.Spelling))
	if e.Residue != 0 {
		dst = binary.BigEndian.AppendUint64(dst, e.Residue)
	}
	dst = binary.AppendUvarint(dst, uint64(len(e.Former)))
	for _, key := range e.Former {
		dst = wire.AppendBytes(dst, key)
	}
	return dst
}

func readVersion(r *wire.Reader) (byte, error) {
	v := r.Byte()
	switch {
	case v > version:
		return v, fmt.Errorf("the ledger has format version %d, which needs a later release", v)
	case v == 0:
		return v, changes.ErrDamaged
	}
	return v, nil
}

// decodeEntry returns an entry that shares data.
func decodeEntry(data []byte) (Entry, error) {
	r := wire.Reader{Data: data}
	v, err := readVersion(&r)
	if err != nil {
		return Entry{}, err
	}
	flags := r.Byte()
	e := Entry{Swept: flags&flagSwept != 0, Deleted: flags&flagDeleted != 0, Adopted: flags&flagAdopted != 0,
		Fingerprint: r.Fixed(), Version: int64(r.Unsigned()), Source: string(r.Bytes()), Key: r.Bytes(), Row: r.Bytes()}
	if v >= 2 {
		e.Spelling = uint32(r.Unsigned())
		if flags&flagResidue != 0 {
			e.Residue = r.Fixed()
		}
		for range r.Length() {
			e.Former = append(e.Former, r.Bytes())
		}
	}
	if !r.Done() {
		return Entry{}, changes.ErrDamaged
	}
	return e, nil
}
