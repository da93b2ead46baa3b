package reference

import (
	"context"
	"sync"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/outlet"
)

// A recorded step is exactly one poll of each table. The gate stands between the real source and the
// real worker, changes nothing that passes, and holds each table after its poll until the next step.
type gate struct {
	mu     sync.Mutex
	next   chan struct{}
	opened time.Time
	// polled holds the tables that have had their poll, and offsets each table's checkpoints by the
	// number of rows sent up to them.
	polled  map[string]bool
	offsets map[string]map[int]string
	rows    map[string]int
}

// open begins a step.
func (g *gate) open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.next != nil {
		close(g.next)
	}
	g.opened = time.Now()
	g.next, g.polled, g.offsets, g.rows = make(chan struct{}), map[string]bool{}, map[string]map[int]string{}, map[string]int{}
}

func (g *gate) began() time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.opened
}

func (g *gate) hasPolled(table string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.polled[table]
}

type gatedSource struct {
	connector.Source
	// gates maps a connector's name to its gate.
	gates *sync.Map
}

func (s gatedSource) Run(ctx context.Context, task connector.Task) error {
	settings, err := task.Settings()
	if err != nil {
		return err
	}
	g, _ := s.gates.Load(settings["name"])
	return s.Source.Run(ctx, gatedTask{task, ctx.Done(), g.(*gate)})
}

type gatedTask struct {
	connector.Task
	stopped <-chan struct{}
	gate    *gate
}

func (t gatedTask) Open(name string, partition connector.Partition) connector.Stream {
	return gatedStream{t.Task.Open(name, partition).(outlet.Stream), t, name}
}

type gatedStream struct {
	outlet.Stream
	task gatedTask
	name string
}

func (s gatedStream) Deliver(ctx context.Context, d outlet.Delivery) (outlet.Receipt, error) {
	g, batch, checkpoint := s.task.gate, d.Rows, d.Checkpoint
	g.mu.Lock()
	if g.rows[s.name] += batch.Len; checkpoint != nil && batch.Len > 0 {
		if g.offsets[s.name] == nil {
			g.offsets[s.name] = map[int]string{}
		}
		g.offsets[s.name][g.rows[s.name]] = string(checkpoint.Offset)
	}
	g.mu.Unlock()
	return s.Stream.Deliver(ctx, d)
}

func (s gatedStream) Report(p connector.Progress) {
	s.Stream.Report(p)
	g := s.task.gate
	if fresh := p.LastPoll.Equal(p.Position.CaughtUp) && p.LastPoll.After(g.began()); !fresh && p.Fault == "" {
		return
	}
	g.mu.Lock()
	g.polled[s.name] = true
	next := g.next
	g.mu.Unlock()
	select {
	case <-next:
	case <-s.task.stopped:
	}
}
