// Package outlet is the seam between the built-in source and the runtime: plain data, and what the source
// may ask beyond connector.Stream. It is kept out of the public API until it has proved its shape.
package outlet

import (
	"context"
	"errors"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/api/progress"
)

// The suffixes of a table's side topics. Transforms apply to late rows, and not to markers.
const (
	LateSuffix   = ".late"
	MarkerSuffix = ".windows"
)

// PassHeader names the pass that a record is of, where a table is sent whole.
const PassHeader = "tidemark.pass"

// Stream is implemented by every connector.Stream that the worker opens.
type Stream interface {
	connector.Stream
	Transforms
	// Prepare opens the stream's part of the connector's ledger, which every later delivery passes through.
	// That may mean reading a whole topic. It costs least if a task has opened its other streams first.
	Prepare(ctx context.Context, table Table) (Book, error)
	// Tail reads the last records of the table's topic. A fault that may pass is connector.Retriable.
	Tail(ctx context.Context, request TailRequest) (Tail, error)
	// Deliver is Send for all that a table may send. After an error the stream is of no more use.
	Deliver(ctx context.Context, d Delivery) (Receipt, error)
	// Atomically makes all that pass delivers one transaction, which is aborted if pass fails. It needs
	// transaction.boundary=connector. A task's passes take turns.
	Atomically(ctx context.Context, pass func(context.Context) error) error
	// CountSkipped says how many skipped rows have still not been sent, whenever they were skipped.
	CountSkipped(rows int64)
	// Resyncs delivers the requests to send rows again. Each must be answered.
	Resyncs() <-chan Request
	// Rewind waits until all that was delivered is stored, and returns the checkpoint. The stream is then as if
	// it had just been opened, but for its counts. So one table can start again while the others go on.
	Rewind(ctx context.Context) (connector.Checkpoint, error)
	// Retire takes the stream out of status, until it is rewound.
	Retire()
}

// Task is implemented by every connector.Task that the worker runs.
type Task interface {
	connector.Task
	// Partitions returns all of the connector's that had an offset when the task started.
	Partitions() []connector.Partition
	// State returns that of one of them until its stream is opened, or nil if it cannot be read.
	State(connector.Partition) []byte
}

// Hidden names the fields that the transforms mask or leave out.
type Hidden struct {
	// FromValue are not in a record's value, and Wholly those of them that are not in its key either.
	FromValue, Wholly []string
}

// Request is a resync on its way to its table. Answer has room for the one answer.
type Request struct {
	progress.ResyncRequest
	Answer chan<- Answer
}

// Answer is a request as it was accepted and stored, or why it was not.
type Answer struct {
	Resync connector.Resync
	Err    error
}

var (
	// ErrRefused is wrapped by the error for a request that is wrong in itself.
	ErrRefused = errors.New("cannot resync")
	// ErrRestart is wrapped by an error that starting the task again mends.
	ErrRestart = errors.New("the task starts again")
)
