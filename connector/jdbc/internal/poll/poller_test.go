package poll

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"
)

func timed(mode Mode) Config {
	return Config{Mode: mode, Paged: true, Keyed: true, Unique: true, BatchRows: 100, Lookback: time.Minute, Tick: time.Second, Limits: DefaultLimits()}
}

func TestRowsBeforeAnUnreadableOneAreSent(t *testing.T) {
	for _, paged := range []bool{true, false} {
		config := timed(ByID)
		config.Paged = paged
		h := stillTable(t, config)
		h.commit(Cursor{Major: 1}, Cursor{Major: 2}, Cursor{Major: 3}, Cursor{Major: 4})
		h.start(true)
		if _, err := h.poller.Poll(t.Context(), faulty{h.worker, 2, errUnreadable}); !errors.Is(err, ErrRow) {
			t.Errorf("got %v, want the row's error", err)
		}
		wantKeys(t, h.keysSent(), upTo(2))
		if got := h.poller.Status().Cursor.Major; got != 2 {
			t.Errorf("the cursor is at %d, want 2", got)
		}
	}
}

func TestDroppedLateRowIsCountedOnce(t *testing.T) {
	config := timed(ByTime)
	config.DropLate = true
	h := stillTable(t, config)
	h.commit(h.ago(5 * time.Second))
	h.start(true)
	h.mustPoll(t)
	h.commit(h.ago(20 * time.Second))
	for range 3 {
		h.pass(time.Second.Microseconds())
		h.mustPoll(t)
	}
	wantKeys(t, h.keysSent(), []int{0})
	if late := h.poller.Status().Late; late.Rows != 1 || late.Max.Round(time.Second) != 21*time.Second {
		t.Errorf("lateness is %+v, want one row of 21 s", late)
	}
}

func TestForeignOffsetCountsAllBelowItAsSent(t *testing.T) {
	h := stillTable(t, timed(ByTime))
	offset := h.ago(10 * time.Second)
	h.commit(h.ago(20*time.Second), offset, h.ago(5*time.Second))
	var rewound bool
	if h.poller, rewound, _ = New(h.config, h, Start{Cursor: offset, Tidemark: Highest}); rewound {
		t.Error("it went back from a foreign offset")
	}
	h.mustPoll(t)
	wantKeys(t, h.keysSent(), []int{2})
}

func TestLateRowAtTheStartingTimestampIsFound(t *testing.T) {
	h := stillTable(t, timed(ByTimeAndID))
	at := h.ago(5 * time.Second).Major
	h.poller, _, _ = New(h.config, h, Start{Cursor: Cursor{at, Lowest}, Tidemark: Highest})
	for _, id := range []int64{2, 1} {
		h.commit(Cursor{at, id})
		h.pass(time.Second.Microseconds())
		h.mustPoll(t)
	}
	wantKeys(t, h.keysSent(), []int{0, 1})
}

func TestFirstLoadRemembersOnlyTheWindow(t *testing.T) {
	h := stillTable(t, timed(ByTime))
	for age := 1000; age > 0; age-- {
		h.commit(h.ago(time.Duration(age) * 10 * time.Second))
	}
	h.start(true)
	h.mustPoll(t)
	wantKeys(t, h.keysSent(), upTo(1000))
	if n := len(h.poller.window.(*dictionary).entries); n > 8 {
		t.Errorf("the dictionary holds %d rows", n)
	}
}

func TestFutureRowMovesNeitherPosition(t *testing.T) {
	h := stillTable(t, timed(ByTime))
	present := h.ago(5 * time.Second)
	h.commit(present, h.ago(-24*time.Hour))
	h.start(true)
	h.mustPoll(t)
	if s := h.poller.Status(); s.Cursor != present || s.Tidemark > h.ago(time.Minute).Major {
		t.Errorf("the status is %+v", s)
	}
}

func TestTickIsReadOnlyOnceItHasEnded(t *testing.T) {
	h := stillTable(t, timed(ByTime))
	h.commit(h.ago(0))
	h.start(true)
	h.mustPoll(t)
	wantKeys(t, h.keysSent(), nil)
	h.pass(time.Second.Microseconds())
	h.mustPoll(t)
	wantKeys(t, h.keysSent(), []int{0})
}

func TestSettledTimestampIsFinishedOnAServerThatHasAllOfIt(t *testing.T) {
	for _, mode := range []Mode{ByTime, ByTimeAndID} {
		config := timed(mode)
		config.Limits.FirstPage, config.Limits.PageRows, config.Limits.Turn = 2, 2, 0
		h := stillTable(t, config)
		at := func(id int64) Cursor {
			if mode == ByTime {
				id = 0
			}
			return Cursor{h.ago(time.Hour).Major, id}
		}
		h.commit(at(1), at(2), at(5))
		lagging := &server{id: 3}
		h.snapshot(lagging)
		lagging.stalled = Highest
		h.commit(at(3), at(4), h.ago(time.Minute))
		h.start(true)
		h.mustPoll(t)
		for _, s := range []*server{lagging, h.servers[0]} {
			h.start(true)
			for range 6 {
				if _, err := h.poller.Poll(t.Context(), on(h.worker, s)); err != nil {
					t.Fatal(err)
				}
			}
		}
		wantKeys(t, slices.Sorted(slices.Values(h.keysSent())), upTo(6))
	}
}

func on(k *worker, s *server) Source {
	k.server = s
	return k
}

func TestOlderStateFromALaggingServerNeverFollowsALongTransaction(t *testing.T) {
	h := stillTable(t, timed(ByTime))
	holder := &transaction{began: h.ago(10 * time.Minute).Major, ends: Highest}
	h.commit(h.ago(9*time.Minute), h.ago(time.Minute))
	lagging := &server{id: 3}
	h.snapshot(lagging)
	lagging.stalled, h.open = Highest, []*transaction{holder}
	h.start(true)
	h.mustPoll(t)
	updated := *h.latest[0]
	updated.serial, updated.cursor = 100, h.ago(8*time.Minute)
	h.end(&transaction{ends: h.now, writes: []*version{&updated}})
	for _, s := range []*server{h.servers[0], lagging} {
		h.pass(10 * time.Second.Microseconds())
		if _, err := h.poller.Poll(t.Context(), on(h.worker, s)); err != nil {
			t.Fatal(err)
		}
	}
	wantKeys(t, h.keysSent(), []int{0, 1, 0})
}

func TestGapGetsALastCheckBeforeItIsGivenUp(t *testing.T) {
	config := timed(ByID)
	config.Limits.Gaps = 2
	h := stillTable(t, config)
	h.server.primary = false
	h.commit(Cursor{Major: 2})
	h.start(true)
	h.mustPoll(t)
	h.pass(time.Hour.Microseconds())
	h.mustPoll(t)
	h.commit(Cursor{Major: 1}, Cursor{Major: 4}, Cursor{Major: 6})
	h.mustPoll(t)
	wantKeys(t, h.keysSent(), []int{0, 2, 3, 1})
}

func TestRowSentTwiceDoesNotHideALateOneInASummary(t *testing.T) {
	config := timed(ByTime)
	config.Unique, config.Keyed, config.Limits.Entries = false, false, 3
	h := stillTable(t, config)
	h.sharing, h.volatile = 1000, true
	at := h.ago(20 * time.Second)
	h.start(true)
	for _, c := range []Cursor{at, at, h.ago(10 * time.Second), at} {
		if h.commit(c); len(h.latest) == 3 {
			h.commit(h.ago(5*time.Second), h.ago(4*time.Second))
		}
		h.pass(time.Second.Microseconds())
		h.mustPoll(t)
	}
	h.rest()
	wantKeys(t, slices.Compact(slices.Sorted(slices.Values(h.keysSent()))), upTo(6))
}

// hiddenCounter is a table that does not show how far its ids have been handed out.
type hiddenCounter struct{ *worker }

func (hiddenCounter) Reserve(context.Context) (Reserve, error) { return Reserve{Hidden: true}, nil }

func TestWithoutTheCounterOnlyAWideGapBelowAFewIDsStaysOpen(t *testing.T) {
	h := stillTable(t, timed(ByID))
	wantTidemark := func(want int64, ids ...int64) {
		t.Helper()
		for _, id := range ids {
			h.commit(Cursor{Major: id})
		}
		for range 5 {
			if _, err := h.poller.Poll(t.Context(), hiddenCounter{h.worker}); err != nil {
				t.Fatal(err)
			}
			h.pass(time.Hour.Microseconds())
		}
		if got := h.poller.Status().Tidemark; got != want {
			t.Errorf("after the ids %v the tidemark is %d, want %d", ids, got, want)
		}
	}
	h.start(true)
	wantTidemark(5, 1, 5)
	wantTidemark(5, 100, 101)
	for id := int64(6); id < 98; id++ {
		h.commit(Cursor{Major: id})
	}
	wantTidemark(98, 98)
	h.start(true)
	wantTidemark(98)
	wantTidemark(101, 99)
	wantTidemark(101, 200)
	for id := range int64(mostStrays) {
		h.commit(Cursor{Major: 201 + id})
	}
	wantTidemark(200 + mostStrays)
	wantKeys(t, slices.Sorted(slices.Values(h.keysSent())), upTo(len(h.latest)))
}
