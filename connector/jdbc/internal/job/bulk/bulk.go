// Package bulk is the job that sends every row of a table at each poll.
package bulk

import (
	"context"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/leftout"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
)

// Job implements feed.Job.
type Job struct {
	out    *emit.Emitter
	source query.Source
	reader *poll.Bulk
	// pass is set during one.
	pass *leftout.Pass
}

// New returns the job for a table.
func New(c *query.Conn, out *emit.Emitter) *Job {
	return &Job{out: out, source: query.Source{Conn: c, Sink: out}, reader: poll.NewBulk(c.Table.PollConfig(), out)}
}

// Step takes one turn at a pass.
func (j *Job) Step(ctx context.Context) (more bool, err error) {
	if j.pass == nil {
		j.pass = j.out.LeftOut.Begin()
	}
	more, err = j.reader.Poll(ctx, j.source)
	if err == nil && !more {
		j.out.LeftOut.EndPass(j.pass, leftout.Resent)
		j.pass = nil
	}
	return more, err
}

// Report has nothing to add.
func (*Job) Report(*connector.Progress) {}
