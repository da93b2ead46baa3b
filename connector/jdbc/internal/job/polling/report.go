package polling

import (
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
)

func (j *job) Report(p *connector.Progress) {
	s, lookback := j.out.Poller.Status(), j.conn.Table.Settings.Late.Lookback
	p.Warnings = slices.Concat(p.Warnings, j.zoneAdvice, j.survey.oddities)
	if !j.conn.Table.Settings.LeavesToSweeps() {
		p.Warnings = append(p.Warnings, windowWarnings(s, lookback)...)
	}
	p.LeftOut = slices.Concat(p.LeftOut, j.search.found, j.ids.leftOut(j.sweeps != nil))
	switch {
	case lookback == 0 || s.Tidemark >= s.Cursor.Major:
		p.HeldBy = ""
	case s.HeldBy == "" && !s.Primary:
		p.HeldBy = "the server is a replica, or may be, so only newer rows can move the tidemark"
	default:
		p.HeldBy = s.HeldBy
	}
	if j.loading {
		if j.low == poll.Lowest {
			j.low = s.Cursor.Major
		}
		p.Load = &connector.Load{Rows: j.out.Sent(), Fraction: j.survey.fraction(j.low, s.Cursor.Major)}
		if s.ForwentKeyOrder && j.conn.Table.Settings.Load.OrderGiven {
			p.Warnings = append(p.Warnings, "load.order=key has no effect, because the age of an open transaction was not known as the load began")
		}
		if s.ByKey {
			p.Load.Fraction = min(max(s.Fraction, 0), 1)
		}
	}
}

func windowWarnings(s poll.Status, lookback time.Duration) (warnings []string) {
	if s.Late.Max > lookback*3/4 {
		warnings = append(warnings, fmt.Sprintf("a row was found %s late, and the lookback is %s; unless a long transaction, a stalled replica or downtime explains that, raise late.lookback.ms",
			s.Late.Max.Round(time.Millisecond), lookback))
	}
	if s.Summarized {
		warnings = append(warnings, "the open window holds too many rows to remember one by one; if its oldest part changes, that part is sent once more")
	}
	if s.Repeated > 0 {
		warnings = append(warnings, fmt.Sprintf("%d rows were sent again, because a part of the window that was too large to remember had changed", s.Repeated))
	}
	if s.Forgotten > 0 {
		warnings = append(warnings, fmt.Sprintf("%d gaps between ids were forgotten before the lookback had passed, because too many were open, so a late row in one of them would be missed; use timestamp+incrementing mode", s.Forgotten))
	}
	return warnings
}
