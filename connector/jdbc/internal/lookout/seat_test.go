package lookout

import (
	"testing"
	"time"
)

func TestATeamWakesTogetherOnceInEachInterval(t *testing.T) {
	const interval = 5 * time.Second
	l, began := New(), time.Now()
	wakes := map[int64]int{}
	for i := range 3 * teamSize {
		seat, now := l.Sit(), began.Add(time.Duration(i)*77*time.Millisecond)
		pause := seat.Pause(now, interval)
		if pause <= 0 || pause > interval {
			t.Fatalf("seat %d pauses for %s", i, pause)
		}
		if again := seat.Pause(now.Add(pause), interval); again != interval {
			t.Fatalf("seat %d then pauses for %s", i, again)
		}
		wakes[now.Add(pause).UnixNano()%int64(interval)]++
	}
	if len(wakes) != 3 {
		t.Errorf("three teams wake at %v", wakes)
	}
}

func TestASeatThatIsLeftIsTakenAgain(t *testing.T) {
	l := New()
	first, second := l.Sit(), l.Sit()
	first.Leave()
	if again, next := l.Sit(), l.Sit(); again.number != first.number || next.number == second.number {
		t.Errorf("after %d was left, %d and %d were given", first.number, again.number, next.number)
	}
}
