package poll

import "time"

// Reserve says which unused ids a writer may still come to use. Their gaps must stay open however old
// they are, since the lookback counts from when an id is taken.
type Reserve struct {
	// Above is the id above which that is so: Lowest where writers take ids in blocks, the counter's
	// value where it may be behind the table's ids, and Highest where it cannot be.
	Above int64
	// Hidden is set, in place of Above, if the counter cannot be seen.
	Hidden bool
	// Reason is for Status.HeldBy.
	Reason string
}

// Without the counter, a few ids that lie far above the others are taken for strays, which the counter
// has yet to reach. PostgreSQL itself skips up to 32 ids in a crash.
const (
	mostStrays = 16
	widestSkip = 32
)

func isWide(s Span) bool { return uint64(s.Through-s.Above) > widestSkip }

// firstHeld returns the index of the first gap that has to stay open, as all later ones then have.
func (r Reserve) firstHeld(open []gap, top int64) int {
	if !r.Hidden {
		if r.Above == Highest {
			return len(open)
		}
		first, _ := findGap(open, r.Above+1)
		return first
	}
	first, idsAbove := len(open), uint64(0)
	for i := len(open) - 1; i >= 0; i-- {
		if idsAbove += uint64(top - open[i].Through); idsAbove > mostStrays {
			break
		}
		if open[i].wide {
			first = i
		}
		top = open[i].Above
	}
	return first
}

// hold marks the gaps that have to stay open, and starts the lookback of the others.
func (r Reserve) hold(open []gap, top int64, now time.Duration) {
	first := r.firstHeld(open, top)
	// A counter that can be behind may have reached a gap only just now.
	mayLag := !r.Hidden && r.Above != Highest
	for i := range open {
		o := &open[i]
		if o.held || mayLag && !o.judged {
			o.taken = now
		}
		o.held, o.judged = i >= first, true
	}
}
