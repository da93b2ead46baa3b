package ledger

import (
	"bytes"
	"slices"
)

// Compaction and partitioning go by a key's bytes, which change with its type, its schema's id or its
// converter while the row stays the same. So an entry knows each key that has a live record of its row.

// keyToKeep returns a record's key if a tombstone could be made of it.
func (b *Book) keyToKeep(key []byte) []byte {
	if b.plan.Keyed {
		return key
	}
	return nil
}

// keys returns all of the entry's.
func (e *Entry) keys() [][]byte {
	if len(e.Key) == 0 {
		return e.Former
	}
	return slices.Concat(e.Former, [][]byte{e.Key})
}

// keysBut returns those other than one.
func (e *Entry) keysBut(key []byte) [][]byte {
	if len(e.Former) == 0 && (len(e.Key) == 0 || bytes.Equal(e.Key, key)) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(e.keys()), func(other []byte) bool { return bytes.Equal(other, key) })
}

// settleKeys gives a row's new entry the keys that the table's topic has. sent is set if the row goes
// there now; its other keys then get tombstones, which precede it for the sake of consumers that decode keys.
func (b *Book) settleKeys(old Entry, now *Entry, sent bool) {
	switch {
	case len(old.Key) == 0:
	case !sent:
		now.Key, now.Former = old.Key, old.Former
	case b.table.Deletes: // Turning deletes on reads the whole topic, and finds those keys again.
		b.addTombstones(old.keysBut(now.Key))
	}
}

func (b *Book) addTombstones(keys [][]byte) {
	for _, key := range keys {
		b.out.Tombstone(b.topic, key)
	}
}
