package poll

import (
	"os"
	"testing"
	"time"
)

// halfLoaded returns the table of testdata/state-v2-load.bin, which was stored after its first three keys.
func halfLoaded(t *testing.T) *history {
	config := timed(ByTime)
	config.KeyOrder, config.Spelling, config.BatchRows = true, 1, 3
	config.Limits.FirstPage, config.Limits.PageRows, config.Limits.Turn = 3, 3, 0
	h := stillTable(t, config)
	h.commit(h.ago(5*time.Second), h.ago(time.Hour), h.ago(20*time.Second), h.ago(2*time.Hour), h.ago(10*time.Second), h.ago(3*time.Hour))
	return h
}

func (h *history) resumeLoad(t *testing.T) {
	state, err := os.ReadFile("testdata/state-v2-load.bin")
	if err != nil {
		t.Fatal(err)
	}
	h.sends = []send{{checkpoint: &Checkpoint{Cursor: Cursor{Major: Lowest}, Tidemark: Lowest, State: state}}}
	h.start(true)
	h.rest()
	if h.problem != nil {
		t.Fatal(h.problem)
	}
}

func TestAStoredLoadGoesOnAfterItsLastKey(t *testing.T) {
	h := halfLoaded(t)
	h.commit(h.ago(30 * time.Second))
	h.config.KeyOrder = false // The setting may have changed meanwhile.
	h.resumeLoad(t)
	wantKeys(t, h.keysSent(), []int{3, 4, 5, 6})
}

func TestAStoredLoadStartsAgainUnderAnotherKey(t *testing.T) {
	h := halfLoaded(t)
	h.config.Spelling = 3
	h.resumeLoad(t)
	wantKeys(t, h.keysSent(), []int{0, 1, 2, 3, 4, 5})
}

func TestALoadKeepsItsCursorUntilItEndsAndThenStoresVersionOne(t *testing.T) {
	h := halfLoaded(t)
	h.start(true)
	for h.mustPoll(t); h.poller.Status().ByKey; h.mustPoll(t) {
		if c := h.sends[len(h.sends)-1].checkpoint; c.Cursor.Major != Lowest || c.Tidemark != Lowest {
			t.Fatalf("after the keys %v, the checkpoint is %+v", h.keysSent(), c)
		}
	}
	first, last := h.sends[0].checkpoint, h.sends[len(h.sends)-1].checkpoint
	if first.State[1] != 2 || last.State[1] != 1 || !last.Replace || last.Cursor != h.latest[0].cursor {
		t.Errorf("the load began with %+v, and ended with %+v", first, last)
	}
}
