package rest

import (
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/runtime/internal/task"
	"github.com/tidemark/tidemark/runtime/internal/terms"
)

func TestCompleteThroughIsGivenOnlyWhereItMeansThat(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	const old = 90 * 24 * time.Hour
	for name, c := range map[string]struct {
		table              progress.Table
		watched, behind    time.Duration
		sinceSweep         time.Duration
		given, unconfirmed bool
	}{
		"a busy table just loaded":        {behind: time.Minute, given: true},
		"a busy table swept hourly":       {behind: time.Minute, sinceSweep: time.Hour, given: true},
		"a quiet table just loaded":       {behind: old, unconfirmed: true},
		"a quiet table on a replica":      {table: progress.Table{HeldBy: "a replica"}, behind: old, given: true},
		"a table that is read hours late": {watched: time.Hour, behind: 3 * time.Hour, given: true},
	} {
		reach := task.Reach{CaughtUp: now, FirstCaughtUp: now.Add(-c.watched), Settled: now.Add(-c.behind)}
		reach.Complete = now.Add(-max(c.behind, c.sinceSweep))
		var want time.Time
		if c.given {
			want = reach.Complete
		}
		got, unconfirmed := completeThrough(c.table, reach, terms.Terms{Interval: 5 * time.Second, Lookback: time.Minute})
		if !got.Equal(want) || unconfirmed != c.unconfirmed {
			t.Errorf("%s: got %s, and unconfirmed is %t", name, got, unconfirmed)
		}
	}
}
