package following

import (
	"context"
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/follow"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
)

// stored is the job's part of the table's state.
type stored struct {
	follow.Account
	// CaughtUp is set once polls have, after which they send no row that the topic has.
	CaughtUp bool `json:"caught_up,omitempty"`
	// Terms is a hash of what the log was followed under: the ledger, the columns, and whether deletes are sent.
	Terms uint64 `json:"terms,omitempty"`
	// Slots names those that the connector may have made.
	Slots []string `json:"slots,omitempty"`
}

// Recall returns the account in a table's state. It is zero if there is none, or the table's feed will report a fault.
func Recall(state []byte) follow.Account {
	var s stored
	if emit.Peek(state, emit.PartLog, &s) != nil {
		return follow.Account{}
	}
	return s.Account
}

// account stores a member's.
type account struct {
	out *emit.Emitter
	// member is nil if the table is not to follow the log.
	member *follow.Member
	stored stored
	// slot is the connector's, if it has one.
	slot string
	// sent is the last position that the member was told of. The next is due after every.
	sent  dialect.LogPosition
	every time.Duration
	due   time.Time
	// anchored is set once some position is known to be stored.
	anchored bool
}

func openAccount(out *emit.Emitter, s *settings.Connector) (*account, error) {
	// A position that is stored late only has more of the log read again after a restart.
	const polls, soonest, latest = 6, time.Second, 30 * time.Second
	a := &account{out: out, slot: s.Capture.Names.Slot, every: min(max(polls*s.Pace.Poll, soonest), latest)}
	if err := emit.Load(out.State, emit.PartLog, &a.stored); err != nil {
		return nil, err
	}
	a.anchored = !a.stored.Position.IsZero()
	if s.Capture.Log && a.slot != "" && !slices.Contains(a.stored.Slots, a.slot) {
		a.stored.Slots = append(a.stored.Slots, a.slot)
	}
	return a, nil
}

func (a *account) formerSlots() []string {
	return slices.DeleteFunc(slices.Clone(a.stored.Slots), func(slot string) bool { return slot == a.slot })
}

// isStale reports whether the member has begun or ended a sweep that the stored state does not know of.
func (a *account) isStale() bool {
	now, was := a.member.Status().Paying, a.stored.Paying
	return !now.Since.Equal(was.Since) || !slices.Equal(now.Causes, was.Causes)
}

// note has the account go out with the next checkpoint.
func (a *account) note() {
	if a.member != nil {
		a.stored.Account = a.member.Snapshot()
	}
	emit.Store(a.out.State, emit.PartLog, a.stored)
}

// needsAnchor reports whether an adoption has a first position that may not be stored yet. A restart would then begin
// at a later one, and adopt the rows that changed in between. So the log promises nothing until it is stored.
func (a *account) needsAnchor(s follow.Status) bool {
	return !a.anchored && !s.Position.IsZero() && s.Adoption.Stage != ""
}

// store sends a checkpoint if one is due, or more than the position has changed.
func (a *account) store(ctx context.Context) error {
	status := a.member.Status()
	if a.needsAnchor(status) {
		err := a.storeNow(ctx)
		a.anchored = err == nil
		return err
	}
	if !status.Changed && time.Now().Before(a.due) {
		return nil
	}
	return a.checkpoint(ctx)
}

// storeNow returns once the account is stored.
func (a *account) storeNow(ctx context.Context) error {
	if err := a.checkpoint(ctx); err != nil {
		return err
	}
	return a.out.Stored(ctx)
}

func (a *account) checkpoint(ctx context.Context) error {
	a.note()
	a.due = time.Now().Add(a.every)
	if a.out.State.Unsaved() {
		if err := a.out.Checkpoint(ctx); err != nil {
			return err
		}
	}
	if at := a.stored.Position; at != a.sent {
		a.sent = at
		a.member.Storing(at, a.out.IsStored())
	}
	return nil
}
