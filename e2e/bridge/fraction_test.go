package bridge

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/test/testrig"
)

// finestTimestamps has groups of rows that are one tick apart, and whose ids run against their timestamps. Where a
// tick is under a microsecond, each group lies within one. Firebird's is 100 microseconds.
func finestTimestamps(t *testing.T, w worker, db *testrig.JDBCDatabase) {
	// A first page ends within a group.
	const group, rows = 7, 7 * 50
	tick := time.Duration(math.Pow10(9 - db.Types.TimestampDigits))
	stamp := func(id int) time.Time {
		groups, place := (id-1)/group, (id-1)%group
		return old(0).Add(time.Duration(groups)*time.Millisecond + time.Duration(group-place)*tick)
	}
	x := newEvents(t, db, "fine")
	x.fill(t, 1, rows, func(id int) []any { return []any{id, stamp(id), "fine"} })
	var want []string
	for id := 1; id <= rows; id++ {
		want = append(want, fmt.Sprintf("%d|%d", id, stamp(id).UnixNano()))
	}

	strict := []string{"late.lookback.ms", "0", "timestamp.granularity", "nanos_long", "batch.max.rows", "10"}
	readers := []*reader{w.read(t, x.inMode("timestamp").With(strict...)), w.read(t, x.inMode("timestamp+incrementing").With(strict...))}
	for _, r := range readers {
		r.poll(t)
		r.restart(t)
		equal(t, r.settings["mode"], sorted(r.settled(t, "ID", "TS")), sorted(want))
	}

	// Java has stopped in the middle of the last group, or at its very start. It has yet to send the later rows, which have lower ids.
	const middle = rows - group/2
	stored := readers[1].awaitOffset(t, func(position) bool { return true })
	for id, at := range map[int]time.Time{middle: stamp(middle), rows + 1: stamp(rows).Add(-tick)} {
		stored.Offset = position{Incrementing: id, Timestamp: at.UnixMilli(), Nanos: at.Nanosecond()}
		successor := w.resume(t, x.inMode("timestamp+incrementing").With(strict...), stored)
		sent := successor.settled(t, "ID")
		for _, id := range span(rows-group+1, id-1) {
			if !slices.Contains(sent, id) {
				t.Errorf("after Java's offset %+v, row %s is not among those sent: %v", stored.Offset, id, sent)
			}
		}
		if len(sent) > group {
			t.Errorf("after Java's offset, more than its own microsecond was sent: %v", sent)
		}
	}
}
