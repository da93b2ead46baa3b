package whole

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector/jdbc/internal/feed"
	"github.com/tidemark/tidemark/connector/jdbc/internal/jobtest"
	"github.com/tidemark/tidemark/internal/test/fixture"
)

func TestATableIsSentOnlyWhenItHasChanged(t *testing.T) {
	b := jobtest.New(t, "CREATE TABLE t (a TEXT); INSERT INTO t VALUES ('x'), ('x'), ('y')", "mode", "auto")
	pass := func(job feed.Job, want ...string) {
		t.Helper()
		sent := b.Finish(job)
		if len(sent) != len(want)+1 || !slices.Equal(sent[:len(want)], want) || !strings.HasPrefix(sent[len(want)], `t.windows {"version":1,"type":"pass"`) {
			t.Fatalf("sent %q, want %q and a marker", sent, want)
		}
	}
	job := b.Join(Join).Poll
	pass(job, "x", "x", "y")
	b.Expect(job)

	restarted := b.Join(Join).Poll
	b.Expect(restarted)
	b.Exec("UPDATE t SET a = 'y' WHERE rowid = 2")
	pass(restarted, "x", "y", "y")
	b.Exec("DELETE FROM t")
	pass(restarted)
	b.Expect(restarted)
}

func TestATableWithAKeyIsLeftToOtherJobs(t *testing.T) {
	if jobs := jobtest.New(t, jobtest.Rows(1), "mode", "auto").Join(Join); jobs.Poll != nil {
		t.Error("it has joined")
	}
}

func TestTheLastPassIsStoredAsBefore(t *testing.T) {
	text, err := json.Marshal(sent{Rows: 1, Checksum: 2, Form: 3})
	if err != nil {
		t.Fatal(err)
	}
	fixture.Pinned(t, "pass-v2.txt", map[string][]byte{"A": text})
}
