package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/tidemark/tidemark/internal/test/testrig"
)

// Worker is a `tidemark worker` process.
type Worker struct {
	API
	// Settings, Env ("NAME=value") and Files (connector files) are used at each start.
	Settings   Settings
	Env, Files []string
	// Binary, if set, is started in place of the binary under test.
	Binary string

	log     string
	command *exec.Cmd
	exited  chan struct{}
}

// NewWorker prepares a worker on a port of its own. It is killed when the test ends, and its log is
// shown if the test failed.
func NewWorker(t testing.TB, settings Settings) *Worker {
	t.Helper()
	url := fmt.Sprintf("http://127.0.0.1:%d", testrig.FreePort(t))
	w := &Worker{API: API{URL: url}, Settings: settings.With("listeners", url), log: filepath.Join(t.TempDir(), "worker.log")}
	t.Cleanup(func() {
		w.Kill(t)
		log := w.Log()
		if checkLog(t, log); t.Failed() {
			t.Logf("end of the log of %s:\n%s", url, log[max(0, len(log)-6000):])
		}
	})
	return w
}

// StartWorker is NewWorker and Start.
func StartWorker(t testing.TB, settings Settings) *Worker {
	t.Helper()
	w := NewWorker(t, settings)
	w.Start(t)
	return w
}

// Launch starts the process, and does not wait for it to be ready.
func (w *Worker) Launch(t testing.TB) {
	t.Helper()
	command := commandOf(t, w.Binary, append([]string{"worker", WriteFile(t, "worker.properties", w.Settings.Properties())}, w.Files...)...)
	log, err := os.OpenFile(w.log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	command.Env, command.Stdout, command.Stderr = append(command.Env, w.Env...), log, log
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	w.command, w.exited = command, exited
	go func() {
		defer close(exited)
		_ = command.Wait() // Wait reports the exit code.
	}()
}

// Start starts the process, also after Stop or Kill, and waits until it takes requests.
func (w *Worker) Start(t testing.TB) {
	t.Helper()
	w.Launch(t)
	w.AwaitReady(t)
}

// AwaitReady waits until the worker takes requests.
func (w *Worker) AwaitReady(t testing.TB) {
	t.Helper()
	testrig.Eventually(t, "the worker to be ready", func() bool {
		if w.Exited() {
			t.Fatalf("the worker exited with code %d", w.command.ProcessState.ExitCode())
		}
		answer, err := w.Try("GET", "/health", nil)
		return err == nil && answer.Code == 200
	})
}

// Exited reports whether the process has ended.
func (w *Worker) Exited() bool {
	select {
	case <-w.exited:
		return true
	default:
		return w.command == nil
	}
}

// Wait waits for the process to end, and returns its exit code.
func (w *Worker) Wait(t testing.TB) int {
	t.Helper()
	testrig.Eventually(t, "the worker to exit", w.Exited)
	return w.command.ProcessState.ExitCode()
}

// Signal sends the process a signal.
func (w *Worker) Signal(t testing.TB, signal syscall.Signal) {
	t.Helper()
	if err := w.command.Process.Signal(signal); err != nil {
		t.Fatal(err)
	}
}

// Stop sends SIGTERM, and expects a clean exit.
func (w *Worker) Stop(t testing.TB) {
	t.Helper()
	w.Signal(t, syscall.SIGTERM)
	if code := w.Wait(t); code != 0 {
		t.Fatalf("the worker exited with code %d", code)
	}
}

// Kill ends the process as a crash would.
func (w *Worker) Kill(testing.TB) {
	if !w.Exited() {
		_ = w.command.Process.Kill() // It may have just ended.
		<-w.exited
	}
}

// Log returns all that the worker has printed, over all its starts.
func (w *Worker) Log() string {
	text, _ := os.ReadFile(w.log) // There is none before the first start.
	return string(text)
}
