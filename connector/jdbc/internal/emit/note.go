package emit

import (
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/connector/jdbc/internal/windows"
	"github.com/tidemark/tidemark/internal/outlet"
)

// note is what the ledger, the windows and the account of skipped rows need to know of a row.
type note struct {
	// at is the timestamp as an instant, or windows.Unknown.
	at     int64
	origin outlet.Origin
	// identity is 0 if the table has no key.
	identity uint64
	reason   outlet.Reason
	// hash is set if hashed is.
	hashed bool
	hash   uint64
}

// noting says which parts of a note are needed.
type noting struct{ times, origins, identities bool }

func (w noting) note(t *table.Table, row *query.Row, reason outlet.Reason) note {
	n := note{at: windows.Unknown, reason: reason, hashed: row.Hashed, hash: row.Hash}
	if at := row.Cursor().Major; w.times && at > table.BeforeYearOne && at < table.AfterYear9999 {
		n.at = t.Cursor.Instant(at)
	}
	if w.origins {
		n.origin = row.Origin()
	}
	if w.identities && len(t.Key.Names) > 0 {
		n.identity = row.Identity()
	}
	return n
}

// held is some rows, and a note of each if more than their values must be known.
type held struct {
	buffer *Buffer
	notes  []note
}

func (h *held) keep(row *query.Row, wanted noting, reason outlet.Reason) error {
	if err := h.buffer.Keep(row); err != nil || wanted == (noting{}) {
		return err
	}
	h.notes = append(h.notes, wanted.note(h.buffer.table, row, reason))
	return nil
}
