// Package following is the job that fetches the rows whose keys the log has named, and sends the deletions of
// those that are gone. It keeps the table's account with the log, and has sweeps pay its debts.
package following

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/feed"
	"github.com/tidemark/tidemark/connector/jdbc/internal/follow"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
)

// clearLook is how often open transactions are looked at while a debt waits for them.
const clearLook = 250 * time.Millisecond

type job struct {
	conn    *query.Conn
	out     *emit.Emitter
	log     *slog.Logger
	member  *follow.Member
	account *account
	fetcher *fetcher
	// enrolled is when the table asked for the log, or zero while it has not.
	enrolled time.Time
	// holder is what a debt is waiting for.
	holder string

	// due is the latest time for the next step or, after a fault, the earliest. faults counts those in a row.
	due    time.Time
	faults int
	fault  string
}

// Join makes it the prompt chore of a table that is to follow the log. It must come before the sweeps. hub is its task's.
func Join(hub *follow.Hub) feed.Join {
	return func(jobs *feed.Jobs) error {
		c, out := jobs.Conn, jobs.Out
		a, err := openAccount(out, c.Table.Settings)
		if err != nil {
			return err
		}
		if len(a.formerSlots()) > 0 {
			jobs.Chores = append(jobs.Chores, &release{account: a, settings: c.Table.Settings, log: jobs.Log})
		}
		member := hub.Member(c.Table.Listed)
		if !c.Table.Settings.Capture.Log {
			joinUnfollowed(jobs, a, member)
			return nil
		}
		a.member = member
		j := &job{conn: c, out: out, log: jobs.Log, member: member, account: a}
		j.fetcher = &fetcher{conn: c, out: out, member: member, jobs: jobs, strayed: !out.Book.New}
		jobs.Prompt, jobs.Wake, jobs.Debts = j, member.Wake(), debts{j}
		jobs.Prompted, jobs.Busy = j.prompted, j.busy
		j.resume()
		return nil
	}
}

// Unfit says why the log cannot serve a table that is to follow it, as far as its description shows, or returns "".
func Unfit(c *query.Conn) string {
	if why := c.Table.Unfollowed(); why != "" || !c.Table.Settings.Capture.Log {
		return why
	}
	if c.Visibility.Rules != "" {
		return "row-level security can hide or show its rows without any entry in the log"
	}
	return ""
}

func (j *job) unfit() string {
	if !j.out.KeepsState() {
		return "the worker has no state topic to keep the log's position in"
	}
	return Unfit(j.conn)
}

// resume goes on from the stored account, as far as that is true of the ledger.
func (j *job) resume() {
	t, book, stored := j.conn.Table, j.out.Book, &j.account.stored
	terms := xxh3.HashString(fmt.Sprint(book.Name, t.Settings.Deletes, t.Declaration))
	switch {
	case stored.Terms == 0 && book.Trimmed:
		j.adopt()
	case stored.Terms != 0 && stored.Terms != terms:
		j.member.Owe("the table's columns, its topic or its ledger have changed, or deletes have been turned on or off")
	}
	stored.Terms = terms
	if j.account.isStale() {
		j.member.DoubtSweep()
	}
	if stored.CaughtUp {
		j.followPolls()
		j.out.Ahead = true // The task before may have been killed.
	} else {
		j.member.Leave()
	}
	j.account.note()
}

func (j *job) adopt() {
	status := j.out.Poller.Status()
	bound := status.Tidemark
	if bound == poll.Lowest {
		bound = status.Cursor.Major
	}
	j.member.Adopt(bound)
	j.log.Info("retention has removed some of the topic's records; rows that have no record, and that polling has already passed, are assumed to have been sent")
}

// followPolls has the polls leave room for the log, and leave out what it has sent.
func (j *job) followPolls() {
	j.out.Followed = true
	if j.out.Poller != nil {
		j.out.Poller.Yield(feed.PromptTurn / 2)
	}
}

func (*job) Name() string { return "following the log" }

func (j *job) Claim(backlog bool) (now bool, next time.Time) {
	isDue := !time.Now().Before(j.due)
	switch {
	case backlog && !j.account.stored.CaughtUp:
		return false, time.Time{} // The debt that it begins with will cover the first load.
	case j.faults > 0:
		return isDue, j.due
	}
	status := j.member.Status()
	return isDue || status.Pending > 0 || status.Changed || j.mustEnroll() || j.account.needsAnchor(status), j.due
}

// prompted returns zero unless the log names every change, and has none waiting for a sweep or a retry.
func (j *job) prompted() time.Time {
	s := j.member.Status()
	if s.Reader.IsHeldUp() || j.fault != "" || !s.Owed.IsZero() || !s.Paying.IsZero() {
		return time.Time{}
	}
	return s.AsOf
}

// busy keeps the table's keys through a long poll, unless they are what it cannot fetch.
func (j *job) busy() {
	if j.faults == 0 {
		j.member.Busy()
	}
}

// mustEnroll reports whether the table has to ask for the log, or to give it up.
func (j *job) mustEnroll() bool { return j.enrolled.IsZero() == (j.unfit() == "") }

// Step fetches for a moment. There is more to do until it has fetched all keys that were pending at some time.
func (j *job) Step(ctx context.Context) (more bool, err error) {
	if err := j.enroll(ctx); err != nil {
		return false, err
	}
	if more, err = j.fetcher.run(ctx); err != nil {
		return false, err
	}
	if err := j.lookAtWriters(ctx); err != nil {
		return false, err
	}
	return more, j.account.store(ctx)
}

func (j *job) enroll(ctx context.Context) error {
	if !j.account.stored.CaughtUp {
		// Only the stored name of a slot has it dropped when the log is given up.
		j.account.stored.CaughtUp = true
		j.followPolls()
		if err := j.account.storeNow(ctx); err != nil {
			return err
		}
	}
	switch {
	case j.unfit() != "":
		j.enrolled = time.Time{}
		j.member.Leave()
	case j.enrolled.IsZero():
		j.enrolled = time.Now()
		j.member.Enroll(j.conn.Table.Key.Names)
	}
	return nil
}

// lookAtWriters lets a debt be paid once the transactions have ended that may have written what the log lacks.
func (j *job) lookAtWriters(ctx context.Context) error {
	if j.member.Status().Awaited.IsZero() {
		j.holder = ""
		return nil
	}
	horizon, err := j.conn.Clock.Horizon(ctx)
	if err == nil {
		j.holder = horizon.Holder
		j.member.Clear(horizon.Clear)
	}
	return err
}

func (j *job) Settle(_ context.Context, o feed.Outcome) error {
	j.fault = o.Text()
	switch {
	case o.Fault != nil:
		j.faults++
		j.due = feed.Retry(j.conn.Table.Settings.Pace, j.faults)
	case !j.member.Status().Awaited.IsZero():
		j.faults, j.due = 0, time.Now().Add(clearLook)
	default:
		j.faults, j.due = 0, j.account.due
	}
	return nil
}
