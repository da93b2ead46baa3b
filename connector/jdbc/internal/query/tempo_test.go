package query

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestTempoLeavesOutTheTimeThatATableWasHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tempo Tempo
		looked := tempo.Now()
		time.Sleep(3 * time.Second)
		resume := tempo.Stop()
		time.Sleep(time.Minute)
		lookedMeanwhile := tempo.Now()
		time.Sleep(time.Minute)
		resume()
		time.Sleep(2 * time.Second)
		if got := tempo.Since(lookedMeanwhile); got != 2*time.Second {
			t.Errorf("since a look during the wait: got %v, want 2s", got)
		}
		if got := tempo.Since(looked); got != 5*time.Second {
			t.Errorf("since the look: got %v, want 5s", got)
		}
	})
}
