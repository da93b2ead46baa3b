package feed

import (
	"context"
	"log/slog"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/outlet"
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

// PromptTurn is how long any step may keep the changes waiting that the log has named.
const PromptTurn = 40 * time.Millisecond

// TurnOf returns how long a step of a table's sweep or resync may take.
func TurnOf(s *settings.Connector) time.Duration {
	if s.Capture.Log {
		return PromptTurn
	}
	return ChoreTurn
}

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
	// Source reads from Conn into Out.
	Source query.Source
	// Tab paces the sweeps that are a chore of a mirror's table. Elsewhere it is nil.
	Tab *Tab
	// Poll runs at each poll interval, and the first of the Chores that wants to in between.
	Poll   Job
	Chores []Chore
	// Prompt, if there is one, is a chore that goes before the others. Wake has it asked again.
	Prompt Chore
	Wake   <-chan struct{}
	// Prompted is set with it. While it is sending every change, so that polls need not hurry, that returns a
	// moment before which it has sent them all. Otherwise it returns zero.
	Prompted func() time.Time
	// Busy is set with it too, and is told whenever a poll keeps it waiting by sending rows.
	Busy func()
	// PollBy, if it is set, returns a time by which the next poll is wanted, or zero.
	PollBy func() time.Time
	// Accept takes a request to send rows again, on a connection.
	Accept func(context.Context, progress.ResyncRequest) (connector.Resync, error)
	// SendAll is set for a table that can only be sent whole. It does so, and returns how many rows that had.
	SendAll func(context.Context, emit.Job) (rows int64, err error)
	// These are nil until such a job has joined.
	Sweeps Sweeps
	Polls  Polls
	Idler  Idler
	Debts  Debts
}

// Debts is what sweeps need of the job that follows the log.
type Debts interface {
	// Rest returns the longest pause that it wants before the next sweep, if it wants one. hold is set if it
	// wants none yet, even one that is due.
	Rest() (pause time.Duration, wanted, hold bool)
	// BeginSweep reports whether the sweep has to read every row, whatever the checksums say.
	BeginSweep() (thorough bool)
	// EndSweep follows its last delivery. Both leave a part of the state to be stored with the sweep's.
	EndSweep()
	// Reason returns what is to become of the rows that would be compared.
	Reason() func(poll.Cursor) outlet.Reason
}

// Sweeps is what other jobs need of the one that compares the table with its ledger.
type Sweeps interface {
	// NoteServer must see every server that rows are sent from.
	NoteServer(ctx context.Context) error
	// CheckServer returns the server's time, and fails if it may show older rows than have been sent.
	CheckServer(ctx context.Context) (now int64, err error)
	// Counts returns how many sweeps have ended since the task started, and the number of the first that has yet to begin.
	Counts() (completed, next int64)
	// Want asks for the sweep of some number, where they are not regular.
	Want(number int64)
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
