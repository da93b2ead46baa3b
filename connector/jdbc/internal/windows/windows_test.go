package windows

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"testing"
)

// A tracker that is stored and read back after every step marks what one that never stops does, and the
// latest marker of each window has that window's rows.
func TestMarkersAreRightAcrossRestarts(t *testing.T) {
	for seed := range uint64(50) {
		random, options := rand.New(rand.NewPCG(seed, 0)), Options{Width: 10, MinRows: 2, Grouped: seed%2 == 0}
		steady, restarted := New(options, Unknown), New(options, Unknown)
		saved, rows, marked, now := [][]byte{}, map[int64]int64{}, map[int64]int64{}, int64(-100)
		for step := range 60 {
			for range random.IntN(4) {
				at, group := now+random.Int64N(60)-40, Group{}
				if options.Grouped {
					group = Group{Text: fmt.Sprint(random.IntN(3))}
				}
				rows[steady.start(at)]++
				_ = errors.Join(steady.Add(at, group, nil, false), restarted.Add(at, group, nil, false))
			}
			if now += random.Int64N(15); step == 59 {
				now += 100
			}
			want := steady.Due(now)
			if got := restarted.Due(now); !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d, step %d: %+v, want %+v", seed, step, got, want)
			}
			for _, m := range want {
				if m.Type == "window" && m.Rows > 0 {
					marked[m.Start.UnixMicro()] = m.Rows
				}
			}
			if step%7 == 0 {
				saved = nil
			}
			saved, restarted = append(saved, restarted.Save(saved == nil)), New(options, Unknown)
			for _, text := range saved {
				if err := restarted.Load(text); err != nil {
					t.Fatal(err)
				}
			}
		}
		if !maps.Equal(marked, rows) {
			t.Errorf("seed %d: the markers say %v, want %v", seed, marked, rows)
		}
	}
}

func TestLongGapsAndOldWindowsStayBounded(t *testing.T) {
	tracker := New(Options{Width: 1}, Unknown)
	_ = tracker.Add(-1e15, Group{}, nil, false)
	for at := range int64(2 * mostKept) {
		_ = tracker.Add(at, Group{}, nil, false)
	}
	var markers []Marker
	for due := tracker.Due(1e15); len(due) > 0; due = tracker.Due(1e15) {
		markers = append(markers, due...)
	}
	if len(markers) != 2*mostKept+3 || markers[1].End.UnixMicro() != 0 || len(tracker.windows) > mostKept+1 {
		t.Errorf("%d markers, the second %+v, and %d windows kept", len(markers), markers[1], len(tracker.windows))
	}
	_ = errors.Join(tracker.Add(0, Group{}, nil, true), tracker.Add(2*mostKept-1, Group{}, nil, true))
	revised := tracker.Due(Unknown)
	if len(revised) != 2 || !revised[0].Partial || revised[0].Complete || revised[0].Rows != 1 || revised[1].Partial || revised[1].Rows != 2 {
		t.Errorf("a forgotten and a kept window are revised as %+v", revised)
	}
	_ = tracker.Add(0, Group{}, nil, true)
	if again := tracker.Due(Unknown); again[0].Revision <= revised[0].Revision {
		t.Errorf("revision %d follows %d", again[0].Revision, revised[0].Revision)
	}
}
