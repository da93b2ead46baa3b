package sweeping

import (
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/feed"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
)

func TestAMirrorsFirstSweepsTakeTurnsAndLaterOnesPay(t *testing.T) {
	const share = 0.125
	crew, throttle := feed.NewCrew(&settings.Connector{Auto: true, Repair: settings.Repair{SweepShare: share}}), &Throttle{}
	loaded, other := &pace{throttle: throttle, tab: crew.NewTab()}, &pace{throttle: throttle, tab: crew.NewTab()}
	for _, more := range []bool{true, true, false} {
		if next := loaded.take(); !next.IsZero() {
			t.Fatalf("the sweep of a first load waits %s", time.Until(next))
		}
		if other.take().IsZero() {
			t.Fatal("two first sweeps run at once")
		}
		loaded.done(feed.Outcome{More: more, Took: time.Hour}, share, true)
	}
	if wait := loaded.tab.Wait(); wait > time.Second {
		t.Errorf("the first load has left a debt of %s", wait)
	}
	if !other.take().IsZero() {
		t.Fatal("the turn was not given back")
	}
	other.done(feed.Outcome{More: true, Took: time.Hour}, share, false)
	if wait := time.Until(other.take()).Round(time.Hour); wait != 8*time.Hour {
		t.Errorf("an hour's step at an eighth waits %s", wait)
	}
}
