package task

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/outlet"
)

func TestAResyncIsRefusedOnceItsTableHasGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &stream{name: "t", resyncs: make(chan outlet.Request)}
		task := &Task{current: &run{}, streams: []*stream{s}}
		time.AfterFunc(time.Second, func() {
			task.mu.Lock()
			defer task.mu.Unlock()
			s.retired = true
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if _, err := task.Resync(ctx, "t", progress.ResyncRequest{}); !errors.Is(err, outlet.ErrRefused) {
			t.Errorf("got %v, want a refusal", err)
		}
	})
}
