package polling

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector/jdbc/internal/feed"
	"github.com/tidemark/tidemark/connector/jdbc/internal/jobtest"
	"github.com/tidemark/tidemark/internal/test/fixture"
)

func start(b *jobtest.Bench) feed.Job { return b.Join(Join).Poll }

// restart first stores what is unsaved, as a feed does after each poll.
func restart(t *testing.T, b *jobtest.Bench) feed.Job {
	t.Helper()
	if err := b.Out.Checkpoint(t.Context()); err != nil {
		t.Fatal(err)
	}
	return start(b)
}

// eager has every look be due at every poll.
func eager(t *testing.T, script string, pairs ...string) *jobtest.Bench {
	return jobtest.New(t, script, append(pairs, "poll.interval.ms", "0", "incrementing.column.name", "id")...)
}

func expectLeftOut(t *testing.T, b *jobtest.Bench, job feed.Job, want string) {
	t.Helper()
	if got := strings.Join(b.Report(job).LeftOut, "\n"); !strings.Contains(got, want) || want == "" && got != "" {
		t.Fatalf("left out: %q, want %q", got, want)
	}
}

func TestNewAndLateRowsAreSentOnceAcrossARestart(t *testing.T) {
	b := eager(t, jobtest.Rows(3)+"DELETE FROM t WHERE id = 2", "mode", "incrementing")
	job := start(b)
	if b.Report(job).Load == nil {
		t.Error("a first load is not reported")
	}
	b.Expect(job, "1 0", "3 0")
	if p := b.Report(job); p.Load != nil || p.Position.Cursor != "3" || b.Out.Loaded != 2 {
		t.Errorf("after the load of %d rows: %+v", b.Out.Loaded, p)
	}
	b.Exec("INSERT INTO t VALUES (2, 7), (4, 7)")
	job = start(b)
	b.Expect(job, "2 7", "4 7")
	b.Expect(job)
}

func TestIDsThatStartAgainAreReportedAcrossARestart(t *testing.T) {
	b := eager(t, jobtest.Rows(5), "mode", "incrementing")
	job := start(b)
	b.Finish(job)
	b.Exec("DELETE FROM t WHERE id = 3")
	b.Expect(job)
	expectLeftOut(t, b, job, "")

	b.Exec("DELETE FROM t; INSERT INTO t VALUES (1, 9), (2, 9), (5, 9)")
	b.Expect(job)
	expectLeftOut(t, b, job, "ids have started again")
	job = restart(t, b)
	b.Expect(job)
	expectLeftOut(t, b, job, "ids have started again")
}

func TestIDsOfTheApplicationThatStartAgainAreToldFromDeletes(t *testing.T) {
	b := eager(t, `CREATE TABLE t (k TEXT NOT NULL PRIMARY KEY, id INTEGER NOT NULL UNIQUE, n INTEGER);
		INSERT INTO t VALUES ('a', 1, 0), ('b', 2, 0), ('c', 10, 0), ('d', 30, 0)`, "mode", "incrementing")
	job := start(b)
	b.Finish(job)
	b.Exec("DELETE FROM t WHERE id = 30; UPDATE t SET n = 1")
	b.Expect(job)
	expectLeftOut(t, b, job, "")

	b.Exec("DELETE FROM t; INSERT INTO t VALUES ('x', 1, 0), ('y', 2, 0)")
	b.Expect(job)
	expectLeftOut(t, b, job, "ids have started again")
}

func TestARowThatLeavesABlindSpotBehindTheCursorIsFollowed(t *testing.T) {
	b := eager(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, at TIMESTAMP); CREATE INDEX by_time ON t (at);
		INSERT INTO t VALUES (1, '2020-01-02 00:00:00'), (2, NULL)`,
		"mode", "timestamp", "timestamp.column.name", "at", "validate.non.null", "false", "late.lookback.ms", "0")
	job := start(b)
	b.Finish(job)
	expectLeftOut(t, b, job, "rows whose at is null are not sent")
	if b.Out.State.Unsaved() || b.Stream.Checkpoint.State != nil {
		t.Error("without a lookback, a row that only waits has given Java's offset a state")
	}

	b.Exec("UPDATE t SET at = '2020-01-01 00:00:00' WHERE id = 2")
	b.Expect(job)
	expectLeftOut(t, b, job, "1 rows that were left out now lie behind the cursor")
	job = restart(t, b)
	b.Expect(job)
	expectLeftOut(t, b, job, "1 rows that were left out now lie behind the cursor")

	b.Exec("UPDATE t SET at = '2020-01-03 00:00:00' WHERE id = 2")
	if sent := b.Finish(job); len(sent) != 1 {
		t.Fatalf("sent %q", sent)
	}
	expectLeftOut(t, b, job, "")
}

func TestTheSampleIsStoredAsBefore(t *testing.T) {
	ids := storedIDs{Anchor: &anchor{Server: "s", Generation: "g", Columns: 1, Low: endRow{2, 3}, Behind: true}, Through: new(int64(4)), Top: &endRow{5, 6}}
	text, _ := json.Marshal(ids)
	fixture.Pinned(t, "ids-v2.txt", map[string][]byte{"I": text})
}
