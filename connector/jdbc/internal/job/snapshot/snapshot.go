// Package snapshot is the job that sends a whole table from one statement, and so from one snapshot, and then
// a marker. Its feed makes that one transaction.
package snapshot

import (
	"context"
	"strconv"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/feed"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/windows"
)

// marker closes an atomic pass.
type marker struct {
	Version int       `json:"version"`
	Type    string    `json:"type"`
	Table   string    `json:"table"`
	Pass    string    `json:"pass"`
	Rows    int64     `json:"rows"`
	Start   time.Time `json:"start"`
	End     time.Time `json:"end"`
}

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
		jobs.Poll = &job{out: out, source: query.Source{Conn: c, Sink: out}, reader: poll.NewBulk(config, out)}
	}
	return nil
}

// Step sends one pass.
func (j *job) Step(ctx context.Context) (more bool, err error) {
	m := marker{Version: windows.MarkerVersion, Type: "pass", Table: j.source.Conn.Table.Name, Start: time.Now().UTC()}
	m.Pass = strconv.FormatInt(m.Start.UnixMicro(), 10)
	before := j.out.Sent()
	j.out.BeginPass(m.Pass)
	if _, err := j.reader.Poll(ctx, j.source); err != nil {
		return false, err
	}
	m.Rows, m.End = j.out.Sent()-before, time.Now().UTC()
	return false, j.out.Mark(ctx, m)
}

// Report has nothing to add.
func (*job) Report(*connector.Progress) {}
