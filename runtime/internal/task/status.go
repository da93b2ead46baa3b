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
	"github.com/tidemark/tidemark/internal/api/progress"
)

// stallAfter is how long a passing fault lasts before the task's status shows it.
const stallAfter = 5 * time.Second

// StreamStatus is what can be seen of one stream. Its texts hold no secrets.
type StreamStatus struct {
	connector.Progress
	Name string
	// Records counts those acknowledged, and Skipped the rows let go under errors.tolerance=all.
	Records, Skipped int64
	// Unsent, if the source keeps that count, is how many skipped rows have still not been sent.
	Unsent *int64
	// Failure is why the stream stopped for good.
	Failure error
	Trail   Trail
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
	// held up for some time, or that are not complete for another reason.
	Failure, Stall string
}

// Waited returns how long the present named wait has lasted, or 0.
func (s StreamStatus) Waited() time.Duration {
	if s.Waiting == "" || s.WaitingSince.IsZero() {
		return 0
	}
	return time.Since(s.WaitingSince)
}

// Status returns a snapshot.
func (t *Task) Status() Status { return t.status(true) }

// Trouble returns a snapshot's Failure and Stall. It is asked for often, and so spares the copy of every stream.
func (t *Task) Trouble() (failure, stall string) {
	status := t.status(false)
	return status.Failure, status.Stall
}

func (t *Task) status(withStreams bool) Status {
	t.mu.Lock()
	defer t.mu.Unlock()
	status := Status{Counts: t.counts}
	if withStreams {
		status.Streams = make([]StreamStatus, 0, len(t.streams))
	}
	var failures, stalls, remarks []string
	var shared string
	if t.fault != nil {
		shared = t.config.Redact(t.fault.Error())
		if time.Since(t.faultAge) > stallAfter {
			stalls = append(stalls, shared)
		}
	}
	for _, s := range t.streams {
		if s.retired {
			continue
		}
		view := s.status
		delivery := t.deliveryFault(s)
		view.Fault = cmp.Or(view.waiting, delivery, view.Fault, shared)
		t.describeTopics(s, &view.Progress)
		t.redact(&view)
		if withStreams {
			status.Streams = append(status.Streams, view)
		}
		if view.Failure != nil {
			failures = append(failures, s.name+": "+view.Failure.Error())
			continue
		}
		if delivery != "" || !s.faultAge.IsZero() && time.Since(s.faultAge) > stallAfter {
			stalls = append(stalls, s.name+": "+view.Fault)
		}
		if stall := view.choreStall(); stall != "" {
			stalls = append(stalls, s.name+": "+stall)
		}
		for _, remark := range view.remarks() {
			remarks = append(remarks, s.name+": "+remark)
		}
	}
	status.Failure = summary(failures)
	var parts []string
	if len(stalls) > 0 {
		parts = append(parts, "stalled, and retrying: "+summary(stalls))
	}
	if len(remarks) > 0 {
		parts = append(parts, "not complete: "+summary(remarks))
	}
	status.Stall = strings.Join(parts, "\n")
	return status
}

// redact hides secrets in a stream's texts. It copies what the view shares with the stream.
func (t *Task) redact(view *StreamStatus) {
	hide := t.config.Redact
	view.Fault, view.Waiting = hide(view.Fault), hide(view.Waiting)
	if view.Failure != nil {
		view.Failure = errors.New(hide(view.Failure.Error()))
	}
	view.LeftOut = slices.Clone(view.LeftOut)
	for i, sentence := range view.LeftOut {
		view.LeftOut[i] = hide(sentence)
	}
	if view.Sweep != nil && view.Sweep.Error != "" {
		view.Sweep = new(*view.Sweep)
		view.Sweep.Error = hide(view.Sweep.Error)
	}
	if view.Log != nil {
		view.Log = new(*view.Log)
		view.Log.Error, view.Log.Reason = hide(view.Log.Error), hide(view.Log.Reason)
	}
	view.Resyncs = slices.Clone(view.Resyncs)
	for i, r := range view.Resyncs {
		view.Resyncs[i].Error = hide(r.Error)
	}
}

// choreStall returns the error of the log, a resync or the sweep, if any has one.
func (s StreamStatus) choreStall() string {
	if s.Log != nil && s.Log.Error != "" {
		return "the log: " + s.Log.Error
	}
	for _, r := range s.Resyncs {
		if r.Error != "" {
			return "resync " + r.ID + ": " + r.Error
		}
	}
	if s.Sweep != nil && s.Sweep.Error != "" && s.Sweep.State != progress.SweepHeld {
		return "the sweep: " + s.Sweep.Error
	}
	return ""
}

// remarks says what keeps a stream from being complete, though nothing has failed. Each change of a
// trace is written to the status topic, so these leave out the figures that keep changing.
func (s StreamStatus) remarks() (remarks []string) {
	if s.Fault == "" && s.Waited() > progress.LongWait {
		remarks = append(remarks, "waiting for "+s.Waiting)
	}
	if s.Sweep != nil && s.Sweep.State == progress.SweepHeld {
		remarks = append(remarks, "deletes are held: "+s.Sweep.Error)
	}
	if len(s.LeftOut) > 0 {
		remarks = append(remarks, "rows are left out; the connector's progress says which, and why")
	}
	return remarks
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
