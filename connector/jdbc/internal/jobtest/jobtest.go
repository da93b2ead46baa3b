// Package jobtest runs jobs on a real SQLite table, with a stream in memory in place of the runtime.
package jobtest

import (
	"database/sql"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"testing"

	_ "github.com/mattn/go-sqlite3" // The administrator's driver.

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/feed"
	"github.com/tidemark/tidemark/connector/jdbc/internal/pool"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/java/jdbcoffset"
)

// Bench is the table t, as a job gets it.
type Bench struct {
	Settings *settings.Connector
	Stream   *Stream
	Conn     *query.Conn
	Out      *emit.Emitter

	t     *testing.T
	admin *sql.DB
}

// New runs a script that makes the table, and parses pairs of keys and values. Join comes next.
func New(t *testing.T, script string, pairs ...string) *Bench {
	t.Helper()
	path := filepath.Join(t.TempDir(), "test.db")
	admin, err := sql.Open("sqlite3", "file:"+path+"?_synchronous=OFF")
	must(t, err)
	t.Cleanup(func() { admin.Close() })
	b := &Bench{Stream: newStream(), t: t, admin: admin}
	b.Exec(script)
	raw := map[string]string{"connection.url": "jdbc:sqlite:" + path}
	for pair := range slices.Chunk(pairs, 2) {
		raw[pair[0]] = pair[1]
	}
	var problems config.Problems
	b.Settings, problems = settings.NewWorker(nil).Parse(raw)
	must(t, problems.Err())
	return b
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Rows returns a script that makes the table t (id, n) with the ids from 1 to count.
func Rows(count int) string {
	return fmt.Sprintf(`CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER NOT NULL);
		WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < %d) INSERT INTO t SELECT i, 0 FROM s;`, count)
}

// Exec changes the database.
func (b *Bench) Exec(script string) {
	b.t.Helper()
	_, err := b.admin.Exec(script)
	must(b.t, err)
}

// Target returns that of the table, or of the query.
func (b *Bench) Target() table.Target {
	if b.Settings.Query.Given() {
		return table.QueryTarget(b.Settings)
	}
	return table.TargetOf(b.Settings, dialect.Table{Name: "t"})
}

// start sets Conn and Out, from the stream's last checkpoint, as a task does each time it starts.
func (b *Bench) start() {
	t, ctx := b.t, b.t.Context()
	t.Helper()
	db, err := b.Settings.Database.Connect(ctx)
	must(t, err)
	t.Cleanup(func() { db.Close() })
	watcher := pool.NewWatcher()
	b.Conn = query.New(b.Settings, db, func(string) *pool.Watcher { return watcher })
	mirrored, err := emit.Recall(b.Stream.Checkpoint.State)
	must(t, err)
	must(t, b.Conn.Describe(ctx, b.Target(), mirrored.Method))
	s := b.Conn.Table.Settings
	b.Out, err = emit.New(b.Conn, b.Stream, b.Stream.Checkpoint, func() {})
	must(t, err)
	if s.Mode != settings.Bulk {
		var offset jdbcoffset.Offset
		if stored := b.Stream.Checkpoint.Offset; stored != nil {
			offset, err = jdbcoffset.Decode(stored)
			must(t, err)
		}
		_, err = b.Out.StartPolling(b.Conn.Table.Cursor.Start(offset))
		must(t, err)
	}
	if s.Ledger {
		must(t, b.Out.OpenBook(ctx, nil))
	}
}

// Join starts, and returns the jobs that some joins give.
func (b *Bench) Join(joins ...feed.Join) *feed.Jobs {
	b.t.Helper()
	b.start()
	jobs := &feed.Jobs{Conn: b.Conn, Out: b.Out, Source: query.Source{Conn: b.Conn, Sink: b.Out}, Log: slog.New(slog.DiscardHandler)}
	for _, join := range joins {
		must(b.t, join(jobs))
	}
	return jobs
}

// Finish steps a job until it has no more to do, and returns what was sent meanwhile.
func (b *Bench) Finish(job feed.Job) []string {
	b.t.Helper()
	for more := true; more; {
		var err error
		more, err = job.Step(b.t.Context())
		must(b.t, err)
	}
	return b.Stream.Take()
}

// Expect finishes a job, and fails the test unless that sends some records.
func (b *Bench) Expect(job feed.Job, want ...string) {
	b.t.Helper()
	if got := b.Finish(job); !slices.Equal(got, want) {
		b.t.Fatalf("sent %q, want %q", got, want)
	}
}

// Report returns what a job and the emitter say of the table.
func (b *Bench) Report(job feed.Job) (p connector.Progress) {
	job.Report(&p)
	b.Out.Report(&p)
	return p
}
