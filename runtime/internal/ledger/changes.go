package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/outlet/changes"
)

// enterChanges enters rows, and stages the versions or deltas that they call for.
func (b *Book) enterChanges(ctx context.Context, rows outlet.Rows) error {
	for row := range rows.Len {
		if err := b.enterChange(ctx, rows, row); err != nil {
			return err
		}
	}
	_, err := b.out.Stage(ctx, b.changes.Take(rows.Topic), nil) // These formats allow no skipping.
	if refused, ok := errors.AsType[*connector.RowError](err); ok {
		refused.Row = b.changes.Origin(refused.Row)
	}
	return err
}

func (b *Book) enterChange(ctx context.Context, rows outlet.Rows, row int) error {
	plain, stored, fingerprint := b.changes.Describe(rows.Value, row)
	now := b.newEntry(rows.Origins[row], fingerprint)
	now.Row = stored
	identity, old, err := b.entryOf(plain, rows.Origins[row])
	if err != nil {
		return err
	}
	same := old.found && old.Fingerprint == now.Fingerprint
	if b.table.Format == changes.Delta && same {
		now.Row = old.Row // A retraction repeats the cursor values that were last sent.
	}
	send, err := b.enter(ctx, rows, row, identity, old, &now)
	switch {
	case err != nil || !send || rows.Dropped:
	case b.table.Format == changes.Versioned:
		b.changes.AddVersion(rows.Value, row, now.Version, false)
	case same:
		b.sent[row] = false
	default:
		if !old.found {
			b.head.entries++
		}
		if err := b.changes.AddDeltas(rows.Value, row, old.Row); err != nil {
			return &connector.RowError{Row: row, Err: err}
		}
	}
	return err
}

// removeChanged gathers the record of a deletion.
func (b *Book) removeChanged(identity []byte, e Entry) error {
	gone := Entry{Deleted: true, Version: max(e.Version+1, time.Now().UnixMicro())}
	if err := b.changes.AddDeletion(e.Row, gone.Version); err != nil {
		return err
	}
	if b.table.Format == changes.Delta {
		b.head.entries--
		return b.drop(identity)
	}
	// The entry stays, so that the version goes on rising if the key comes back.
	return b.put(identity, &gone, 0, true)
}
