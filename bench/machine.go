package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// machine is the CPU time that the servers have had, and how all of the cores' time was spent.
type machine struct {
	database, broker time.Duration
	// idle and all are in ticks.
	idle, all int64
}

func (m machine) since(earlier machine) machine {
	return machine{m.database - earlier.database, m.broker - earlier.broker, m.idle - earlier.idle, m.all - earlier.all}
}

// busy is a percentage.
func (m machine) busy() float64 { return 100 - 100*float64(m.idle)/float64(m.all) }

func (s *stand) machine() (m machine, err error) {
	var errDatabase, errBroker error
	m.database, errDatabase = familyCPU(s.measured.Pid())
	m.broker, errBroker = familyCPU(s.kafka.Pid())
	m.idle, m.all, err = coreTicks()
	return m, errors.Join(errDatabase, errBroker, err)
}

// coreTicks reads the first line of /proc/stat. Time that the host gave to another guest counts as neither.
func coreTicks() (idle, all int64, err error) {
	stat, err := os.ReadFile("/proc/stat")
	if err != nil {
		return 0, 0, err
	}
	times := strings.Fields(string(stat))[1:]
	for i, kind := range []string{"user", "nice", "system", "idle", "iowait", "irq", "softirq"} {
		ticks, err := strconv.ParseInt(times[i], 10, 64)
		if err != nil {
			return 0, 0, fmt.Errorf("/proc/stat: %w", err)
		}
		all += ticks
		if kind == "idle" || kind == "iowait" {
			idle += ticks
		}
	}
	return idle, all, nil
}

// stopwatch measures the machine from some moment on.
type stopwatch struct {
	stand  *stand
	before machine
	began  time.Time
}

func (s *stand) startWatch() (stopwatch, error) {
	before, err := s.machine()
	return stopwatch{s, before, time.Now()}, err
}

// stop gives a load its duration, and what the machine did meanwhile.
func (w stopwatch) stop(r *loadRun) error {
	r.took = time.Since(w.began)
	after, err := w.stand.machine()
	r.machine = after.since(w.before)
	return err
}
