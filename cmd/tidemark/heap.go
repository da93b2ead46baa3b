package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/tidemark/tidemark/internal/base/backoff"
)

// garbagePercent returns how far a heap may outgrow its live bytes. Go lets it double, which suits a small one.
// A large one is mostly the descriptions of many tables, which make no more garbage than few do.
func garbagePercent(live uint64) int {
	const room, least, most = 24 << 20, 25, 100
	return int(min(max(100*room/max(live, 1), least), most))
}

// boundGarbage applies garbagePercent until ctx ends, unless the user steers the collector.
func boundGarbage(ctx context.Context) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for applied := garbagePercent(0); backoff.Sleep(ctx, time.Second) == nil; {
		metrics.Read(live)
		if percent := garbagePercent(live[0].Value.Uint64()); percent != applied {
			debug.SetGCPercent(percent)
			applied = percent
		}
	}
}
