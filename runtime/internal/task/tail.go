package task

import (
	"context"

	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/record/tail"
)

// tailsAtOnce bounds the memory and the connections of a task whose tables have all just been handed over.
const tailsAtOnce = 2

func (s *stream) Tail(ctx context.Context, request outlet.TailRequest) (outlet.Tail, error) {
	if err := s.run.tails.Acquire(ctx, 1); err != nil {
		return outlet.Tail{}, err
	}
	defer s.run.tails.Release(1)
	return tail.Read(ctx, s.run.Connector, request)
}
