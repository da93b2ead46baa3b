package feed

import (
	"context"
	"log/slog"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/base/backoff"
)

// Job is one way of reading a table. It is made with the table's query.Conn and emit.Emitter, and has a
// connection only within a call of Step.
type Job interface {
	// Step works for a moment, and reports whether there is more to do at once. The feed has borrowed a
	// connection for it, and retries what fails.
	Step(ctx context.Context) (more bool, err error)
	// Report adds what the job knows to the table's progress. It may be called from within Step.
	Report(*connector.Progress)
}

// Chore is a job that runs between polls, on their goroutine, so that what it sends is never older than
// what a poll has sent.
type Chore interface {
	Job
	// Name is for the log: "the sweep".
	Name() string
	// Claim reports whether it wants a step now, which Settle must follow. If not, it says when to ask
	// again, or returns zero. backlog is set while the poll has more to do.
	Claim(backlog bool) (now bool, next time.Time)
	// Settle takes the outcome of a step, after the connection has been given back. An error ends the table.
	Settle(ctx context.Context, o Outcome) error
}

// ChoreTurn is how long a chore's step may keep the table's polls waiting.
const ChoreTurn = 200 * time.Millisecond

// Outcome is what became of a chore's step.
type Outcome struct {
	More bool
	// Fault is the chore's own, to be shown and tried again.
	Fault error
	// Took leaves out waits, which were no load on the database.
	Took time.Duration
}

// Join adds a job to a table's jobs, if it suits the table. It is called once the table has been
// described, and its ledger is open.
type Join func(*Jobs) error

// Jobs is all that reads one table.
type Jobs struct {
	Conn *query.Conn
	Out  *emit.Emitter
	Log  *slog.Logger
	// Tab paces the sweeps that are a chore of a mirror's table. Elsewhere it is nil.
	Tab *Tab
	// Poll runs at each poll interval, and the first of the Chores that wants to in between.
	Poll   Job
	Chores []Chore
	// Accept takes a request to send rows again, on a connection.
	Accept func(context.Context, progress.ResyncRequest) (connector.Resync, error)
	// SendAll is set for a table that can only be sent whole. It does so, and returns how many rows that had.
	SendAll func(context.Context, emit.Job) (rows int64, err error)
	// Sweeps and Polls are nil until such a job has joined.
	Sweeps Sweeps
	Polls  Polls
}

// Sweeps is what other jobs need of the one that compares the table with its ledger.
type Sweeps interface {
	// NoteServer must see every server that rows are sent from.
	NoteServer(ctx context.Context) error
	// CheckServer returns the server's time, and fails if it may show older rows than have been sent.
	CheckServer(ctx context.Context) (now int64, err error)
	// Counts returns how many sweeps have ended since the task started, and the number of the first that has yet to begin.
	Counts() (completed, next int64)
}

// Polls is what other jobs tell the one that follows the cursor.
type Polls interface {
	// BeforeResync comes before one of all rows, and AfterResync follows any.
	BeforeResync(ctx context.Context) error
	AfterResync()
}

// Retry returns when to try a chore again after some faults in a row.
func Retry(pace settings.Pace, faults int) time.Time {
	const first = 250 * time.Millisecond
	return time.Now().Add(backoff.Delay(faults, first, max(pace.Backoff, first)))
}

// Text returns a fault as a chore's progress shows it.
func (o Outcome) Text() string {
	if o.Fault == nil {
		return ""
	}
	return o.Fault.Error()
}
