package leftout

import (
	"encoding/json"
	"testing"
)

func TestARowIsNewsOnceForEachContentAndCountedUntilSent(t *testing.T) {
	var r Rows
	if first, again, changed := r.Skip(Mark{1, 10}), r.Skip(Mark{1, 10}), r.Skip(Mark{1, 11}); !first || again || !changed {
		t.Errorf("news: %t, %t, %t", first, again, changed)
	}
	text, err := json.Marshal(&r)
	var restarted Rows
	if err != nil || json.Unmarshal(text, &restarted) != nil || restarted.Skip(Mark{1, 11}) || restarted.Count() != 1 {
		t.Errorf("after a restart from %s: %+v, %v", text, restarted, err)
	}
	if restarted.Sent(1); restarted.Count() != 0 || !restarted.Changed() {
		t.Errorf("once it is sent: %+v", restarted)
	}
}

func TestAPassForgetsOnlyWhatItWouldHaveMet(t *testing.T) {
	var r Rows
	r.Drop(3)
	for id := range uint64(MostRows + 5) {
		r.Skip(Mark{Identity: id})
	}
	pass := func(reach Reach, ids ...uint64) [2]int64 {
		p := r.Begin()
		for _, id := range ids {
			r.Skip(Mark{Identity: id})
		}
		r.End(p, reach)
		return [2]int64{r.Count(), r.Dropped}
	}
	got := [4][2]int64{pass(Remembered), pass(Tried, 1, 2), pass(Remembered, 2), pass(Resent)}
	if want := [4][2]int64{{MostRows + 5, 3}, {2, 3}, {1, 3}, {0, 0}}; got != want {
		t.Errorf("skipped and dropped after each pass: %v, want %v", got, want)
	}
}
