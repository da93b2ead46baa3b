package mysql

import "github.com/tidemark/tidemark/connector/jdbc/internal/dialect"

// mostHeld bounds the bytes of keys that all prepared transactions hold, and mostPrepared their number.
const mostHeld, mostPrepared = 4 << 20, 10_000

// xaHold keeps back the changes of XA transactions. Those are logged when they are prepared, whatever becomes of
// them. It implements changeSink for the one that is being read.
type xaHold struct {
	// open is being read, under the id xid once that is known.
	open     *heldChanges
	xid      string
	prepared map[string]*heldChanges
	// bytes counts those of the prepared.
	bytes int
}

type heldChanges struct {
	changes []heldChange
	misses  map[heldMiss]bool
	bytes   int
}

type heldChange struct {
	table   dialect.Table
	key     string
	deleted bool
}

type heldMiss struct {
	table dialect.Table
	dialect.Miss
}

func (h *xaHold) begin() { h.open = &heldChanges{misses: map[heldMiss]bool{}} }

func (h *xaHold) Change(t dialect.Table, key []byte, deleted bool) {
	const overhead = 72
	if h.bytes+h.open.bytes > mostHeld {
		h.Miss(t, dialect.Miss{Cause: "XA transactions changed more rows than are held until their commit"})
		return
	}
	h.open.changes = append(h.open.changes, heldChange{t, string(key), deleted})
	h.open.bytes += len(key) + overhead
}

func (h *xaHold) Miss(t dialect.Table, miss dialect.Miss) { h.open.misses[heldMiss{t, miss}] = true }

// prepare ends the open transaction.
func (h *xaHold) prepare() {
	if h.prepared == nil || len(h.prepared) == mostPrepared {
		h.forget()
	}
	h.bytes += h.open.bytes
	h.prepared[h.xid], h.open = h.open, nil
}

// forget makes the prepared ones unknown, as they must be to a table that was not watched when they were read.
func (h *xaHold) forget() { h.prepared, h.bytes = map[string]*heldChanges{}, 0 }

// end takes a transaction away, and returns nil if it is not known.
func (h *xaHold) end(xid string) *heldChanges {
	held := h.prepared[xid]
	if held != nil {
		h.bytes -= held.bytes
		delete(h.prepared, xid)
	}
	return held
}

func (c *heldChanges) tell(sink changeSink) {
	for _, change := range c.changes {
		sink.Change(change.table, []byte(change.key), change.deleted)
	}
	for m := range c.misses {
		sink.Miss(m.table, m.Miss)
	}
}
