package outlet

import (
	"fmt"

	"github.com/zeebo/xxh3"
)

// Filter stands for the rules by which a database hides rows from the reader. Its values are stored.
type Filter uint64

// The filters that are no policy.
const (
	// Unknown is that of a ledger of version 1.
	Unknown Filter = iota
	// Mixed is that of rows that were not all seen under the same rules.
	Mixed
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

// Proof is the evidence on which a row's absence may be taken for its deletion. The ledger stores it.
type Proof struct {
	// Filter is what the rows of all entries were seen through.
	Filter Filter
	// Steady is a hash of the table's version when rows were last read under that filter, or 0.
	Steady uint64
	// Holds counts the holds on deletions that have begun or ended, and so is odd during one.
	Holds uint64
	// Held is how many rows were gone when the last began, and HeldOf how many the table had had.
	Held, HeldOf int64
}

// SeenThrough notes the filter that rows are being read through.
func (p *Proof) SeenThrough(f Filter) {
	if p.Filter != f {
		p.AllSeenThrough(Mixed)
	}
}

// AllSeenThrough notes that a filter has shown the row of every entry.
func (p *Proof) AllSeenThrough(f Filter) {
	if p.Filter != f {
		p.Filter, p.Steady = f, 0
	}
}

// ReadAt notes the version of the table that rows are about to be read at, under a policy.
func (p *Proof) ReadAt(version string) { p.Steady = xxh3.HashString(version) | 1 }

// StillAt notes the version of the table after rows may have been read. If it is not the one from before,
// the policy may have been off meanwhile.
func (p *Proof) StillAt(version string) {
	if p.Steady != 0 && p.Steady != xxh3.HashString(version)|1 {
		p.AllSeenThrough(Mixed)
	}
}

// MayHide reports whether a filter may hide a row that has been sent, so that it would only look deleted.
func (p *Proof) MayHide(f Filter) bool { return f != Unfiltered && f != p.Filter }

// Holding reports whether a hold on deletions has begun, and not ended.
func (p *Proof) Holding() bool { return p.Holds%2 == 1 }

// Hold begins a hold or goes on with one, and returns the token by which the user accepts its deletions.
// That is good for this ledger, hold and filter alone, so a token that stays in the settings does no harm.
// If many more of the table's rows are gone than the user was told of, it is another hold.
func (p *Proof) Hold(ledger string, f Filter, gone, rows int64) (token string) {
	leeway := max(100, rows/20) // For the deletions that go on meanwhile.
	if gone > p.Held+leeway {
		p.EndHold()
	}
	if !p.Holding() {
		p.Holds++
		p.Held, p.HeldOf = gone, rows
	}
	return TokenOf(fmt.Sprintf("%s %d %d", ledger, p.Holds, f))
}

// EndHold ends the hold, if there is one.
func (p *Proof) EndHold() {
	if p.Holding() {
		p.Holds++
	}
}
