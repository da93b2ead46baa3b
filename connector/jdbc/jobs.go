package jdbc

import (
	"log/slog"

	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/feed"
	"github.com/tidemark/tidemark/connector/jdbc/internal/job/bulk"
	"github.com/tidemark/tidemark/connector/jdbc/internal/job/polling"
	"github.com/tidemark/tidemark/connector/jdbc/internal/job/resync"
	"github.com/tidemark/tidemark/connector/jdbc/internal/job/snapshot"
	"github.com/tidemark/tidemark/connector/jdbc/internal/job/sweeping"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
)

// wiring makes one table's jobs, and holds what outlasts them.
type wiring struct {
	throttle *sweeping.Throttle
	log      *slog.Logger
	ids      polling.IDWatch
}

// jobs is where every job is registered.
func (w *wiring) jobs(c *query.Conn, out *emit.Emitter) (jobs feed.Jobs, err error) {
	s := c.Table.Settings
	resyncs, err := resync.New(c, out)
	if err != nil {
		return jobs, err
	}
	jobs.Chores, jobs.Accept = []feed.Chore{resyncs}, resyncs.Accept

	var sweeps *sweeping.Job
	if s.Compares() {
		if sweeps, err = sweeping.New(c, out, w.throttle, w.log); err != nil {
			return jobs, err
		}
		resyncs.Sweeps = sweeps
	}
	switch {
	case s.Atomic:
		jobs.Poll = snapshot.New(c, out)
	case s.Mode == settings.Bulk && s.Ledger:
		jobs.Poll = sweeps
	case s.Mode == settings.Bulk:
		jobs.Poll = bulk.New(c, out)
	default:
		polls := polling.New(c, out, &w.ids)
		jobs.Poll, resyncs.Polls = polls, polls
		if s.Repair.Sweeps {
			jobs.Chores, polls.Sweeps = append(jobs.Chores, sweeps), sweeps
		}
	}
	return jobs, nil
}
