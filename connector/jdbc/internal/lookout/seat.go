package lookout

import (
	"math"
	"slices"
	"time"
)

const (
	// teamSize is how many tables are asked about at once.
	teamSize = 64
	// teamsPerConnection keeps a connection's tables within the 250 that MySQL keeps open for it by default.
	// Opening a table again costs five times as much as looking into it.
	teamsPerConnection = 3
)

// Seat is a table's place in a team. Its tables wake together, and are always asked about on one connection.
type Seat struct {
	lookout *Lookout
	number  int
}

// Sit returns the first free seat. Call Leave on it.
func (l *Lookout) Sit() *Seat {
	l.mu.Lock()
	defer l.mu.Unlock()
	number := slices.Index(l.taken, false)
	if number < 0 {
		number, l.taken = len(l.taken), append(l.taken, true)
	}
	l.taken[number] = true
	if number/teamSize == len(l.teams) {
		l.teams = append(l.teams, team{})
	}
	return &Seat{l, number}
}

// Leave frees the seat.
func (s *Seat) Leave() {
	s.lookout.mu.Lock()
	defer s.lookout.mu.Unlock()
	s.lookout.taken[s.number] = false
}

func (s *Seat) team() int { return s.number / teamSize }

// affinity is never 0.
func (s *Seat) affinity() uint64 { return s.lookout.id + uint64(s.team()/teamsPerConnection) }

// Pause returns how long it is until the team next wakes, which is no longer than an interval.
func (s *Seat) Pause(now time.Time, interval time.Duration) time.Duration {
	if interval <= 0 {
		return 0
	}
	// Steps of the golden ratio spread any number of teams evenly.
	_, fraction := math.Modf(s.lookout.phase + float64(s.team())*math.Phi)
	phase := time.Duration(fraction * float64(interval))
	return now.Add(-phase).Truncate(interval).Add(phase).Add(interval).Sub(now)
}
