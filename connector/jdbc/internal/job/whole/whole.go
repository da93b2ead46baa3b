// Package whole is the job that mirrors a table without a key. No row of it can be followed, so it is sent
// whole, as a marked pass, whenever its checksum has changed.
package whole

import (
	"context"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/feed"
	"github.com/tidemark/tidemark/connector/jdbc/internal/leftout"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/internal/outlet"
)

// sent describes the last pass that has its marker. It is stored.
type sent struct {
	Rows     int64  `json:"rows"`
	Checksum uint64 `json:"checksum"`
	// Form stands for the settings and the columns. It is 0 before the first pass.
	Form uint64 `json:"form"`
}

type job struct {
	conn *query.Conn
	out  *emit.Emitter
	last sent
}

// Join makes it the poll of a mirror's table that has no key.
func Join(jobs *feed.Jobs) error {
	if !jobs.Conn.Table.Settings.Method.Keyless {
		return nil
	}
	j := &job{conn: jobs.Conn, out: jobs.Out}
	jobs.Poll, jobs.SendAll = j, j.send
	return emit.Load(j.out.State, emit.PartPass, &j.last)
}

func (j *job) form() uint64 {
	t := j.conn.Table
	return (t.Settings.Salt ^ xxh3.HashString(fmt.Sprint(t.Columns))) | 1
}

// Step sends a pass if the table is not what the last one had.
func (j *job) Step(ctx context.Context) (more bool, err error) {
	// The checksum covers only the columns that are known.
	if err := j.conn.Drift.CheckShape(ctx); err != nil {
		return false, err
	}
	if j.last.Form == j.form() {
		rows, checksum, err := j.conn.Checksum(ctx, query.Page{}, j.out)
		if err != nil || rows == j.last.Rows && checksum == j.last.Checksum {
			return false, err
		}
	}
	_, err = j.send(ctx, emit.ByPass)
	return false, err
}

// send reads the table in one statement, and so from one snapshot. The checksum is of the very rows that are sent.
func (j *job) send(ctx context.Context, by emit.Job) (rows int64, err error) {
	all := emit.Reread{Page: query.Page{Hashed: true}, Job: by, Reason: func(poll.Cursor) outlet.Reason { return outlet.Forced }}
	pass, now := j.out.LeftOut.Begin(), sent{Form: j.form()}
	err = j.out.MarkedPass(ctx, func() error {
		page, err := j.out.Reread(ctx, all)
		now.Rows, now.Checksum = page.Rows, page.Checksum
		return err
	})
	if err != nil {
		return 0, err
	}
	j.last = now
	j.out.LeftOut.EndPass(pass, leftout.Resent)
	emit.Store(j.out.State, emit.PartPass, now)
	return now.Rows, j.out.Checkpoint(ctx)
}

// Report has nothing to add.
func (*job) Report(*connector.Progress) {}
