package pool

import (
	"context"
	"slices"
	"sync"
)

// shares divides the places under a server's cap among borrowers.
//
// A statement cannot be asked to give its place back, and may wait on a lock for minutes. So besides
// serving first whoever has least, the last quarter of the places is kept for those who have few.
type shares struct {
	limit int

	mu    sync.Mutex
	taken int
	held  map[string]int
	// queue is in order of arrival.
	queue []*claim
}

// claim is a wait for a place.
type claim struct {
	borrower string
	granted  chan struct{}
}

func newShares(limit int) *shares { return &shares{limit: limit, held: map[string]int{}} }

// mayTake reports whether a borrower who holds some places may have one of those that are free.
func mayTake(held, free, limit int) bool {
	reserved := limit / 4
	return free > reserved || held < free
}

// acquire waits for a place.
func (s *shares) acquire(ctx context.Context, borrower string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	c := &claim{borrower: borrower, granted: make(chan struct{})}
	s.mu.Lock()
	s.queue = append(s.queue, c)
	s.grant()
	s.mu.Unlock()
	select {
	case <-c.granted:
		return nil
	case <-ctx.Done():
	}
	if !s.withdraw(c) {
		s.release(borrower)
	}
	return ctx.Err()
}

// spare takes a place only if nobody is waiting, and it is none of those that are kept.
func (s *shares) spare(borrower string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) > 0 || s.limit-s.taken <= s.limit/4 {
		return false
	}
	s.taken++
	s.held[borrower]++
	return true
}

// withdraw takes a claim out of the queue, and reports false if it has been granted meanwhile.
func (s *shares) withdraw(c *claim) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.Index(s.queue, c)
	if i >= 0 {
		s.queue = slices.Delete(s.queue, i, i+1)
	}
	return i >= 0
}

func (s *shares) release(borrower string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken--
	s.held[borrower]--
	if s.held[borrower] == 0 {
		delete(s.held, borrower)
	}
	s.grant()
}

// grant gives out places for as long as the earliest claim of whoever holds least may have one.
func (s *shares) grant() {
	for len(s.queue) > 0 {
		first := 0
		for i, c := range s.queue {
			if s.held[c.borrower] < s.held[s.queue[first].borrower] {
				first = i
			}
		}
		c := s.queue[first]
		if !mayTake(s.held[c.borrower], s.limit-s.taken, s.limit) {
			return
		}
		s.queue = slices.Delete(s.queue, first, first+1)
		s.taken++
		s.held[c.borrower]++
		close(c.granted)
	}
}
