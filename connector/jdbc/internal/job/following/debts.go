package following

import (
	"cmp"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/follow"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/internal/outlet"
)

// startPatience is how long sweeps wait for a debt that is about to be payable, so that one sweep does for both.
const startPatience = 10 * time.Second

// debts implements feed.Debts.
type debts struct{ *job }

func (d debts) Rest() (pause time.Duration, wanted, hold bool) {
	s := d.member.Status()
	owes := !s.Owed.IsZero()
	if !s.Paying.IsZero() || owes && s.Awaited.IsZero() {
		return 0, true, false
	}
	fallback := cmp.Or(d.conn.Table.Settings.Repair.Interval, settings.FallbackInterval)
	if d.unfit() != "" || s.Unfit != "" {
		return fallback, true, false
	}
	starts := s.Position.IsZero() && (d.enrolled.IsZero() || time.Since(d.enrolled) < startPatience)
	if starts || owes && time.Since(s.Awaited) < startPatience {
		return 0, false, true
	}
	longDown := s.Reader.Fault != "" && time.Since(s.Reader.Since) > settings.FallbackInterval
	return fallback, longDown || s.Position.IsZero() || owes, false
}

func (d debts) BeginSweep() (thorough bool) {
	debt := d.member.BeginSweep()
	d.account.note()
	if thorough = debt.Disowns || debt.Thorough && d.fetcher.strayed; thorough {
		d.fetcher.strayed = false
	}
	return thorough
}

func (d debts) EndSweep() {
	d.member.EndSweep()
	d.account.note()
}

func (d debts) Reason() func(poll.Cursor) outlet.Reason {
	adoption, t := d.member.Status().Adoption, d.conn.Table
	return func(at poll.Cursor) outlet.Reason {
		switch {
		case adoption.Stage == follow.Cancelled:
			return outlet.Disowned
		case adoption.Stage == follow.Adopting && t.IsPolled(at) && at.Major <= adoption.Bound:
			return outlet.Adopted
		}
		return outlet.Compared
	}
}
