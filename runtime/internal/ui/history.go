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
	"github.com/tidemark/tidemark/runtime/internal/store"
)

// The charts reach back a quarter of an hour. Prometheus is for anything longer.
const (
	step  = 5 * time.Second
	steps = 180
)

// Sample is the throughput during one step, and the greatest lag at its end.
type Sample struct {
	// At is in epoch seconds, and a multiple of the step, so that workers' samples can be added up.
	At         int64   `json:"at"`
	PerSecond  float32 `json:"per_second"`
	LagSeconds float32 `json:"lag_seconds"`
}

// History holds the recent samples of each connector on one worker. Its zero value is ready for use.
type History struct {
	mu      sync.Mutex
	samples map[string][]Sample
	// written is what each task had written at the last sample.
	written map[store.Unit]int64
}

// Follow takes samples until ctx ends.
func (h *History) Follow(ctx context.Context, placed func() []herd.Placed) {
	last := time.Now()
	for backoff.Sleep(ctx, time.Until(time.Now().Truncate(step).Add(step))) == nil {
		now := time.Now()
		h.record(now, now.Sub(last), placed())
		last = now
	}
}

func (h *History) record(now time.Time, elapsed time.Duration, placed []herd.Placed) {
	h.mu.Lock()
	defer h.mu.Unlock()
	at, latest, written := now.Round(step).Unix(), map[string]Sample{}, make(map[store.Unit]int64, len(placed))
	for _, p := range placed {
		s, total := latest[p.Connector], p.Work.Counts.Written
		more := total - h.written[p.Unit]
		if written[p.Unit] = total; more < 0 {
			more = total // The task has started again.
		}
		s.At = at
		s.PerSecond += float32(float64(more) / max(elapsed, time.Second).Seconds())
		for _, stream := range p.Work.Streams {
			if caughtUp := stream.Position.CaughtUp; !caughtUp.IsZero() && p.State != store.IsPaused {
				s.LagSeconds = max(s.LagSeconds, float32(now.Sub(caughtUp).Seconds()))
			}
		}
		latest[p.Connector] = s
	}
	if h.written = written; h.samples == nil {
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
			byTime[s.At] = Sample{s.At, sum.PerSecond + s.PerSecond, max(sum.LagSeconds, s.LagSeconds)}
		}
	}
	merged := slices.AppendSeq([]Sample{}, maps.Values(byTime))
	slices.SortFunc(merged, func(a, b Sample) int { return cmp.Compare(a.At, b.At) })
	return merged
}
