package ledger

import (
	"context"
	"errors"
	"slices"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/outlet"
)

// departed is the entry that a key which is gone leads to.
type departed struct {
	identity []byte
	entry    prior
	// ours is set unless the entry is that of another key, or the key gave no record to find it by. key is that of the row's records.
	ours bool
	key  []byte
}

// RemoveKeys deletes the entries of some rows that are gone, and counts them in a receipt.
func (b *Book) RemoveKeys(ctx context.Context, gone outlet.Gone, counts *outlet.Receipt) error {
	find := b.findRecords
	if b.plan == nil {
		find = b.findChanges
	}
	found, err := find(ctx, gone)
	if err != nil {
		return err
	}
	unentered := gone.Unentered && b.plan != nil && b.table.Deletes
	var leftovers []outlet.Leftover
	for _, d := range found {
		switch {
		case d.entry.Deleted:
		case !d.ours:
			counts.Doubted++
		case d.entry.found:
			leftovers = append(leftovers, outlet.Leftover{Identity: d.identity, Stamp: d.entry.stamp})
		case unentered:
			b.out.Tombstone(b.topic, d.key)
			counts.Deleted++
		}
	}
	if err := b.Remove(ctx, leftovers, counts); err != nil || !unentered {
		return err
	}
	// Without these, a log that is read again after a crash would have the tombstones repeated.
	for _, d := range slices.DeleteFunc(found, func(d departed) bool { return !d.ours }) {
		if err := b.put(d.identity, &Entry{Deleted: true}, 0, true); err != nil {
			return err
		}
	}
	return nil
}

func (b *Book) depart(identity []byte, e prior, origin outlet.Origin, key []byte) departed {
	source := b.sourceOf(e.Entry)
	flags := prior{Entry{Deleted: e.Deleted}, e.stamp, e.found} // The rest is valid only until the next look-up.
	return departed{slices.Clone(identity), flags, source == "" || source == origin.Source, slices.Clone(key)}
}

func (b *Book) findChanges(_ context.Context, gone outlet.Gone) (found []departed, err error) {
	for row, origin := range gone.Origins {
		identity, e, err := b.entryOf(b.changes.IdentifyKey(gone.Keys, row), origin)
		if err != nil {
			return nil, err
		}
		found = append(found, b.depart(identity, e, origin, nil))
	}
	return found, nil
}

// findRecords encodes a made-up row for each key, since only its record tells a row's identity. None is sent.
func (b *Book) findRecords(ctx context.Context, gone outlet.Gone) (found []departed, err error) {
	standIns := b.plan.StandIns(gone.Keys)
	var stage func(from, to int) error
	stage = func(from, to int) error {
		skips, err := b.out.Stage(ctx, standIns.Slice(from, to), func(row int, key, value []byte) (bool, error) {
			record, err := b.digest(ctx, key, value)
			if err != nil {
				return false, err
			}
			e, err := b.entry(record.Identity)
			found = append(found, b.depart(record.Identity, e, gone.Origins[from+row], key))
			return false, err
		})
		found = append(found, make([]departed, len(skips))...)
		if refused, ok := errors.AsType[*connector.RowError](err); ok {
			found = append(found, departed{})
			at := from + refused.Row
			return errors.Join(stage(from, at), stage(at+1, to))
		}
		return err
	}
	err = stage(0, standIns.Len)
	return found, err
}
