package bulk

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector/jdbc/internal/jobtest"
)

func TestEachPassSendsEveryRowOnce(t *testing.T) {
	for _, count := range []int{3, 3000} {
		b := jobtest.New(t, jobtest.Rows(count), "mode", "bulk")
		var want []string
		for id := range count {
			want = append(want, fmt.Sprint(id+1, " 0"))
		}
		job := b.Join(Join).Poll
		b.Expect(job, want...)
		b.Expect(job, want...)
	}
}

func TestASkippedRowIsReportedOnceAndCountedUntilAPassMissesIt(t *testing.T) {
	b := jobtest.New(t, jobtest.Rows(3), "mode", "bulk", "errors.tolerance", "all")
	b.Stream.Refused["2 0"] = true
	job := b.Join(Join).Poll
	b.Expect(job, "1 0", "3 0")
	b.Expect(job, "1 0", "3 0")
	if leftOut := fmt.Sprint(b.Report(job).LeftOut); !strings.Contains(leftOut, "1 rows were skipped") || !slices.Equal(b.Stream.Skips, []string{"id=2"}) {
		t.Errorf("reported %q, and left out: %s", b.Stream.Skips, leftOut)
	}
	b.Exec("DELETE FROM t WHERE id = 2")
	b.Expect(job, "1 0", "3 0")
	if leftOut := b.Report(job).LeftOut; len(leftOut) > 0 {
		t.Errorf("still left out: %s", leftOut)
	}
}

func TestAKeyThatBringsTheSamePageAgainStopsThePass(t *testing.T) {
	// Every blob sorts above the text that it is read as.
	b := jobtest.New(t, `CREATE TABLE t (name TEXT PRIMARY KEY, pad TEXT);
		WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < 2000)
		INSERT INTO t SELECT CAST(10000 + i AS BLOB), hex(zeroblob(1000)) FROM s`, "mode", "bulk")
	_, err := b.Join(Join).Poll.Step(t.Context())
	if err == nil || !strings.Contains(err.Error(), "cannot be searched for") {
		t.Errorf("after %d records, got %v", len(b.Stream.Take()), err)
	}
}
