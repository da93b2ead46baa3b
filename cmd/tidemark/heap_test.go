package main

import "testing"

func TestOnlyALargeHeapIsKeptFromDoubling(t *testing.T) {
	for live, want := range map[uint64]int{0: 100, 24 << 20: 100, 48 << 20: 50, 96 << 20: 25, 8 << 30: 25} {
		if got := garbagePercent(live); got != want {
			t.Errorf("%d live bytes may grow by %d%%, want %d%%", live, got, want)
		}
	}
}
