// Package leaktest fails the tests of a package if they leave a goroutine behind.
package leaktest

import (
	"fmt"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// patience is for goroutines that have been told to end, on a loaded machine. goleak itself waits half a second.
const patience = 20 * time.Second

// Main runs a package's tests, and returns their exit code. Call it from TestMain. The closers end what
// the tests have shared.
func Main(m *testing.M, closers ...func() error) int {
	code := m.Run()
	for _, closer := range closers {
		if err := closer(); err != nil {
			fmt.Fprintln(os.Stderr, "FAIL:", err)
			code = 1
		}
	}
	if code != 0 {
		return code
	}
	if err := find(patience); err != nil {
		fmt.Fprintln(os.Stderr, "FAIL: the tests have leaked goroutines:", err)
		return 1
	}
	return 0
}

func find(patience time.Duration) error {
	deadline := time.Now().Add(patience)
	for {
		if err := goleak.Find(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}
