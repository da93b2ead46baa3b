package ledger

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/outlet/changes"
)

// Two rows whose keys differ in the table may get one identity, if their conversion loses something. Deltas
// need no key in their records, so such rows get entries of their own. Under the other formats one row's
// record would replace the other's, and the table stops.

// checkDistinct fails if the entry that a row has come to is that of another row.
func (b *Book) checkDistinct(ctx context.Context, rows outlet.Rows, row int, old prior, now *Entry) error {
	if !old.found || old.Deleted {
		return nil
	}
	was := b.sourceOf(old.Entry)
	searchable := was != "" && now.Source != ""
	clash := old.Residue != 0 && now.Residue != 0 && old.Residue != now.Residue
	if searchable && was != now.Source {
		// The row may just have taken the other's place.
		var err error
		if clash, err = b.table.BothExist(ctx, was, now.Source); err != nil {
			return err
		}
	}
	twice := rows.Stamp != 0 && old.stamp == rows.Stamp
	switch {
	case clash, twice && b.table.Unique && !searchable:
		return &connector.RowError{Row: row, Err: b.indistinct()}
	case twice && b.table.Unique && rows.Stamp%2 == 0 && was == now.Source:
		// An even stamp is that of one statement.
		return &connector.RowError{Row: row, Err: fmt.Errorf("another row has the same %s, although that was the table's primary key; if the key has changed, restart the task. "+
			"If a child table repeats the key, read each table through a view or query of its own", strings.Join(b.table.Key, ", "))}
	case twice && !b.table.Unique:
		return &connector.RowError{Row: row, Err: b.repeatedKey()}
	}
	return nil
}

// repeatedKey is the error for a key of the user's choosing that two rows share. Only a sweep or a pass can see that.
func (b *Book) repeatedKey() error {
	remedy := b.table.Remedies.RepeatedKey
	if b.table.Format != changes.Row {
		remedy = "a poll may have sent one row as an update of the other, so " + remedy + ", and start again on a new topic"
	}
	return fmt.Errorf("another row has the same %s; %s", strings.Join(b.table.Key, ", "), remedy)
}

func (b *Book) indistinct() error {
	remedy := cmp.Or(b.table.Lossless, b.table.Remedies.NarrowedKey)
	if b.table.Format != changes.Row {
		remedy += ", and start again on a new topic"
	}
	return fmt.Errorf("another row has a different key (%s), but their records cannot tell the two apart; %s", strings.Join(b.table.Key, ", "), remedy)
}

// entryOf returns the identity and the entry of a row whose key converts to plain. An entry that was made
// without a residue moves to its row's identity.
func (b *Book) entryOf(plain []byte, origin outlet.Origin) (identity []byte, e prior, err error) {
	identity = b.table.WithResidue(plain, origin.Residue)
	if e, err = b.entry(identity); err != nil || e.found || len(identity) == len(plain) {
		return identity, e, err
	}
	e, err = b.entry(plain)
	anothers := e.Source != "" && e.Source != origin.Source
	if err != nil || !e.found || anothers {
		return identity, prior{}, err
	}
	e.Residue = origin.Residue
	return identity, e, cmp.Or(b.put(identity, &e.Entry, e.stamp, true), b.drop(plain))
}
