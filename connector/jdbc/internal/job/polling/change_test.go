package polling

import (
	"testing"

	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
)

func TestIDsThatStartAgainBetweenTheReadsOfOneSampleAreNoticed(t *testing.T) {
	wanted := func(id int64) bool { return id > 32 }
	take := func(before *sample, low, top int64) change {
		c := change{before: before, now: sample{anchor: anchor{Low: endRow{ID: low}}, cursor: 32, top: endRow{ID: top}}, again: endRow{ID: top}}
		c.derive(true, wanted)
		return c
	}
	full := take(nil, 1, 32)
	// The table is empty as its low end is read, and has three new rows as its high end is.
	torn := take(&full.now, poll.Lowest, 3)
	refilled := take(&torn.now, 1, 3)
	if !torn.reused(wanted) && !refilled.reused(wanted) {
		t.Error("neither sample shows that the ids have started again")
	}
}
