// Package snapshot is the job that sends a whole table from one statement, and so from one snapshot, and then
// a marker. Its feed makes that one transaction.
package snapshot

import (
	"context"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/feed"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
)

type job struct {
	out    *emit.Emitter
	source query.Source
	reader *poll.Bulk
}

// Join makes it the poll of a table whose passes are atomic.
func Join(jobs *feed.Jobs) error {
	if c, out := jobs.Conn, jobs.Out; c.Table.Settings.Atomic {
		config := c.Table.PollConfig()
		config.Keyed = false // Pages would each see another snapshot.
		jobs.Poll = &job{out: out, source: jobs.Source, reader: poll.NewBulk(config, out)}
	}
	return nil
}

// Step sends one pass.
func (j *job) Step(ctx context.Context) (more bool, err error) {
	return false, j.out.MarkedPass(ctx, func() error {
		_, err := j.reader.Poll(ctx, j.source)
		return err
	})
}

// Report has nothing to add.
func (*job) Report(*connector.Progress) {}
