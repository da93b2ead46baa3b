package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// usage is what a process has used since it started.
type usage struct {
	cpu time.Duration
	// peak is the most resident memory, in bytes.
	peak int64
}

// readUsage reads /proc rather than the rusage of an ended child, whose peak can be its parent's.
func readUsage(pid int) (usage, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return usage{}, err
	}
	var u usage
	if u.cpu, err = cpuOf(string(stat), 2); err != nil {
		return usage{}, err
	}
	u.peak, err = procBytes(fmt.Sprintf("/proc/%d/status", pid), "VmHWM")
	return u, err
}

// procField returns the value of the first "name: value" line of a file, or "".
func procField(path, name string) string {
	text, _ := os.ReadFile(path) // A missing file has no such line.
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func procBytes(path, name string) (int64, error) {
	kibibytes, err := strconv.ParseInt(strings.TrimSuffix(procField(path, name), " kB"), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("cannot read %s from %s; the benchmark needs Linux", name, path)
	}
	return kibibytes << 10, nil
}

// familyCPU returns the CPU time of a server's process and of its children, those that have ended included.
func familyCPU(pid int) (time.Duration, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, err
	}
	total, err := cpuOf(string(stat), 4)
	for _, stat := range children(pid) {
		own, _ := cpuOf(stat, 2)
		total += own
	}
	return total, err
}

// children returns the text of /proc/PID/stat for each running child of a process, by its id.
func children(pid int) map[int]string {
	found := map[int]string{}
	others, _ := filepath.Glob("/proc/[0-9]*/stat") // The pattern is well formed.
	for _, path := range others {
		stat, _ := os.ReadFile(path) // A process may end meanwhile.
		if fields := statFields(string(stat)); len(fields) > 1 && fields[1] == strconv.Itoa(pid) {
			child, _ := strconv.Atoi(filepath.Base(filepath.Dir(path))) // Only a process has a stat under a digit.
			found[child] = string(stat)
		}
	}
	return found
}

// jvmUsage returns that of a worker's only child. The CPU time includes that of the children that have ended, such
// as the one that compiles the bridge.
func jvmUsage(worker int) (usage, error) {
	running := slices.Collect(maps.Keys(children(worker)))
	if len(running) != 1 {
		return usage{}, fmt.Errorf("the worker has %d child processes, want the one JVM of the bridge", len(running))
	}
	jvm, errJVM := readUsage(running[0])
	stat, errStat := os.ReadFile(fmt.Sprintf("/proc/%d/stat", worker))
	if err := errors.Join(errJVM, errStat); err != nil {
		return usage{}, err
	}
	own, errOwn := cpuOf(string(stat), 2)
	withEnded, errEnded := cpuOf(string(stat), 4)
	jvm.cpu += withEnded - own
	return jvm, errors.Join(errOwn, errEnded)
}

// statFields returns those after the command's name, which may hold spaces.
func statFields(stat string) []string {
	return strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
}

// cpuOf adds up the first few of the user and system times of a process and of its ended children, which are in
// hundredths of a second.
func cpuOf(stat string, times int) (cpu time.Duration, err error) {
	for _, field := range statFields(stat)[11 : 11+times] {
		ticks, err := strconv.ParseInt(field, 10, 64)
		if err != nil {
			return 0, err
		}
		cpu += time.Duration(ticks) * 10 * time.Millisecond
	}
	return cpu, nil
}
