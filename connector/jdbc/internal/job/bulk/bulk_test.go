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

func TestKeysOfOtherTypesAndNullKeysAreAllSent(t *testing.T) {
	for name, columns := range jobtest.LooseKeys() {
		t.Run(name, func(t *testing.T) {
			b := jobtest.New(t, jobtest.KeyedBy(columns), "mode", "bulk")
			job := b.Join(Join).Poll
			for range 2 {
				b.ExpectEachOnce(job)
			}
		})
	}
}
