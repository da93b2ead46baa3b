package ledger

import (
	"bytes"
	"encoding/binary"

	"github.com/tidemark/tidemark/internal/base/wire"
)

// A memo is what the source wants remembered of a table for as long as the ledger lasts. It goes by the
// table's name, so unlike a book or an offset it outlives a change of mode, key or topic.

// MemoID is the stream under which a table's memo is kept.
func MemoID(table string) uint64 { return StreamID("table " + table) }

func memoPrefix(table string) []byte {
	const noBook = 0
	prefix := binary.BigEndian.AppendUint64(nil, MemoID(table))
	return binary.BigEndian.AppendUint32(prefix, noBook)
}

// Memo returns the memo of the book's table, or nil.
func (b *Book) Memo() ([]byte, error) {
	stored, _, err := b.memos.get(kindMemo, nil)
	if err != nil {
		return nil, err
	}
	if err := b.memos.commit(); err != nil || stored == nil {
		return nil, err
	}
	r := wire.Reader{Data: stored}
	if _, err := readVersion(&r); err != nil {
		return nil, err
	}
	return bytes.Clone(r.Data), nil
}

// SetMemo has the next Send store a new one.
func (b *Book) SetMemo(memo []byte) error {
	if old, err := b.Memo(); err != nil || bytes.Equal(old, memo) {
		return err
	}
	value := append([]byte{version}, memo...)
	b.out.Note(b.memos.keyOf(kindMemo, nil), value)
	if err := b.memos.set(kindMemo, nil, 0, value); err != nil {
		return err
	}
	return b.memos.commit()
}
