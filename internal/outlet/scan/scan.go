// Package scan is how a command reads a source's tables whole, apart from any task.
package scan

import (
	"context"
	"math"
	"time"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
)

// Source is a connector.Source whose tables can be scanned.
type Source interface {
	// Tables describes what a connector would read. Warnings are of tables that were not found.
	// running is what a worker lists for the connector. A table that only it has is returned with an Err.
	Tables(ctx context.Context, settings map[string]string, running []string) ([]Table, config.Problems)
}

// None stands for a time or id that a row, or a mode, does not have. It is less than any other.
const None = math.MinInt64

// Position is a row's place in the order of polling. Time is in epoch microseconds.
type Position struct{ Time, ID int64 }

// Table is a table, a view or a query.
type Table struct {
	// Topic is the one before the transforms.
	Name, Topic string
	// Unmatched is set if this is only an entry of the lists that matches no table. It has an Err, and a warning says the same.
	Unmatched bool
	// Err says why the table cannot be read. The fields after it are then unset.
	Err error

	// Key names the columns that tell rows apart. Sample has the schemas, and no rows.
	Key    []string
	Sample connector.Batch
	// Partitions is where its offset may be stored.
	Partitions []connector.Partition
	// Timed and Counted say which cursor columns the mode has. Bulk mode has neither.
	Timed, Counted bool
	// ID names the incrementing column.
	ID                            string
	PollInterval, Delay, Lookback time.Duration
	// Tick is the step between two timestamps. A row is polled once its tick has ended.
	Tick time.Duration
	// SweepInterval is set for a mirror's table, of which a sweep mends whatever a poll does not.
	SweepInterval time.Duration
	// Passes is set if the table has no key, and is sent whole as marked passes.
	Passes bool
	// LateTopic is where late rows go, before the transforms, if that is not Topic.
	LateTopic string
	// Initial is where the connector was told to start. StartsNow is set if that was its own start.
	Initial   Position
	StartsNow bool

	Reader
}

// Reader reads a table, each time on a connection of its own.
type Reader interface {
	// Read visits the rows whose time or, lacking that column, id is at least from, and perhaps more.
	// With None it visits all. It returns how far the database's clock is ahead of ours.
	Read(ctx context.Context, from int64, visit func(Rows) error) (ahead time.Duration, err error)
}

// Rows is a run of rows, valid during the visit.
type Rows struct {
	Batch     connector.Batch
	Positions []Position
	// Faults holds an error for each further row that could not be read.
	Faults []error
}
