package task

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tidemark/tidemark/connector"
)

// Memory keeps the last status of one connector's streams on this worker, so that a pause or a restart
// does not erase what was known of them. Its zero value is ready for use.
type Memory struct {
	written atomic.Int64

	mu      sync.Mutex
	streams map[string]remembered
}

type remembered struct {
	task   int
	status StreamStatus
	// current is set while nothing newer is known of the stream, and nothing has cast doubt on its position.
	current bool
}

// Written counts the records that Kafka has acknowledged, over all of the connector's tasks here.
func (m *Memory) Written() int64 { return m.written.Load() }

// Streams returns a task's streams as its last run left them, apart from those that are open again.
func (m *Memory) Streams(task int) (streams []StreamStatus) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range m.streams {
		if r.task == task && r.current {
			streams = append(streams, r.status)
		}
	}
	slices.SortFunc(streams, func(a, b StreamStatus) int { return strings.Compare(a.Name, b.Name) })
	return streams
}

// Outdate forgets how far a task's streams had come, and keeps only their counts. It is for when
// their offsets or settings may change, or another worker may read on.
func (m *Memory) Outdate(task int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, r := range m.streams {
		if r.task == task {
			r.current = false
			r.status.Trail.Reach = Reach{}
			m.streams[name] = r
		}
	}
}

// keep replaces what is known of a task's streams.
func (m *Memory) keep(task int, streams []StreamStatus) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.streams == nil {
		m.streams = map[string]remembered{}
	}
	maps.DeleteFunc(m.streams, func(_ string, r remembered) bool { return r.task == task })
	for _, s := range streams {
		m.streams[s.Name] = remembered{task: task, status: s, current: true}
	}
}

// resume returns the trail that a stream goes on from as it is opened.
func (m *Memory) resume(name string) Trail {
	m.mu.Lock()
	defer m.mu.Unlock()
	r, known := m.streams[name]
	if known {
		r.current = false
		m.streams[name] = r
	}
	return r.status.nextTrail()
}

// Resting returns the status without the faults, waits and work of a stream that is being read.
func (s StreamStatus) Resting() StreamStatus {
	rest := StreamStatus{Name: s.Name, Records: s.Records, Skipped: s.Skipped, Unsent: s.Unsent, Trail: s.Trail}
	rest.Trail.Reach = s.Reach()
	rest.Progress = connector.Progress{Position: s.Position, Method: s.Method, Guarantee: s.Guarantee, LastPoll: s.LastPoll,
		HeldBy: s.HeldBy, LeftOut: s.LeftOut, Load: s.Load, Late: s.Late, Warnings: s.Warnings}
	if s.Sweep != nil && s.Sweep.Held > 0 {
		rest.Sweep = s.Sweep
	}
	return rest
}
