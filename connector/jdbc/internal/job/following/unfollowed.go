package following

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/feed"
	"github.com/tidemark/tidemark/connector/jdbc/internal/follow"
	"github.com/tidemark/tidemark/internal/api/progress"
)

// joinUnfollowed is Join for a table that is only polled. member is nil unless its connector follows the log.
func joinUnfollowed(jobs *feed.Jobs, a *account, member *follow.Member) {
	if member != nil {
		member.Leave()
	}
	why, followed := jobs.Conn.Table.Settings.Capture.Unfit, a.stored.Terms != 0
	if followed {
		jobs.Out.Followed = a.stored.CaughtUp
	}
	if followed || why != "" {
		jobs.Chores = append(jobs.Chores, &unfollowed{account: a, why: why})
	}
}

// unfollowed says why a table does not follow the log, and closes the account of one that did.
type unfollowed struct {
	account *account
	why     string
	due     time.Time
}

func (*unfollowed) Name() string { return "leaving the log" }

// Claim waits until the polls have passed the rows that the log sent.
func (u *unfollowed) Claim(backlog bool) (now bool, next time.Time) {
	return u.account.stored.Terms != 0 && !backlog && time.Now().After(u.due), time.Time{}
}

func (u *unfollowed) Step(context.Context) (more bool, err error) {
	a := u.account
	a.stored = stored{Slots: a.stored.Slots}
	a.note()
	return false, nil
}

// Settle has it asked again after a fault, which the poll shows too.
func (u *unfollowed) Settle(context.Context, feed.Outcome) error {
	u.due = time.Now().Add(time.Second)
	return nil
}

func (u *unfollowed) Report(p *connector.Progress) {
	if u.why != "" {
		p.Log = &connector.Log{State: progress.LogPolling, Reason: u.why}
		p.Warnings = append(p.Warnings, "the table cannot follow the log, and is polled: "+u.why)
	}
}
