package bridge

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/test/testrig"
)

// process is one that the test has started, or a child of such.
type process int

// file returns one of /proc, which is empty once the process has gone.
func (p process) file(name string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p, name))
	return string(text)
}

// status returns the process's state and its parent's id, or nothing.
func (p process) status() (state, parent string) {
	stat := p.file("stat")
	fields := strings.Fields(stat[strings.LastIndex(stat, ")")+1:])
	if len(fields) < 2 {
		return "", ""
	}
	return fields[0], fields[1]
}

// hasEnded is also true of an orphan that nobody has waited for.
func (p process) hasEnded() bool {
	state, _ := p.status()
	return state == "" || state == "Z"
}

// children returns those for which a file of /proc holds some text.
func (p process) children(t *testing.T, file, text string) (found []process) {
	t.Helper()
	entries, err := os.ReadDir("/proc")
	check(t, err)
	for _, entry := range entries {
		id, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		child := process(id)
		if _, parent := child.status(); parent == fmt.Sprint(p) && strings.Contains(child.file(file), text) {
			found = append(found, child)
		}
	}
	return found
}

// listeners returns the local addresses on which the process takes TCP connections or datagrams.
func (p process) listeners(t *testing.T) (addresses []string) {
	t.Helper()
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p))
	check(t, err)
	var open []string
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor) // It may have been closed since.
		open = append(open, target)
	}
	const addressAt, stateAt, inodeAt, listening = 1, 3, 9, "0A"
	for _, protocol := range []string{"tcp", "tcp6", "udp", "udp6"} {
		for socket := range strings.Lines(p.file("net/" + protocol)) {
			fields := strings.Fields(socket)
			listens := fields[stateAt] == listening || strings.HasPrefix(protocol, "udp")
			if listens && slices.Contains(open, "socket:["+fields[inodeAt]+"]") {
				addresses = append(addresses, fields[addressAt])
			}
		}
	}
	return addresses
}

// process finds the worker among the test's children, by the folder of its properties.
func (w worker) process(t *testing.T) process {
	t.Helper()
	found := process(os.Getpid()).children(t, "cmdline", filepath.Dir(w.Settings["ledger.cache.dir"])+"/")
	if len(found) != 1 {
		t.Fatalf("the worker is one of %v", found)
	}
	return found[0]
}

// jvm waits until the worker has a JVM for its drivers. That is killed when the test ends, in case it is stopped.
func (w worker) jvm(t *testing.T) (process, *os.Process) {
	t.Helper()
	var found []process
	testrig.Eventually(t, "the worker's JVM", func() bool {
		found = w.process(t).children(t, "cmdline", "tidemark.Main")
		return len(found) == 1
	})
	handle, err := os.FindProcess(int(found[0]))
	check(t, err)
	t.Cleanup(func() {
		if strings.Contains(found[0].file("cmdline"), "tidemark.Main") {
			_ = handle.Kill() // It may have just ended.
		}
	})
	return found[0], handle
}
