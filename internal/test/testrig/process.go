package testrig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"
)

// process is a server with a folder and a port, which outlive its restarts.
type process struct {
	Host string
	Port int

	name       string
	dir        string
	argv, env  []string
	owner      *syscall.Credential // Nil for the current user.
	stop, kill syscall.Signal
	// grace, unless it is zero, is when the kill follows a stop that has had no effect.
	grace  time.Duration
	ready  func(context.Context) error
	claims []io.Closer

	mu     sync.Mutex
	child  *os.Process
	exited chan struct{}
}

func newProcess(name string) (*process, error) {
	dir, err := os.MkdirTemp("", "tidemark-"+name+"-")
	if err != nil {
		return nil, err
	}
	p := &process{Host: loopback, name: name, dir: dir, stop: syscall.SIGTERM, kill: syscall.SIGKILL}
	if p.Port, err = p.reserve(); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *process) reserve() (int, error) {
	port, claim, err := reservePort()
	if err == nil {
		p.claims = append(p.claims, claim)
	}
	return port, err
}

// Address returns the server's host:port.
func (p *process) Address() string { return address(p.Port) }

func (p *process) path(name string) string { return filepath.Join(p.dir, name) }

// Start starts a stopped server on the same port and data, and waits until it answers.
func (p *process) Start(t testing.TB) {
	t.Helper()
	check(t, p.start())
}

// Stop shuts the server down cleanly.
func (p *process) Stop(t testing.TB) {
	t.Helper()
	check(t, p.end(p.stop))
}

// Kill ends the server as a crash would.
func (p *process) Kill(t testing.TB) {
	t.Helper()
	check(t, p.end(p.kill))
}

// Close ends the server and removes its data. A server from a Start function is closed for you.
func (p *process) Close() error {
	err := p.end(p.kill)
	for _, claim := range p.claims {
		claim.Close()
	}
	return errors.Join(err, os.RemoveAll(p.dir))
}

// Signal sends a signal to the server's main process.
func (p *process) Signal(signal syscall.Signal) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.child.Signal(signal)
}

func (p *process) command(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = p.dir
	cmd.Env = append(append(os.Environ(), "TZ=UTC"), p.env...)
	// In a group of its own, a server is not hit by a Ctrl-C before the tests that use it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: p.owner}
	dieWithParent(cmd.SysProcAttr, p.kill)
	return cmd
}

// run runs one of the server's tools to its end.
func (p *process) run(argv ...string) error {
	runtime.LockOSThread() // See start.
	defer runtime.UnlockOSThread()
	if out, err := p.command(argv...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", argv[0], err, out)
	}
	return nil
}

func (p *process) running() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.child != nil
}

func (p *process) start() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.child != nil {
		return fmt.Errorf("%s is already running", p.name)
	}
	log, err := os.OpenFile(p.path("log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := p.command(p.argv...)
	cmd.Stdout, cmd.Stderr = log, log
	started, exited := make(chan error), make(chan struct{})
	go func() {
		// The kernel signals the child when the thread that started it ends, so keep that thread.
		// It must outlive this goroutine too, since it may have started other children before.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // Servers end by signals; an early end is reported by awaitReady.
		}
	}()
	if err := <-started; err != nil {
		return fmt.Errorf("cannot start %s: %w", p.name, err)
	}
	p.child, p.exited = cmd.Process, exited
	return p.awaitReady()
}

func (p *process) awaitReady() error {
	deadline := time.After(2 * patience)
	for {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		err := p.ready(ctx)
		cancel()
		if err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return fmt.Errorf("%s ended while starting:\n%s", p.name, p.logTail())
		case <-deadline:
			return fmt.Errorf("%s does not answer: %w\n%s", p.name, err, p.logTail())
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (p *process) end(signal syscall.Signal) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	child := p.child
	if child == nil {
		return nil
	}
	p.child = nil
	if err := child.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	if p.grace > 0 {
		killer := time.AfterFunc(p.grace, func() { _ = child.Signal(p.kill) }) // If it fails, the wait below says so.
		defer killer.Stop()
	}
	select {
	case <-p.exited:
		return nil
	case <-time.After(patience):
		err := child.Kill()
		<-p.exited
		return errors.Join(fmt.Errorf("%s did not stop:\n%s", p.name, p.logTail()), err)
	}
}

// LogFile returns the path of the file that the server's output goes to.
func (p *process) LogFile() string { return p.path("log") }

func (p *process) logTail() string {
	log, err := os.ReadFile(p.path("log"))
	if err != nil {
		return err.Error()
	}
	return string(log[max(0, len(log)-3000):])
}

// closeWith ties the server's life to a test, and shows its log if the test fails.
func (p *process) closeWith(t testing.TB) {
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the end of the %s log:\n%s", p.name, p.logTail())
		}
		if err := p.Close(); err != nil {
			t.Error(err)
		}
	})
}

// Pid returns the id of the server's first process.
func (p *process) Pid() int { return p.child.Pid }
