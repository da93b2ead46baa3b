package feed

import (
	"slices"
	"sync"
	"time"
)

// loadLull is how long after a step of a load a task is still busy with it.
const loadLull = time.Second

// budget keeps a mirror's polls within a share of one connection's time. Each poll leaves its table a debt,
// which must be paid before the next. The debtors are paid off at equal rates, so a costly table waits
// longer without holding up the cheap ones.
type budget struct {
	share float64

	mu sync.Mutex
	// paid is how much has been paid off of a debt that has always been there, as of at. dues holds, in order,
	// what it must reach for each debtor.
	paid time.Duration
	at   time.Time
	dues []time.Duration
	// loaded is the time of the last step of a load.
	loaded time.Time
}

func (b *budget) pay(now time.Time) {
	credit := time.Duration(float64(now.Sub(b.at)) * b.share)
	b.at = now
	for len(b.dues) > 0 {
		debtors := time.Duration(len(b.dues))
		needed := (b.dues[0] - b.paid) * debtors
		if credit < needed {
			b.paid += credit / debtors
			return
		}
		credit -= needed
		b.paid, b.dues = b.dues[0], b.dues[1:]
	}
}

// charge takes the time of a poll, and returns its due. A load is free, and so is a poll beside one, whose time
// tells more of our own queues than of the database.
func (b *budget) charge(now time.Time, took time.Duration, loading bool) (due time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if loading {
		b.loaded = now
	}
	if b.share == 0 || now.Sub(b.loaded) < loadLull {
		return 0
	}
	b.pay(now)
	due = b.paid + took
	i, _ := slices.BinarySearch(b.dues, due)
	b.dues = slices.Insert(b.dues, i, due)
	return due
}

// wait returns when to ask again about a due, or 0 if it is paid.
func (b *budget) wait(now time.Time, due time.Duration) time.Duration {
	if due == 0 {
		return 0
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pay(now)
	if due <= b.paid {
		return 0
	}
	// That is exact while the debtors stay as many. They may become fewer, but never fewer than one.
	alone := time.Duration(float64(due-b.paid) / b.share)
	return max(time.Millisecond, alone, min(alone*time.Duration(len(b.dues)), time.Second))
}
