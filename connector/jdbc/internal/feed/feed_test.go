package feed_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/feed"
	"github.com/tidemark/tidemark/connector/jdbc/internal/job/bulk"
	"github.com/tidemark/tidemark/connector/jdbc/internal/jobtest"
	"github.com/tidemark/tidemark/connector/jdbc/internal/lease"
	"github.com/tidemark/tidemark/connector/jdbc/internal/pool"
)

// chore fails until it has been settled a few times.
type chore struct {
	steps int
	fault string
}

func (*chore) Name() string                   { return "a chore" }
func (c *chore) Claim(bool) (bool, time.Time) { return c.steps < 3, time.Time{} }
func (c *chore) Report(p *connector.Progress) {
	p.Resyncs = []connector.Resync{{Rows: int64(c.steps), Error: c.fault}}
}
func (c *chore) Step(context.Context) (bool, error) {
	if c.steps++; c.steps < 3 {
		return false, errors.New("not yet")
	}
	return false, nil
}

func (c *chore) Settle(_ context.Context, o feed.Outcome) error {
	c.fault = o.Text()
	return nil
}

// run feeds a table in bulk until the test ends, and returns the channel that gets Run's result.
func run(t *testing.T, b *jobtest.Bench, chores ...feed.Chore) <-chan error {
	account := pool.New(1).Join("account", b.Settings.Database)
	f := feed.New(feed.Options{
		Settings: b.Settings, Target: b.Target(), Stream: b.Stream, Log: slog.New(slog.DiscardHandler), Crew: feed.NewCrew(b.Settings),
		Lease: lease.Options{Borrow: account.Borrow},
		Joins: []feed.Join{bulk.Join, func(jobs *feed.Jobs) error {
			jobs.Chores = chores
			return nil
		}},
	})
	result := make(chan error, 1)
	var running sync.WaitGroup
	running.Go(func() { result <- f.Run(t.Context()) })
	t.Cleanup(func() {
		running.Wait()
		account.Leave()
	})
	return result
}

func await(t *testing.T, b *jobtest.Bench, what string, holds func(connector.Progress) bool) {
	t.Helper()
	for limit := time.After(time.Minute); ; {
		select {
		case p := <-b.Stream.Reports:
			if holds(p) {
				return
			}
		case err := <-b.Stream.Failures:
			t.Fatalf("before %s: %v", what, err)
		case <-limit:
			t.Fatalf("no report of %s", what)
		}
	}
}

func TestAMissingTableIsShownAndReadOnceItIsThere(t *testing.T) {
	b := jobtest.New(t, "CREATE TABLE other (id INTEGER)", "mode", "bulk", "poll.interval.ms", "3600000", "connection.backoff.ms", "0")
	run(t, b)
	await(t, b, "a missing table", func(p connector.Progress) bool { return p.Missing && p.Fault != "" })
	b.Exec("BEGIN;" + jobtest.Rows(2) + "COMMIT")
	await(t, b, "a poll", func(p connector.Progress) bool { return !p.Missing && p.Fault == "" && !p.Position.CaughtUp.IsZero() })
	if sent := b.Stream.Take(); !slices.Equal(sent, []string{"1 0", "2 0"}) {
		t.Errorf("sent %q", sent)
	}
}

func TestAChoresFaultIsItsOwn(t *testing.T) {
	b := jobtest.New(t, jobtest.Rows(2), "mode", "bulk", "poll.interval.ms", "3600000")
	run(t, b, &chore{})
	await(t, b, "its fault", func(p connector.Progress) bool { return p.Resyncs[0].Error == "not yet" && p.Fault == "" })
	await(t, b, "its success", func(p connector.Progress) bool { return p.Resyncs[0] == connector.Resync{Rows: 3} })
}

func TestAFaultThatCannotPassStopsTheTableAndNotItsTask(t *testing.T) {
	b := jobtest.New(t, jobtest.Rows(2)+"UPDATE t SET n = 'text' WHERE id = 2", "mode", "bulk")
	if err := <-run(t, b); err != nil {
		t.Fatal(err)
	}
	if err, sent := <-b.Stream.Failures, b.Stream.Take(); !strings.Contains(err.Error(), "row id=2") || !slices.Equal(sent, []string{"1 0"}) {
		t.Errorf("sent %q, and failed with %v", sent, err)
	}
}

func TestColumnsThatCannotBeSentStopTheTableWithTheirNames(t *testing.T) {
	b := jobtest.New(t, jobtest.Rows(2), "mode", "bulk", "topic.prefix", "q", "query", "SELECT a.id, b.id FROM t a JOIN t b ON a.id = b.id")
	if err := <-run(t, b); err != nil {
		t.Fatal(err)
	}
	if err := <-b.Stream.Failures; !strings.Contains(err.Error(), "two columns are named id") {
		t.Errorf("failed with %v", err)
	}
}
