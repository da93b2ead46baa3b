package feed

import (
	"cmp"
	"sync"
	"time"
)

// lane is a class of steps by their cost.
type lane int

const (
	// quick is for ordinary polls, and the last steps of sweeps. slow is for other steps of up to longStep.
	quick lane = iota
	slow
	// long is for longer ones, as is each further lane for those four times as long again.
	long
	lanes = long + 4

	quickPoll = 25 * time.Millisecond
	longStep  = 2 * ChoreTurn
)

// laneOf returns that of a step. brief is set if it belongs in the first, unless it is long.
func laneOf(took time.Duration, brief bool) lane {
	switch {
	case took < longStep && brief:
		return quick
	case took < longStep:
		return slow
	}
	l := long
	for bound := 4 * longStep; took >= bound && l < lanes-1; bound *= 4 {
		l++
	}
	return l
}

// budget keeps one kind of a mirror's work within a share of one connection's time. Each step leaves its table a
// debt, which must be paid before the next. The debts of a lane are paid in the order that they were made, so no
// table starves. The lanes are paid at equal rates, so cheap steps do not wait for costly ones, and a large table's
// sweep does not wait for all the small tables after each of its steps.
type budget struct {
	// share is 0 if there is no bound.
	share float64

	mu sync.Mutex
	// charged is all that each lane has been charged, and paid how much of that had been paid by the time at.
	charged, paid [lanes]time.Duration
	at            time.Time
}

// debt is paid once its lane has been paid up to due. The zero debt always is.
type debt struct {
	lane lane
	due  time.Duration
}

func (b *budget) pay(now time.Time) {
	if now.Before(b.at) {
		return // Another table read the clock later, and took the lock first.
	}
	credit := time.Duration(float64(min(now.Sub(b.at), 1<<62)) * b.share)
	b.at = now
	for {
		var owing, least time.Duration
		for l := range lanes {
			if owed := b.charged[l] - b.paid[l]; owed > 0 {
				owing++
				least = min(owed, cmp.Or(least, owed))
			}
		}
		if owing == 0 || credit < owing {
			return
		}
		each := min(least, credit/owing)
		for l := range lanes {
			b.paid[l] = min(b.paid[l]+each, b.charged[l])
		}
		credit -= each * owing
	}
}

// charge takes the time of a step.
func (b *budget) charge(now time.Time, l lane, took time.Duration) debt {
	if b.share == 0 {
		return debt{}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pay(now)
	b.charged[l] += took
	return debt{l, b.charged[l]}
}

// wait returns when to ask again about a debt, or 0 if it is paid. That is exact unless other lanes are charged meanwhile.
func (b *budget) wait(now time.Time, d debt) time.Duration {
	if d.due == 0 {
		return 0
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pay(now)
	left := d.due - b.paid[d.lane]
	if left <= 0 {
		return 0
	}
	var credit time.Duration
	for l := range lanes {
		credit += min(left, b.charged[l]-b.paid[l])
	}
	return max(time.Duration(float64(credit)/b.share), time.Millisecond)
}

// Tab is what one of a table's jobs owes, out of a mirror's share of the database.
type Tab struct {
	budget *budget
	debt   debt
}

// Charge takes the time of a sweep's step. more is set unless that was its last.
func (t *Tab) Charge(took time.Duration, more bool) {
	t.debt = t.budget.charge(time.Now(), laneOf(took, !more), took)
}

// EndLoad takes the time of the last step of a load. A little of it is charged, which spreads out the next
// sweeps of the tables that were loaded together.
func (t *Tab) EndLoad(took time.Duration) { t.Charge(min(took, quickPoll), false) }

// Wait returns when to ask again, or 0 if the next step may begin.
func (t *Tab) Wait() time.Duration { return t.budget.wait(time.Now(), t.debt) }
