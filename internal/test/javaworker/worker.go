// Package javaworker runs Apache Kafka's own Connect worker on loopback, for tests to compare with.
//
// The worker has two connectors of ours: a sink, and a stand-in with the JDBC source's class name and
// offsets, which sends the ids of a MySQL or SQLite table.
package javaworker

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// Worker is a ConnectDistributed process.
type Worker struct {
	harness.API

	command *exec.Cmd
	exited  chan struct{}
}

// Sink is the class of a sink that notes "start", "record", "close" and "stop" in the file that its
// setting "file" names.
const Sink = "tidemark.DiarySink"

// ConfluentVariable may name a folder with the jars of Confluent's JDBC connector.
const ConfluentVariable = "TIDEMARK_CONFLUENT_JDBC"

// Option chooses what a worker is made of.
type Option func(*kind)

type kind struct{ jars, confluent string }

// Old chooses Kafka 3.4, which can neither stop a connector nor show its offsets.
func Old(k *kind) { k.jars = "old-connect" }

// Confluent chooses Confluent's connector in place of the stand-in, if ConfluentVariable is set.
func Confluent(k *kind) { k.confluent = os.Getenv(ConfluentVariable) }

// Start starts a worker, and waits until it takes requests. The settings must name converters that
// Apache Kafka has. The worker is killed when the test ends, and its log is shown if the test failed.
func Start(t testing.TB, settings harness.Settings, options ...Option) *Worker {
	t.Helper()
	k := kind{jars: "kafka"}
	for _, o := range options {
		o(&k)
	}
	jars := filepath.Join(testrig.Fetched(t, k.jars), "*")
	classpath := []string{compile(t, jars, k.confluent == ""), jars, filepath.Join(testrig.Fetched(t, "drivers"), "*")}
	w := &Worker{API: harness.API{URL: fmt.Sprintf("http://127.0.0.1:%d", testrig.FreePort(t))}, exited: make(chan struct{})}
	// Scanning every jar for plugins would take longer than all the rest.
	settings = settings.With("listeners", w.URL, "plugin.discovery", "service_load")
	if k.confluent != "" {
		t.Logf("the Java worker has Confluent's connector, from %s", k.confluent)
		classpath, settings["plugin.discovery"] = append(classpath, filepath.Join(k.confluent, "*"), filepath.Join(k.confluent, "lib", "*")), "only_scan"
	}
	w.command = exec.Command("java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Duser.timezone=UTC",
		"-Djava.net.preferIPv4Stack=true", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", strings.Join(classpath, string(os.PathListSeparator)),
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
		// Only a worker that has joined its group can say that a connector does not exist.
		answer, err := w.Try("GET", "/connectors/absent", nil)
		return err == nil && strings.Contains(answer.Body, "absent not found")
	})
	return w
}

// Kill ends the worker as a crash would.
func (w *Worker) Kill(t testing.TB) {
	t.Helper()
	check(t, w.command.Process.Kill())
	<-w.exited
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
