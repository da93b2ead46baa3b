package jdbc

import (
	"sync"
	"time"
)

// lookup is an answer of the database about all of a connector's tables, which the tables of a task share.
type lookup[T any] struct {
	mu    sync.Mutex
	asked time.Time
	took  time.Duration
	value T
	err   error
}

// lookupRest is how many times its own duration an answer stands, while tables keep asking for a newer one.
const lookupRest = 20

// since returns an answer that was asked for after a given time. An error stands for a while only.
func (l *lookup[T]) since(after time.Time, ask func() (T, error)) (T, error) {
	errorLife := l.life(2 * time.Second)
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.asked.After(after) || l.err != nil && time.Since(l.asked)-l.took > errorLife {
		l.asked = time.Now()
		l.value, l.err = ask()
		l.took = time.Since(l.asked)
	}
	return l.value, l.err
}

// life returns how long an answer may stand, given the least. A time-out must not make that hours.
func (l *lookup[T]) life(least time.Duration) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(least, min(lookupRest*l.took, time.Minute))
}
