// Package lookout asks in one round trip which of many idle tables have news.
//
// It has no goroutine or connection of its own. The first table to ask waits a moment for others, and then asks for all
// on its own lease. Whenever anything goes wrong, each table is told to poll, and so finds its own faults.
package lookout

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/lease"
	"github.com/tidemark/tidemark/internal/base/backoff"
)

const (
	// mostTables bounds a round.
	mostTables = 64
	// gathering is how long a round stays open. Tables wake in groups, so that need not be long.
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

// Lookout serves tables that connect in the same way. The zero value is ready.
type Lookout struct {
	mu sync.Mutex
	// open is the round that tables may still join, if any.
	open *round
	// failures counts the rounds in a row that did. None begins before resumes, nor ever if the database cannot do it.
	failures    int
	resumes     time.Time
	unsupported bool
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
func (l *Lookout) IsReady() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.unsupported && !time.Now().Before(l.resumes)
}

// Ask answers by statements that begin after the call does. db must hold no connection.
func (l *Lookout) Ask(ctx context.Context, db *lease.Lease, log *slog.Logger, q Question) Answer {
	r, place := l.join(q)
	if place == 0 {
		l.lead(ctx, r, db, log)
	}
	select {
	case <-r.done:
		return r.answer(place)
	case <-time.After(patience):
	case <-ctx.Done():
	}
	return Answer{}
}

func (l *Lookout) join(q Question) (r *round, place int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open == nil || len(l.open.questions) == mostTables {
		l.open = &round{done: make(chan struct{})}
	}
	l.open.questions = append(l.open.questions, q)
	return l.open, len(l.open.questions) - 1
}

func (l *Lookout) lead(ctx context.Context, r *round, db *lease.Lease, log *slog.Logger) {
	defer close(r.done)
	_ = backoff.Sleep(ctx, gathering) // The round then fails, as it should.
	l.mu.Lock()
	if l.open == r {
		l.open = nil
	}
	l.mu.Unlock()
	if err := r.run(ctx, db); ctx.Err() == nil {
		l.note(err, log)
	}
}

// note has a fault that lasts cost little. One that comes alone is likely a single table's, which then stays away.
func (l *Lookout) note(err error, log *slog.Logger) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		l.failures = 0
		return
	}
	l.unsupported = errors.Is(err, errors.ErrUnsupported)
	l.failures++
	if l.failures > 1 {
		l.resumes = time.Now().Add(backoff.Delay(l.failures-1, time.Second, longestRest))
	}
	log.Debug("cannot ask about idle tables together, so each is polled", "error", err)
}

func (r *round) run(ctx context.Context, db *lease.Lease) error {
	if _, err := db.Begin(ctx); err != nil {
		return err
	}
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
