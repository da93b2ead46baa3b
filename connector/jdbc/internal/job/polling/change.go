package polling

import (
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
)

// numberingAge is how old the numbering of a sample may be while its rows show nothing odd.
const numberingAge = time.Minute

// change is two samples from one server. before is nil if there is only one. again is the row that now
// stands in the place of before.top.
type change struct {
	before *sample
	now    sample
	again  endRow
}

// calm reports whether the rows give no cause to ask about the numbering.
func (c change) calm() bool {
	b := c.before
	return b != nil && c.now.Low == b.Low && c.again == b.top && !b.Behind && time.Since(b.numbering.At) < numberingAge
}

// derive fills in the parts of the new sample that depend on the one before.
func (c *change) derive(primary bool, wanted func(id int64) bool) {
	now, n := &c.now, c.now.numbering
	if now.Low.ID == poll.Lowest {
		// The high end is read later. Any row there has come in between, and the next sample must find it new.
		now.top = now.Low
	}
	now.Generation, now.level = n.Generation, primary || now.top.ID == now.cursor
	// A sequence that has never kept up with the ids is not their source.
	wasInUse := n.Rising
	if b := c.before; b != nil {
		now.level = now.level || b.level || b.cursor != now.cursor
		now.rewritten = b.Generation != "" && n.Generation != "" && b.Generation != n.Generation
		wasInUse = wasInUse || b.Behind || c.counterFell()
	}
	fresh := c.before == nil || n.At != c.before.numbering.At
	now.Behind = fresh && wasInUse && n.Counter != "" && !wanted(n.Last+1)
}

func (c change) counterFell() bool {
	return c.before != nil && c.before.numbering.Counter != "" && c.now.numbering.Counter != "" && c.now.numbering.Last < c.before.numbering.Last
}

// fell reports whether the highest rows have gone.
func (c change) fell() bool { return c.before != nil && c.again.ID < c.before.top.ID }

// reused reports whether ids have started again. Deletes and updates alone must not look like that.
func (c change) reused(wanted func(id int64) bool) bool {
	before, now := c.before, c.now
	if before == nil {
		return now.level && now.Behind
	}
	if !before.level {
		return false
	}
	if now.Behind && (!before.Behind || c.counterFell()) {
		return true
	}
	if appeared := c.again.ID > before.top.ID && now.late == before.late && !wanted(c.again.ID); appeared {
		return true
	}
	// What remains is a table that was emptied and filled again between the samples.
	if now.Low.ID == poll.Lowest || now.Low.ID > before.Low.ID {
		return false
	}
	differs := func(was, is endRow) bool {
		return was.ID == is.ID && was.Print != 0 && was.Print != is.Print && before.Columns == now.Columns
	}
	if now.Generation != "" {
		// The generation is read after the rows, so it may have been new a sample early.
		return (now.rewritten || before.rewritten) && (now.Low.ID < before.Low.ID || differs(before.Low, now.Low) || c.fell())
	}
	// Without one, both ends must have changed at once, of a table that still has its very first row.
	span := before.top.ID - before.Low.ID
	halved := c.fell() && c.again.ID < before.Low.ID+span/2
	return now.Low.ID <= 1 && span > 1 && differs(before.Low, now.Low) && (differs(before.top, c.again) || halved)
}
