// Package javaworker runs Apache Kafka's own Connect worker on loopback, for tests to compare with.
//
// The worker has one source connector, a stand-in with the JDBC source's class name. It reads no
// database. Each time its task starts, it sends the row {"id":n} to the topic of the one table in
// table.whitelist, where n follows the stored "incrementing" offset, or is 1.
package javaworker

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/tidemark/tidemark/internal/harness"
	"github.com/tidemark/tidemark/internal/testrig"
)

// Worker is a ConnectDistributed process.
type Worker struct {
	harness.API

	command *exec.Cmd
	exited  chan struct{}
}

// Start starts a worker, and waits until it takes requests. The settings must name converters that
// Apache Kafka has. The worker is killed when the test ends, and its log is shown if the test failed.
func Start(t testing.TB, settings harness.Settings) *Worker {
	t.Helper()
	classpath := compileConnector(t) + string(os.PathListSeparator) + testrig.KafkaClasspath(t)
	w := &Worker{API: harness.API{URL: fmt.Sprintf("http://127.0.0.1:%d", testrig.FreePort(t))}, exited: make(chan struct{})}
	// Scanning every jar for plugins would take longer than all the rest.
	settings = settings.With("listeners", w.URL, "plugin.discovery", "service_load")
	w.command = exec.Command("java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-Djava.net.preferIPv4Stack=true", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", classpath,
		"org.apache.kafka.connect.cli.ConnectDistributed", harness.WriteFile(t, "worker.properties", settings.Properties()))
	log, err := os.Create(filepath.Join(t.TempDir(), "worker.log"))
	check(t, err)
	defer log.Close()
	w.command.Stdout, w.command.Stderr = log, log
	dieWithParent(w.command)
	check(t, w.command.Start())
	go func() {
		defer close(w.exited)
		_ = w.command.Wait() // A signal ends it, so the exit code says nothing.
	}()
	t.Cleanup(func() {
		_ = w.command.Process.Kill() // It may have been stopped.
		<-w.exited
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("end of the Java worker's log:\n%s", text[max(0, len(text)-4000):])
		}
	})
	testrig.Eventually(t, "the Java worker to be ready", func() bool {
		if w.hasExited() {
			t.Fatal("the Java worker exited")
		}
		answer, err := w.Try("GET", "/health", nil)
		return err == nil && answer.Code == 200
	})
	return w
}

// Stop has the worker store its offsets and leave its group, and waits for it to end.
func (w *Worker) Stop(t testing.TB) {
	t.Helper()
	check(t, w.command.Process.Signal(syscall.SIGTERM))
	testrig.Eventually(t, "the Java worker to exit", w.hasExited)
}

func (w *Worker) hasExited() bool {
	select {
	case <-w.exited:
		return true
	default:
		return false
	}
}
