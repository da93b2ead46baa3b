// Package outlet is what the worker offers the built-in source beyond connector.Stream. It is kept out
// of the public API until it has proved its shape.
package outlet

import (
	"context"
	"errors"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/ledger"
	"github.com/tidemark/tidemark/internal/record/digest"
)

// Stream is implemented by every connector.Stream that the worker opens.
type Stream interface {
	connector.Stream
	ledger.Outlet
	// Route returns the topic that the transforms send a batch like sample to.
	Route(sample connector.Batch) (string, error)
	// KeptOut returns the fields of a batch like sample that the transforms mask or leave out.
	KeptOut(sample connector.Batch) (digest.Hidden, error)

	// Skip has the next Send count a row that Stage let go, log it, and tell the dead-letter topic. key names it.
	Skip(ctx context.Context, key string, skipped ledger.Skip) error

	// CountSkipped says how many skipped rows have still not been sent, whenever they were skipped.
	CountSkipped(rows int64)

	// Acknowledged waits until Kafka has all that was sent, and Stored until its checkpoints are stored too.
	Acknowledged(ctx context.Context) error
	Stored(ctx context.Context) error
	// Atomically makes all that pass sends one transaction, which is aborted if pass fails. It needs
	// transaction.boundary=connector. A task's passes take turns.
	Atomically(ctx context.Context, pass func(context.Context) error) error
	// Ledger returns the stream's part of the connector's ledger. A task opens all its streams first.
	Ledger(ctx context.Context, options ledger.Options) (*ledger.Book, error)
	// Resyncs delivers the requests to send rows again. Each must be answered.
	Resyncs() <-chan Request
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

// ErrRefused is wrapped by the error for a request that is wrong in itself.
var ErrRefused = errors.New("cannot resync")
