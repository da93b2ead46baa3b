package task

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/connector"
)

// stallAfter is how long a passing fault lasts before the task's status shows it.
const stallAfter = 5 * time.Second

// StreamStatus is what can be seen of one stream. Its texts hold no secrets.
type StreamStatus struct {
	connector.Progress
	Name string
	// Records counts those acknowledged, and Skipped the rows let go under errors.tolerance=all.
	Records, Skipped int64
	// Failure is why the stream stopped for good.
	Failure error
	// waiting is the outage that a Send is waiting out.
	waiting string
}

// Counts are a task's totals since it started.
type Counts struct {
	// Polled rows come from the source; Written records have been acknowledged; Active ones not yet.
	Polled, Written, Active, MostActive int64
	// SumOfActive adds up Active as each batch is sent.
	SumOfActive                                                               int64
	PollRate, WriteRate                                                       Rate
	Batches, LargestBatch                                                     int64
	Skipped, Logged, Failures, Retries                                        int64
	LastError                                                                 time.Time
	Transactions, TransactionRecords, LargestTransaction, SmallestTransaction int64
	Commits, FailedCommits                                                    int64
	CommitTime, LongestCommit                                                 time.Duration
}

func (n *Counts) add(c *chunk) {
	if c.rows == 0 {
		return
	}
	n.Polled += int64(c.rows)
	n.PollRate.add(c.rows)
	n.Active += int64(c.records)
	n.SumOfActive += n.Active
	n.MostActive = max(n.MostActive, n.Active)
	n.Batches++
	n.LargestBatch = max(n.LargestBatch, int64(c.rows))
	if len(c.skipped) > 0 {
		n.Skipped += int64(len(c.skipped))
		n.LastError = time.Now()
	}
}

// Rate is a moving average over about half a minute.
type Rate struct {
	perSecond float64
	at        time.Time
}

const rateMemory = 30 * time.Second

// PerSecond returns the average.
func (r Rate) PerSecond() float64 {
	return r.perSecond * math.Exp(-time.Since(r.at).Seconds()/rateMemory.Seconds())
}

func (r *Rate) add(count int) {
	r.perSecond, r.at = r.PerSecond()+float64(count)/rateMemory.Seconds(), time.Now()
}

// Status is a snapshot of a task.
type Status struct {
	Streams []StreamStatus
	Counts  Counts
	// Failure names the streams that have stopped for good, and Stall those that a passing fault has
	// held up for some time.
	Failure, Stall string
}

// Status returns a snapshot.
func (t *Task) Status() Status {
	t.mu.Lock()
	defer t.mu.Unlock()
	status := Status{Counts: t.counts, Streams: make([]StreamStatus, len(t.streams))}
	var failures, stalls []string
	var shared string
	if t.fault != nil {
		shared = t.config.Redact(t.fault.Error())
		if time.Since(t.faultAge) > stallAfter {
			stalls = append(stalls, shared)
		}
	}
	for i, s := range t.streams {
		view := s.status
		delivery := t.deliveryFault(s)
		view.Fault = t.config.Redact(cmp.Or(view.waiting, delivery, view.Fault, shared))
		if view.Failure != nil {
			view.Failure = errors.New(t.config.Redact(view.Failure.Error()))
			failures = append(failures, s.name+": "+view.Failure.Error())
		} else if delivery != "" || !s.faultAge.IsZero() && time.Since(s.faultAge) > stallAfter {
			stalls = append(stalls, s.name+": "+view.Fault)
		}
		if stall := t.redactChores(&view.Progress); stall != "" && view.Failure == nil {
			stalls = append(stalls, s.name+": "+stall)
		}
		status.Streams[i] = view
	}
	status.Failure = summary(failures)
	if len(stalls) > 0 {
		status.Stall = "stalled, and retrying: " + summary(stalls)
	}
	return status
}

// redactChores hides secrets in the errors of a sweep and of resyncs, and returns one of those errors.
func (t *Task) redactChores(p *connector.Progress) (stall string) {
	if p.Sweep != nil && p.Sweep.Error != "" {
		p.Sweep = new(*p.Sweep)
		p.Sweep.Error = t.config.Redact(p.Sweep.Error)
		stall = "the sweep: " + p.Sweep.Error
	}
	p.Resyncs = slices.Clone(p.Resyncs)
	for i, r := range p.Resyncs {
		if r.Error != "" {
			p.Resyncs[i].Error = t.config.Redact(r.Error)
			stall = "resync " + r.ID + ": " + p.Resyncs[i].Error
		}
	}
	return stall
}

// deliveryFault explains a stream whose records are overdue.
func (t *Task) deliveryFault(s *stream) string {
	if t.current == nil || len(s.flight) == 0 || time.Since(s.flight[0].queued) < stallAfter {
		return ""
	}
	text := "Kafka has acknowledged nothing since " + s.flight[0].queued.UTC().Format(time.RFC3339)
	if err := t.current.producer.Fault(); err != nil {
		text += ": " + err.Error()
	}
	return text
}

// summary joins lines, few enough for a status record.
func summary(lines []string) string {
	const most = 20
	if extra := len(lines) - most; extra > 0 {
		lines = append(lines[:most], fmt.Sprintf("and %d more; see the connector's progress", extra))
	}
	return strings.Join(lines, "\n")
}
