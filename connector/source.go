package connector

import (
	"context"
	"encoding/json"
	"log/slog"

	"github.com/tidemark/tidemark/config"
)

// Plugin describes a connector class.
type Plugin struct {
	// Class is the name that connector.class selects.
	Class string
	// Keys defines a connector's settings, and WorkerKeys those that the class takes from the worker's.
	Keys, WorkerKeys config.Keys
	Source           Source
}

// Source is a kind of connector. One value serves all connectors of its class, concurrently.
type Source interface {
	// Validate reports every problem that it can find in settings, without changing anything.
	Validate(ctx context.Context, settings map[string]string) config.Problems
	// Plan splits the work into at most maxTasks tasks, and calls publish with the settings that
	// each adds to the connector's own. It may go on watching, and publish again, until ctx ends.
	// It is called again after a Retriable error; any other fails the connector.
	Plan(ctx context.Context, env Environment, maxTasks int, publish func(tasks []map[string]string)) error
	// Run does the work of one task until ctx ends. It is called again, from the stored checkpoints,
	// after a Retriable error; any other fails the task, as does a panic on its goroutine. Once it has
	// returned, its streams refuse all that is sent.
	Run(ctx context.Context, task Task) error
}

// Environment is what the worker provides to a running connector or task.
type Environment interface {
	// Settings returns the configuration, reading secrets from their providers afresh.
	Settings() (map[string]string, error)
	// Logger returns a logger that names the connector and hides its secrets.
	Logger() *slog.Logger
}

// Task is the worker's side of a running task. It is safe for concurrent use.
type Task interface {
	Environment
	// Offset returns the offset that was stored for a partition when the task started, or nil.
	Offset(partition Partition) json.RawMessage
	// Open starts the stream of one partition. The name is what status and metrics call it.
	Open(name string, partition Partition) Stream
}

// Partition identifies what an offset belongs to, within one connector.
type Partition map[string]string

// Stream carries the records of one partition, in order. One goroutine uses it at a time.
type Stream interface {
	// Resume returns the last stored checkpoint, with all of its state. The Offset is nil if none
	// was stored. State is nil if the offset was written by someone else, or its state is gone.
	Resume() (Checkpoint, error)
	// KeepsState reports whether the worker has a place to store state.
	KeepsState() bool
	// Send queues a batch, which may be empty, and then a checkpoint, which may be nil. The caller
	// may reuse the batch at once, but not the checkpoint. Send waits while buffers are full or a
	// server is away. After an error, nothing of the batch was sent and the stream is of no more use.
	Send(ctx context.Context, batch Batch, checkpoint *Checkpoint) error
	// Report replaces what status shows of the stream. It alone may be called during another call.
	Report(progress Progress)
	// Fail stops the stream for good. The task reports FAILED, and its other streams go on.
	Fail(err error)
}

// Checkpoint is a position from which a stream can go on.
type Checkpoint struct {
	// Offset is a flat JSON object. Without one the stored offset is deleted, and there can be no State.
	Offset json.RawMessage
	// State is appended to the state of earlier checkpoints, in a form that the source can split
	// again. With Replace set, it takes the place of that state. A task's first checkpoint always does.
	State   []byte
	Replace bool
}
