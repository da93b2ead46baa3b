package ledger

import (
	"bytes"
	"encoding/binary"

	"github.com/tidemark/tidemark/internal/base/wire"
)

// MemoID is the stream under which a table's memo is kept.
func MemoID(table string) uint64 { return StreamID("table " + table) }

func memoPrefix(table string) []byte {
	const noBook = 0
	prefix := binary.BigEndian.AppendUint64(nil, MemoID(table))
	return binary.BigEndian.AppendUint32(prefix, noBook)
}

// readMemo returns the memo of the book's table, or nil.
func (b *Book) readMemo() ([]byte, error) {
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

func (b *Book) setMemo(memo []byte) error {
	if bytes.Equal(b.memo, memo) {
		return nil
	}
	b.memo = memo
	value := append([]byte{version}, memo...)
	b.out.Note(b.memos.keyOf(kindMemo, nil), value)
	if err := b.memos.set(kindMemo, nil, 0, value); err != nil {
		return err
	}
	return b.memos.commit()
}
