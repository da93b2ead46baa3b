package following

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/api/progress"
)

func (j *job) Report(p *connector.Progress) {
	s, f := j.member.Status(), j.fetcher
	log := &connector.Log{
		State: progress.LogFollowing, Position: s.Position.String(), CaughtUp: s.AsOf.UTC(), Pending: int64(s.Pending), Retained: s.Reader.Retained,
		Fetched: f.fetched, Sent: f.sent, Deleted: f.deleted,
	}
	for _, cause := range slices.Concat(s.Paying.Causes, s.Owed.Causes) {
		if !slices.Contains(log.Debts, cause) {
			log.Debts = append(log.Debts, cause)
		}
	}
	log.OwedSince = cmp.Or(s.Paying.Since, s.Owed.Since)
	isUnanchored := j.account.needsAnchor(s)
	if isUnanchored {
		log.Position, log.CaughtUp = "", time.Time{}
	}
	p.Log = log
	unfit := cmp.Or(j.unfit(), s.Unfit)
	switch fault := cmp.Or(j.fault, s.Reader.Fault); {
	case unfit != "":
		log.State, log.Reason = progress.LogPolling, unfit
		p.Warnings = append(p.Warnings, "the table cannot follow the log, and is polled and swept: "+unfit)
		return
	case !j.account.stored.CaughtUp:
		log.State, log.Reason = progress.LogStarting, "polling has yet to catch up"
		return
	case fault != "":
		log.State, log.Error = progress.LogStalled, fault
	case isUnanchored:
		log.State, log.Reason = progress.LogStarting, "its first position has yet to be stored"
	case s.AsOf.IsZero():
		log.State, log.Reason = progress.LogStarting, "it has yet to reach the log's end"
	}
	switch {
	case s.Reader.Waiting != "":
		p.Waiting, p.WaitingSince = "the log, which waits for "+s.Reader.Waiting, s.Reader.Since
	case j.holder != "" && !s.Awaited.IsZero():
		p.Waiting, p.WaitingSince = "the sweep that it owes, which waits for "+j.holder, s.Awaited
	}
}
