// Package bridge tests the JDBC bridge on the built binary. If TIDEMARK_TEST_JDBC_URL names a server, the tests
// run on that one alone, and touch only the tables that they make there.
package bridge

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestMain(m *testing.M) {
	code := harness.Main(m)
	if err := testrig.CloseJDBC(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// given is the kind of a server that is not the rig's.
const given = "given"

// onEachKind runs a test on every kind at once. They mostly wait, so they do not count as parallel tests.
func onEachKind(t *testing.T, test func(t *testing.T, kind string)) {
	var running sync.WaitGroup
	for _, kind := range testrig.JDBCKinds() {
		running.Go(func() { t.Run(kind, func(t *testing.T) { test(t, kind) }) })
	}
	running.Wait()
}

// needOwnServers is for the tests that say nothing about a given server.
func needOwnServers(t *testing.T) {
	t.Helper()
	if slices.Contains(testrig.JDBCKinds(), given) {
		t.Skip("needs the rig's own servers and drivers, and TIDEMARK_TEST_JDBC_URL is set")
	}
}

// runWith runs the binary with some variables.
func runWith(t *testing.T, variables []string, args ...string) harness.Result {
	t.Helper()
	command := harness.Command(t, args...)
	command.Env = append(command.Env, variables...)
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); command.ProcessState == nil {
		t.Fatal(err)
	}
	return harness.Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: command.ProcessState.ExitCode()}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%.2000s", what, diff)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in: %.3000s", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in: %.3000s", part, text)
		}
	}
}

// await waits until objection returns nothing, and shows the last one if it never does.
func await(t *testing.T, what string, objection func() string) {
	t.Helper()
	var last string
	defer func() {
		if last != "" {
			t.Logf("%.2000s", last)
		}
	}()
	testrig.Eventually(t, what, func() bool {
		last = objection()
		return last == ""
	})
}

// span returns the numbers from first to last, as text.
func span(first, last int) (numbers []string) {
	for n := first; n <= last; n++ {
		numbers = append(numbers, fmt.Sprint(n))
	}
	return numbers
}

func sorted(texts []string) []string { return slices.Sorted(slices.Values(texts)) }
