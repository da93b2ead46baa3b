package ui

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/runtime/internal/herd"
)

// The charts reach back a quarter of an hour. Prometheus is for anything longer.
const (
	step  = 5 * time.Second
	steps = 180
)

// Sample is the throughput during one step, and the greatest lag at its end.
type Sample struct {
	// At is in epoch seconds, and a multiple of the step, so that workers' samples can be added up.
	At        int64   `json:"at"`
	PerSecond float32 `json:"per_second"`
	// LagSeconds is nil if no table has a lag.
	LagSeconds *float32 `json:"lag_seconds,omitempty"`
}

func (s *Sample) raiseLag(seconds *float32) {
	if seconds != nil && (s.LagSeconds == nil || *seconds > *s.LagSeconds) {
		s.LagSeconds = seconds
	}
}

// History holds the recent samples of each connector on one worker. Its zero value is ready for use.
type History struct {
	mu      sync.Mutex
	samples map[string][]Sample
	// written is what each connector had written at the last sample.
	written map[string]int64
}

// Follow takes samples until ctx ends.
func (h *History) Follow(ctx context.Context, of *herd.Herd) {
	last := time.Now()
	for backoff.Sleep(ctx, time.Until(time.Now().Truncate(step).Add(step))) == nil {
		now := time.Now()
		h.record(now, now.Sub(last), of.Placed(), of.Written())
		last = now
	}
}

func (h *History) record(now time.Time, elapsed time.Duration, placed []herd.Placed, written map[string]int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	at, latest := now.Round(step).Unix(), map[string]Sample{}
	for name, total := range written {
		more := total - h.written[name]
		if more < 0 {
			more = total // The connector has been deleted and made again.
		}
		latest[name] = Sample{At: at, PerSecond: float32(float64(more) / max(elapsed, time.Second).Seconds())}
	}
	for _, p := range placed {
		s := latest[p.Connector]
		s.At = at
		for _, stream := range p.Streams() {
			if since := stream.BehindSince(); !since.IsZero() {
				s.raiseLag(new(float32(max(now.Sub(since), 0).Seconds())))
			}
		}
		latest[p.Connector] = s
	}
	h.written = written
	if h.samples == nil {
		h.samples = map[string][]Sample{}
	}
	oldest := at - int64((steps * step).Seconds())
	for name, samples := range h.samples {
		// A clock that was set back would give a step twice.
		if h.samples[name] = slices.DeleteFunc(samples, func(s Sample) bool { return s.At <= oldest || s.At >= at }); len(h.samples[name]) == 0 {
			delete(h.samples, name)
		}
	}
	for name, s := range latest {
		h.samples[name] = append(h.samples[name], s)
	}
}

// Of returns the samples of one connector or, given "", of all together.
func (h *History) Of(connector string) []Sample {
	h.mu.Lock()
	defer h.mu.Unlock()
	if connector != "" {
		return Merge(h.samples[connector])
	}
	return Merge(slices.Collect(maps.Values(h.samples))...)
}

// Merge adds up throughputs and takes the greatest lag, step by step, oldest first.
func Merge(histories ...[]Sample) []Sample {
	byTime := map[int64]Sample{}
	for _, history := range histories {
		for _, s := range history {
			sum := byTime[s.At]
			sum.At = s.At
			sum.PerSecond += s.PerSecond
			sum.raiseLag(s.LagSeconds)
			byTime[s.At] = sum
		}
	}
	merged := slices.AppendSeq([]Sample{}, maps.Values(byTime))
	slices.SortFunc(merged, func(a, b Sample) int { return cmp.Compare(a.At, b.At) })
	return merged
}
