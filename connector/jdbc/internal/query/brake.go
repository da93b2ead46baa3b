package query

import (
	"fmt"
	"time"

	"github.com/tidemark/tidemark/connector"
)

// brake keeps a read that cannot be resumed from filling the topic with its first rows, where something,
// such as a server's time limit, breaks it off again and again.
type brake struct {
	// start identifies the read by where it begins. breaks counts how often in a row it was broken off.
	start  string
	breaks int
	until  time.Time
	fault  error
}

// check returns the fault of a read that is not to begin yet.
func (b *brake) check(start string, now time.Time) error {
	if start == b.start && now.Before(b.until) {
		return b.fault
	}
	return nil
}

// note takes the outcome of a read that has sent some rows, and returns the fault to report.
func (b *brake) note(start string, rows int64, fault error, now time.Time, interval time.Duration) error {
	if fault == nil && start == b.start {
		*b = brake{}
	}
	if rows == 0 || !connector.IsRetriable(fault) {
		return fault
	}
	if start != b.start {
		*b = brake{start: start}
	}
	b.breaks++
	if b.breaks == 1 {
		return fault // Any connection is lost now and then.
	}
	pause := brakePause(b.breaks, interval)
	b.until = now.Add(pause)
	b.fault = fmt.Errorf("a read was broken off %d times in a row, most recently after %d rows; each try sends those rows again, so the next waits %s, "+
		"or until the task is restarted: %w", b.breaks, rows, pause, fault)
	return b.fault
}

// brakePause grows from half a minute to an hour, or to the poll interval if that is longer.
func brakePause(breaks int, interval time.Duration) time.Duration {
	pause, longest := 30*time.Second, max(time.Hour, interval)
	for range breaks - 2 {
		pause = min(4*pause, longest)
	}
	return pause
}
