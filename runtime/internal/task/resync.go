package task

import (
	"context"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/outlet"
)

func (s *stream) Resyncs() <-chan outlet.Request { return s.resyncs }

// Resync hands a request to one of the task's streams, and waits until it has been stored.
func (t *Task) Resync(ctx context.Context, name string, request progress.ResyncRequest) (connector.Resync, error) {
	// A stream may fail or be retired before it has taken the request.
	const patience = 200 * time.Millisecond
	busy := fmt.Errorf("%s is too busy to confirm the request; see its progress, and try again if the resync is not there", name)
	answers := make(chan outlet.Answer, 1)
	for taken := false; !taken; {
		to := t.resyncsOf(name)
		if to == nil {
			return connector.Resync{}, fmt.Errorf("%w %s, which is not being read at present", outlet.ErrRefused, name)
		}
		select {
		case to <- outlet.Request{ResyncRequest: request, Answer: answers}:
			taken = true
		case <-time.After(patience):
		case <-ctx.Done():
			return connector.Resync{}, busy
		}
	}
	select {
	case answer := <-answers:
		return answer.Resync, answer.Err
	case <-ctx.Done():
		return connector.Resync{}, busy
	}
}

// resyncsOf returns where a stream takes requests, or nil if it is not being read.
func (t *Task) resyncsOf(name string) (to chan outlet.Request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.streams {
		if s.name == name && s.status.Failure == nil && !s.retired && t.current != nil {
			to = s.resyncs
		}
	}
	return to
}
