package ledger

import (
	"cmp"
	"context"
	"errors"
	"slices"
)

// Leftover is an entry that a sweep has not come across.
type Leftover struct {
	Identity []byte
	// Source is empty if the row cannot be looked up.
	Source string
	Stamp  int64
}

// Leftovers is the outcome of looking through some entries.
type Leftovers struct {
	Found []Leftover
	// Rows counts the rows that those entries stand for, the leftovers among them.
	Rows int64
	// Next is where to go on, or nil at the end.
	Next []byte
}

// Leftovers returns some entries whose stamps are not live, from an identity on.
func (b *Book) Leftovers(from []byte, most int, live func(stamp int64) bool) (l Leftovers, err error) {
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
		if e, err = decodeEntry(value); err == nil && !e.Deleted && (b.options.Deletes || b.plan != nil) {
			l.Rows++
			l.Found = append(l.Found, Leftover{slices.Clone(identity), b.sourceOf(e), stamp})
		}
		return err == nil
	})
	return l, cmp.Or(failure, err)
}

// sourceOf returns an entry's Source, unless that was written for other types of the key columns.
func (b *Book) sourceOf(e Entry) string {
	if e.Spelling != b.options.Spelling {
		return ""
	}
	return e.Source
}

// Remove stages the deletion of the leftovers whose entries nothing has touched since they were found.
// It returns how many deletions are sent, and how many cannot be because their records had no keys.
func (b *Book) Remove(ctx context.Context, leftovers []Leftover) (deleted, keyless int64, err error) {
	for _, l := range leftovers {
		e, err := b.entry(l.Identity)
		switch {
		case err != nil:
		case !e.found || e.stamp != l.Stamp:
		case b.plan == nil:
			err = b.removeChanged(l.Identity, e.Entry)
			deleted++
		case !b.options.Deletes:
			err = b.drop(l.Identity)
		case len(e.Key) == 0:
			err = b.drop(l.Identity)
			keyless++
		default:
			err = errors.Join(b.stageTombstones(ctx, e.keys()), b.drop(l.Identity))
			deleted++
		}
		if err != nil {
			return 0, 0, err
		}
	}
	if b.plan == nil {
		_, err = b.out.Stage(ctx, b.changes.take(b.options.Sample.Topic), nil)
	}
	return deleted, keyless, err
}
