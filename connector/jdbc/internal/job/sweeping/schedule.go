package sweeping

import (
	"cmp"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/feed"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
)

// schedule decides when a table's next sweep begins.
type schedule struct {
	repair settings.Repair
	// debts is nil unless the table is to follow the log.
	debts feed.Debts
	book  *emit.Book
	// ended is when the last did, and took the database's time for it.
	ended time.Time
	took  time.Duration
	// asked is the number of a sweep that another job waits for.
	asked int64
}

// next returns when, if one is wanted. completed counts the sweeps so far.
func (s *schedule) next(completed int64) (_ time.Time, wanted bool) {
	regular := s.repair.Interval
	if s.debts == nil {
		return s.ended.Add(regular), true
	}
	pause, wanted, hold := s.debts.Rest()
	switch {
	case hold:
		return time.Time{}, false
	case wanted:
	case regular > 0, s.book.Proof.Holding(): // Only another sweep ends a hold.
		pause = cmp.Or(regular, settings.FallbackInterval)
	case completed >= s.asked:
		return time.Time{}, false
	}
	return s.ended.Add(pause), true
}

// early returns when a bulk table's next pass is wanted for a debt, or zero. It keeps to the share of sweeps.
func (s *schedule) early() time.Time {
	if s.debts == nil {
		return time.Time{}
	}
	if pause, wanted, _ := s.debts.Rest(); !wanted || pause > 0 {
		return time.Time{}
	}
	return s.ended.Add(time.Duration(float64(s.took)/s.repair.SweepShare) - s.took)
}
