package outlet

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/connector"
)

// TailRequest asks what the last records of a table's topic were, whoever wrote them.
type TailRequest struct {
	Sample connector.Batch
	// Identities lists the sets of columns that could tell records apart, best first. An empty one stands for
	// their content.
	Identities [][]string
	// Span counts back from the newest record or, if that is earlier and not zero, from Before. Without a Span,
	// only Most limits the records.
	Span   time.Duration
	Before time.Time
	Most   int
	// RoutesLate adds the topic for late rows.
	RoutesLate bool
}

// Tail is those records.
type Tail struct {
	Records []Trace
	// Identity is the first of the sets that they have.
	Identity []string
	// Whole is set if the topic has never had others. Cut is set if they do not cover the span.
	Whole, Cut bool
	Tracer
}

// Tracer makes of rows the traces that their records would have.
type Tracer interface {
	// Trace returns one for each row. It is zero for a row that would give no record in the table's topic.
	Trace(ctx context.Context, rows connector.Batch) ([]Trace, error)
}

// Trace is what a record is recognised by.
type Trace struct {
	// Identity and Content are hashes. Content is never 0.
	Identity, Content uint64
	// Number is the identity's first column, if IsNumbered. A time counts microseconds, unless it is sent as a plain number.
	Number     int64
	IsNumbered bool
}
