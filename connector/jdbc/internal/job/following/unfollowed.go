package following

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/feed"
	"github.com/tidemark/tidemark/connector/jdbc/internal/follow"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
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
		p.Warnings = append(p.Warnings, "it cannot follow the log, and is polled: "+u.why)
	}
}

// release drops the slots that the connector no longer reads.
type release struct {
	account  *account
	settings *settings.Connector
	log      *slog.Logger
	due      time.Time
	faults   int
	fault    string
}

func (*release) Name() string { return "dropping a replication slot" }

func (r *release) Claim(bool) (now bool, next time.Time) {
	if len(r.account.formerSlots()) == 0 {
		return false, time.Time{}
	}
	return !time.Now().Before(r.due), r.due
}

func (r *release) Step(ctx context.Context) (more bool, err error) {
	a := r.account
	slot := a.formerSlots()[0]
	if database, slotted := r.settings.Database.(dialect.Slotted); slotted {
		dropped, err := database.DropSlot(ctx, slot, 0)
		if err != nil {
			return false, fmt.Errorf("replication slot %s is no longer read, and keeps the log until this is run: %s It could not be dropped: %w",
				slot, database.DropSlotSQL(slot), err)
		}
		if dropped {
			r.log.Info("dropped the replication slot, which is no longer read", "slot", slot)
		}
	}
	a.stored.Slots = slices.DeleteFunc(a.stored.Slots, func(other string) bool { return other == slot })
	a.note()
	return false, nil
}

func (r *release) Settle(_ context.Context, o feed.Outcome) error {
	if r.fault = o.Text(); o.Fault != nil {
		r.faults++
		r.due = feed.Retry(r.settings.Pace, r.faults)
	}
	return nil
}

func (r *release) Report(p *connector.Progress) {
	if r.fault != "" {
		p.Log, p.Warnings = &connector.Log{State: progress.LogStalled, Error: r.fault}, append(p.Warnings, r.fault)
	}
}
