package task

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/tidemark/tidemark/connector"
)

// commitShare is the part of a transaction's time-out that is kept for committing it.
const commitShare = 10

var errPassTooLong = errors.New("the pass is too long")

func (s *stream) Atomically(ctx context.Context, pass func(context.Context) error) error {
	r := s.run
	select {
	case r.pass <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	millis, _ := strconv.ParseInt(r.TaskProducer(r.options.ID.Task)["transaction.timeout.ms"], 10, 64) // It has been checked.
	timeout := time.Duration(millis) * time.Millisecond
	limited, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// The transaction begins with the first record, however long the database takes to find that.
	var limit *time.Timer
	s.sending = sync.OnceFunc(func() { limit = time.AfterFunc(timeout-timeout/commitShare, func() { cancel(errPassTooLong) }) })
	r.atomic.Store(true)
	err := pass(limited)
	if err == nil {
		last := s.stage()
		last.ends, last.releases = true, true
		err = s.Send(limited, connector.Batch{}, nil)
	}
	if s.sending = nil; limit != nil {
		limit.Stop()
	}
	switch {
	case err == nil:
		err = s.ticket().Stored(ctx)
	case !errors.Is(context.Cause(limited), errPassTooLong):
	case r.producer.Fault() != nil:
		err = connector.Retriable(r.producer.Fault())
	default:
		err = fmt.Errorf("a snapshot does not fit in one transaction of %s; raise producer.override.transaction.timeout.ms, and the brokers' transaction.max.timeout.ms if need be", timeout)
	}
	if s.staged = nil; err != nil && limit != nil {
		// Only starting the task again aborts the transaction. The turn is kept, so no other pass joins it.
		r.mu.Lock()
		defer r.mu.Unlock()
		if !connector.IsRetriable(err) && ctx.Err() == nil {
			r.refuse(s, err)
		}
		r.abort(connector.Retriable(fmt.Errorf("a snapshot of %s was abandoned: %w", s.name, err)))
		return err
	}
	r.atomic.Store(false)
	<-r.pass
	return err
}
