package streams

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/test/testrig"
)

type windowMarker struct {
	Type       string
	Start, End time.Time
	Group      string
	Revision   int
	Rows       int
	Late       int `json:"late_rows"`
	Sum        json.Number
	Complete   bool
}

func TestMarkersFollowTheirRowsAcrossAPauseAStragglerAndACrash(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"emit", "route", "drop"} {
		t.Run(policy, func(t *testing.T) {
			t.Parallel()
			markWindows(t, policy)
		})
	}
}

func markWindows(t *testing.T, policy string) {
	const width = 2 * time.Second
	s := newSite(t, testrig.Postgres(t), exactlyOnce(plainJSON()...)...)
	s.exec("CREATE TABLE t (id SERIAL PRIMARY KEY, sensor TEXT, volts NUMERIC(5,1), at timestamp(3) NOT NULL); CREATE INDEX ON t (at)")
	origin := time.Now().Add(-10 * width).Truncate(width).UTC()
	add := func(window int, sensors ...string) {
		for i, sensor := range sensors {
			s.exec("INSERT INTO t (sensor, volts, at) VALUES ('%s', 1.5, %s)", sensor, stamp(origin.Add(time.Duration(window)*width+time.Duration(i)*time.Millisecond)))
		}
	}
	add(0, "a", "a", "b", "b")
	add(1, "a", "a", "b")
	add(3, "a", "a")
	s.put("late.lookback.ms", "1000", "late.policy", policy, "windows.ms", fmt.Sprint(width.Milliseconds()), "windows.group.by", "sensor",
		"windows.min.rows", "1", "windows.sum.column", "volts", "windows.min.sum", "3")
	markers := func() []windowMarker { return decode[windowMarker](t, s.topic("t.windows").Records(t)) }
	awaitClock := func() {
		now := time.Now()
		testrig.Eventually(t, "idle windows to close", func() bool {
			return slices.ContainsFunc(markers(), func(m windowMarker) bool { return m.End.After(now) })
		})
	}
	awaitClock()
	s.Kill(t)
	add(5, "b", "b")
	s.Start(t)
	awaitClock()
	s.AwaitPoll(t, "c")

	var described []string
	next := origin
	for _, m := range markers() {
		if m.Type == "window" && m.Revision == 0 {
			if !m.Start.Equal(next) || m.End.Sub(m.Start) != width {
				t.Fatalf("the window %s to %s follows one that ended at %s", m.Start, m.End, next)
			}
			next = m.End
		}
		if window := int(m.Start.Sub(origin) / width); window < 4 || m.Revision > 0 || m.Rows > 0 {
			described = append(described, fmt.Sprintf("%d.%d %s: %d rows, %d late, %s, %t", window, m.Revision, m.Group, m.Rows, m.Late, m.Sum, m.Complete))
		}
	}
	want := []string{
		"0.0 a: 2 rows, 0 late, 3.0, true", "0.0 b: 2 rows, 0 late, 3.0, true", "0.0 : 4 rows, 0 late, 6.0, true",
		"1.0 a: 2 rows, 0 late, 3.0, true", "1.0 b: 1 rows, 0 late, 1.5, false", "1.0 : 3 rows, 0 late, 4.5, false",
		"2.0 a: 0 rows, 0 late, 0.0, false", "2.0 b: 0 rows, 0 late, 0.0, false", "2.0 : 0 rows, 0 late, 0.0, false",
		"3.0 a: 2 rows, 0 late, 3.0, true", "3.0 b: 0 rows, 0 late, 0.0, false", "3.0 : 2 rows, 0 late, 3.0, false",
	}
	if policy != "drop" {
		want = append(want, "5.1 a: 0 rows, 0 late, 0.0, false", "5.1 b: 2 rows, 2 late, 3.0, true", "5.1 : 2 rows, 2 late, 3.0, false")
	}
	equal(t, "markers", described, want)
	equal(t, "records, on time and routed", [2]int{len(s.records()), len(s.topic("t.late").Records(t))}, map[string][2]int{"emit": {11, 0}, "route": {9, 2}, "drop": {9, 0}}[policy])
	equal(t, "late rows", s.Progress(t, "c").Tables[0].Late.Rows, 2)
}

func TestNoMarkerComesBeforeARowThatItCounts(t *testing.T) {
	t.Parallel()
	s := newSite(t, testrig.Postgres(t), plainJSON()...)
	s.exec("CREATE TABLE t (id SERIAL PRIMARY KEY, at timestamptz NOT NULL); CREATE INDEX ON t (at); INSERT INTO t (at) VALUES (now())")
	// Rows linger in the producer, where a marker that did not wait for them would join them.
	s.put("late.lookback.ms", "500", "windows.ms", "500", "reconcile.interval.ms", "200", "producer.override.linger.ms", "300")
	slow, err := s.db.Admin.Begin()
	check(t, err)
	_, err = slow.Exec("INSERT INTO t (at) VALUES (now())")
	check(t, err)
	counted := func() (sum int) {
		markers := decode[windowMarker](t, s.topic("t.windows").Records(t))
		sent, latest := map[int64]int{}, map[int64]int{}
		for _, row := range decode[struct{ At int64 }](t, s.records()) {
			sent[row.At/500*500]++
		}
		for _, m := range markers {
			if latest[m.Start.UnixMilli()] = m.Rows; m.Rows > sent[m.Start.UnixMilli()] {
				t.Fatalf("%+v is ahead of its %d records", m, sent[m.Start.UnixMilli()])
			}
		}
		for _, rows := range latest {
			sum += rows
		}
		return sum
	}
	for range 30 {
		s.exec("INSERT INTO t (at) VALUES (now()); SELECT pg_sleep(0.05)")
		counted()
	}
	check(t, slow.Commit())
	testrig.Eventually(t, "all rows to be counted", func() bool { return counted() == 32 })
	if slices.ContainsFunc(decode[windowMarker](t, s.topic("t.windows").Records(t)), func(m windowMarker) bool { return m.Revision > 0 }) {
		t.Error("a window closed while a transaction with one of its rows was open")
	}
	// Only a sweep finds this one.
	s.exec("INSERT INTO t (at) SELECT MIN(at) FROM t")
	testrig.Eventually(t, "a revised marker", func() bool { return counted() == 33 })
}
