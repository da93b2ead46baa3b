// Package backoff paces retries.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// Delay returns the pause after the nth failure in a row, counted from 1. It doubles from first up
// to limit, less up to a quarter at random so that callers who failed together do not retry together.
func Delay(n int, first, limit time.Duration) time.Duration {
	d := first
	for ; n > 1 && d < limit; n-- {
		d *= 2
	}
	d = min(d, limit)
	return d - rand.N(d/4+1)
}

// Sleep waits for d, or returns the context's error if it ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Until waits for a cheap condition, and reports whether it held within the limit.
func Until(ctx context.Context, limit time.Duration, done func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for !done() {
		if Sleep(ctx, 5*time.Millisecond) != nil {
			return false
		}
	}
	return true
}
