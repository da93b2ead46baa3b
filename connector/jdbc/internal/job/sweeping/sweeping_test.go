package sweeping

import (
	"encoding/json"
	"regexp"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/feed"
	"github.com/tidemark/tidemark/connector/jdbc/internal/jobtest"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/sweep"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/outlet/changes"
	"github.com/tidemark/tidemark/internal/test/fixture"
)

func start(b *jobtest.Bench) *job { return b.Join(Join(&Throttle{})).Sweeps.(*job) }

func mirror(t *testing.T, rows int, pairs ...string) *jobtest.Bench {
	return jobtest.New(t, jobtest.Rows(rows), append(pairs, "mode", "bulk", "bulk.emit", "changes", "deletes", "tombstone", "message.key", "primary")...)
}

func TestASweepSendsOnlyWhatDiffers(t *testing.T) {
	b := mirror(t, 700)
	job := start(b)
	if sent := b.Finish(job); len(sent) != 700 {
		t.Fatalf("the first sweep sent %d rows", len(sent))
	}
	b.Expect(job)
	if s := b.Report(job).Sweep; s.Completed != 2 || s.Last.Checked != 700 || s.Last.Fetched != 0 || s.Total.Sent != 700 {
		t.Errorf("after a clean sweep: %+v", s)
	}
	b.Exec("UPDATE t SET n = 1 WHERE id = 5; DELETE FROM t WHERE id = 600")
	b.Expect(job, "5 1", "-600")
}

func TestWhenTheLastSweepBeganIsKnownAfterARestart(t *testing.T) {
	b := jobtest.New(t, jobtest.Rows(4), "mode", "incrementing", "incrementing.column.name", "id", "reconcile.interval.ms", "1")
	job := start(b)
	b.Finish(job)
	before := time.Now()
	b.Finish(job)
	s := b.Report(job).Sweep
	if s.Began.Before(before) || s.Began.After(s.Ended) {
		t.Errorf("a sweep between %s and %s began at %s", before, s.Ended, s.Began)
	}
	if again := b.Report(start(b)).Sweep.Began; !again.Equal(s.Began) {
		t.Errorf("after a restart it began at %s, and not at %s", again, s.Began)
	}
}

func TestAMassDeletionIsHeldUntilItsTokenIsAccepted(t *testing.T) {
	b := mirror(t, 1200, "deletes.max.percent", "10")
	job := start(b)
	b.Finish(job)
	b.Exec("DELETE FROM t WHERE id > 200")
	b.Expect(job)
	s := b.Report(job).Sweep
	token := regexp.MustCompile(`add (\w+) to deletes.accept`).FindStringSubmatch(s.Error)
	if s.State != progress.SweepHeld || s.Held != 1000 || s.MassDeletions != 1 || token == nil {
		t.Fatalf("the sweep shows as %+v", s)
	}
	b.Settings.Repair.Accepted = token[1:]
	job = start(b)
	if sent := b.Finish(job); len(sent) != 1000 || b.Report(job).Sweep.Held != 0 {
		t.Errorf("with the token it sent %d deletions, and shows as %+v", len(sent), b.Report(job).Sweep)
	}
}

func TestRowsThatAPollIsAboutToSendAreLeftToIt(t *testing.T) {
	b := jobtest.New(t, jobtest.Rows(4), "mode", "incrementing", "incrementing.column.name", "id", "reconcile.interval.ms", "1")
	b.Stream.Checkpoint.Offset = []byte(`{"incrementing":2}`)
	b.Expect(start(b), "1 0", "2 0")
}

func TestSweepsKeepToTheirShareAndTheirInterval(t *testing.T) {
	b := jobtest.New(t, jobtest.Rows(4), "mode", "incrementing", "incrementing.column.name", "id",
		"reconcile.interval.ms", "86400000", "reconcile.max.load.percent", "25")
	job := start(b)
	if now, _ := job.Claim(true); now {
		t.Error("it wants a step while the poll is behind")
	}
	for _, c := range []struct {
		outcome feed.Outcome
		rest    time.Duration
	}{{feed.Outcome{More: true, Took: time.Hour}, 3 * time.Hour}, {feed.Outcome{}, 24 * time.Hour}} {
		job.due, job.pace.throttle = time.Time{}, &Throttle{}
		if now, _ := job.Claim(false); !now {
			t.Fatal("it wants no step")
		}
		err := job.Settle(t.Context(), c.outcome)
		if now, next := job.Claim(false); err != nil || now || time.Until(next).Round(time.Hour) != c.rest {
			t.Errorf("after %+v it rests for %s, want %s: %v", c.outcome, time.Until(next), c.rest, err)
		}
	}
}

func TestTheSweepIsStoredAsBefore(t *testing.T) {
	at := time.Unix(1_700_000_000, 0).UTC()
	text, _ := json.Marshal(stored{Position: sweep.Position{After: []byte("7"), Ended: at, Rows: 8}, route: route{"s", at}, Spelling: 9, Filling: true, Lineage: lineage{TopicID: "row x", Loss: "token"},
		Began: at, LastBegan: at})
	fixture.Pinned(t, "sweep-v2.txt", map[string][]byte{"S": text})
}

func TestALostLedgerOfVersionsIsReportedEvenIfItsSuccessorIsNoLongerNew(t *testing.T) {
	first := outlet.Book{Name: "first", TopicID: "topic", New: true, Blank: true}
	stored := lineage{}.follow(first, changes.Versioned, nil)
	first.New, first.Blank = false, false
	if got := stored.follow(first, changes.Versioned, nil); got != stored || got.Loss != "" {
		t.Errorf("a restart made %+v of %+v", got, stored)
	}
	second := outlet.Book{Name: "second", TopicID: "topic"}
	lost := stored.follow(second, changes.Versioned, nil)
	if lost.Loss == "" || lost.follow(second, changes.Versioned, nil) != lost {
		t.Errorf("the loss shows as %+v, or does not last", lost)
	}
	if got := lost.follow(second, changes.Versioned, []string{lost.Loss}); got.Loss != "" {
		t.Errorf("once accepted: %+v", got)
	}
}

func TestTheSweepAfterALoadOnlyCountsUnlessItWasAskedFor(t *testing.T) {
	for asked, want := range map[bool][]string{false: nil, true: {"5 1"}} {
		b := jobtest.New(t, jobtest.Rows(700), "mode", "incrementing", "incrementing.column.name", "id", "reconcile.interval.ms", "1", "load.order", "key")
		jobs := b.Join(Join(&Throttle{}))
		_, err := b.Out.Poller.Poll(t.Context(), query.Source{Conn: b.Conn, Sink: b.Out, Hashes: true})
		if sent := b.Stream.Take(); err != nil || len(sent) != 700 {
			t.Fatalf("the load sent %d rows: %v", len(sent), err)
		}
		b.Exec("UPDATE t SET n = 1 WHERE id = 5")
		sweeps := jobs.Sweeps.(*job)
		if asked {
			sweeps.Want(1)
		}
		changed := time.Now()
		b.Expect(sweeps, want...)
		if began := b.Report(sweeps).Sweep.Began; began.IsZero() || began.After(changed) {
			t.Errorf("a sweep that may rest on the load answers for changes until %s, and the row changed at %s", began, changed)
		}
		if !asked {
			b.Expect(sweeps, "5 1")
		}
	}
}

func TestARowThatALoadLeftOutCannotHideBehindADeletedOne(t *testing.T) {
	b := jobtest.New(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, ts TIMESTAMP);
		INSERT INTO t VALUES (1, '2024-01-01 00:00:00'), (2, NULL), (3, '2024-01-01 00:00:00'), (4, '2024-01-01 00:00:00')`,
		"mode", "timestamp", "timestamp.column.name", "ts", "validate.non.null", "false", "load.order", "key",
		"reconcile.interval.ms", "1", "deletes", "tombstone", "message.key", "primary")
	sweeps := start(b)
	_, err := b.Out.Poller.Poll(t.Context(), query.Source{Conn: b.Conn, Sink: b.Out, Hashes: true})
	if sent := b.Stream.Take(); err != nil || len(sent) != 3 || !sweeps.sweeper.OnlyCounts() {
		t.Fatalf("the load sent %q: %v", sent, err)
	}
	b.Exec("DELETE FROM t WHERE id = 3")
	b.Expect(sweeps, "2 null", "-3")
}

func TestNoRowWithAKeyOfAnotherTypeOrANullKeyIsTakenForDeleted(t *testing.T) {
	for name, columns := range jobtest.LooseKeys() {
		t.Run(name, func(t *testing.T) {
			b := jobtest.New(t, jobtest.KeyedBy(columns), "mode", "bulk", "bulk.emit", "changes", "deletes", "tombstone", "message.key", "primary")
			job := start(b)
			b.ExpectEachOnce(job)
			b.Exec("UPDATE t SET pad = 'changed' WHERE id % 100 = 0")
			if sent := b.Finish(job); len(sent) != jobtest.KeyedRows/100 {
				t.Errorf("after some updates it sent %d records", len(sent))
			}
			b.Expect(job)
		})
	}
}
