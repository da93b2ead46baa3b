package poll

import (
	"slices"
	"testing"
	"time"
)

// These races are too narrow for the random histories to be sure of meeting them.

func (h *history) pollAfter(t *testing.T, d time.Duration) {
	t.Helper()
	h.pass(d.Microseconds())
	h.mustPoll(t)
}

func (h *history) distinctKeys() []int {
	return slices.Compact(slices.Sorted(slices.Values(h.keysSent())))
}

// change commits a new state of a key.
func (w *world) change(key int, edit func(*version)) {
	v := *w.latest[key]
	w.serial++
	v.serial = w.serial
	edit(&v)
	w.end(&transaction{ends: w.now, writes: []*version{&v}})
}

func TestLookbackCountsFromTheEndOfATick(t *testing.T) {
	config := timed(ByTime)
	config.Lookback -= config.Tick / 2
	h := stillTable(t, config)
	h.server.primary = false
	newest := h.ago(10 * time.Second)
	h.commit(newest)
	h.start(true)
	h.mustPoll(t)
	h.commit(Cursor{Major: newest.Major - time.Minute.Microseconds()})
	h.rest()
	wantKeys(t, h.keysSent(), upTo(2))
}

func TestRowInDoubtHoldsTheTidemark(t *testing.T) {
	h := stillTable(t, timed(ByTime))
	h.server.primary = false
	h.commit(h.ago(10 * time.Second))
	h.start(true)
	h.mustPoll(t)
	backdated := h.ago(20 * time.Second)
	h.change(0, func(v *version) { v.cursor = backdated })
	h.servers[0], h.server = &server{id: 3}, nil
	for range 2 {
		h.pass(2 * time.Minute.Microseconds())
		h.commit(h.ago(5 * time.Second))
		h.mustPoll(t)
	}
	wantKeys(t, h.keysSent(), []int{0, 1, 0, 2})
}

func TestSummaryThatGrewIsNotRepeatedAfterARestart(t *testing.T) {
	config := timed(ByTime)
	config.Limits.Entries, config.Limits.FirstPage, config.Limits.PageRows = 3, 2, 2
	h := stillTable(t, config)
	h.commit(slices.Repeat([]Cursor{h.ago(10 * time.Second)}, 9)...)
	h.start(true)
	h.mustPoll(t)
	h.start(true)
	h.rest()
	wantKeys(t, h.keysSent(), upTo(9))
}

func TestMultisetCountSurvivesARestart(t *testing.T) {
	config := timed(ByTime)
	config.Unique, config.Keyed = false, false
	h := stillTable(t, config)
	h.sharing = 1000
	at := h.ago(10 * time.Second)
	h.commit(at, at)
	h.start(true)
	h.mustPoll(t)
	h.change(0, func(v *version) { v.copies = 0 })
	h.pollAfter(t, time.Second)
	h.commit(at)
	h.start(true)
	h.rest()
	wantKeys(t, h.distinctKeys(), upTo(3))
}

func TestSummaryCannotVouchForARowThatMayBeARepeat(t *testing.T) {
	var want, have summary
	want.add(sent{identity: 1}, false)
	want.add(sent{identity: 1, again: true}, false)
	have.add(sent{identity: 1}, false)
	have.add(sent{identity: 1}, false)
	if have == want {
		t.Error("a row sent twice passes for two rows")
	}
}

func TestStoredGapIsCheckedBeforeABacklogCrowdsItOut(t *testing.T) {
	config := timed(ByID)
	config.Limits.Gaps = 1
	h := stillTable(t, config)
	h.commit(Cursor{Major: 2})
	h.start(true)
	h.mustPoll(t)
	h.commit(Cursor{Major: 1}, Cursor{Major: 4}, Cursor{Major: 6}, Cursor{Major: 8})
	h.start(true)
	h.mustPoll(t)
	wantKeys(t, h.keysSent(), upTo(5))
}

// pollAssisted polls as if another job had sent all that was committed until just now.
func (h *history) pollAssisted(t *testing.T, after time.Duration) (more bool) {
	t.Helper()
	h.pass(after.Microseconds())
	h.poller.Assist(h.poller.config.Now())
	return h.mustPoll(t)
}

func TestAnAssistedPollerFindsLateRowsAsTheWindowClosesOrOnceItIsAlone(t *testing.T) {
	config := timed(ByTime)
	config.Limits.SmallWindow = 0 // Or every check would be of the whole window.
	h := stillTable(t, config)
	h.commit(h.ago(5 * time.Second))
	h.start(true)
	h.mustPoll(t)

	h.commit(h.ago(40 * time.Second))
	h.pollAssisted(t, 10*time.Second)
	h.pollAssisted(t, time.Second)
	wantKeys(t, h.keysSent(), []int{0})
	h.pollAssisted(t, time.Minute)
	h.pollAssisted(t, time.Second)
	wantKeys(t, h.keysSent(), []int{0, 1})

	h.commit(h.ago(5 * time.Second))
	h.pollAssisted(t, time.Second)
	h.commit(h.ago(50 * time.Second))
	h.poller.Assist(time.Time{})
	h.pollAfter(t, time.Second)
	wantKeys(t, h.keysSent(), []int{0, 1, 2, 3})
}

func TestManyLateRowsAreLeftToAnotherJobOnlyOnceItHasComeThatFar(t *testing.T) {
	for _, catchesUp := range []bool{true, false} {
		config := timed(ByTime)
		config.Paged, config.Limits.Terms = false, 1
		h := stillTable(t, config)
		h.commit(h.ago(5 * time.Second))
		h.start(true)
		h.mustPoll(t)
		h.poller.Assist(h.poller.config.Now())
		h.commit(h.ago(20*time.Second), h.ago(20*time.Second))
		for range 3 {
			h.pollAfter(t, 2*time.Minute)
		}
		if s := h.poller.Status(); s.Tidemark == s.Cursor.Major || s.HeldBy == "" {
			t.Fatalf("the window has not waited: %+v", s)
		}

		want := []int{0}
		if catchesUp {
			h.pollAssisted(t, time.Second)
		} else {
			h.poller.Assist(time.Time{})
			h.pollAfter(t, time.Minute)
			want = upTo(3)
		}
		wantKeys(t, h.distinctKeys(), want)
		if s := h.poller.Status(); s.Tidemark != s.Cursor.Major {
			t.Errorf("the window is still open: %+v", s)
		}
	}
}

func TestAnAssistedPollerClosesALargeWindowOverSeveralTurns(t *testing.T) {
	config := timed(ByTime)
	config.Limits.LargeWindow = 1
	h := stillTable(t, config)
	h.commit(h.ago(2*time.Minute), h.ago(50*time.Second), h.ago(5*time.Second), h.ago(4*time.Second))
	h.start(true)
	h.mustPoll(t)
	h.commit(h.ago(45*time.Second), h.ago(10*time.Second))
	h.pollAssisted(t, 2*time.Minute)

	var sentByTurn []int
	for more := true; more && len(sentByTurn) < 64; {
		more = h.pollAssisted(t, 10*time.Second)
		sentByTurn = append(sentByTurn, len(h.keysSent()))
	}
	if got := slices.Compact(sentByTurn); !slices.Equal(got, []int{4, 5, 6}) {
		t.Errorf("the turns left %v rows sent", got)
	}
	if s := h.poller.Status(); s.Tidemark != s.Cursor.Major {
		t.Errorf("the tidemark is %d, want %d", s.Tidemark, s.Cursor.Major)
	}
}
