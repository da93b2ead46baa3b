// Package lookout asks in one round trip which of many idle tables have news.
//
// It has no goroutine or connection of its own. The first table of a team to ask waits a moment for the others, and then asks for all
// on its own lease. Whenever anything goes wrong, each table is told to poll, and so finds its own faults.
package lookout

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/lease"
	"github.com/tidemark/tidemark/internal/base/backoff"
)

const (
	// gathering is how long a round stays open. A team wakes together, so that need not be long.
	gathering = 3 * time.Millisecond
	// timeLimit ends a round that has met a lock, since it may hold up changes to its other tables meanwhile.
	timeLimit = time.Second
	// patience is how long a table waits for another's round.
	patience = 2 * time.Second
	// longestRest bounds the pause after rounds that fail.
	longestRest = 5 * time.Minute
)

// Question is one table's.
type Question struct {
	// Statements each have a LIMIT, and an order that an index gives. A row from any of them is news.
	Statements []dialect.Select
	// Server is the one that the table was last polled on. Any other may have news that the statements would not show.
	Server string
}

// Verdict is what a round says of a table.
type Verdict uint8

// The verdicts. Under any but Quiet the table has to be polled.
const (
	Unknown Verdict = iota
	Quiet
	Stirred
)

// Answer is a verdict, and the table's part of the database's time for it.
type Answer struct {
	Verdict Verdict
	Took    time.Duration
}

// Lookout serves tables that connect in the same way.
type Lookout struct {
	// id and phase set its connections and its times apart from another's.
	id    uint64
	phase float64

	mu    sync.Mutex
	taken []bool
	teams []team
	// Until crowded any connection will do, since a further one could not be made.
	crowded time.Time
	// unsupported is set if the database cannot be asked.
	unsupported bool
}

type team struct {
	// open is the round that may still be joined, if any.
	open *round
	// failures counts the rounds in a row that did. None begins before resumes.
	failures int
	resumes  time.Time
}

// New returns a lookout with no tables.
func New() *Lookout {
	return &Lookout{id: 1 + rand.Uint64N(1<<62), phase: rand.Float64()}
}

type round struct {
	questions []Question
	// done is closed once the rest is set. found is nil if the round has failed.
	done   chan struct{}
	found  []bool
	server string
	took   time.Duration
}

// IsReady reports whether Ask may have an answer.
func (s *Seat) IsReady() bool {
	l := s.lookout
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.unsupported && !time.Now().Before(l.teams[s.team()].resumes)
}

// Ask answers by statements that begin after the call does. db must hold no connection.
func (s *Seat) Ask(ctx context.Context, db *lease.Lease, log *slog.Logger, q Question) Answer {
	r, place := s.join(q)
	if place == 0 {
		s.lead(ctx, r, db, log)
	}
	select {
	case <-r.done:
		return r.answer(place)
	case <-time.After(patience):
	case <-ctx.Done():
	}
	return Answer{}
}

func (s *Seat) join(q Question) (r *round, place int) {
	l := s.lookout
	l.mu.Lock()
	defer l.mu.Unlock()
	t := &l.teams[s.team()]
	if t.open == nil {
		t.open = &round{done: make(chan struct{})}
	}
	r = t.open
	r.questions = append(r.questions, q)
	return r, len(r.questions) - 1
}

func (s *Seat) lead(ctx context.Context, r *round, db *lease.Lease, log *slog.Logger) {
	defer close(r.done)
	_ = backoff.Sleep(ctx, gathering) // The round then fails, as it should.
	err := db.BeginOn(ctx, s.closeRound())
	unconnected := err != nil
	if err == nil {
		err = r.run(ctx, db)
	}
	if ctx.Err() == nil {
		s.note(err, unconnected, log)
	}
}

// closeRound returns the affinity to ask with.
func (s *Seat) closeRound() uint64 {
	l := s.lookout
	l.mu.Lock()
	defer l.mu.Unlock()
	l.teams[s.team()].open = nil
	if time.Now().Before(l.crowded) {
		return 0
	}
	return s.affinity()
}

// note has a fault that lasts cost little. One that comes alone is likely that of a table which its own poll now holds up.
func (s *Seat) note(err error, unconnected bool, log *slog.Logger) {
	l := s.lookout
	l.mu.Lock()
	defer l.mu.Unlock()
	t := &l.teams[s.team()]
	if err == nil {
		t.failures = 0
		return
	}
	if unconnected {
		l.crowded = time.Now().Add(longestRest)
	}
	l.unsupported = errors.Is(err, errors.ErrUnsupported)
	t.failures++
	if t.failures > 1 {
		t.resumes = time.Now().Add(backoff.Delay(t.failures-1, time.Second, longestRest))
	}
	log.Debug("cannot check idle tables in one round trip, so each is polled separately", "error", err)
}

func (r *round) run(ctx context.Context, db *lease.Lease) error {
	defer db.End()
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	began := time.Now()
	clock, err := db.Clock(ctx)
	if err != nil {
		return err
	}
	groups := make([][]dialect.Select, len(r.questions))
	for i, q := range r.questions {
		groups[i] = q.Statements
	}
	found, err := db.PeekEach(ctx, groups)
	if err == nil {
		r.found, r.server, r.took = found, clock.Server, time.Since(began)
	}
	return err
}

func (r *round) answer(place int) Answer {
	if r.found == nil || r.questions[place].Server != r.server {
		return Answer{}
	}
	a := Answer{Verdict: Quiet, Took: r.took / time.Duration(len(r.questions))}
	if r.found[place] {
		a.Verdict = Stirred
	}
	return a
}
