package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// Checkout is the module's folder, as the tests of a package under e2e see it.
const Checkout = "../.."

// Make runs a target that needs the static binary. Linking that is slow, so all packages take turns
// at one copy, which go build leaves alone while it is up to date.
func Make(args ...string) error {
	const dir = "bin/test"
	if err := os.MkdirAll(filepath.Join(Checkout, dir), 0o755); err != nil {
		return err
	}
	lock, err := os.Create(filepath.Join(Checkout, dir, "lock"))
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	if out, err := exec.Command("make", append([]string{"-C", Checkout, "BINARY=" + dir + "/tidemark"}, args...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("make %v: %w\n%s", args, err, out)
	}
	return nil
}
