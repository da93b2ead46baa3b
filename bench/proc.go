package main

import (
	"fmt"
	"os"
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
	// The command's name may hold spaces. User and system time follow, in hundredths of a second.
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	for _, field := range fields[11:13] {
		ticks, err := strconv.ParseInt(field, 10, 64)
		if err != nil {
			return usage{}, err
		}
		u.cpu += time.Duration(ticks) * 10 * time.Millisecond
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
