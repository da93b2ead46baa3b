package ledger

import (
	"fmt"

	"github.com/zeebo/xxh3"
)

// Filter stands for the rules by which a database hides rows from the reader.
type Filter uint64

const (
	filterUnknown Filter = iota
	// filterMixed is that of a book whose rows were not all seen under the same rules.
	filterMixed
	// Unfiltered means that nothing is hidden.
	Unfiltered
)

// FilterOf returns the filter of some rules, given as text.
func FilterOf(rules string) Filter {
	if rules == "" {
		return Unfiltered
	}
	return max(Filter(xxh3.HashString(rules)), Unfiltered+1)
}

// IsPolicy reports whether the filter is one set of rules that may hide rows.
func (f Filter) IsPolicy() bool { return f > Unfiltered }

func (b *Book) openFilter() {
	switch {
	case b.New && b.Seeded > 0:
		b.head.filter = filterMixed // Who wrote those records may have seen more.
	case b.head.filter == filterUnknown:
		b.head.filter = b.options.Filter
	}
	b.SeenThrough(b.options.Filter)
}

// Filter returns what all of the book's rows were seen through.
func (b *Book) Filter() Filter { return b.head.filter }

// SeenThrough notes the filter that rows are being read through.
func (b *Book) SeenThrough(f Filter) {
	if b.head.filter != f {
		b.setFilter(filterMixed)
	}
}

// AllSeenThrough notes that a filter has shown the row of every entry.
func (b *Book) AllSeenThrough(f Filter) { b.setFilter(f) }

func (b *Book) setFilter(f Filter) {
	if b.head.filter != f {
		b.head.filter, b.head.steady = f, 0
		b.noteHead()
	}
}

// ReadAt notes the version of the table that rows are about to be read at, under a policy.
func (b *Book) ReadAt(version string) {
	if steady := xxh3.HashString(version) | 1; steady != b.head.steady {
		b.head.steady = steady
		b.noteHead()
	}
}

// StillAt notes the version of the table after rows may have been read. If it is not the one from before,
// the policy may have been off meanwhile.
func (b *Book) StillAt(version string) {
	if b.head.steady != 0 && b.head.steady != xxh3.HashString(version)|1 {
		b.setFilter(filterMixed)
	}
}

// MayHide reports whether a filter may hide a row that has been sent, so that it would only look deleted.
func (b *Book) MayHide(f Filter) bool { return f != Unfiltered && f != b.head.filter }

// Holding reports whether a hold on deletions has begun, and not ended.
func (b *Book) Holding() bool { return b.head.holds%2 == 1 }

// HeldOf returns how many rows the table had before the deletions that are being held.
func (b *Book) HeldOf() int64 { return int64(b.head.heldOf) }

// Hold begins a hold or goes on with one, and returns the token by which the user accepts its deletions.
// That is good for this hold under this filter alone, so a token that stays in the settings does no harm.
// If many more of the table's rows are gone than the user was told of, it is another hold.
func (b *Book) Hold(f Filter, gone, rows int64) (token string) {
	leeway := max(100, rows/20) // For the deletions that go on meanwhile.
	if gone > int64(b.head.held)+leeway {
		b.EndHold()
	}
	if !b.Holding() {
		b.head.holds++
		b.head.held, b.head.heldOf = uint64(gone), uint64(rows)
		b.noteHead()
	}
	return fmt.Sprintf("%08x", uint32(xxh3.HashString(fmt.Sprintf("%s %x %d %d", b.store.topicID, b.prefix, b.head.holds, f))))
}

// EndHold ends the hold, if there is one.
func (b *Book) EndHold() {
	if b.Holding() {
		b.head.holds++
		b.noteHead()
	}
}
