package task

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/base/wake"
	"github.com/tidemark/tidemark/internal/setup"
	"github.com/tidemark/tidemark/runtime/internal/store"
)

// ErrDeposed is the cause of a task's context ending when another worker may have the task by
// now. The task then sends and stores nothing more.
var ErrDeposed = errors.New("the task may have been given to another worker")

// Options is what a task needs beside its configuration.
type Options struct {
	ID     store.Unit
	Stores *store.Stores
	// Memory is shared by the connector's tasks on this worker, past and present.
	Memory *Memory
	// Confirm fails unless, by the latest configuration and assignment, the task is still this worker's.
	Confirm func(context.Context) error
	// Changed is called when a stream fails. It must not block.
	Changed func()
}

// Task is a source task, and what can be seen of it while and after it runs.
type Task struct {
	config  *setup.Connector
	options Options
	log     *slog.Logger

	// The stores stay open from one run to the next, so that they can restore a topic that was deleted.
	// release is nil until they have been opened.
	stores  store.Checkpoints
	release func()
	// doubt asks for a look at the topics before its time.
	doubt wake.Signal
	// batchBytes is 0 until a topic has turned out to take less than the configured batch.
	batchBytes atomic.Int64

	mu      sync.Mutex
	current *run
	streams []*stream
	counts  Counts
	// fault is a passing fault of the whole task, first seen at faultAge.
	fault    error
	faultAge time.Time
	// refused holds the streams whose records a broker will not take. They stay stopped when the task
	// starts over, which under exactly-once it must for its other streams to go on.
	refused   map[string]error
	histories histories
	// looked is when the last look began that found the run's topics as they were.
	looked time.Time
	ended  bool
}

// New returns a task that has not started.
func New(config *setup.Connector, o Options) *Task {
	return &Task{config: config, options: o, log: config.Logger(), refused: map[string]error{}, doubt: wake.New(),
		histories: histories{byKey: map[string]*history{}}}
}

func (t *Task) connector() string { return t.config.String("name") }

// Run works until ctx ends, and returns nil once it has flushed and stored its offsets. It starts
// over from the stored offsets after a passing fault, and returns any other.
func (t *Task) Run(ctx context.Context) error {
	defer t.finish()
	for attempt := 1; ; attempt++ {
		began := time.Now()
		err := t.runOnce(ctx)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // Being stopped is no failure.
		}
		if !connector.IsRetriable(err) {
			return err
		}
		if time.Since(began) > time.Minute {
			attempt = 1
		}
		t.log.Warn("starting the task again from its stored offsets", "error", err)
		t.mu.Lock()
		t.setFault(err)
		t.mu.Unlock()
		if backoff.Sleep(ctx, backoff.Delay(attempt, 200*time.Millisecond, 10*time.Second)) != nil {
			return nil //nolint:nilerr // Being stopped is no failure.
		}
	}
}

func (t *Task) finish() {
	if t.release != nil {
		t.release()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ended = true
}

func (t *Task) setFault(err error) {
	if t.fault == nil {
		t.faultAge = time.Now()
	}
	t.fault = err
}

func (t *Task) begin(r *run) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.current, t.streams, t.fault = r, nil, nil
	t.histories.open = map[*stream]*openHistory{}
}

// remember hands the streams of a run that is ending to the memory. A run that opened none has no news.
func (t *Task) remember() {
	if streams := t.Status().Streams; len(streams) > 0 {
		t.options.Memory.keep(t.options.ID.Task, streams)
	}
}

func (t *Task) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.current, t.counts.Active = nil, 0
}

func (t *Task) committed(took time.Duration, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.setFault(err)
	if err != nil {
		t.counts.FailedCommits++
		return
	}
	t.counts.Commits++
	t.counts.CommitTime += took
	t.counts.LongestCommit = max(t.counts.LongestCommit, took)
}

// isRefusal reports whether a record that was lost would be lost again.
func isRefusal(err error) bool {
	return !errors.Is(err, context.Canceled) && !connector.IsRetriable(err)
}
