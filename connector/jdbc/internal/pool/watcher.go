package pool

import (
	"context"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/internal/base/backoff"
)

// Watcher follows the open transactions of one server, for all the tables on it.
type Watcher struct {
	lock chan struct{}
	// looked is when the last look began, and complete when the last that missed nothing did.
	looked, complete time.Time
	open             map[string]writer
	sight            Sight
}

type writer struct {
	// began is no later than the transaction began to write. It is zero if nothing is known.
	began time.Time
	// seen is when it was first seen.
	seen time.Time
	// hidden is set if the server did not give its age.
	hidden bool
}

// Sight is what a Watcher saw.
type Sight struct {
	poll.Horizon
	// Blind, Advice and Grants are those of the dialect.Activity.
	Blind          bool
	Advice, Grants []string
}

// NewWatcher returns a Watcher that has seen nothing.
func NewWatcher() *Watcher { return &Watcher{lock: make(chan struct{}, 1)} }

// Look returns what the server showed no longer than maxAge ago.
func (w *Watcher) Look(ctx context.Context, conn dialect.Conn, maxAge time.Duration) (Sight, error) {
	select {
	case w.lock <- struct{}{}:
		defer func() { <-w.lock }()
	case <-ctx.Done():
		return Sight{}, ctx.Err()
	}
	if time.Since(w.looked) < maxAge {
		return w.sight, nil
	}
	// A transaction whose age is hidden began after the last look, which may be long ago. Most end in
	// a moment, so waiting that out is cheaper than holding the window open so far back.
	first, rested := time.Now(), time.Since(w.complete) > 10*time.Second
	for {
		now := time.Now()
		activity, err := conn.Activity(ctx)
		if err != nil {
			return Sight{}, err
		}
		w.note(activity, now)
		if !rested || !w.hiddenSince(first) || time.Since(first) > time.Second {
			return w.sight, nil
		}
		if err := backoff.Sleep(ctx, 150*time.Millisecond); err != nil {
			return Sight{}, err
		}
	}
}

// hiddenSince reports whether a writer first seen since a moment may have begun long before it.
func (w *Watcher) hiddenSince(moment time.Time) bool {
	for _, o := range w.open {
		if o.hidden && !o.seen.Before(moment) && moment.Sub(o.began) > 10*time.Second {
			return true
		}
	}
	return false
}

func (w *Watcher) note(activity dialect.Activity, now time.Time) {
	w.looked = now
	w.sight.Primary, w.sight.Blind, w.sight.Advice = activity.Primary, activity.Blind, activity.Advice
	w.sight.Grants = activity.Grants
	if activity.Stale {
		w.sight.Holder = "the server's list of transactions is out of date, because another program reads it too often"
		return
	}
	w.sight.Clear, w.sight.Holder = now, ""
	open := make(map[string]writer, len(activity.Writers))
	for _, seen := range activity.Writers {
		o, known := w.open[seen.ID]
		if !known {
			if o = (writer{began: w.complete, seen: now, hidden: seen.Age < 0}); !o.hidden {
				o.began = now.Add(-seen.Age)
			}
		}
		open[seen.ID] = o
		if o.began.Before(w.sight.Clear) {
			w.sight.Clear, w.sight.Holder = o.began, ""
			// Some transaction is always open. Only one that stays is worth naming.
			if age := max(seen.Age, now.Sub(o.seen)); known || age > 2*time.Second {
				w.sight.Holder = fmt.Sprintf("%s, a transaction that has been open for about %s", seen.Label, age.Round(time.Second))
			}
		}
	}
	w.open, w.complete = open, now
}
