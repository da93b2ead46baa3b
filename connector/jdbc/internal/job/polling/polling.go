// Package polling is the job that follows a table's cursor, and looks now and then for the rows that a
// cursor cannot reach.
package polling

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/feed"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/windows"
)

type job struct {
	// sweeps is nil if the table has none.
	sweeps feed.Sweeps
	conn   *query.Conn
	out    *emit.Emitter
	source query.Source
	ids    idWatch
	search search
	survey survey
	// loading is set until a table that began without a lower bound has caught up. low is the first cursor that
	// was reported.
	loading bool
	low     int64
	// zoneAdvice is what the clock last showed.
	zoneAdvice []string
}

// Join makes it the poll of a table in an incremental mode.
func Join(jobs *feed.Jobs) error {
	if c, out := jobs.Conn, jobs.Out; out.Poller != nil {
		j := &job{conn: c, out: out, source: jobs.Source, sweeps: jobs.Sweeps, search: search{conn: c, out: out}, loading: out.Unbounded, low: poll.Lowest}
		j.source.Hashes = out.Ranges != nil
		jobs.Poll, jobs.Polls, jobs.Idler = j, j, j
	}
	return nil
}

// Step polls once.
func (j *job) Step(ctx context.Context) (more bool, err error) {
	// A first load is measured against the survey, but where that may read the whole table, rows go first.
	if j.conn.Table.Paged {
		if err := j.lookAround(ctx); err != nil {
			return false, err
		}
	}
	idle, err := j.idleBound(ctx)
	if err == nil && j.sweeps != nil {
		err = j.sweeps.NoteServer(ctx)
	}
	if err != nil {
		return false, err
	}
	if more, err = j.out.Poller.Poll(ctx, j.source); err != nil {
		return false, err
	}
	if more {
		idle = windows.Unknown
	}
	if err := j.out.CloseWindows(ctx, idle); err != nil {
		return false, err
	}
	err = j.lookAround(ctx)
	if j.loading && !more && err == nil {
		j.loading, j.out.Loaded = false, j.out.Sent()
	}
	return more, err
}

// idleBound returns the instant before which, by the database's clock, a poll that begins now and finds
// nothing open will have sent every row. Only windows need it, and only a primary can tell.
func (j *job) idleBound(ctx context.Context) (int64, error) {
	s, cursor := j.conn.Table.Settings, j.conn.Table.Cursor
	if s.Windows.Width == 0 {
		return windows.Unknown, nil
	}
	now, err := j.conn.Clock.Now(ctx)
	if err != nil {
		return 0, err
	}
	horizon, err := j.conn.Clock.Horizon(ctx)
	if err != nil || !horizon.Primary || horizon.Clear.IsZero() || s.Query.Suffix.SQL != "" {
		return windows.Unknown, err
	}
	behind := max(time.Since(horizon.Clear), 0) + max(s.Late.Lookback, s.Cursor.Delay) + cursor.Axis.Tick
	return cursor.Instant(now) - behind.Microseconds(), nil
}

// lookAround looks for what polls cannot see, as far as that is due.
func (j *job) lookAround(ctx context.Context) error {
	if j.conn.Clock.Known() {
		j.zoneAdvice = j.conn.Clock.Zones().Advice()
	}
	j.search.watchPolicy()
	if j.conn.Table.Settings.Mode == settings.ByID {
		fell, err := j.ids.watch(ctx, j.conn, j.out, j.sweeps)
		if err != nil {
			return err
		}
		if fell {
			j.survey.due = time.Time{}
		}
	}
	if began := j.conn.Tempo.Now(); !j.out.Poller.Backlog() && began.After(j.search.due) {
		err := j.search.run(ctx)
		j.search.due = nextLook(j.conn, began)
		if err != nil {
			return err
		}
	}
	status := j.out.Poller.Status()
	if status.ByKey && !j.conn.Table.Paged {
		return nil // It would read the whole table, and such a load is measured by its keys.
	}
	return j.survey.run(ctx, j.conn, status.Cursor.Major)
}

// BeforeResync brings the account of left-out rows up to date, or a change that came just before a whole
// resync would be noticed after it, and ask for another.
func (j *job) BeforeResync(ctx context.Context) error {
	if len(j.out.LeftOut.Hiding) == 0 {
		return nil
	}
	if err := j.out.LookAtVisibility(ctx); err != nil {
		return err
	}
	j.search.watchPolicy()
	return j.search.run(ctx)
}

// AfterResync has the next poll look again for the rows that are left out.
func (j *job) AfterResync() { j.search.due = time.Time{} }

// nextLook returns when to repeat a look that began at some time, and has just ended: after a few polls,
// or a few seconds. Without an index it may have read everything, and gets a fiftieth of the time.
func nextLook(c *query.Conn, began time.Time) time.Time {
	const polls, longest, share = 5, 8 * time.Second, 50
	pause := min(polls*c.Table.Settings.Pace.Poll, longest)
	if !c.Table.Paged {
		pause = max(pause, share*c.Tempo.Since(began))
	}
	return began.Add(pause)
}
