package pool

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

const hidden = -1

// scene is a server that shows what a test tells it to, and its watcher.
type scene struct {
	dialect.Conn
	t        *testing.T
	watcher  *Watcher
	activity func() dialect.Activity
	fault    error
	asked    int
}

func (s *scene) Activity(context.Context) (dialect.Activity, error) {
	s.asked++
	return s.activity(), s.fault
}

func watch(t *testing.T, test func(*testing.T, *scene)) {
	synctest.Test(t, func(t *testing.T) { test(t, &scene{t: t, watcher: NewWatcher()}) })
}

// after lets time pass, and looks at a server that shows some writers.
func (s *scene) after(d time.Duration, writers ...dialect.Writer) Sight {
	s.activity = func() dialect.Activity { return dialect.Activity{Primary: true, Writers: writers} }
	time.Sleep(d)
	return s.look()
}

func (s *scene) look() Sight {
	s.t.Helper()
	sight, err := s.watcher.Look(s.t.Context(), s, time.Second)
	if err != nil {
		s.t.Fatal(err)
	}
	return sight
}

func open(id string, age time.Duration) dialect.Writer {
	return dialect.Writer{ID: id, Label: "connection " + id, Age: age}
}

func TestTheOldestWriterHoldsTheHorizonUntilItEnds(t *testing.T) {
	watch(t, func(t *testing.T, s *scene) {
		sight := s.after(0, open("1", time.Second), open("2", time.Minute))
		equal(t, "held", time.Since(sight.Clear), time.Minute)
		equal(t, "holder", sight.Holder, "connection 2, a transaction that has been open for about 1m0s")
		sight = s.after(time.Second, open("1", 2*time.Second))
		equal(t, "held by the next", time.Since(sight.Clear), 2*time.Second)
		sight = s.after(time.Second)
		equal(t, "held by none", time.Since(sight.Clear), 0)
		equal(t, "holder at the end", sight.Holder, "")
	})
}

func TestAWriterOfHiddenAgeCountsFromTheLookBeforeAndIsNamedIfItStays(t *testing.T) {
	watch(t, func(t *testing.T, s *scene) {
		before := s.after(0).Clear
		sight := s.after(3*time.Second, open("1", hidden))
		equal(t, "clear", sight.Clear, before)
		equal(t, "holder at first", sight.Holder, "")
		sight = s.after(5*time.Second, open("1", hidden), open("2", hidden))
		equal(t, "clear later", sight.Clear, before)
		equal(t, "holder later", sight.Holder, "connection 1, a transaction that has been open for about 5s")
	})
}

func TestAWriterOfHiddenAgeAtTheFirstLookLeavesNoHorizon(t *testing.T) {
	watch(t, func(t *testing.T, s *scene) {
		sight := s.after(0, open("1", hidden))
		equal(t, "no horizon", sight.Clear.IsZero(), true)
		equal(t, "named", strings.HasPrefix(sight.Holder, "connection 1,"), true)
	})
}

func TestAfterALongRestABriefWriterOfHiddenAgeIsWaitedOut(t *testing.T) {
	watch(t, func(t *testing.T, s *scene) {
		s.after(0)
		time.Sleep(time.Hour)
		began := time.Now()
		// Some transaction is always open, but never the same one for long.
		s.activity = func() dialect.Activity {
			return dialect.Activity{Writers: []dialect.Writer{open(time.Now().String(), hidden)}}
		}
		equal(t, "clear", s.look().Clear, began)
	})
}

func TestAStaleAnswerMovesNothing(t *testing.T) {
	watch(t, func(t *testing.T, s *scene) {
		before := s.after(0).Clear
		s.activity = func() dialect.Activity { return dialect.Activity{Stale: true} }
		time.Sleep(2 * time.Second)
		sight := s.look()
		equal(t, "clear", sight.Clear, before)
		equal(t, "explained", strings.Contains(sight.Holder, "out of date"), true)
		equal(t, "clear with a writer that it may have hidden", s.after(2*time.Second, open("1", hidden)).Clear, before)
	})
}

func TestTablesShareARecentLookButNotAFailedOne(t *testing.T) {
	watch(t, func(t *testing.T, s *scene) {
		first := s.after(0)
		equal(t, "clear within the same second", s.after(time.Second/2).Clear, first.Clear)
		equal(t, "asked", s.asked, 1)

		time.Sleep(time.Second)
		s.fault = errors.New("reset")
		_, err := s.watcher.Look(t.Context(), s, time.Second)
		equal(t, "the fault is passed on", errors.Is(err, s.fault), true)
		s.fault = nil
		equal(t, "clear afterwards", s.look().Clear, time.Now())
	})
}
