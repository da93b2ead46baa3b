package following

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/feed"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/internal/api/progress"
)

// release drops the slots that the connector no longer reads. The runtime does so as the settings change, but a
// task may make its slot again before it stops, and a standalone worker may start with other settings.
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
		dropped, err := database.DropSlot(ctx, slot)
		if errors.Is(err, dialect.ErrSlotInUse) {
			r.log.Warn("the replication slot is left in place, since it must be another connector's", "error", err, "to_drop_it", database.DropSlotSQL(slot))
		} else if err != nil {
			return false, fmt.Errorf("replication slot %s is no longer read, and retains the log until this SQL is run: %s It could not be dropped: %w",
				slot, database.DropSlotSQL(slot), err)
		}
		if dropped && err == nil {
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
