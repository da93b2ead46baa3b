package jvm

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tidemark/tidemark/connector"
)

// pings is how many go unanswered within Options.Patience. They are counted, and not timed, since the
// worker may have been suspended too.
const pings = 20

var errUnwanted = errors.New("it is no longer needed")

// process is a running JVM.
type process struct {
	options  Options
	requests chan frame
	// heard is set by each reply.
	heard atomic.Bool
	// kill ends the process for a reason. ended is closed when it has gone, and err then says why.
	kill  context.CancelCauseFunc
	ended chan struct{}
	err   error

	mu sync.Mutex
	// inboxes holds where each session's replies go.
	inboxes map[uint64]chan frame
	last    uint64
}

func arguments(o Options, jar string) []string {
	// Rows die young, so the heap stays at its first size unless some are large.
	young := min(24, o.HeapMB/4)
	return append(frugal(), fmt.Sprintf("-Xmx%dm", o.HeapMB), fmt.Sprintf("-Xms%dm", 2*young), fmt.Sprintf("-Xmn%dm", young), "-XX:+ExitOnOutOfMemoryError",
		// By default, compiling a driver's deep calls takes more of the CPU than reading its first million rows.
		"-XX:FreqInlineSize=100", "-XX:InlineSmallCode=1000",
		// Standard output is for the frames.
		"-XX:+DisplayVMOutputToStderr", "-Xlog:disable", "-XX:+DisableAttachMechanism",
		// Oracle's driver makes the locale that of its session, where any other would sort text otherwise than it compares it.
		"-Duser.timezone=UTC", "-Duser.language=en", "-Duser.country=US", "-Djava.io.tmpdir="+os.TempDir(), "-Djava.awt.headless=true",
		"-cp", jar, "tidemark.Main")
}

// start returns a process that has answered.
func start(ctx context.Context, java string, jar []byte, o Options) (*process, error) {
	file, err := writeTemporary("", jar)
	if err != nil {
		return nil, fmt.Errorf(noTemporaryFolder, err)
	}
	defer os.Remove(file) // The process keeps it open.
	var said firstWords
	p, err := run(java, arguments(o, file), o, &said)
	if err != nil {
		return nil, err
	}
	var properties payload
	properties.properties(o.System)
	s := p.open()
	defer s.forget()
	if _, err := s.call(ctx, requestStart, properties); err != nil {
		p.kill(errUnwanted)
		<-p.ended
		return nil, fmt.Errorf("%s did not start the JDBC bridge: %w %s", java, err, strings.TrimSpace(string(said)))
	}
	return p, nil
}

// firstWords keeps the start of standard error, which explains a failure to start. What drivers print
// later is never shown, since it may hold the secrets of any connector.
type firstWords []byte

func (w *firstWords) Write(text []byte) (int, error) {
	const most = 500
	*w = append(*w, text[:min(len(text), most-len(*w))]...)
	return len(text), nil
}

func run(java string, arguments []string, o Options, stderr io.Writer) (*process, error) {
	life, kill := context.WithCancelCause(context.Background())
	command := exec.CommandContext(life, java, arguments...)
	command.Env, command.Stderr, command.WaitDelay = environment(), stderr, time.Second
	// In a group of its own, it is not hit by a Ctrl-C while the worker is still stopping. It ends when its input does.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	stdin, errIn := command.StdinPipe()
	stdout, errOut := command.StdoutPipe()
	if err := errors.Join(errIn, errOut, command.Start()); err != nil {
		kill(err)
		return nil, err
	}
	p := &process{options: o, requests: make(chan frame, 64), kill: kill, ended: make(chan struct{}), inboxes: map[uint64]chan frame{}}
	var pumps sync.WaitGroup
	pumps.Go(func() { p.write(life, stdin) })
	pumps.Go(func() { p.read(stdout) })
	pumps.Go(func() { p.watch(life) })
	go func() {
		defer close(p.ended)
		_ = command.Wait() // The state says more.
		p.err = p.explainEnd(context.Cause(life), command.ProcessState)
		kill(p.err)
		pumps.Wait()
	}()
	return p, nil
}

// explainEnd takes the reason for which we killed the process, if we did.
func (p *process) explainEnd(reason error, state *os.ProcessState) error {
	switch {
	case state.ExitCode() == exitOutOfMemory:
		reason = fmt.Errorf("it ran out of memory; if this recurs, raise the worker's jdbc.bridge.heap.mb, which is %d, or lower batch.max.rows for a table of large rows", p.options.HeapMB)
	case state.ExitCode() == exitStuck:
		reason = errors.New("a driver would not close its connections")
	case reason == nil:
		reason = errors.New(state.String())
	}
	return connector.Retriable(fmt.Errorf("the Java process that runs the JDBC drivers has ended, and is replaced: %w", reason))
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// write is the only writer, so that no caller can be held by a full pipe, or leave half a frame in it.
func (p *process) write(life context.Context, stdin io.Writer) {
	for {
		select {
		case request := <-p.requests:
			if _, err := stdin.Write(request.encode()); err != nil {
				return // The process has ended, or the watch will end it.
			}
		case <-life.Done():
			return
		}
	}
}

// read never waits for a session, each of which has room for all the replies that it can be owed.
func (p *process) read(stdout io.Reader) {
	buffered := bufio.NewReader(stdout)
	for {
		reply, err := readReply(buffered, int64(p.options.HeapMB)<<20)
		if err == nil {
			err = p.deliver(reply)
		}
		if errors.Is(err, errGarbled) {
			p.kill(err)
		}
		if err != nil {
			return
		}
	}
}

func (p *process) deliver(reply frame) error {
	p.heard.Store(true)
	p.mu.Lock()
	defer p.mu.Unlock()
	inbox, isOpen := p.inboxes[reply.session]
	if !isOpen {
		return nil
	}
	select {
	case inbox <- reply:
		return nil
	default:
		return errGarbled
	}
}

func (p *process) watch(life context.Context) {
	ticker := time.NewTicker(p.options.Patience / pings)
	defer ticker.Stop()
	for missed := 0; missed < pings; {
		select {
		case <-ticker.C:
			missed++
		case <-life.Done():
			return
		}
		if p.heard.Swap(false) {
			missed = 0
		}
		select {
		case p.requests <- frame{kind: requestPing}:
		default:
		}
	}
	p.kill(fmt.Errorf("it did not answer for %s", p.options.Patience))
}
