package feed

import (
	"errors"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/outlet"
)

// action is what follows a poll.
type action uint8

const (
	// pollAgain keeps to the poll interval, and backOff waits for the verdict's pause.
	pollAgain action = iota
	backOff
	// stop ends the table, or has it or its task started again. giveUp always ends it.
	stop
	giveUp
)

// givenUp is a fault that could pass, and ends the table all the same.
type givenUp struct{ error }

// verdict is the judgement of a poll. fault is marked retriable if it may pass.
type verdict struct {
	action action
	pause  time.Duration
	fault  error
}

// retries decides which of a table's faults are tried again.
type retries struct {
	pace settings.Pace
	// awaitsTable is set if a missing table is no attempt, since that will be announced as dropped.
	awaitsTable bool
	// faults counts the passing ones in a row, and counted those that query.retry.attempts limits.
	faults, counted int
}

// judge takes the error of a poll. fresh is set if its connection was made for it.
func (r *retries) judge(err error, fresh bool) verdict {
	if err == nil {
		r.faults, r.counted = 0, 0
		return verdict{action: pollAgain}
	}
	err = query.MayPass(err)
	// As in Java, whoever limits the attempts has every refused statement tried again, at the next poll.
	limited := r.pace.Attempts > 0 && (!r.awaitsTable || !errors.Is(err, dialect.ErrNoTable))
	refused := limited && query.IsRefusal(err)
	if refused {
		err = connector.Retriable(err)
	}
	// A pooled connection may have gone stale, which says nothing of the database.
	if refused || fresh {
		r.counted++
	}
	switch {
	case !connector.IsRetriable(err) || endsTable(err):
		return verdict{action: stop, fault: err}
	case limited && r.counted >= r.pace.Attempts:
		return verdict{action: giveUp, fault: fmt.Errorf("gave up after query.retry.attempts=%d faults in a row: %w", r.pace.Attempts, err)}
	case refused:
		return verdict{action: pollAgain, fault: err}
	}
	r.faults++
	const first = 100 * time.Millisecond
	return verdict{action: backOff, pause: backoff.Delay(r.faults, first, max(r.pace.Backoff, first)), fault: err}
}

// endsTable reports whether an error is more than a fault of the job that met it.
func endsTable(err error) bool {
	return emit.IsFatal(err) || errors.Is(err, table.ErrReshaped) || errors.Is(err, outlet.ErrRestart)
}
