package lease

import (
	"context"
	"sync"
	"time"
)

// whenSlow calls act, on a goroutine of its own, unless stop is called within a delay. stop ends act's
// context, and waits for it. Nearly every wait is short, and then costs only a timer.
func whenSlow(delay time.Duration, act func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	timer := time.AfterFunc(delay, func() {
		defer close(done)
		act(ctx)
	})
	return func() {
		started := !timer.Stop()
		cancel()
		if started {
			<-done
		}
	}
}

// side is where a wait lies. A table can wait on both: for Kafka, and for the rows that it spools meanwhile.
type side int

const (
	database side = iota
	elsewhere
	// firstFork and those above it are the waits of forks.
	firstFork
)

type notice struct {
	what  string
	since time.Time
}

// board shows the wait that holds a table up.
type board struct {
	show func(what string, since time.Time)

	mu      sync.Mutex
	notices []notice
	shown   notice
}

func (b *board) post(s side, what string, since time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.notices) <= int(max(s, elsewhere)) {
		b.notices = append(b.notices, notice{})
	}
	b.notices[s] = notice{what, since}
	foremost := b.notices[elsewhere]
	if foremost.what == "" {
		foremost = oldest(b.notices)
	}
	if foremost != b.shown {
		b.shown = foremost
		b.show(foremost.what, foremost.since)
	}
}

func oldest(notices []notice) (found notice) {
	for _, n := range notices {
		if n.what != "" && (found.what == "" || n.since.Before(found.since)) {
			found = n
		}
	}
	return found
}

func (b *board) clear(s side) { b.post(s, "", time.Time{}) }

// patience is a time limit that doubles whenever it runs out. A statement that was ended wrongly, or that
// cannot be run any faster, thus gets through after a few tries.
type patience struct {
	first time.Duration

	mu        sync.Mutex
	doublings int
	// tried is set if the limit has been asked for since the last relax.
	tried bool
}

const mostDoublings = 12

// limit returns the limit, for a wait that has become slow.
func (p *patience) limit() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tried = true
	return p.first << p.doublings
}

func (p *patience) ranOut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.doublings = min(p.doublings+1, mostDoublings)
}

// relax ends a turn. After one that needed no patience, the limit is the first again.
func (p *patience) relax() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.tried {
		p.doublings = 0
	}
	p.tried = false
}
