// Package harness drives the built binary as a user would, and reads what it wrote with a Kafka
// client and an Avro decoder that the product does not use for that.
package harness

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

const binaryVariable = "TIDEMARK_TEST_BINARY"

// Main builds the binary, with the race detector if the tests have it, and runs a package's tests.
// Call it from TestMain. Under -short it builds nothing, and tests that need the binary are skipped.
func Main(m *testing.M) int {
	flag.Parse()
	// These tests mostly wait for servers, so more of them can run at once than there are cores.
	parallelGiven := false
	flag.Visit(func(f *flag.Flag) { parallelGiven = parallelGiven || f.Name == "test.parallel" })
	if !parallelGiven {
		_ = flag.Set("test.parallel", "5")
	}
	if testing.Short() || os.Getenv(binaryVariable) != "" {
		return m.Run()
	}
	dir, err := os.MkdirTemp("", "tidemark-binary")
	if err == nil {
		defer os.RemoveAll(dir)
		err = build(filepath.Join(dir, "tidemark"))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "cannot build the binary:", err)
		return 1
	}
	return m.Run()
}

func build(path string) error {
	args := []string{"build", "-o", path, "-ldflags=-w"}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if out, err := exec.Command("go", append(args, "github.com/tidemark/tidemark/cmd/tidemark")...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return os.Setenv(binaryVariable, path)
}

// Command returns the binary with arguments, in an environment without CONNECT_* variables.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	return commandOf(t, "", args...)
}

// commandOf is Command for any build of Tidemark. An empty path means the one under test.
func commandOf(t testing.TB, path string, args ...string) *exec.Cmd {
	t.Helper()
	if testing.Short() {
		t.Skip("needs the built binary; run make test")
	}
	command := exec.Command(cmp.Or(path, os.Getenv(binaryVariable)), args...)
	command.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "CONNECT_") })
	command.Env = append(command.Env, "GORACE=atexit_sleep_ms=0")
	dieWithParent(command)
	return command
}

// Result is what a finished command gave.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Run runs the binary to its end.
func Run(t testing.TB, args ...string) Result {
	t.Helper()
	command := Command(t, args...)
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); err != nil {
		if _, exited := errors.AsType[*exec.ExitError](err); !exited {
			t.Fatal(err)
		}
	}
	checkLog(t, stderr.String())
	return Result{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

func checkLog(t testing.TB, log string) {
	t.Helper()
	for _, sign := range []string{"WARNING: DATA RACE", "\npanic: ", "fatal error: ", "SIGSEGV", "SIGABRT", "Assertion `"} {
		if i := strings.Index("\n"+log, sign); i >= 0 {
			t.Errorf("the binary crashed or raced:\n%.6000s", log[max(i-1, 0):])
		}
	}
}

// WriteFile writes a file into a folder of the test's, and returns its path.
func WriteFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
