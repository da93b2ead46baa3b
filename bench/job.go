package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/test/testrig"
)

// job is a first load of one table, whose ids run from 1 to rows.
type job struct {
	db          *testrig.Database
	table, mode string
	rows        int
	// worker and connector hold further settings, as key, value, key, value.
	worker, connector []string
	// binary, if set, is run in place of the one that is measured.
	binary string
	// bridged is set if the worker's settings have it read through a JDBC driver, whose JVM is then measured too.
	bridged bool
	// meanwhile, if set, is called once the first record has arrived.
	meanwhile func(context.Context) error
}

// loadRun holds the figures of one load.
type loadRun struct {
	took time.Duration
	// first is how much of that passed before the first record arrived.
	first    time.Duration
	worker   usage
	jvm      usage
	database cost
	machine  machine
	repeated int
}

func (r loadRun) seconds() float64 { return r.took.Seconds() }

// run times a fresh worker from the request that creates the connector until the broker has as many
// records as the table has rows. Then it checks that they are those rows.
func (j job) run(ctx context.Context, s *stand) (r loadRun, err error) {
	settings, topic := source(j.db, j.table, j.mode)
	if err := s.createTopics(ctx, topic); err != nil {
		return r, err
	}
	w, err := s.startConnect(ctx, s.cluster().With(j.worker...), cmp.Or(j.binary, s.binary), "worker")
	if err != nil {
		return r, err
	}
	idle, errUsage := w.usage()
	before, errCost := s.cost(ctx, j.db)
	watch, errWatch := s.startWatch()
	if err := errors.Join(errUsage, errCost, errWatch, w.create("load", settings.With(j.connector...))); err != nil {
		return r, err
	}
	if err := s.awaitRecords(ctx, w, topic, 1); err != nil {
		return r, err
	}
	r.first = time.Since(watch.began)
	if j.meanwhile != nil {
		if err := j.meanwhile(ctx); err != nil {
			return r, err
		}
	}
	if err := s.awaitRecords(ctx, w, topic, j.rows); err != nil {
		return r, err
	}
	if err := errors.Join(watch.stop(&r), w.awaitCaughtUp(ctx, "load", watch.began)); err != nil {
		return r, err
	}
	if j.bridged {
		if r.jvm, err = jvmUsage(w.command.Process.Pid); err != nil {
			return r, err
		}
	}
	r.worker, errUsage = w.stop(ctx)
	r.worker.cpu -= idle.cpu
	after, errCost := s.cost(ctx, j.db)
	r.database, _ = after.since(before)
	r.repeated, err = j.verify(ctx, s, topic)
	return r, errors.Join(errUsage, errCost, err)
}

// verify checks that a topic has every row, and then deletes it.
func (j job) verify(ctx context.Context, s *stand, topic string) (repeated int, err error) {
	counted, err := s.count(ctx, topic, j.rows)
	if err != nil {
		return 0, err
	}
	return counted.repeated, errors.Join(counted.complete(j.mode), s.deleteTopics(ctx))
}

// awaitRecords waits until a topic is so long. It tells a stalled worker from a slow machine.
func (s *stand) awaitRecords(ctx context.Context, w *worker, topic string, want int) error {
	for have := 0; have < want; {
		had := have
		err := w.await(ctx, fmt.Sprintf("more than %d of %d records", had, want), 25*time.Millisecond, patience, func() (grown bool, err error) {
			have, err = s.records(ctx, topic)
			return have > had, err
		})
		if err == nil && have < want {
			err = sleep(ctx, 25*time.Millisecond)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// entrant is one of several loads that are compared.
type entrant struct {
	name string
	rows int
	load func(context.Context, *stand) (loadRun, error)
	runs []loadRun
}

func (j job) as(name string) *entrant { return &entrant{name: name, rows: j.rows, load: j.run} }

// takeTurns runs the entrants in rounds, forwards and backwards, so that a drift favours none.
func (s *stand) takeTurns(ctx context.Context, entrants ...*entrant) error {
	entrants = slices.Clone(entrants)
	for range s.runs {
		for _, e := range entrants {
			if err := e.runOnce(ctx, s); err != nil {
				return err
			}
		}
		slices.Reverse(entrants)
	}
	return nil
}

func (e *entrant) runOnce(ctx context.Context, s *stand) error {
	r, err := e.load(ctx, s)
	if err != nil {
		return fmt.Errorf("%s: %w", e.name, err)
	}
	e.runs = append(e.runs, r)
	return nil
}

// rate is in rows per second, and cpu in microseconds per row.
func (e *entrant) rate() float64 { return float64(e.rows) / median(e.runs, loadRun.seconds) }

func (e *entrant) cpu() float64 {
	return e.perRow(func(r loadRun) time.Duration { return r.worker.cpu })
}

// perRow returns the median of some CPU time, in microseconds per row.
func (e *entrant) perRow(cpu func(loadRun) time.Duration) float64 {
	return median(e.runs, func(r loadRun) float64 { return float64(cpu(r).Microseconds()) }) / float64(e.rows)
}

// machineFigures returns the cells for CPU. The bound is the rate at which those three alone would fill every core.
func (e *entrant) machineFigures() string {
	database := e.perRow(func(r loadRun) time.Duration { return r.machine.database })
	broker := e.perRow(func(r loadRun) time.Duration { return r.machine.broker })
	bound := 1e6 * float64(runtime.NumCPU()) / (e.cpu() + database + broker)
	busy := median(e.runs, func(r loadRun) float64 { return r.machine.busy() })
	return fmt.Sprintf("%.2f|%.2f|%.2f|%.0f|%.0f%%", e.cpu(), database, broker, bound, busy)
}

const figuresHeader = "rows|rows/s|slowest-fastest|µs/row: worker|database|broker|bound, rows/s|cores busy|peak MB|repeated"

// figures returns the cells under figuresHeader. The peak is the highest of all runs.
func (e *entrant) figures() string {
	var peak int64
	repeated, rates := 0, []float64{}
	for _, r := range e.runs {
		peak, repeated, rates = max(peak, r.worker.peak), repeated+r.repeated, append(rates, float64(e.rows)/r.seconds())
	}
	return fmt.Sprintf("%d|%.0f|%.0f-%.0f|%s|%.0f|%d", e.rows, e.rate(), slices.Min(rates), slices.Max(rates), e.machineFigures(), megabytes(peak), repeated)
}
