package jvm

import (
	"context"
	"sync"
	"time"

	"github.com/tidemark/tidemark/connector"
)

// linger is how long a process outlives its last connection. It is longer than the usual pause between
// two tries during an outage, so that those do not each start one.
const linger = 15 * time.Second

// Options says how Java is run.
type Options struct {
	// Java is the program, or empty for that of JAVA_HOME or the PATH.
	Java   string
	HeapMB int
	// System holds system properties. They are sent once the process runs.
	System map[string]string
	// Patience is how long the process may be silent before it is replaced.
	Patience time.Duration
}

// Machine keeps one process running while there are connections. It is safe for concurrent use.
type Machine struct {
	options Options
	// starting is held while a process is looked for or started, and guards jar.
	starting chan struct{}
	jar      []byte

	mu      sync.Mutex
	process *process
	// users counts the connections, and idle runs while there are none.
	users int
	idle  *time.Timer
}

// New returns a Machine that has started nothing.
func New(o Options) *Machine { return &Machine{options: o, starting: make(chan struct{}, 1)} }

// acquire returns a running process. Unless it fails, call release.
func (m *Machine) acquire(ctx context.Context) (*process, error) {
	select {
	case m.starting <- struct{}{}:
		defer func() { <-m.starting }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	m.mu.Lock()
	m.users++
	p := m.process
	m.mu.Unlock()
	if p != nil && !p.hasEnded() {
		return p, nil
	}
	p, err := m.launch(ctx)
	if err != nil {
		m.release()
		return nil, connector.Retriable(err) // Java may be installed without a restart.
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.process = p
	return p, nil
}

func (m *Machine) launch(ctx context.Context) (*process, error) {
	java, err := findJava(m.options.Java)
	if err != nil {
		return nil, err
	}
	if m.jar == nil {
		if m.jar, err = build(ctx, java); err != nil {
			return nil, err
		}
	}
	return start(ctx, java, m.jar, m.options)
}

func (m *Machine) release() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.users--
	if m.users > 0 {
		return
	}
	if m.idle != nil {
		m.idle.Stop()
	}
	m.idle = time.AfterFunc(linger, m.Rest)
}

// Rest ends the process at once, unless it has a connection.
func (m *Machine) Rest() {
	m.mu.Lock()
	p := m.process
	if m.users > 0 || p == nil {
		m.mu.Unlock()
		return
	}
	m.process = nil
	m.mu.Unlock()
	p.kill(errUnwanted)
	<-p.ended
}
