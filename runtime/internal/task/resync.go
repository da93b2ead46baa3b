package task

import (
	"context"
	"fmt"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/outlet"
)

func (s *stream) Resyncs() <-chan outlet.Request { return s.resyncs }

// Resync hands a request to one of the task's streams, and waits until it has been stored.
func (t *Task) Resync(ctx context.Context, name string, request progress.ResyncRequest) (connector.Resync, error) {
	t.mu.Lock()
	var to chan outlet.Request
	for _, s := range t.streams {
		if s.name == name && s.status.Failure == nil && !s.retired && t.current != nil {
			to = s.resyncs
		}
	}
	t.mu.Unlock()
	if to == nil {
		return connector.Resync{}, fmt.Errorf("%w %s, which is not being read at present", outlet.ErrRefused, name)
	}
	answers := make(chan outlet.Answer, 1)
	for {
		select {
		case to <- outlet.Request{ResyncRequest: request, Answer: answers}:
			to = nil
		case answer := <-answers:
			return answer.Resync, answer.Err
		case <-ctx.Done():
			return connector.Resync{}, fmt.Errorf("%s is too busy to confirm the request; see its progress, and try again if the resync is not there", name)
		}
	}
}
