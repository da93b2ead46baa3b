package upgrade

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

const module = "github.com/tidemark/tidemark"

func TestTheExportedAPIOfEachReleaseIsKept(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, release string) {
		if broken := incompatibleChanges(t, filepath.Join(release, "source"), harness.Checkout); broken != "" {
			t.Errorf("code that builds with this release would no longer build:\n%s", broken)
		}
	})
}

// apidiff exits with 0 whatever it finds, so a mistake in calling it would pass for a kept API.
func TestABrokenAPIIsNoticed(t *testing.T) {
	t.Parallel()
	before := writeModule(t, "func Open(name string) {}\nfunc Close() {}", "func Hidden() {}")
	grown := writeModule(t, "func Open(name string) {}\nfunc Close() {}\nfunc Flush() {}", "")
	broken := writeModule(t, "func Open(name []byte) {}", "")
	equal(t, "changes that only add", incompatibleChanges(t, before, grown), "")
	equal(t, "changes that break", incompatibleChanges(t, before, broken),
		"- ./public.Close: removed\n- ./public.Open: changed from func(string) to func([]byte)\n")
}

// incompatibleChanges compares the module in two folders.
func incompatibleChanges(t *testing.T, before, after string) string {
	t.Helper()
	exported := filepath.Join(t.TempDir(), "api")
	apidiff(t, before, "-m", "-w", exported, module)
	return apidiff(t, after, "-m", "-incompatible", exported, module)
}

func apidiff(t *testing.T, folder string, args ...string) string {
	t.Helper()
	testrig.Fetched(t, "apidiff")
	var complaints strings.Builder
	command := testrig.Tool("apidiff/apidiff", args...)
	command.Dir = folder
	command.Stderr = &complaints
	report, err := command.Output()
	if err != nil {
		t.Fatalf("apidiff %v: %v\n%s", args, err, &complaints)
	}
	return string(report)
}

// writeModule makes a module with the declarations of a public and an internal package.
func writeModule(t *testing.T, public, internal string) string {
	t.Helper()
	folder := t.TempDir()
	for name, text := range map[string]string{
		"go.mod":               "module " + module + "\n\ngo 1.26\n",
		"public/public.go":     "package public\n" + public,
		"internal/internal.go": "package internal\n" + internal,
	} {
		path := filepath.Join(folder, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		check(t, os.WriteFile(path, []byte(text), 0o600))
	}
	return folder
}
