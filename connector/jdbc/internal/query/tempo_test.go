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
		time.Sleep(time.Minute)
		tempo.Hold(55 * time.Second)
		if got := tempo.Since(looked); got != 5*time.Second {
			t.Errorf("since the look: got %v, want 5s", got)
		}
	})
}
