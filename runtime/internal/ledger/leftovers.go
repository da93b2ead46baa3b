package ledger

import (
	"cmp"
	"context"
	"slices"

	"github.com/tidemark/tidemark/internal/outlet"
)

// Leftovers implements outlet.Index.
func (b *Book) Leftovers(from []byte, most int, live func(stamp int64) bool) (l outlet.Leftovers, err error) {
	const mostLooks = 100_000
	looks := 0
	failure := b.each(kindEntry, from, func(identity []byte, stamp int64, value []byte) bool {
		if looks++; len(l.Found) == most || looks > mostLooks {
			l.Next = slices.Clone(identity)
			return false
		}
		if live(stamp) {
			l.Rows++
			return true
		}
		var e Entry
		if e, err = decodeEntry(value); err == nil && !e.Deleted && (b.table.Deletes || b.plan != nil) {
			l.Rows++
			l.Found = append(l.Found, outlet.Leftover{Identity: slices.Clone(identity), Source: b.sourceOf(e), Stamp: stamp})
		}
		return err == nil
	})
	return l, cmp.Or(failure, err)
}

// sourceOf returns an entry's Source, unless that was written for other types of the key columns.
func (b *Book) sourceOf(e Entry) string {
	if e.Spelling != b.table.Spelling {
		return ""
	}
	return e.Source
}

// Remove deletes the leftovers whose entries nothing has touched since they were found, and counts them in
// a receipt.
func (b *Book) Remove(ctx context.Context, leftovers []outlet.Leftover, counts *outlet.Receipt) error {
	for _, l := range leftovers {
		e, err := b.entry(l.Identity)
		switch {
		case err != nil:
		case !e.found || e.Deleted || e.stamp != l.Stamp:
		case b.plan == nil:
			err = b.removeChanged(l.Identity, e.Entry)
			counts.Deleted++
		case !b.table.Deletes:
			err = b.drop(l.Identity)
		case len(e.Key) == 0:
			err = b.drop(l.Identity)
			counts.Keyless++
		default:
			b.addTombstones(e.keys())
			err = b.drop(l.Identity)
			counts.Deleted++
		}
		if err != nil {
			return err
		}
	}
	if b.plan != nil {
		return nil
	}
	_, err := b.out.Stage(ctx, b.changes.Take(b.table.Sample.Topic), nil)
	return err
}
