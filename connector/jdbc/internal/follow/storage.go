package follow

import (
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// storage is how far a table's positions have been stored.
type storage struct {
	// stored is the last that is known to be, and behind since when there has been a later one.
	stored  dialect.LogPosition
	behind  time.Time
	storing []storing
}

// storing is a position on its way to be stored.
type storing struct {
	position dialect.LogPosition
	isStored func() bool
}

// notice takes the position that the table has been handed.
func (s *storage) notice(handed dialect.LogPosition, now time.Time) {
	if s.behind.IsZero() && handed != s.stored {
		s.behind = now
	}
}

// update takes in the positions that have been stored by now. One of a log that has been lost says nothing.
func (s *storage) update() {
	for len(s.storing) > 0 && s.storing[0].isStored() {
		p := s.storing[0].position
		// Each file has an epoch of its own.
		sameLog := p.Source == s.stored.Source && (p.File != "" || p.Epoch == s.stored.Epoch)
		if sameLog && p.Compare(s.stored) > 0 {
			s.stored, s.behind = p, time.Time{}
		}
		s.storing = s.storing[1:]
	}
}

// lag returns how long the table has had a position that it has not stored.
func (s *storage) lag(now time.Time) time.Duration {
	if s.behind.IsZero() {
		return 0
	}
	return now.Sub(s.behind)
}
