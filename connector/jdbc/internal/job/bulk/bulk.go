// Package bulk is the job that sends every row of a table at each poll.
package bulk

import (
	"context"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/feed"
	"github.com/tidemark/tidemark/connector/jdbc/internal/leftout"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
)

type job struct {
	out    *emit.Emitter
	source query.Source
	reader *poll.Bulk
	// pass is set during one.
	pass *leftout.Pass
}

// Join makes it the poll of a table in bulk mode that has no other.
func Join(jobs *feed.Jobs) error {
	if c, out := jobs.Conn, jobs.Out; jobs.Poll == nil && c.Table.Settings.Mode == settings.Bulk {
		jobs.Poll = &job{out: out, source: jobs.Source, reader: poll.NewBulk(c.Table.PollConfig(), out)}
	}
	return nil
}

// Step takes one turn at a pass.
func (j *job) Step(ctx context.Context) (more bool, err error) {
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
func (*job) Report(*connector.Progress) {}
